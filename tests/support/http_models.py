"""A drop-in plugin for the HTTP tests: models that count bytes, each with one oddity."""

import threading
import time
from pathlib import Path

from zenbat import Encoder, FormatRefused, LocalFolder, Model, PythonTemplate, TokenizerJson, endpoints, hookimpl
from zenbat.tokenizers.encoder import HURRIED, WouldWait


class Bytes(Encoder):
    files = ()

    def load(self, paths):
        return self

    def encode(self, text, special=True):
        return list(text.encode())

    def count(self, text, special=True):
        return len(text.encode())

    def decode(self, ids):
        return bytes(ids).decode(errors="replace")

    def frame(self):
        return [1], []


def joined(conversation):
    return "".join(part for message in conversation.messages for part in message.parts)


def moody(conversation):
    """Does as the text says. "wait PATH" makes the file PATH, and goes on once it has been deleted."""
    word, _, rest = joined(conversation).partition(" ")
    if word == "refuse":
        raise FormatRefused("this format refuses that")
    if word == "crash":
        raise ZeroDivisionError(rest)
    if word == "wait":
        gate = Path(rest.strip())
        gate.touch()
        while gate.exists():
            time.sleep(0.01)
    return word


def where(conversation):
    """A prompt as long as the text says, and one longer on the event loop's thread."""
    text = joined(conversation)
    if text == "0" and HURRIED.get():
        raise WouldWait
    time.sleep(0.6 if text == "slow" else 0)
    return "a" * ((int(text) if text.isdigit() else 0) + (threading.current_thread() is threading.main_thread()))


@hookimpl
def zenbat_models():
    return [
        Model("Org/Bytes", Bytes(), PythonTemplate(joined)),
        Model("Moody", Bytes(), PythonTemplate(moody)),
        Model("Where", Bytes(), PythonTemplate(where)),
        Model("Only-Tokenize", Bytes(), PythonTemplate(joined), endpoints=[endpoints.TOKENIZE]),
        Model("Only-Batch", Bytes(), endpoints=[endpoints.BATCH]),
        Model("Missing", TokenizerJson(LocalFolder(Path(__file__).parent).file("absent.json")), PythonTemplate(joined)),
    ]
