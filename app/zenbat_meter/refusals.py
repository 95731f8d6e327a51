"""Gives the meter's errors their HTTP status."""

from zenbat_app.http.errors import ApiError, as_api_error
from zenbat_app.http.keys import invalid_key
from zenbat_meter.errors import Conflict, Flooded, KeyRevoked, LedgerUnavailable, NotFound


def rate_limited(message: str, headers: dict[str, str] | None = None) -> ApiError:
    return ApiError(429, message, "rate_limit_error", headers=headers)


def as_refusal(error: Exception) -> ApiError:
    match error:
        case Flooded():
            return rate_limited(str(error), {"retry-after": str(error.seconds_left)})
        case KeyRevoked():
            return invalid_key()
        case NotFound():
            return ApiError(404, str(error))
        case Conflict():
            return ApiError(409, str(error))
        case LedgerUnavailable():
            return ApiError(503, "accounts are temporarily unavailable", "api_error")
    return as_api_error(error)
