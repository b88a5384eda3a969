"""Tells whoever asks that a kernel has to be compiled, since that makes a first run slow."""

from collections.abc import Callable

from numba.core import event

_waiting: list[Callable[[], object]] = []


def on_compiling(notice: Callable[[], object]) -> None:
    """Has `notice` called once, when the next kernel that is not in the cache starts to compile."""
    _waiting.append(notice)


def say_compiling() -> None:
    """Calls the notices that are waiting. A process also calls it for its workers."""
    try:
        while True:
            _waiting.pop()()
    except IndexError:  # Threads may race for the last.
        pass


class _Listener(event.Listener):
    def on_start(self, _: event.Event) -> None:
        say_compiling()

    def on_end(self, _: event.Event) -> None:
        pass


event.register("numba:compile", _Listener())
