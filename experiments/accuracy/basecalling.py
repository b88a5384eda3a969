"""Measures the basecaller's accuracy and qualities, and prints Markdown tables.

    GATEJAX_DATA=... python -m experiments.accuracy.basecalling validation|test|scaling|stalls|simulator

Each takes under a minute. Only `test` reads lambda, so tune with the others. The first two also run scrappie, if it is
installed.
"""

import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import h5py
import numpy as np
import typer
from jaxtyping import Int16

import gatejax
from experiments.common.real_signal import lambda_paths, signals_in, validation_paths
from experiments.common.scrappie import scrappie_calls
from experiments.common.tables import print_table
from gatejax.evaluation.queries import Query
from gatejax.evaluation.tables import between, shown
from gatejax.frozen.format import DEFAULT_BASECALLER
from gatejax.nanopore.call.calling import call_reads
from gatejax.nanopore.call.model import BasecallingModel, from_frozen
from gatejax.nanopore.call.reads import CalledRead
from gatejax.nanopore.readers.files import signal_files
from gatejax.nanopore.signal.scaling import Scaled, Scaling, scale
from gatejax.nanopore.signal.signals import Signal
from gatejax.nanopore.signal.simulation import write_signal_run
from gatejax.pacbio.simulation.run import contigs_of
from gatejax.streaming.workers import available_cores

app = typer.Typer(add_completion=False)
_SHORT = 5000  # Samples, as in an amplicon.


def called(signals: Iterable[Signal], model: BasecallingModel, decoder: str = "", width: int = 0) -> list[CalledRead]:
    """Returns the basecalled reads of some signals, by the model's best decoder unless another is named."""
    settings = decoder or model.decoders[0], width or model.beam_width, available_cores()
    return [read for _, _, read in call_reads(((one, None) for one in signals), model, *settings) if read]


def scores(reads: Iterable[Any], reference: Path) -> dict[str, Any]:
    """Returns the summary that `gatejax.evaluate` gives for the reads."""
    return gatejax.evaluate(reads, reference).summary["reads"]


def identity(reads: Iterable[Any], reference: Path, kind: str = "median") -> str:
    """Returns the reads' median or mean identity, as a table's cell."""
    return shown((scores(reads, reference)["accuracy"] or {}).get(f"{kind}_identity"), ".1%")


def guppy_calls(folder: Path) -> Iterator[Query]:
    """Yields the calls that FAST5 files store."""
    for path in signal_files([folder]):
        with h5py.File(path) as file:
            text = file["Analyses/Basecall_1D_000/BaseCalled_template/Fastq"][()].decode()
        name, sequence, _, qualities = text.splitlines()
        yield Query(name[1:].split()[0], sequence, np.frombuffer(qualities.encode(), np.uint8) - 33)


def accuracy_row(title: str, reads: Iterable[Any], reference: Path) -> list[object]:
    """Returns the cells of one set of reads in the table of accuracy."""
    own = scores(reads, reference)
    accuracy, rates, predicted = own["accuracy"], own["rates"], (own["read_qualities"] or {}).get("mean_predicted_q")
    spreads = [(accuracy["mean_identity"], accuracy["identity_sd"])]
    spreads += [(rates[kind]["mean"], rates[kind]["sd"]) for kind in ("insertions", "deletions")]
    return [
        title, f"{own['reads']['scored']} of {own['reads']['total']}",
        f"{own['bases']['clipped'] / own['bases']['total']:.1%}",
        f"{accuracy['median_identity']:.1%}", between(accuracy["median_identity_interval"], lambda one: f"{one:.1%}"),
        shown(predicted, ".1f"), f"{accuracy['mean_q']:.1f}", *(f"{mean:.3f} ± {sd:.3f}" for mean, sd in spreads),
    ]  # fmt: skip


def every_call(signals: list[Signal], model: str) -> dict[str, Sequence[Any]]:
    """Returns the reads of each of a model's decoders, and scrappie's."""
    own = from_frozen(gatejax.load_model(model))
    calls: dict[str, Sequence[Any]] = {f"`{one}`": called(signals, own, one) for one in own.decoders}
    return calls | ({"scrappie": scrappie_calls(signals)} if shutil.which("scrappie") else {})


def print_accuracy(title: str, calls: dict[str, Sequence[Any]], reference: Path) -> None:
    """Prints the table of accuracy, with a row for each set of reads."""
    columns = [title, "Mapped", "Clipped", "Median identity", "95% interval", "Mean predicted Q", "Mean observed Q"]
    rows = (accuracy_row(name, reads, reference) for name, reads in calls.items())
    print_table([*columns, "Identity", "Insertion rate", "Deletion rate"], rows)


@app.command("test")
def on_lambda(model: str = DEFAULT_BASECALLER) -> None:
    """Score each decoder on lambda."""
    folder, genome = lambda_paths()
    print_accuracy("Lambda", every_call(signals_in(folder), model) | {"Guppy": list(guppy_calls(folder))}, genome)


