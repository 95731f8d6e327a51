"""Third-party models that need no downloads: encoders with only `encode` and `decode`, and small templates."""

import re
import unicodedata
from dataclasses import dataclass

from zenbat import Encoder, JinjaTemplate, LocalFolder, Model, PythonTemplate, Registry


class Bytes(Encoder):
    """A token for each byte, so that an expected count is a length."""

    def encode(self, text, special=True):
        return list(text.encode())

    def decode(self, ids):
        return bytes(ids).decode(errors="replace")


class ComposedBytes(Bytes):
    def encode(self, text, special=True):
        return super().encode(unicodedata.normalize("NFC", text))


class Words(Encoder):
    """A token for each word, with the spaces before it. Texts that touch share a token."""

    def encode(self, text, special=True):
        return [int.from_bytes(b"\1" + word.encode()) for word in re.findall(r"\s*\S+|\s+", text)]

    def decode(self, ids):
        return "".join(token.to_bytes((token.bit_length() + 7) // 8)[1:].decode() for token in ids)


@dataclass(frozen=True)
class InCode:
    encoder: type
    files = ()

    def load(self, paths):
        return self.encoder()


def toy(render=None, encoder=Bytes, **declared):
    """The counter of a model whose template is the function `render`."""
    model = Model("toy", InCode(encoder), render and PythonTemplate(render), **declared)
    return Registry([model]).counter("toy")


def jinja_toy(folder, source):
    (folder / "toy.jinja").write_text(source, encoding="utf-8")
    return Registry([Model("toy", InCode(Bytes), JinjaTemplate(LocalFolder(folder).file("toy.jinja")))]).counter("toy")


def tagged(conversation):
    lines = [f"<tool>{tool['function']}" for tool in conversation.tools]
    for message in conversation.messages:
        calls = "".join(f"<call>{call.name} {call.arguments}" for call in message.calls)
        lines.append(f"<{message.role}>{message.reasoning or ''}|{''.join(message.parts)}{calls}")
    return "\n".join(lines) + "<reply>"


def say(role, content, **fields):
    return {"role": role, "content": content, **fields}


def call(call_id, name="run", **arguments):
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def tool(name, description="Does a thing.", **properties):
    parameters = {"type": "object", "properties": properties}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}
