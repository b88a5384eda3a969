"""Keeps an unexpected exception in one ZMW from ending a run, and ends a run in which they are common."""

import traceback
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from pathlib import Path

from gatejax.errors import GatejaxError
from gatejax.io.read_files import escaped
from gatejax.pacbio.inputs import Item
from gatejax.pacbio.outcomes import Outcome, ZmwResult
from gatejax.pacbio.polisher import Polisher, Result

_MOST_PERCENT = 1
_MARGIN = 100  # Failures beyond that percentage before a run stops early, so that bad luck at its start cannot.
_LONGEST_MESSAGE = 200


def polish_or_count(polisher: Polisher, task: Callable[[], Item]) -> list[Result]:
    """Returns the results of one task of `Inputs.tasks`, or one that names its ZMW and the exception that it raised.

    What is wrong with a file, the disk or the memory is not the ZMW's doing, and ends the run.
    """
    try:
        return polisher(task())
    except (GatejaxError, MemoryError, OSError):
        raise
    except Exception as error:
        if str(error).startswith("RESOURCE_EXHAUSTED"):  # XLA's way to say so.
            raise MemoryError from error
        return [(ZmwResult(_name_of(task), Outcome.INTERNAL_ERROR, _describe(error)), None)]


def with_few_failures(zmws: Iterable[list[Result]], total: Callable[[], int]) -> Iterator[list[Result]]:
    """Yields each ZMW's results, and raises GatejaxError if over 1% of the ZMWs had an internal error.

    It raises early once that is beyond doubt. `total` gives the run's number of ZMWs, or 0 if it is unknown.
    """
    done, failed, first, total = 0, 0, "", cache(total)
    for done, results in enumerate(zmws, 1):
        if (zmw_result := results[0][0]).outcome == Outcome.INTERNAL_ERROR:
            failed, first = failed + 1, first or zmw_result.explanation
            if 100 * (failed - _MARGIN) > _MOST_PERCENT * max(done, total()):
                break
        yield results
    if 100 * failed > _MOST_PERCENT * done:
        raise GatejaxError(
            f"stopped, since {failed:,} of {done:,} ZMWs had an internal error, which is over {_MOST_PERCENT}%; "
            f"please report it. The first was {first}"
        )


def _name_of(task: Callable[[], Item]) -> str:
    """Returns the name of a task's ZMW or draft, which is its first argument. Its records may not decode."""
    assert isinstance(task, partial)
    return getattr(task.args[0], "name", task.args[0])


def _describe(error: Exception) -> str:
    """Returns one line with the exception's type, where it was raised, and the start of its message."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    message = " ".join(str(error).split())[:_LONGEST_MESSAGE]
    return escaped(f"{type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}: {message}".rstrip(": "))
