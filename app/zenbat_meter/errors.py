"""What the meter raises on purpose."""

from zenbat import ZenbatError


class LedgerUnavailable(ZenbatError):
    """The database cannot be used now. The message is for the operator, not for callers."""


class NotFound(ZenbatError):
    pass


class Conflict(ZenbatError):
    pass


class KeyRevoked(ZenbatError):
    pass


class Flooded(ZenbatError):
    def __init__(self, seconds_left: int) -> None:
        super().__init__(f"Too many requests. Retry in {seconds_left}s.")
        self.seconds_left = seconds_left


class OutOfTokens(ZenbatError):
    pass


class OutOfCalls(ZenbatError):
    pass
