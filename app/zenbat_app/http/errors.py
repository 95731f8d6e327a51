"""Every refusal's status, type and message, and the two shapes in which they are sent."""

import logging
from collections.abc import Mapping
from typing import Literal, TypedDict

from zenbat import InvalidField, InvalidJson, InvalidRequest, ModelUnavailable

logger = logging.getLogger("zenbat.http")

UNAVAILABLE = "token counting is temporarily unavailable for this model"
LONGEST_ECHO = 1000


class ErrorDetail(TypedDict):
    type: str
    message: str


class OpenAIError(TypedDict):
    error: ErrorDetail


class AnthropicError(OpenAIError):
    type: Literal["error"]


class ApiError(Exception):
    """Raise it in any route. With `anthropic` it is sent in the Anthropic shape, else in the OpenAI shape."""

    def __init__(
        self,
        status: int,
        message: str,
        type: str = "invalid_request_error",
        *,
        anthropic: bool = False,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(message)
        self.status, self.message, self.type = status, message, type
        self.anthropic, self.headers = anthropic, dict(headers or {})

    @property
    def detail(self) -> ErrorDetail:
        return {"type": self.type, "message": self.message.encode(errors="replace").decode()}

    @property
    def body(self) -> OpenAIError:
        return AnthropicError(type="error", error=self.detail) if self.anthropic else OpenAIError(error=self.detail)


class ClientGone(ApiError):
    """Nobody will read the reply. The status, as in nginx, is for the metrics."""

    def __init__(self) -> None:
        super().__init__(499, "the request was cut short")


def echo(text: str) -> str:
    """A caller's text, cut to a length that is safe to send back."""
    return text if len(text) <= LONGEST_ECHO else f"{text[:LONGEST_ECHO]}..."


def as_api_error(error: BaseException, *, anthropic: bool = False) -> ApiError:
    """`anthropic` gives that shape to a route's own errors: those about the model or the conversation."""
    if isinstance(error, ApiError):
        return error
    if isinstance(error, InvalidField):
        return ApiError(422, f"Failed to deserialize the JSON body into the target type: {error}")
    if isinstance(error, InvalidRequest):
        return ApiError(400, str(error), anthropic=anthropic and not isinstance(error, InvalidJson))
    if isinstance(error, ModelUnavailable):
        return ApiError(503, UNAVAILABLE, "api_error", anthropic=anthropic)
    logger.error("internal fault", exc_info=error)
    return ApiError(500, "internal server error", "api_error")
