"""Writes an evaluation's folder."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from gatejax.errors import GatejaxError
from gatejax.evaluation.placing import Status
from gatejax.evaluation.result import Evaluation
from gatejax.evaluation.scores import STATUSES
from gatejax.evaluation.tally import COUNTS
from gatejax.io.atomic import atomic_path, claim_folder, refuse_overwriting
from gatejax.streaming.accounts import open_table

SUMMARY, TABLE, REPORT = FILES = "summary.json", "reads.tsv", "report.html"
COLUMNS = (
    "set", "read", "status", "length", "passes", "predicted_q", "contig", "start", "end", "strand", "clipped",
    "identity", "q", "errors", *COUNTS, "unaligned",
)  # fmt: skip
_ROWS_AT_ONCE = 10_000


@contextmanager
def reserve_report(folder: Path, inputs: Sequence[Path]) -> Iterator[Callable[[Evaluation], None]]:
    """Claims a report's files before any work is done, and yields the function that writes them.

    If the evaluation fails, an earlier report stays whole.
    """
    if not find_spec("matplotlib"):
        raise GatejaxError("the report needs matplotlib: run pip install '.[evaluate]' in the clone")
    from gatejax.evaluation.report.page import report_html

    for name in FILES:
        refuse_overwriting(folder / name, inputs)
    is_new = not folder.exists()
    claim_folder(folder, [])
    try:
        with ExitStack() as stack:
            summary, report = (stack.enter_context(atomic_path(folder / name)) for name in (SUMMARY, REPORT))
            add_row = stack.enter_context(open_table(folder / TABLE, COLUMNS))

            def write(evaluation: Evaluation) -> None:
                summary.write_text(json.dumps(evaluation.summary, indent=2, allow_nan=False) + "\n")
                report.write_text(report_html(evaluation), "utf-8")
                for row in _rows(evaluation):
                    add_row(row)

            yield write
    finally:
        if is_new:
            with suppress(OSError):  # Unless it is empty.
                folder.rmdir()


def _rows(evaluation: Evaluation) -> Iterator[list[object]]:
    """Yields the rows of `reads.tsv`."""
    for role, scores in evaluation.sets.items():
        for first in range(0, len(scores), _ROWS_AT_ONCE):
            part = scores.rows(slice(first, first + _ROWS_AT_ONCE))
            known = ["status", "length", "passes", "predicted_q", "contig", "start", "end", "reverse", "clipped"]
            columns = [part[name].tolist() for name in (*known, "identity", "q", "errors", *COUNTS, "unaligned")]
            for name, row in zip(scores.names[first : first + len(part)], zip(*columns, strict=True), strict=True):
                status, length, passes, predicted, contig, start, end, reverse, clipped, identity, q, *counts = row
                cells = [role, name, STATUSES[status], length, passes if passes >= 0 else None]
                cells += [None if np.isnan(predicted) else round(predicted, 2)]
                cells += (
                    [evaluation.contigs[contig], start, end, "reverse" if reverse else "forward", clipped]
                    if contig >= 0
                    else []
                )
                cells += [round(identity, 7), round(q, 2), *counts] if STATUSES[status] == Status.SCORED else []
                yield cells + [None] * (len(COLUMNS) - len(cells))
