"""How many tokens a request or a text may take."""

from collections.abc import Mapping
from typing import Any

from zenbat.errors import InvalidField, InvalidRequest
from zenbat.plugin.model import Model
from zenbat.requests.editing import REPLY_FIELDS


class DoesNotFit(InvalidRequest):
    """What cannot be dropped takes `tokens`, which is `excess` more than `budget`."""

    def __init__(self, subject: str, tokens: int, budget: int) -> None:
        super().__init__(subject, tokens, budget)
        self.tokens = tokens
        self.budget = budget
        self.excess = tokens - budget

    def __str__(self) -> str:
        return f"cannot fit: {self.args[0]} {self.tokens} tokens, {self.excess} over the budget of {self.budget}"


def choose_budget(model: Model, budget: int | None, body: Mapping[str, Any]) -> int:
    """The caller's, else the body's, else the context window less the room for the reply."""
    if budget is not None or (budget := body.get("budget")) is not None:
        return whole_number(budget, "budget")
    if model.context_length is None:
        raise InvalidRequest(f"`budget` is required, since {model.id} has no known context length")
    reply = next((whole_number(body[key], key) for key in REPLY_FIELDS if body.get(key) is not None), 0)
    return model.context_length - reply


def below_zero(model: Model, budget: int) -> str:
    """Why a default budget is negative, to go in front of an error. Empty for any other budget."""
    window = model.context_length or 0
    return f"the reply's {window - budget} tokens pass the context window of {window}; " if budget < 0 else ""


def whole_number(value: object, name: str, least: int = 0) -> int:
    if not isinstance(value, int) or isinstance(value, bool):
        raise InvalidField(f"{name}: should be an integer")
    if value < least:
        raise InvalidRequest(f"{name}: should be at least {least}")
    return int(value)