@app.command()
def validation(model: str = DEFAULT_BASECALLER) -> None:
    """Score each decoder on the validation reads, and the first of them on each flow cell."""
    path, reference = validation_paths()
    print_accuracy("Validation", calls := every_call(signals := signals_in(path), model), reference)
    rows = []
    for cell in sorted({one.run.flow_cell for one in signals}):
        names = {one.name for one in signals if one.run.flow_cell == cell}
        own = [[read for read in reads if read.name in names] for reads in calls.values()]
        qualities = scores(own[0], reference)["read_qualities"]
        rows.append([cell, len(names), *(identity(reads, reference) for reads in own)])
        rows[-1] += [f"{qualities[f'mean_{kind}_q']:.1f}" for kind in ("predicted", "observed")]
    print_table(["Flow cell", "Reads", *calls, "Predicted Q", "Observed Q"], rows)


def _scaled_by(statistics: Callable[[np.ndarray], tuple[Any, Any]], usual: tuple[float, float]) -> Callable[..., Any]:
    """Returns a stand-in for `scale`. `usual` is what the statistics come to on the scale of the levels."""

    def rescale(raw: Int16[np.ndarray, "samples"], scaling: Scaling) -> Scaled | None:
        if not (scaled := scale(raw, scaling)):
            return None
        centre, spread = statistics(scaled.counts)
        return replace(scaled, centre=centre - usual[0] * spread / usual[1], spread=spread / usual[1])

    return rescale


@app.command()
def scaling(model: str = DEFAULT_BASECALLER) -> None:
    """Compare scalings under the same weights: on whole reads, on short pieces, and on a simulated AT-rich genome."""
    (path, reference), own = validation_paths(), from_frozen(gatejax.load_model(model))
    whole = signals_in(path)
    pieces = [
        replace(one, name=f"{one.name}-{start}", raw=one.raw[start : start + _SHORT])
        for one in whole for start in range(_SHORT, len(one.raw) - _SHORT, 2 * _SHORT)
    ]  # fmt: skip
    ways = {
        "Median and MAD": _scaled_by(lambda x: (np.median(x), np.median(np.abs(x - np.median(x)))), (0.057, 0.82)),
        "Mean and standard deviation": _scaled_by(lambda x: (x.mean(), x.std()), (0.013, 1.1)),
        "10th and 90th percentiles": scale,
        "Fitted to the levels of a first call": scale,
    }
    with TemporaryDirectory() as name:
        genome = np.random.default_rng(0).choice(4, 100_000, p=[0.4, 0.1, 0.1, 0.4]).astype(np.uint8)
        write_signal_run(folder := Path(name), 40, 2000, [genome], 0)
        sets = [(whole, reference), (pieces, reference), (signals_in(folder), folder / "reference.fasta")]
        rows = []
        for title, way in ways.items():
            variant = replace(own, scaling=Scaling.LEVELS if "levels" in title else Scaling.QUANTILE)
            with patch("gatejax.nanopore.call.calling.scale", way):
                rows.append([title, *(identity(called(signals, variant), truth, "mean") for signals, truth in sets)])
    print_table(["Mean identity", "Validation reads", f"Pieces of {_SHORT:,} samples", "Simulated, 20% GC"], rows)


def _stalled(signal: Signal, stall: float, tail: float, rng: np.random.Generator) -> Signal:
    """Returns the signal with a stall inside it and a blocked tail, each as a share of the result."""
    raw, total = signal.raw, len(signal.raw) / (1 - stall - tail)
    at, noise = int(rng.integers(len(raw) // 4, 3 * len(raw) // 4)), 2 / signal.scale
    blocked = np.median(raw) - rng.uniform(20, 50) / signal.scale
    parts = (
        raw[:at],
        rng.normal(raw[at], noise, int(stall * total)),
        raw[at:],
        rng.normal(blocked, noise, int(tail * total)),
    )
    return replace(signal, raw=np.concatenate(parts).round().astype(np.int16))


@app.command()
def stalls(model: str = DEFAULT_BASECALLER) -> None:
    """Score the validation reads with simulated stalls and blocked tails."""
    (path, reference), own, rng = validation_paths(), from_frozen(gatejax.load_model(model)), np.random.default_rng(0)
    kinds = {"None": (0, 0), "A stall of 10%": (0.1, 0), "A blocked tail of 30%": (0, 0.3), "Both": (0.1, 0.3)}
    rows = []
    for title, shares in kinds.items():
        reads = called((_stalled(one, *shares, rng) for one in signals_in(path)), own)
        found = scores(reads, reference)
        rows.append([title, *(f"{found['accuracy'][f'{kind}_identity']:.2%}" for kind in ("median", "mean"))])
        rows[-1].append(f"{found['bases']['total']:,}")
    print_table(["Added", "Median identity", "Mean identity", "Bases called"], rows)


@app.command()
def simulator(model: str = DEFAULT_BASECALLER) -> None:
    """Score simulated reads of the validation reference beside the real ones."""
    (path, reference), own = validation_paths(), from_frozen(gatejax.load_model(model))
    with TemporaryDirectory() as name:
        write_signal_run(folder := Path(name), 60, 3000, contigs_of(reference), 0)
        sets = {"Real": (signals_in(path), reference), "Simulated": (signals_in(folder), folder / "reference.fasta")}
        rows = [
            [title, identity(called(signals, own), truth), identity(scrappie_calls(signals), truth)]
            for title, (signals, truth) in sets.items()
        ]
    print_table(["Median identity", "gatejax", "scrappie"], rows)


if __name__ == "__main__":
    app()
