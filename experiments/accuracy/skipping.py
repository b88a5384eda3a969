"""Measures what it costs to keep bases, and whole reads, from the network.

    python -m experiments.accuracy.skipping

It polishes simulated validation ZMWs, and subsets of the passes of the real training ZMWs, with the model's `skipping`
and without. The last column is the least ratio of a read's predicted errors to `fewest_errors`, the bound by which
reads are given up before the network. Under 1, a read that would pass could be lost. One core, about two minutes.
"""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import typer

from experiments.common.real_molecules import SETS, real_molecules
from experiments.common.simulated_sets import FIRST_VARIED, subreads_and_truth
from experiments.common.tables import print_table
from experiments.recipes.polisher_examples import own_draft, with_fewer_passes
from gatejax.consensus.call.caller import Caller
from gatejax.consensus.call.model import from_frozen
from gatejax.consensus.call.qualities import Source, calibrate
from gatejax.consensus.call.stitch import stitch
from gatejax.consensus.call.windows import NO_SKIPPING, cut_windows, fewest_errors, place_windows
from gatejax.consensus.train.labelled import Labelled, labelled_whole
from gatejax.dna.sequences import decode, encode
from gatejax.evaluation.calibration import error_of
from gatejax.evaluation.concordance import count_errors, oriented
from gatejax.frozen.format import DEFAULT_POLISHER, load_model
from gatejax.training.datasets.splits import Split

COVERAGES = (0, 5, 7, 12, 61)
DEEP_EVERY = 4
COPIES = 3  # Subsets of each real ZMW's passes.


class Row(NamedTuple):
    """What one ZMW gave. Each pair is without skipping, and then with it."""

    coverage: float
    windows: list[int]
    errors: list[int]
    predicted: float
    bound: float


def measure(labelled: Labelled, caller: Caller) -> Row:
    """Polishes a ZMW without skipping and with it."""
    model, molecule = caller.model, labelled.molecule
    spaced, windows, errors = caller.space(encode(molecule.draft.sequence), molecule.passes), [], []
    for skipping in (NO_SKIPPING, model.skipping):
        ranges = place_windows(spaced, model.config, model.settings, skipping)
        (probabilities,) = caller.network([cut_windows(spaced, ranges, molecule.sn, model.config.columns)])
        calls = stitch(spaced, ranges, probabilities, Source.SKIPPED)
        windows.append(len(ranges))
        errors.append(count_errors(decode(calls.bases), labelled.truth.sequence))
    predicted = float(error_of(calibrate(calls, model.curves)).sum())
    return Row(float(spaced.coverage.mean()), windows, errors, predicted, fewest_errors(spaced))


def by_coverage(rows: list[Row]) -> Iterator[list[object]]:
    """Yields the totals of the ZMWs in each range of coverage that has any."""
    for low, high in pairwise(COVERAGES):
        if some := [row for row in rows if low <= row.coverage < high]:
            totals = np.sum([[*row.windows, *row.errors] for row in some], 0).tolist()
            margins = [row.predicted / row.bound for row in some if row.bound > 0]
            predicted = round(sum(row.predicted for row in some))
            yield [f"{low} to {high}", len(some), *totals, predicted, f"{min(margins):.2f}" if margins else ""]


def main(model: str = DEFAULT_POLISHER, zmws: int = 400) -> None:
    """Print a table for simulated ZMWs, and one for real ones."""
    caller = Caller(from_frozen(load_model(model)))
    prior = caller.model.prior

    def simulated() -> Iterator[Labelled]:
        for number in range(FIRST_VARIED, FIRST_VARIED + zmws):  # The first 500 of these calibrate no model.
            subreads, truth = subreads_and_truth("validation", number, number % DEEP_EVERY == 0)
            if molecule := own_draft(f"validation/{number}", subreads, prior):
                yield labelled_whole(molecule, oriented(truth, molecule.draft.sequence), Split.TUNE)

    real = (one for name in SETS for zmw in real_molecules(name) for one in with_fewer_passes(zmw, prior, COPIES, True))
    sets: dict[str, Iterable[Labelled]] = {"Simulated": simulated(), "Real": real}
    header = ["ZMWs", "Windows", "With skipping", "Errors", "With skipping", "Predicted", "Margin"]
    for name, molecules in sets.items():
        print_table([f"{name}: coverage", *header], by_coverage([measure(one, caller) for one in molecules]))


if __name__ == "__main__":
    typer.run(main)
