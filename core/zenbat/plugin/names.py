"""The names that lead to a model: ids as clients send them, and aliases with wildcards."""

from collections.abc import Iterator

# Gateways put a provider before the id, and Claude Code its context size after it.
_PREFIXES = ("hosted_vllm/", "openai/", "anthropic/")
_SUFFIX = "[1m]"


def readings(name: str) -> Iterator[str]:
    """The name as it is, then without its suffix, then without its prefix too."""
    yield name
    if name[-len(_SUFFIX) :].lower() == _SUFFIX:
        yield (name := name[: -len(_SUFFIX)])
    # At most two, as in hosted_vllm/openai/ID.
    for _ in range(2):
        if name[:20].lower().startswith(_PREFIXES):
            yield (name := name.partition("/")[2])


def as_glob(alias: str) -> str:
    """For fnmatch, in which only the alias's stars are then special."""
    return alias.casefold().replace("[", "[[]").replace("?", "[?]")
