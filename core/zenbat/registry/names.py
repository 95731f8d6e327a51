"""The names that lead to a registered model, in any letter case: ids, aliases, wildcards and upstream names."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
lazy import difflib

from zenbat.counting import Counter
from zenbat.errors import UnknownModel
from zenbat.ids import LONGEST_ID

# Gateways put a provider before the id, and Claude Code its context size after it.
_PREFIXES = ("hosted_vllm/", "openai/", "anthropic/")
_SUFFIX = "[1m]"


class Names:
    """Every key is casefolded."""

    def __init__(self) -> None:
        self.ids: dict[str, Counter] = {}
        self.aliases: dict[str, Counter] = {}
        self.upstream: dict[str, Counter] = {}
        self._wildcards: list[str] = []

    def add_alias(self, alias: str, target: str) -> Counter:
        """Raises ValueError or UnknownModel with the reason that it cannot be used."""
        key = alias.casefold()
        if taken := self.ids.get(key) or self.aliases.get(key):
            raise ValueError(f"it already names {taken.model.id}")
        if not (counter := self.ids.get(target.casefold()) or self.upstream.get(target.casefold())):
            advice = "a repository or a folder first needs an id, with `source` in its table" if "/" in target else ""
            raise UnknownModel(target, self.similar(target), advice)
        self.aliases[key] = counter
        if "*" in key:
            # The alias that spells out the most wins.
            self._wildcards = sorted([*self._wildcards, key], key=lambda key: key.count("*") - len(key))
        return counter

    def find(self, name: str) -> Counter | None:
        return self.ids.get(name.casefold()) or self._first([spelling.casefold() for spelling in spellings(name)])

    def is_spelled_out(self, name: str) -> bool:
        """Whether it leads to a model with no help from a wildcard."""
        return any(key in self.ids or key in self.aliases or key in self.upstream for key in spellings(name.casefold()))

    def unregistered_repository(self, name: str) -> str | None:
        """The spelling as openai/NAME, unless the name leads to a model before that prefix is dropped."""
        keys = []
        for spelling in spellings(name):
            keys.append(key := spelling.casefold())
            if key.startswith("openai/") and not key.endswith(_SUFFIX):
                return None if self._first(keys) else spelling
        return None

    def _first(self, keys: list[str]) -> Counter | None:
        for key in keys:
            if counter := self.ids.get(key) or self.aliases.get(key):
                return counter
        for alias in self._wildcards:
            only_stars = alias.replace("[", "[[]").replace("?", "[?]")
            if any(fnmatchcase(key, only_stars) for key in keys):
                return self.aliases[alias]
        return next((self.upstream[key] for key in keys if key in self.upstream), None)

    def similar(self, name: str) -> list[str]:
        wanted = name[:200].rpartition("/")[2].casefold().strip()
        keys = [key for key in self.ids if wanted and wanted in key]
        return [self.ids[key].model.id for key in keys[:3] or difflib.get_close_matches(wanted, self.ids, 2)]


def spellings(name: str) -> Iterator[str]:
    """The name as it is, then without its suffix, then without its prefix too. Nothing, if no id can be like it."""
    if len(name) > LONGEST_ID or not name.isprintable():
        return
    yield name
    if name.lower().endswith(_SUFFIX):
        yield (name := name[: -len(_SUFFIX)])
    # At most two, as in hosted_vllm/openai/ID.
    for _ in range(2):
        if name.lower().startswith(_PREFIXES):
            yield (name := name.partition("/")[2])
