"""Turns SIGTERM, a hang-up and Ctrl-C into a request to stop, so that the loop can save first."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_SIGNALS = [signal.SIGTERM, signal.SIGINT, signal.SIGHUP]


@contextmanager
def stop_requests() -> Iterator[list[int]]:
    """Yields the signals received so far. A second Ctrl-C is not held back."""
    received: list[int] = []

    def note(number: int, _: object) -> None:
        if number == signal.SIGINT and number in received:
            raise KeyboardInterrupt
        received.append(number)

    numbers = _SIGNALS if threading.current_thread() is threading.main_thread() else []
    # nohup asks for SIGHUP to be ignored.
    handlers = {number: signal.signal(number, note) for number in numbers if signal.getsignal(number) != signal.SIG_IGN}
    try:
        yield received
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler or signal.SIG_DFL)
