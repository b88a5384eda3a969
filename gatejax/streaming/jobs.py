"""The driver of `polish` and `basecall`: it takes a job's results to the journal, table, summary and output.

A `Job` says what is particular to one command. `run_job` and `stream_reads` do the rest.
"""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing
from pathlib import Path
from typing import Any, Generic, TypeAlias, TypeVar

from gatejax.io.read_files import Record
from gatejax.streaming.accounts import Account
from gatejax.streaming.chunks import Chunk
from gatejax.streaming.journal import Entry, Journal
from gatejax.streaming.runs import AddRow, RunFiles

PathLike: TypeAlias = str | os.PathLike[str]
Progress: TypeAlias = Callable[[int, int], None]  # Called with the number done, and the total or 0 if it is unknown.
Result = TypeVar("Result")  # All that came of one input: a ZMW, or a nanopore signal.
Read = TypeVar("Read")  # A read as Python callers get it.


class Job(ABC, Generic[Result, Read]):
    """One run of a command over a stream of inputs, each of which gives one result.

    Only `input_paths` and `identify` may be called before `open`.
    """

    chunk: Chunk
    account: Account

    @abstractmethod
    def input_paths(self) -> Sequence[Path]:
        """Returns the files that no output may overwrite."""

    @abstractmethod
    def identify(self) -> dict[str, Any]:
        """Returns all that decides the reads, except the version and the chunk. Journals and summaries store it."""

    @abstractmethod
    def open(self) -> AbstractContextManager[object]:
        """Checks the inputs, and keeps them open until the block ends."""

    @abstractmethod
    def results(self, skipped: int) -> Generator[Result, None, None]:
        """Computes and yields the result of each input after the first `skipped`, in the inputs' order."""

    @abstractmethod
    def entry_of(self, result: Result) -> Entry:
        """Returns a result as the journal stores it. A change to this form keeps stopped runs from resuming."""

    @abstractmethod
    def result_of(self, entry: Entry) -> Result:
        """Returns a stored result, with enough of it for `count`, `rows_of` and `records_of`."""

    @abstractmethod
    def count(self, result: Result) -> None:
        """Adds a result to the job's account."""

    @abstractmethod
    def rows_of(self, result: Result) -> Iterable[Iterable[object]]:
        """Returns a result's rows of the table."""

    @abstractmethod
    def records_of(self, result: Result) -> Iterable[Record]:
        """Returns the reads of a result that passed the filters, as they are written to a file."""

    @abstractmethod
    def reads_of(self, result: Result) -> Iterable[Read]:
        """Returns the reads of a result that passed the filters, for a caller who gets no file and no summary."""

    @abstractmethod
    def header(self, command: str | None) -> Callable[[], str]:
        """Returns a function that gives the BAM header, with the read groups that are known when it is called."""

    def reviewed(self, result: Result) -> Result:
        """Returns what a resumed run uses for a result of its journal: by default, the result itself.

        It is called for each of them in order, before `results`.
        """
        return result

    def checked(self, results: Iterator[Result]) -> Iterator[Result]:
        """Yields the results. A job may override this to stop a run in which too many inputs fail."""
        return results

    def total_steps(self) -> int:
        """Returns the total for the progress bar, or 0 if it is unknown."""
        return 0

    def steps_of(self, result: Result) -> int:
        """Returns how far a result moves the progress bar."""
        return 1


def as_paths(given: PathLike | Sequence[PathLike]) -> list[Path]:
    """Returns one path or several as a list."""
    return [Path(given)] if isinstance(given, str | os.PathLike) else [Path(path) for path in given]


def optional_path(given: PathLike | None) -> Path | None:
    """Returns the path as a `Path`, or None if none was given."""
    return None if given is None else Path(given)


def run_job(job: Job[Result, Read], files: RunFiles, progress: Progress | None, command: str | None) -> list[Read]:
    """Runs a job to its end, and counts its results in `job.account`. Returns the reads if there is no output file.

    With `files.resume` it goes on from the journal, and does nothing if an earlier start finished the run.
    """
    files.check(job.input_paths())
    with files.claimed(job.account, job.chunk, job.identify) as sinks:
        if sinks.is_finished:
            return []
        with job.open(), closing(_journalled(job, sinks.journal) if sinks.journal else job.results(0)) as results:
            counted = _counted(job, results, sinks.add_row, progress)
            if sinks.open_reads is None:
                return [read for result in counted for read in job.reads_of(result)]
            with sinks.open_reads(job.header(command)) as write:
                for result in counted:
                    for record in job.records_of(result):
                        write(record)
    return []


def stream_reads(job: Job[Result, Read]) -> Iterator[Read]:
    """Yields a job's reads one at a time, and writes no file."""
    with job.open(), closing(job.results(0)) as results:
        for result in job.checked(results):
            yield from job.reads_of(result)


def _journalled(job: Job[Result, Read], journal: Journal) -> Generator[Result, None, None]:
    """Yields every result of the run: first those that the journal holds, then new ones, which it records."""

    for entry in journal.resumed():
        yield job.reviewed(job.result_of(entry))
    with closing(job.results(journal.done)) as results:
        for result in results:
            journal.record(job.entry_of(result))
            yield result
    journal.flush()


def _counted(
    job: Job[Result, Read], results: Iterator[Result], add_row: AddRow | None, progress: Progress | None
) -> Iterator[Result]:
    """Yields each result once it has been added to the progress bar, the account and the table."""
    done, total = 0, job.total_steps() if progress else 0
    for result in job.checked(results):
        done += job.steps_of(result)
        if progress:
            progress(done, total)
        job.count(result)
        if add_row:
            for row in job.rows_of(result):
                add_row(row)
        yield result
