import threading
from collections.abc import Callable
from time import monotonic

from zenbat.errors import ModelUnavailable


class Once[T]:
    """A value that is made on first use, by one thread. After a failure, callers get that failure until a pause
    has passed. The pause doubles from one second to `longest_pause`."""

    def __init__(self, longest_pause: float = 1) -> None:
        self.value: T | None = None
        self._lock = threading.Lock()
        self._longest_pause = longest_pause
        self._pause = 1.0
        self._retry_at = 0.0
        self._failure = ""

    def get(self, make: Callable[[], T]) -> T:
        with self._lock:
            if self.value is None:
                if monotonic() < self._retry_at:
                    raise ModelUnavailable(self._failure)
                try:
                    self.value = make()
                except ModelUnavailable as error:
                    self._failure = str(error)
                    self._retry_at = monotonic() + self._pause
                    self._pause = min(self._pause * 2, self._longest_pause)
                    raise
            return self.value
