"""Writes a model's declaration as Python. Text from the checkpoint enters only through `_literal`."""

import sys
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import MISSING, Field, fields, is_dataclass
from typing import Any

import zenbat
from zenbat import scaffold
from zenbat.errors import ModelUnavailable
from zenbat.files.sources import File, HubRepo
from zenbat.plugin.model import Model

_SOURCE = '''\
"""Written by `zenbat add`. Run `zenbat check` after changing it."""

{imports}

{constants}


@hookimpl
def zenbat_models() -> list[Model]:
{body}
'''
_PARTS = ("tokenizer", "template", "training_template", "images")


class PluginWriter:
    """`pin` gives a file's hash. `shorthands` has the call that stands for a part, as a function and its arguments."""

    def __init__(self, pin: Callable[[File], str | None], shorthands: Mapping[int, tuple[Any, ...]]) -> None:
        self._pin = pin
        self._shorthands = shorthands
        self._imports: defaultdict[str, set[str]] = defaultdict(set, zenbat={"Model", "hookimpl"})
        # The name of each constant, by its code.
        self._constants: dict[str, str] = {}

    def write(self, model: Model) -> str:
        parts = {name: self._code(part) for name in _PARTS if (part := getattr(model, name))}
        arguments = [_literal(model.id), *(name if name in _PARTS[:2] else f"{name}={name}" for name in parts)]
        arguments += [
            f"{key}={self._code(value)}" for key in ("context_length", "options") if (value := getattr(model, key))
        ]
        body = [*(f"{name} = {code}" for name, code in parts.items()), f"return [Model({', '.join(arguments)})]"]
        imports = [
            f"from {module} import {', '.join(sorted(names))}" for module, names in sorted(self._imports.items())
        ]
        return _SOURCE.format(
            imports="\n".join(imports),
            constants="\n".join(f"{name} = {code}" for code, name in self._constants.items()),
            body="\n".join(f"    {line}" for line in body),
        )

    def _code(self, value: Any) -> str:
        if call := self._shorthands.get(id(value)):
            return f"{self._name(call[0])}({', '.join(map(self._code, call[1:]))})"
        match value:
            case str() | bool() | float() | None:
                return _literal(value)
            case int():
                return f"{value:_}"
            case File():
                place = "REPO" if isinstance(value.source, HubRepo) else "FOLDER"
                source = self._constant(place, self._call(value.source))
                name = "".join(c if c.isascii() and c.isalpha() else "_" for c in value.name.rpartition(".")[0]).upper()
                code = f"{source}.file({_literal(value.name)}, sha256={_literal(self._pin(value))})"
                return self._constant(name or "FILE", code)
            case Mapping():
                return "{" + ", ".join(f"{self._code(key)}: {self._code(item)}" for key, item in value.items()) + "}"
            case list():
                return f"[{', '.join(map(self._code, value))}]"
            case tuple():
                return f"({', '.join(map(self._code, value))}{',' * (len(value) == 1)})"
        return self._call(value) if is_dataclass(value) and not isinstance(value, type) else self._name(value)

    def _call(self, value: Any) -> str:
        arguments: list[str] = []
        for field in fields(value):
            given = getattr(value, field.name)
            if field.init and given != _default(field):
                is_first = not arguments and not field.kw_only and _default(field) is MISSING
                arguments.append(self._code(given) if is_first else f"{field.name}={self._code(given)}")
        return f"{self._name(type(value))}({', '.join(arguments)})"

    def _constant(self, name: str, code: str) -> str:
        while code not in self._constants and name in self._constants.values():
            name += "_"
        return self._constants.setdefault(code, name)

    def _name(self, value: Any) -> str:
        home = sys.modules.get(getattr(value, "__module__", ""))
        own_name = getattr(value, "__qualname__", type(value).__name__)
        # An instance has no name of its own, but its module may have one for it.
        name = next((key for key, known in getattr(home, "__dict__", {}).items() if known is value), own_name)
        for module in (zenbat, scaffold, home):
            # A file in the plugin folder has no spec, and cannot be imported.
            if module and module.__spec__ and getattr(module, name, None) is value:
                self._imports[module.__name__].add(name)
                return name
        raise ModelUnavailable(
            f"a plugin claims it with {name}, which another file cannot import; "
            'give it a `source` in [models."ID"] instead'
        )


def _default(field: Field[Any]) -> object:
    return field.default if field.default_factory is MISSING else field.default_factory()


def _literal(value: object) -> str:
    text = repr(value)
    return f'"{text[1:-1]}"' if isinstance(value, str) and '"' not in value else text
