"""Runs a function over a stream in worker processes, which one interpreter's lock does not hold back.

Each process is a new interpreter that imports only what its work needs. So it is no fork of one that has started JAX,
and it does not run the user's `__main__`. It exits when its standard input closes, as it does however its parent ends.
"""

import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeAlias

from gatejax.kernels.notices import on_compiling
from gatejax.streaming.channels import Channel, ChannelClosed
from gatejax.streaming.workers import ONE_THREAD, Item, Result, WorkerError

Service: TypeAlias = Callable[[Any], Any]  # Answers the workers' requests.
_MAIN = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import main; main()"
_IF_MEMORY = "; if memory ran out, allow more, or use fewer --threads"


@contextmanager
def worker_processes(
    count: int,
    start: Callable[[Service], Callable[[Item], Result]],
    start_service: Callable[[], Service],
    service_processes: int,
) -> Iterator[Callable[[Item], Result]]:
    """Starts worker processes, and yields a function that has an idle one work on an item. `count` threads may call it.

    Each worker calls `start(service)` once, for its function. The service is what costs too much for each worker to
    have its own. It runs on a thread for each worker, in `service_processes` more processes or, with 0, in this one.
    A worker waits while it is served, so the two need one core. The processes are killed when the block ends.
    """
    idle = SimpleQueue[tuple[_Process, Channel]]()

    def work(item: Item) -> Result:
        process, channel = worker = idle.get()
        try:
            return channel.call(item)
        except ChannelClosed as error:
            raise process.death() from error
        finally:
            idle.put(worker)

    with ExitStack() as stack:
        processes, requests = [], []
        try:
            for _ in range(count):
                (ours, items), (asking, asked) = socket.socketpair(), socket.socketpair()
                channel = stack.enter_context(closing(Channel(ours)))
                requests.append(stack.enter_context(asked))
                processes.append(stack.enter_context(closing(_Process(partial(_work, start), [items, asking]))))
                idle.put((processes[-1], channel))
            for number in range(service_processes):
                share = requests[number::service_processes]
                processes.append(stack.enter_context(closing(_Process(partial(_serve, start_service), share))))
        except OSError as error:
            raise WorkerError(f"cannot start {count} workers: {error.strerror}; use fewer --threads") from error
        for process in processes:
            process.begin()
        if not service_processes:
            _serve(start_service, list(map(Channel, requests)))
        yield work


def _work(start: Callable[[Service], Callable[[Any], Any]], channels: Sequence[Channel]) -> None:
    """Starts the thread of a worker."""
    items, requests = channels

    def ask(request: object) -> Any:
        try:
            return requests.call(request)
        except ChannelClosed:
            raise WorkerError(f"a worker was stopped{_IF_MEMORY}") from None

    on_compiling(items.say_compiling)
    _serve(partial(start, ask), [items])


def _serve(start: Callable[[], Service], channels: Sequence[Channel]) -> None:
    """Starts a thread that answers each channel. If `start` raises an exception, that is every answer."""
    try:
        function = start()
    except Exception as error:
        function = partial(_raise, error)
    for channel in channels:
        threading.Thread(target=channel.serve, args=[function], daemon=True).start()


def _raise(error: Exception, _: object) -> None:
    raise error


class _Process:
    """A process that will call a function with its ends of some sockets, which this one then closes."""

    def __init__(self, function: Callable[[Sequence[Channel]], None], ends: Sequence[socket.socket]) -> None:
        descriptors = [end.fileno() for end in ends]
        self._orders = function, descriptors
        self._process = subprocess.Popen(
            [sys.executable, "-c", _MAIN, *map(os.path.abspath, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            pass_fds=descriptors,
            env=os.environ | ONE_THREAD,
            process_group=0,  # Ctrl-C is for the parent alone.
        )
        for end in ends:
            end.close()

    def begin(self) -> None:
        """Sends the process its function. That may wait for it to start, so all are started first."""
        assert self._process.stdin
        with suppress(BrokenPipeError):  # Its first caller reports its death.
            self._process.stdin.write(pickle.dumps(pickle.dumps(self._orders)))
            self._process.stdin.flush()

    def death(self) -> WorkerError:
        """Returns the error for a process that no longer answers."""
        self._process.kill()
        if (status := self._process.wait()) >= 0:
            return WorkerError(f"a worker ended with status {status}")
        advice = _IF_MEMORY if status == -signal.SIGKILL else ""
        return WorkerError(f"a worker was stopped by {signal.Signals(-status).name}{advice}")

    def close(self) -> None:
        """Kills the process, and waits for it."""
        with suppress(BrokenPipeError), self._process:
            self._process.kill()
        self._process.wait()


def main() -> None:
    """Runs a process that `worker_processes` started."""
    try:
        orders = pickle.load(sys.stdin.buffer)
    except (EOFError, pickle.UnpicklingError):
        return
    threading.Thread(target=_exit_with_parent).start()
    threading.excepthook = _exit_on_error
    try:
        function, descriptors = pickle.loads(orders)  # Its imports take a while.
        function([Channel(socket.socket(fileno=descriptor)) for descriptor in descriptors])
    except BaseException:
        _exit_on_error(None)
    threading.Event().wait()


def _exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


def _exit_on_error(_: object) -> None:
    """Ends a process that can no longer answer, so that nobody waits for it."""
    traceback.print_exc()
    os._exit(1)
