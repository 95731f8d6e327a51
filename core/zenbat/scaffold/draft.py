"""A plugin as it is put together, and its source. Text from the checkpoint enters only through `literal`."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from zenbat import scaffold
from zenbat.files.sources import File, HubRepo
from zenbat.scaffold.checkpoint import Checkpoint

_SOURCE = '''\
"""Written by `zenbat add`. Run `zenbat check` after changing it."""

{imports}

{constants}


@hookimpl
def zenbat_models() -> list[Model]:
{body}
'''


def literal(value: str | int | Mapping[str, str] | Mapping[str, int]) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{literal(key)}: {literal(item)}" for key, item in value.items()) + "}"
    text = repr(value)
    return f'"{text[1:-1]}"' if isinstance(value, str) and '"' not in value else text


@dataclass
class Draft:
    checkpoint: Checkpoint
    # What the user has to know about the result.
    notes: list[str] = field(default_factory=list)
    # The Python that declares each part of the model.
    tokenizer: str = ""
    template: str | None = None
    files: dict[File, str] = field(default_factory=dict)

    def constant(self, name: str, constant: str) -> str:
        """Pins a file, and gives the name that the source has for it."""
        return self.files.setdefault(self.checkpoint.pin(name), constant)

    def source(self, model_id: str, context_length: int | None) -> str:
        origin = self.checkpoint.source
        if isinstance(origin, HubRepo):
            place, call = "REPO", f"HubRepo({literal(origin.id)}, revision={literal(origin.revision)})"
        else:
            place, call = "FOLDER", f"LocalFolder({literal(str(origin.path))})"
        constants = [f"{place} = {call}"] + [
            f"{constant} = {place}.file({literal(file.name)}, sha256={literal(file.sha256 or '')})"
            for file, constant in self.files.items()
        ]
        parts = {"tokenizer": self.tokenizer} | ({"template": self.template} if self.template else {})
        arguments = [literal(model_id), *parts, *([f"context_length={context_length:_}"] if context_length else [])]
        body = [*(f"{part} = {code}" for part, code in parts.items()), f"return [Model({', '.join(arguments)})]"]

        names = {code.partition("(")[0] for code in (call, *parts.values())} | {"Model", "hookimpl"}
        imports = [f"from zenbat import {', '.join(sorted(names - set(scaffold.__all__)))}"]
        if own := sorted(names & set(scaffold.__all__)):
            imports.append(f"from zenbat.scaffold import {', '.join(own)}")
        return _SOURCE.format(
            imports="\n".join(imports), constants="\n".join(constants), body="\n".join(f"    {line}" for line in body)
        )
