"""Runs a function over a stream in worker processes, which one interpreter's lock does not hold back.

The workers are forks of one new interpreter, which imports only what they need. So they share its memory, none is a
fork of a process that has started JAX, and none runs the user's `__main__`. Every process exits when its standard input
closes, as it does however the first process ends.
"""

import gc
import os
import pickle
import resource
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from queue import SimpleQueue
from typing import Any, NoReturn, TypeAlias

from numba.core.registry import cpu_target

from gatejax.kernels.notices import on_compiling
from gatejax.streaming.channels import Channel, ChannelClosed
from gatejax.streaming.workers import ONE_THREAD, Item, Result, WorkerError

Service: TypeAlias = Callable[[Any], Any]  # Answers the workers' requests.
_MAIN = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import main; main()"
_SECONDS_TO_EXIT = 5
_FILES_A_WORKER, _OTHER_FILES = 5, 256
_SIGNALLED = 128  # As in a shell, an exit status over this gives the signal that stopped a worker.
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
    A worker waits while it is served, so the two need one core. The processes end when the block ends.
    """
    idle = SimpleQueue[Channel]()

    def work(item: Item) -> Result:
        channel = idle.get()
        try:
            return channel.call(item)
        except ChannelClosed as error:
            raise workers.death() from error
        finally:
            idle.put(channel)

    with ExitStack() as stack:
        ends, requests = [], []
        _allow_files(_FILES_A_WORKER * count + _OTHER_FILES)
        try:
            for _ in range(count):
                (ours, items), (asking, asked) = socket.socketpair(), socket.socketpair()
                idle.put(stack.enter_context(closing(Channel(ours))))
                ends += [stack.enter_context(items), stack.enter_context(asking)]
                requests.append(stack.enter_context(asked))
            workers = stack.enter_context(closing(_Process(partial(_fork_workers, start), ends)))
            serve = partial(_serve_until_the_end, start_service)
            shares = (requests[number::service_processes] for number in range(service_processes))
            services = [stack.enter_context(closing(_Process(serve, share))) for share in shares]
        except OSError as error:
            raise WorkerError(
                f"cannot start {count} workers: {error.strerror}; use fewer --threads, or raise ulimit"
            ) from error
        for process in [workers, *services]:
            process.begin()
        if not service_processes:
            _serve(start_service, list(map(Channel, requests)))
        yield work


def _allow_files(count: int) -> None:
    """Raises this process's own limit on open files to `count`, or as near as it may. It is often only 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < count:
        resource.setrlimit(resource.RLIMIT_NOFILE, (count if hard < 0 else min(count, hard), hard))


def _fork_workers(start: Callable[[Service], Callable[[Any], Any]], channels: Sequence[Channel]) -> NoReturn:
    """Forks a worker for each pair of channels. When one of them ends, it kills the rest, and exits as that one did."""
    cpu_target.target_context.refresh()  # numba imports much more for its first kernel.
    gc.freeze()  # Or the collector would write to every shared page.
    workers = set()
    for own in zip(channels[::2], channels[1::2], strict=True):
        if not (pid := os.fork()):
            for channel in set(channels) - set(own):
                channel.close()
            _work(start, *own)
        workers.add(pid)
    for channel in channels:
        channel.close()
    first, status = os.wait()
    for pid in workers - {first}:
        os.kill(pid, signal.SIGKILL)
    for pid in workers - {first}:
        os.waitpid(pid, 0)
    os._exit(_SIGNALLED + os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status))


def _work(start: Callable[[Service], Callable[[Any], Any]], items: Channel, requests: Channel) -> NoReturn:
    """Runs a worker."""

    def ask(request: object) -> Any:
        try:
            return requests.call(request)
        except ChannelClosed:
            raise WorkerError(f"a worker was stopped{_IF_MEMORY}") from None

    on_compiling(items.say_compiling)
    _serve_until_the_end(partial(start, ask), [items])


def _serve_until_the_end(start: Callable[[], Service], channels: Sequence[Channel]) -> NoReturn:
    """Answers the channels until anything happens to standard input, and then exits at once."""
    threading.Thread(target=_serve, args=[start, channels], daemon=True).start()
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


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
            self._process.stdin.write(pickle.dumps(self._orders))
            self._process.stdin.flush()

    def death(self) -> WorkerError:
        """Returns the error for workers that no longer answer."""
        status = self._wait()
        if not (number := -status if status < 0 else max(status - _SIGNALLED, 0)):
            return WorkerError(f"a worker ended with status {status}")
        advice = _IF_MEMORY if number == signal.SIGKILL else ""
        return WorkerError(f"a worker was stopped by {signal.Signals(number).name}{advice}")

    def close(self) -> None:
        """Ends the process and its forks, and waits for them."""
        assert self._process.stdin
        with suppress(BrokenPipeError), self._process.stdin as file:
            file.write(b"\0")  # A fork of this process may keep the pipe from closing.
        self._wait()

    def _wait(self) -> int:
        try:
            return self._process.wait(_SECONDS_TO_EXIT)
        except subprocess.TimeoutExpired:
            os.killpg(self._process.pid, signal.SIGKILL)
            return self._process.wait()


def main() -> None:
    """Runs a process that `worker_processes` started."""
    threading.excepthook = _exit_on_error
    with suppress(EOFError, pickle.UnpicklingError):  # The first process has ended, or given up.
        function, descriptors = pickle.load(sys.stdin.buffer)
        function([Channel(socket.socket(fileno=descriptor)) for descriptor in descriptors])


def _exit_on_error(error: "threading.ExceptHookArgs") -> None:
    """Ends a process that can no longer answer, so that nobody waits for it."""
    threading.__excepthook__(error)
    os._exit(1)
