"""Sources of labelled molecules: a real run with a truth, or a simulated one."""

import sqlite3
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from gatejax.errors import GatejaxError
from gatejax.evaluation.concordance import count_errors
from gatejax.pacbio.headers import fields_of
from gatejax.pacbio.inputs import Skipped, open_inputs
from gatejax.pacbio.learning.labelled import Dropped, Labelled, Source, labelled_whole
from gatejax.pacbio.learning.splits import BY_MOLECULE, split_of_molecule
from gatejax.pacbio.learning.truths import AlignedTruths, Assembly, open_truth
from gatejax.pacbio.molecule import Molecule
from gatejax.pacbio.outcomes import Outcome
from gatejax.pacbio.reads import aligned_passes
from gatejax.pacbio.simulation.run import Run, simulator
from gatejax.pacbio.windows import LEAST_COVERAGE
from gatejax.streaming.chunks import Chunk
from gatejax.streaming.storage import locate, naming

# One pass is nearer to its template than this, so a draft that is further off has the wrong truth.
_MOST_ERRORS = 0.15
_SKIPPED = {Outcome.NO_DRAFT: Dropped.NO_DRAFT, Outcome.TOO_LONG: Dropped.TOO_LONG}
_INSTRUMENTS = {"SEQUEL": "Sequel", "SEQUELII": "Sequel II", "RS": "RS II"}


@contextmanager
def real_source(
    subreads: Path, ccs: Path, truth: Path, bed: Path | None, table: Path | None, chunk: Chunk
) -> Iterator[Source]:
    with ExitStack() as cleanup:
        inputs = cleanup.enter_context(open_inputs(subreads, ccs))
        if truth.exists() and (truth.samefile(subreads) or truth.samefile(ccs)):
            raise GatejaxError(f"{truth}: is given as the reads and as their truth")
        try:
            truths = open_truth(truth, bed, table, chunk.holds, cleanup)
        except sqlite3.OperationalError as error:
            raise GatejaxError(f"{truth}: cannot index it in the temporary folder ({error}); set TMPDIR") from error
        instruments = {group["PM"] for group in fields_of(inputs.header, "@RG") if "PM" in group}
        yield Source(
            tasks=(partial(_label, item, truths) for item in inputs.molecules(chunk.holds)),
            origin=origin_of([subreads, ccs, truth, *filter(None, [bed, table])]),
            split=truths.splitter.description,
            chemistries=sorted(_INSTRUMENTS.get(name, name) for name in instruments),
            total=inputs.drafts.count // chunk.count,
        )


def origin_of(paths: Sequence[Path]) -> str:
    """Names the files, with a checksum of their sizes and first megabytes."""
    checksum = 0
    for path in paths:
        with naming(locate(path), "read"), path.open("rb") as file:
            checksum = zlib.crc32(f"{path.stat().st_size}".encode() + file.read(1 << 20), checksum)
    names = ", ".join(path.name for path in paths[:5]) + f" and {len(paths) - 5} more" * (len(paths) > 5)
    return f"{names} (checksum {checksum:08x})"


def _label(item: Molecule | Skipped, truths: Assembly | AlignedTruths) -> Labelled | Dropped:
    if isinstance(item, Skipped):
        return _SKIPPED.get(item.outcome, Dropped.MALFORMED)
    if not (passes := aligned_passes(item)):
        return Dropped.NO_SUBREADS
    if isinstance(truth := truths.truth_of(item.draft), Dropped):
        return truth
    if count_errors(item.draft.sequence[truth.start : truth.end], truth.sequence) > _MOST_ERRORS * len(truth.sequence):
        return Dropped.FAR
    if len(passes) < LEAST_COVERAGE:
        return Dropped.FEW_PASSES
    return Labelled(replace(item, passes=passes, unaligned=[]), truth)


def simulated_source(run: Run, chunk: Chunk) -> Source:
    simulate = simulator(run)

    def label(hole: int) -> Labelled | Dropped:
        one = simulate(hole)
        if len(one.molecule.passes) < LEAST_COVERAGE:
            return Dropped.FEW_PASSES
        return labelled_whole(one.molecule, one.truth, split_of_molecule(str(hole)))

    holes = [hole for hole in range(run.molecules) if chunk.holds(str(hole))]
    genome = origin_of([run.genome]) if run.genome else "random sequence"
    origin = f"{run.molecules} molecules of {run.length} bases, passes {run.passes}, seed {run.seed}, from {genome}"
    tasks = (partial(label, hole) for hole in holes)
    return Source(tasks, origin, BY_MOLECULE, ["simulated"], len(holes), simulated=True)
