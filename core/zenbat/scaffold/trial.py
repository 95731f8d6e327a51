"""Tries a new model before its plugin is written."""

import re
from typing import Any

from zenbat.counting import Counter
from zenbat.errors import FormatRefused, ModelUnavailable
from zenbat.plugin.model import Model
from zenbat.registry import Registry

_TOOL = {
    "type": "function",
    "function": {"name": "f", "description": "f", "parameters": {"type": "object", "properties": {}}},
}


def try_model(model: Model) -> list[str]:
    """Notes for the user. Raises `ModelUnavailable` if it counts no request: some templates take only certain ones."""
    counter = Registry([model]).counter(model.id)
    counter.count_text("Hello")
    if not model.template or not (refusal := _refusal(counter)):
        return []
    if not _refusal(counter, tools=[_TOOL]):
        return ["its template takes only requests that have tools"]
    if not _refusal(counter, {"role": "system", "content": "Hello"}):
        return ["its template takes only requests that have a system message"]
    options: dict[str, str] = {}
    cause = refusal
    while (unset := re.search(r"'(\w+)' is undefined", cause)) and unset[1] not in options:
        options[unset[1]] = ""
        if not (cause := _refusal(counter, chat_template_kwargs=options)):
            return [f"its template needs {' and '.join(options)}, in chat_template_kwargs or the settings' `options`"]
    raise ModelUnavailable(refusal)


def _refusal(counter: Counter, *before: dict[str, str], **fields: Any) -> str:
    try:
        short, long = (
            counter.count({"messages": [*before, {"role": "user", "content": "zenbat " * words}], **fields})
            for words in (1, 20)
        )
    except FormatRefused as error:
        return f"its template refused a single user message: {error}"
    return "" if long > short else "its template loses text: a user's message does not reach the prompt"
