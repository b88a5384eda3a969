"""Writes and reads a run's summary, which counts its inputs by outcome, and writes its table of inputs."""

import csv
import gzip
import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from gatejax.errors import GatejaxError
from gatejax.io.atomic import atomic_path
from gatejax.io.read_files import STANDARD_OUTPUT, BamPath, Open, reserve_reads
from gatejax.streaming.chunks import Chunk
from gatejax.version import __version__


@dataclass
class Account:
    """The counts that a run's summary reports. Each input is counted under exactly one outcome."""

    INPUTS: ClassVar[str]  # What the summary calls the inputs.
    OUTCOMES: ClassVar[type[StrEnum]]

    outcomes: Counter[Any] = field(default_factory=Counter)
    reads: int = 0
    bases: int = 0

    def remarks(self) -> list[str]:
        """Returns any lines that the text summary shows after the counts."""
        return []

    def details(self) -> dict[str, Any]:
        """Returns any keys that the JSON summary has besides the counts."""
        return {}

    def absorb(self, stored: dict[str, Any]) -> None:
        """Adds the counts of a stored JSON summary to these."""
        self.outcomes.update(
            {outcome: count for outcome in self.OUTCOMES if (count := stored["outcomes"].get(outcome))}
        )
        self.reads += stored["reads"]
        self.bases += stored["bases"]

    def __str__(self) -> str:
        lines = [f"{self.outcomes.total():>12,}  {self.INPUTS}"]
        lines += [f"{self.outcomes[outcome]:>12,}    {outcome}" for outcome in self.OUTCOMES if self.outcomes[outcome]]
        return "\n".join([*lines, f"{self.reads:>12,}  reads written, {self.bases:,} bases", *self.remarks()])


class SummaryPaths(NamedTuple):
    """The two files of a run's summary."""

    text: Path
    json: Path


def summary_paths(output: Path) -> SummaryPaths:
    """Returns the paths of the text summary and the JSON summary that lie beside an output."""
    return SummaryPaths(*(output.with_name(f"{output.name}.summary.{kind}") for kind in ("txt", "json")))


def read_account(output: Path) -> dict[str, Any]:
    """Returns the JSON summary that lies beside an output, after checking its form."""
    path = summary_paths(output).json
    try:
        stored = json.loads(path.read_bytes())
        if "run" not in stored:
            raise GatejaxError(f"{path}: does not say which run it is from, as those of gatejax 0.4 and later do")
        counts = [stored["reads"], stored["bases"], *stored["outcomes"].values()]
        if not (isinstance(stored["run"], dict) and isinstance(stored["chunk"], str) and {*map(type, counts)} == {int}):
            raise TypeError("a value has the wrong type")
    except OSError as error:
        raise GatejaxError(f"{path}: {error.strerror}; it should lie beside {output.name}") from error
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise GatejaxError(f"{path}: is damaged, or not gatejax's ({type(error).__name__}: {error})") from error
    return stored


@contextmanager
def reserve_account(output: Path, account: Account, chunk: Chunk, run: dict[str, Any]) -> Iterator[Callable[[], None]]:
    """Claims the summaries' files, and yields a function that writes them. They appear when the block ends."""
    with ExitStack() as stack:
        paths = summary_paths(output) if str(output) != STANDARD_OUTPUT else ()
        partials = [stack.enter_context(atomic_path(path)) for path in paths]

        def write() -> None:
            counts = {
                "gatejax": __version__,
                "chunk": str(chunk),
                account.INPUTS: account.outcomes.total(),
                "outcomes": {outcome: account.outcomes[outcome] for outcome in account.OUTCOMES},
                "reads": account.reads,
                "bases": account.bases,
            }
            texts = str(account), json.dumps(counts | account.details() | {"run": run}, indent=2)
            for partial, text in zip(partials, texts, strict=False):
                partial.write_text(text + "\n", "utf-8", "backslashreplace")

        yield write


@contextmanager
def reserve_run(
    output: Path, account: Account, chunk: Chunk, run: dict[str, Any], bam_path: BamPath, threads: int
) -> Iterator[Open]:
    """Claims the files of a run's reads and summaries, and yields the function that opens the reads.

    The summaries are written when the block ends, and appear only after the reads have.
    """
    with ExitStack() as afterwards, reserve_reads(output, bam_path, threads) as open_reads:
        write_account = afterwards.enter_context(reserve_account(output, account, chunk, run))
        yield open_reads
        write_account()


@contextmanager
def open_table(
    path: Path, columns: Sequence[str], owner: Path | None = None
) -> Iterator[Callable[[Iterable[object]], object]]:
    """Opens a TSV file, gzipped if its name says so, and yields a function that adds a row.

    The file appears when the block ends. `owner` is as for `atomic_path`.
    """
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    with (
        atomic_path(path, owner) as partial,
        opener(partial, "wt", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        table = csv.writer(file, delimiter="\t", lineterminator="\n")
        table.writerow(columns)
        yield lambda row: table.writerow(map(_as_text, row))


def _as_text(cell: object) -> object:
    """Returns the cell, with a quote before any text that a spreadsheet would run as a formula."""
    return "'" + cell if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@")) else cell
