"""The synthetic reads as sources for `prepare`. Only the training split of the real reads goes into them."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

import numpy as np
from flax.serialization import msgpack_restore, msgpack_serialize
from jaxtyping import PyTree

from experiments.real_signal import SETS, labelled_source
from experiments.synthetic_signal.compositions import SHARES, Composition, genome_composition
from experiments.synthetic_signal.drawn import drawn_reads
from experiments.synthetic_signal.fitting import fit
from experiments.synthetic_signal.mosaics import Splicer, library_of, mosaic_read
from experiments.synthetic_signal.placed import Placed, place
from gatejax.nanopore.learning.labels import LabelledRead, Segments, SignalSource
from gatejax.nanopore.levels import shipped_levels
from gatejax.streaming.storage import locate, write_whole
from gatejax.training.splits import Split

MOSAIC_RUNS = {"klebsiella": 0.55, "ecoli": 0.3, "human_rfc1": 0.15}  # A mosaic's pieces all come from one.
_PORE_STEPS = 6000


@cache
def _labelled(name: str) -> list[LabelledRead]:
    with labelled_source(name) as source:
        return [read for task in source.tasks if isinstance(read := task(), LabelledRead)]


def _training(name: str) -> Segments:
    reads = _labelled(name)
    kept = np.concatenate([read.splits for read in reads]) == Split.TRAIN
    return Segments(*(np.concatenate(column)[kept] for column in zip(*(read.segments for read in reads), strict=True)))


def _source(name: str, count: int, reads: Callable[[Composition, float], Iterator[LabelledRead]]) -> SignalSource:
    """`reads` takes a composition, and about how many reads should have it."""
    made = (read for genome, share in SHARES.items() for read in reads(genome_composition(genome), count * share))
    return SignalSource(
        (partial(lambda ready: ready, read) for read in made), name, "with every read in training", count
    )


def mosaic_source(count: int, seed: int) -> SignalSource:
    rng = np.random.default_rng([seed, 0])
    libraries = {run: library_of(_training(run), shipped_levels()) for run in MOSAIC_RUNS}

    def reads(composition: Composition, many: float) -> Iterator[LabelledRead]:
        for run, share in MOSAIC_RUNS.items():
            splicer = Splicer(libraries[run], composition)
            yield from (mosaic_read(splicer, _labelled(run)[0].chemistry, rng) for _ in range(round(many * share)))

    return _source(f"{count} mosaics of seed {seed}", count, reads)


def _pore(placed: Placed, saved: Path) -> PyTree:
    if not saved.exists():
        write_whole(locate(saved), msgpack_serialize(fit(placed, _PORE_STEPS)))
    return msgpack_restore(saved.read_bytes())


def drawn_source(count: int, seed: int, saved: Path) -> SignalSource:
    """It fits the pore's model, unless that is already `saved`."""
    rng, placed = np.random.default_rng([seed, 1]), place([_training(name) for name in SETS])
    reads = partial(drawn_reads, _pore(placed, saved), placed.traits, _labelled(next(iter(SETS)))[0].chemistry)
    return _source(
        f"{count} drawn reads of seed {seed}", count, lambda composition, many: reads(composition, round(many), rng)
    )
