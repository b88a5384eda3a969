"""Runs a function over a stream in worker processes, which the interpreter's lock does not hold back.

A worker is a new interpreter that imports only what its work needs. So it neither forks a process that has started
JAX, nor runs the user's `__main__`. It exits when its standard input closes, which happens however its parent ends.
"""

import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from enum import IntEnum
from queue import SimpleQueue
from typing import Any, TypeAlias

from gatejax.kernels.notices import on_compiling, say_compiling
from gatejax.streaming.workers import ONE_THREAD, Item, Result, WorkerError

Ask: TypeAlias = Callable[[Any], Any]  # Takes a worker's request to its parent, and returns the answer.
_MAIN = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import serve; serve(int(sys.argv[1]))"
_BUFFER = 1 << 22  # So that a message seldom waits for room.


class _Kind(IntEnum):
    """What a message from a worker holds."""

    RESULT = 0
    ERROR = 1
    REQUEST = 2
    COMPILING = 3


@contextmanager
def worker_processes(
    count: int, start: Callable[[Ask], Callable[[Item], Result]], answer: Ask
) -> Iterator[Callable[[Item], Result]]:
    """Starts worker processes, and yields a function that has an idle one work on an item. `count` threads may call it.

    Each worker calls `start(ask)` once, for its function. When that calls `ask`, the thread that waits for the worker
    calls `answer`, so the two never need more than one core. The workers are killed when the block ends.
    """
    idle, packed = SimpleQueue[_Worker](), pickle.dumps(start)

    def work(item: Item) -> Result:
        worker = idle.get()
        try:
            return worker(item, answer)
        finally:
            idle.put(worker)

    with ExitStack() as workers:
        for _ in range(count):
            idle.put(workers.enter_context(closing(_Worker(packed))))
        yield work


class _Channel:
    """One end of a socket that carries Python objects."""

    def __init__(self, end: socket.socket) -> None:
        with end:  # The file keeps it open.
            end.setblocking(True)
            end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _BUFFER)
            self._file = end.makefile("rwb")

    def send(self, message: object) -> None:
        pickle.dump(message, self._file, pickle.HIGHEST_PROTOCOL)
        self._file.flush()

    def receive(self) -> Any:
        return pickle.load(self._file)

    def close(self) -> None:
        with suppress(OSError):
            self._file.close()


class _Worker:
    """A worker process, as its parent sees it."""

    def __init__(self, start: bytes) -> None:
        try:
            ours, theirs = socket.socketpair()
            self._channel, self._unsent = _Channel(ours), [start]
            with theirs:
                self._process = subprocess.Popen(
                    [sys.executable, "-c", _MAIN, str(theirs.fileno()), *map(os.path.abspath, sys.path)],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    pass_fds=[theirs.fileno()],
                    env=os.environ | ONE_THREAD,
                    process_group=0,  # Ctrl-C is for the parent alone.
                )
        except OSError as error:
            raise WorkerError(f"cannot start a worker: {error.strerror}; use fewer --threads") from error

    def __call__(self, item: object, answer: Ask) -> Any:
        """Returns the worker's result for an item, or raises its exception."""
        messages, self._unsent = [*self._unsent, item], []
        while True:
            kind, content = self._exchange(messages)
            if kind == _Kind.RESULT:
                return content
            if kind == _Kind.ERROR:
                raise content
            try:
                messages = [(_Kind.RESULT, answer(content) if kind == _Kind.REQUEST else say_compiling())]
            except Exception as error:
                messages = [(_Kind.ERROR, error)]

    def _exchange(self, messages: list[Any]) -> tuple[_Kind, Any]:
        """Sends the messages, and returns the worker's next."""
        try:
            for message in messages:
                self._channel.send(message)
            return self._channel.receive()
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            self._process.kill()
            status = self._process.wait()
            cause = f"was stopped by {signal.Signals(-status).name}" if status < 0 else f"ended with status {status}"
            advice = "; if memory ran out, allow more, or use fewer --threads" if status == -signal.SIGKILL else ""
            raise WorkerError(f"a worker {cause}{advice}") from error

    def close(self) -> None:
        """Kills the worker, and waits for it."""
        with self._process:
            self._process.kill()
        self._channel.close()


def serve(descriptor: int) -> None:
    """Runs a worker process, which gets its items through the socket with this descriptor."""
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    channel, function = _Channel(socket.socket(fileno=descriptor)), None

    def ask(request: object, kind: _Kind = _Kind.REQUEST) -> Any:
        channel.send((kind, request))
        kind, content = channel.receive()
        if kind == _Kind.ERROR:
            raise content
        return content

    on_compiling(lambda: ask(None, _Kind.COMPILING))
    with suppress(OSError, EOFError, pickle.UnpicklingError):  # The parent has gone.
        start = channel.receive()
        while True:
            item = channel.receive()
            try:
                function = function or pickle.loads(start)(ask)
                message = _Kind.RESULT, function(item)
            except Exception as error:
                message = _Kind.ERROR, error
            channel.send(message)
    os._exit(0)


def _exit_with_parent() -> None:
    os.read(0, 1)
    os._exit(0)
