"""Holds the result of an evaluation, and assembles it from the reads' scores."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Int64

from gatejax.evaluation.pairing import pair
from gatejax.evaluation.scores import Scores
from gatejax.evaluation.summary import Figures, compare_sets, summarise
from gatejax.evaluation.tables import headline_tables, notes
from gatejax.io.read_files import escaped
from gatejax.version import __version__


@dataclass(frozen=True, repr=False)
class Evaluation:
    """The summary and the per-read scores of an evaluation. `print` gives the terminal's tables."""

    summary: Figures  # As in `summary.json`.
    reads: Scores
    baseline: Scores | None
    pairs: tuple[Int64[np.ndarray, "pair"], Int64[np.ndarray, "pair"]]  # The rows of the molecules that both have.
    contigs: list[str]  # What the tables' `contig` numbers stand for.

    @property
    def sets(self) -> dict[str, Scores]:
        """The scores of the reads and of any baseline, by role."""
        return {"reads": self.reads} | ({} if self.baseline is None else {"baseline": self.baseline})

    def __str__(self) -> str:
        return "\n\n".join([*map(str, headline_tables(self.summary)), *map(escaped, notes(self.summary))])

    def __repr__(self) -> str:
        figures = self.summary["reads"]
        return f"<Evaluation: {figures['reads']['scored']:,} reads scored, with {figures['errors']['errors']:,} errors>"


def assemble(
    reads: Scores, baseline: Scores | None, contigs: list[str], title: str, labels: list[str], method: dict[str, Any]
) -> Evaluation:
    """Pairs the reads with the baseline's, summarises both, and returns the evaluation."""
    read_rows, other = (np.zeros(0, np.int64),) * 2 if baseline is None else pair(reads, baseline)
    if baseline is not None:  # FASTQ often lacks the number of passes, which belongs to the molecule.
        ours, theirs = reads["passes"][read_rows], baseline["passes"][other]
        reads["passes"][read_rows], baseline["passes"][other] = (
            np.where(ours < 0, theirs, ours),
            np.where(theirs < 0, ours, theirs),
        )
    summary = {
        "gatejax": __version__,
        "title": title,
        "method": method,
        "reads": {"label": labels[0]} | summarise(reads),
        "baseline": None if baseline is None else {"label": labels[1]} | summarise(baseline),
        "comparison": None if baseline is None else compare_sets(reads.rows(read_rows), baseline.rows(other)),
    }
    return Evaluation(summary, reads, baseline, (read_rows, other), contigs)
