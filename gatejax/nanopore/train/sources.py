"""Labels the reads of a run from its reference."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from gatejax.errors import GatejaxError
from gatejax.io.name_index import NameIndex
from gatejax.nanopore.readers.files import read_signals, signal_files
from gatejax.nanopore.signal.chemistry import UNKNOWN_PORE
from gatejax.nanopore.signal.levels import SHIPPED_PORE, Levels, read_levels, shipped_levels
from gatejax.nanopore.signal.resquiggle import fit_line, resquiggle
from gatejax.nanopore.signal.scaling import Scaling, scale
from gatejax.nanopore.signal.signals import Signal
from gatejax.nanopore.train.calls import read_calls
from gatejax.nanopore.train.labels import (
    NO_SPLIT,
    SEGMENT,
    Dropped,
    LabelledRead,
    SignalSource,
    Task,
    cut_segments,
)
from gatejax.nanopore.train.truths import Reference
from gatejax.streaming.chunks import Chunk
from gatejax.streaming.identity import origin_of
from gatejax.training.datasets.splits import Splitter

LONGEST_READ = 4_000_000  # Samples. Aligning one takes about 400 bytes a sample.


@contextmanager
def real_source(
    inputs: Sequence[Path],
    reference: Path,
    calls: Path | Callable[[], Iterator[tuple[str, str]]],
    levels: Path | None,
    splitter_for: Callable[[dict[str, int]], Splitter],
    chunk: Chunk,
) -> Iterator[SignalSource]:
    """Yields a source of the reads in one chunk of a run, each labelled from where its call maps.

    `calls` is a file from any basecaller, or a function that gives the names and sequences of gatejax's own calls.
    """
    files, table = signal_files(inputs), read_levels(levels) if levels else shipped_levels()
    truths = Reference(reference, splitter_for)
    scaling = Scaling.QUANTILE if levels else Scaling.LEVELS  # A basecaller has only the shipped levels to fit to.
    with NameIndex[str]("the calls") as sequences:
        for name, sequence in read_calls(calls) if isinstance(calls, Path) else calls():
            if chunk.holds(name):
                sequences.add(name, sequence)
        total = len(sequences)

        def tasks() -> Iterator[Task]:
            for signal in (read for file in files for read in read_signals(file, chunk.holds)):
                # Each call is used once, so that a read which is stored twice is not learnt twice.
                call = sequences.get(signal.name)
                if call is not None and not signal.damage:  # The rest are dropped and counted, of any chemistry.
                    signal = _with_chemistry(signal, user_levels=levels is not None)
                    sequences.pop(signal.name)
                yield partial(label_read, signal, call or "", truths, table, scaling)

        others = [path for path in (reference, calls, levels) if isinstance(path, Path)]
        yield SignalSource(tasks(), origin_of([*others, *files]), truths.splitter.description, scaling, total)


def _with_chemistry(signal: Signal, user_levels: bool) -> Signal:
    """Returns the signal with the chemistry to record, or raises GatejaxError if the levels cannot label it.

    Signal that the shipped levels label is taken to be of their pore, whether or not it says so.
    """
    chemistry = signal.run.chemistry
    if chemistry.molecule == "RNA":
        raise GatejaxError(f"{signal.file}: is {chemistry}; RNA is read backwards, and gatejax cannot label it")
    if not user_levels and chemistry.pore not in (SHIPPED_PORE, UNKNOWN_PORE):
        raise GatejaxError(f"{signal.file}: is {chemistry}, and the shipped levels are {SHIPPED_PORE}'s; give --levels")
    named = chemistry if user_levels else chemistry._replace(pore=SHIPPED_PORE)
    return replace(signal, run=replace(signal.run, chemistry=named))


def label_read(
    signal: Signal, call: str, truths: Reference, levels: Levels, scaling: Scaling
) -> LabelledRead | Dropped:
    """Cuts a read into segments, labelled by the reference that its call maps to."""
    if len(signal.raw) > LONGEST_READ:
        return Dropped.TOO_LONG
    if (
        len(signal.raw) < SEGMENT
        or (scaled := scale(signal.raw, scaling)) is None
        or scaled.is_noise
        or len(scaled.counts) < SEGMENT
    ):
        return Dropped.NO_SIGNAL
    if not call:
        return Dropped.NO_CALL
    if (truth := truths.truth_of(signal.name, call)) is None:
        return Dropped.UNMAPPED
    bases, splits = truth
    placement = resquiggle(scaled.values(), expected := levels.means[levels.kmers(bases)])
    if scaling == Scaling.LEVELS:
        if not (line := fit_line(expected, placement.means, placement.steady)):
            return Dropped.LOST
        scaled = scaled.fitted(*line)
    splits = np.where(placement.fits, splits, np.uint8(NO_SPLIT))
    return cut_segments(signal.name, str(signal.run.chemistry), scaled.values(), bases, placement.edges, splits)
