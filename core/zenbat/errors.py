"""Everything that zenbat raises on purpose. Each message is one line that names the place and the cause."""

from collections.abc import Sequence


class ZenbatError(Exception):
    pass


class UnknownModel(ZenbatError):
    def __init__(self, model: str, suggestions: Sequence[str] = (), advice: str = "") -> None:
        super().__init__(model, suggestions, advice)
        self.model = model
        self.suggestions = suggestions
        self.advice = advice

    def __str__(self) -> str:
        hint = f"; did you mean {' or '.join(self.suggestions)}?" if self.suggestions else ""
        return f"unknown model: {self.model}{hint}" + (f" ({self.advice})" if self.advice else "")


class ModelUnavailable(ZenbatError):
    """The model's files cannot be had or loaded now. The message gives the cause and the remedy."""


class InvalidSettings(ZenbatError):
    pass


class InvalidRequest(ZenbatError):
    pass


class InvalidJson(InvalidRequest):
    pass


class InvalidField(InvalidRequest):
    """A field is missing or has the wrong type."""


class LimitExceeded(InvalidRequest):
    pass


class FormatRefused(InvalidRequest):
    """The model's own chat format does not take this conversation."""
