"""The account of a run: counts by outcome, written beside its output, and a table with a row for each input."""

import csv
import gzip
import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any, ClassVar

from gatejax.errors import GatejaxError
from gatejax.streaming.atomic import atomic_path, refuse_overwriting
from gatejax.streaming.chunks import Chunk
from gatejax.streaming.read_files import STANDARD_OUTPUT, Open, reserve_reads
from gatejax.version import __version__


@dataclass
class Account:
    """Each input is counted under one outcome."""

    INPUTS: ClassVar[str]  # What they are called.
    OUTCOMES: ClassVar[type[StrEnum]]

    outcomes: Counter[Any] = field(default_factory=Counter)
    reads: int = 0
    bases: int = 0

    def remarks(self) -> list[str]:
        return []

    def details(self) -> dict[str, Any]:
        """For the JSON."""
        return {}

    def __str__(self) -> str:
        lines = [f"{self.outcomes.total():>12,}  {self.INPUTS}"]
        lines += [f"{self.outcomes[one]:>12,}    {one}" for one in self.OUTCOMES if self.outcomes[one]]
        return "\n".join([*lines, f"{self.reads:>12,}  reads written, {self.bases:,} bases", *self.remarks()])


def check_outputs(output: Path | None, table: Path | None, inputs: Sequence[Path], index: str = "") -> None:
    """That no file of a run would replace another, or an input. `index` is the suffix of one beside the output."""
    is_file = output is not None and str(output) != STANDARD_OUTPUT and output.name
    written = [output, output.with_name(output.name + index), *_summary_paths(output)] if output and is_file else []
    if table and (str(table) == STANDARD_OUTPUT or table.resolve() in [path.resolve() for path in written]):
        raise GatejaxError(f"{table}: the table needs a file of its own")
    for path in filter(None, [*written, table]):
        refuse_overwriting(path, inputs)


def _summary_paths(output: Path) -> list[Path]:
    return [output.with_name(f"{output.name}.summary.{kind}") for kind in ("txt", "json")]


@contextmanager
def reserve_run(output: Path, account: Account, chunk: Chunk, **options: Any) -> Iterator[Open]:
    """As `reserve_reads`, with its `options`. The account is written at the end, and appears once the reads have."""
    with ExitStack() as afterwards, reserve_reads(output, **options) as open_reads:
        paths = _summary_paths(output) if str(output) != STANDARD_OUTPUT else []
        partials = [afterwards.enter_context(atomic_path(path)) for path in paths]
        yield open_reads
        counts = {
            "gatejax": __version__,
            "chunk": f"{chunk.number}/{chunk.count}",
            account.INPUTS: account.outcomes.total(),
            "outcomes": {outcome: account.outcomes[outcome] for outcome in account.OUTCOMES},
            "reads": account.reads,
            "bases": account.bases,
        }
        for partial, text in zip(
            partials, [str(account), json.dumps(counts | account.details(), indent=2)], strict=False
        ):
            partial.write_text(text + "\n", "utf-8", "backslashreplace")


@contextmanager
def open_table(path: Path, columns: Sequence[str]) -> Iterator[Callable[[Iterable[object]], object]]:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    with (
        atomic_path(path) as partial,
        opener(partial, "wt", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        table = csv.writer(file, delimiter="\t", lineterminator="\n")
        table.writerow(columns)
        yield lambda row: table.writerow(map(_as_text, row))


def _as_text(cell: object) -> object:
    """Or a spreadsheet would run it as a formula."""
    return "'" + cell if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@")) else cell
