"""What the meter raises on purpose."""

from zenbat import ZenbatError


class LedgerUnavailable(ZenbatError):
    """The database cannot be used now. The message is for the operator, not for callers."""


class NotFound(ZenbatError):
    pass


class Conflict(ZenbatError):
    pass


class Refused(ZenbatError):
    """The ledger's answer to one caller. The transaction goes on for the others."""


class KeyRevoked(Refused):
    pass


class Forbidden(Refused):
    pass


class Suspended(Forbidden):
    def __init__(self) -> None:
        super().__init__("This account is suspended. Ask the server's operator.")


class Flooded(Refused):
    def __init__(self, seconds_left: int) -> None:
        super().__init__(f"Too many requests. Retry in {seconds_left}s.")
        self.seconds_left = seconds_left


class OverQuota(Refused):
    """Sending the request again at once would not help."""


class OutOfTokens(OverQuota):
    pass


class OutOfCalls(OverQuota):
    pass


class OverCap(OverQuota):
    def __init__(self, needed: int, left: int) -> None:
        super().__init__(
            f"Quota exceeded. This key's spending cap has {left:,} tokens left; the request needs {needed:,}"
        )
