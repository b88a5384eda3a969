"""Runs a function over a stream on several threads, and keeps the results in order.

They scale as far as the work that they are given is in compiled code that releases the GIL. Beyond that, each can
hand its work to one of the worker `processes`.
"""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import TypeVar

from gatejax.errors import GatejaxError

Item = TypeVar("Item")
Result = TypeVar("Result")
_IN_FLIGHT = 4  # For each thread: enough that one slow item does not idle the rest.
_SECONDS_TO_FINISH = 2  # For work in hand when a map is abandoned. It may be compiling, which takes long.
ONE_THREAD = dict.fromkeys(["OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"], "1")  # For an environment.


class WorkerError(GatejaxError):
    """A worker process that died, or could not start. The same command can succeed later."""


def available_cores() -> int:
    """Returns the number of cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def thread_count(asked: int | None) -> int:
    """Returns the number of threads that was asked for, or by default one for each available core."""
    if asked is not None and asked < 1:
        raise GatejaxError(f"threads must be at least 1, not {asked}")
    return asked or available_cores()


def ordered_map(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Generator[Result, None, None]:
    """Yields `function(item)` for each item in order, reading only a bounded number of items ahead.

    With one thread it reads none ahead, and so uses one core.
    """
    pool = ThreadPoolExecutor(threads, thread_name_prefix="gatejax")
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) >= (_IN_FLIGHT * threads if threads > 1 else 1):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        wait([future for future in pending if not future.cancelled()], _SECONDS_TO_FINISH)
