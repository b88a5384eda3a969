"""A second simulator, which shares nothing with the package's: errors are independent, and no context changes them.

No model is trained on its reads. It shows what gatejax does on a chemistry that is unlike its prior.
"""

import numpy as np

from gatejax.consensus.molecule import Subread
from gatejax.dna.sequences import Bases, reverse_complement
from gatejax.pacbio.bam.kinetics import levels_of_frames

_INSERTION, _DELETION, _SUBSTITUTION = 0.06, 0.04, 0.01
_DOUBLING = 0.5  # The share of inserted bases that copy the next one.


def plain_subreads(template: Bases, allele: Bases, passes: int, rng: np.random.Generator) -> list[Subread]:
    """Returns full passes over the template and the allele's reverse complement in turn, between two partial ones."""
    insertion, deletion, change = np.array([_INSERTION, _DELETION, _SUBSTITUTION]) * np.exp(rng.normal(0, 0.12, 3))
    strands = [[reverse_complement(allele), template][index % 2] for index in range(passes + 2)]
    strands[0] = strands[0][rng.integers(len(strands[0])) :]
    strands[-1] = strands[-1][: 1 + rng.integers(len(strands[-1]))]
    return [_read_once(strand, insertion, deletion, change, rng) for strand in strands]


def _read_once(template: Bases, insertion: float, deletion: float, change: float, rng: np.random.Generator) -> Subread:
    sizes = rng.geometric(1 - insertion, len(template))
    bases, is_inserted = np.repeat(template, sizes), np.ones(sizes.sum(), bool)
    is_inserted[np.cumsum(sizes) - 1] = False
    draws = rng.random(len(bases))
    shifts = np.where(is_inserted, rng.integers(4, size=len(bases)), rng.integers(1, 4, len(bases)))
    bases = np.where(draws < np.where(is_inserted, 1 - _DOUBLING, change), (bases + shifts) % 4, bases)
    kept = is_inserted | (rng.random(len(bases)) >= deletion)
    # A pulse that reads no template is short, and the wait before it is long.
    pw, ip = (
        levels_of_frames(np.rint(rng.gamma(shape, np.where(is_inserted, inserted, matched) / shape)).astype(int) + 1)
        for shape, matched, inserted in [(2.0, 12, 5), (1.0, 22, 35)]
    )
    return Subread(bases[kept].astype(np.uint8), pw[kept], ip[kept])
