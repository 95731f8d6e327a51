"""Gives the meter's errors their HTTP status."""

from zenbat_app import ApiError, as_api_error, invalid_key
from zenbat_meter.errors import Conflict, Flooded, Forbidden, KeyRevoked, LedgerUnavailable, NotFound, OverQuota

# Without it, the official SDKs send a request twice more after a 429 or a 5xx.
NO_RETRY = frozendict({"x-should-retry": "false"})


def as_refusal(error: Exception) -> ApiError:
    match error:
        case Flooded():
            return ApiError(429, str(error), "rate_limit_error", headers={"retry-after": str(error.seconds_left)})
        case OverQuota():
            return ApiError(429, str(error), "rate_limit_error", headers=NO_RETRY)
        case KeyRevoked():
            return invalid_key()
        case Forbidden():
            return ApiError(403, str(error), "permission_error")
        case NotFound():
            return ApiError(404, str(error))
        case Conflict():
            return ApiError(409, str(error), headers=NO_RETRY)
        case LedgerUnavailable():
            return ApiError(503, "accounts are temporarily unavailable", "api_error")
    return as_api_error(error)
