"""The account of a run: a summary beside its output and, on request, a table with a row for each molecule."""

import csv
import gzip
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import gatejax
from gatejax.pacbio.headers import strand_of
from gatejax.pacbio.outcomes import Fate, Outcome, Summary
from gatejax.pacbio.records import molecule_name
from gatejax.streaming.atomic import atomic_path
from gatejax.streaming.chunks import Chunk

_COLUMNS = ("molecule", "strand", "outcome", "read", "subreads", "passes", "length", "rq", "detail")


def summary_paths(output: Path) -> list[Path]:
    return [output.with_name(f"{output.name}.summary.{kind}") for kind in ("txt", "json")]


@contextmanager
def reserve_summary(output: Path, chunk: Chunk) -> Iterator[Callable[[Summary], None]]:
    text_path, json_path = summary_paths(output)
    with atomic_path(text_path) as text_file, atomic_path(json_path) as json_file:

        def write(summary: Summary) -> None:
            counts = {
                "gatejax": gatejax.__version__,
                "chunk": f"{chunk.number}/{chunk.count}",
                "molecules": summary.molecules,
                "outcomes": {outcome: summary.outcomes[outcome] for outcome in Outcome},
                "reads": summary.reads,
                "bases": summary.bases,
                "reads_that_lost_modifications": summary.lost_modifications,
                "reads_without_kinetics": summary.without_kinetics,
            }
            text_file.write_text(f"{summary}\n", encoding="utf-8")
            json_file.write_text(json.dumps(counts, indent=2) + "\n", encoding="utf-8")

        yield write


@contextmanager
def open_table(path: Path) -> Iterator[Callable[[Fate], object]]:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    with atomic_path(path) as partial, opener(partial, "wt", encoding="utf-8", newline="") as file:
        table = csv.writer(file, delimiter="\t", lineterminator="\n")
        table.writerow(_COLUMNS)
        yield lambda fate: table.writerow(_row(fate))


def _row(fate: Fate) -> list[object]:
    return [
        _as_text(molecule_name(fate.name)),
        strand_of(fate.name),
        fate.outcome,
        _as_text(fate.name) if fate.written else "",
        fate.subreads,
        fate.passes,
        fate.length,
        None if fate.rq is None else f"{fate.rq:.6f}",
        _as_text(fate.reason),
    ]


def _as_text(cell: str) -> str:
    """Or a spreadsheet would run it as a formula."""
    return "'" + cell if cell.startswith(("=", "+", "-", "@")) else cell
