"""An ordered map over threads.

Threads need no `__main__` guard, and cannot outlive their process. They scale because the work that they are
given is in compiled code that releases the GIL.
"""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from gatejax.errors import GatejaxError

Item = TypeVar("Item")
Result = TypeVar("Result")
_IN_FLIGHT = 4  # For each thread: enough that one slow item does not idle the rest.


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def thread_count(asked: int | None) -> int:
    if asked is not None and asked < 1:
        raise GatejaxError(f"threads must be at least 1, not {asked}")
    return asked or available_cores()


def ordered_map(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Generator[Result, None, None]:
    """Like `map`, reading only a bounded number of items ahead."""
    pool = ThreadPoolExecutor(threads, thread_name_prefix="gatejax")
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) >= _IN_FLIGHT * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
