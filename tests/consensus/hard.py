"""ZMWs from the plain simulator, which no model was trained on, polished in memory."""

import numpy as np

import gatejax
from experiments.common.plain_simulator import plain_subreads
from gatejax.consensus.molecule import Draft, Molecule, Undrafted
from gatejax.dna.sequences import decode, encode
from gatejax.evaluation.calibration import error_of
from gatejax.evaluation.concordance import count_errors, oriented
from gatejax.pacbio.polisher import Polisher
from gatejax.pacbio.settings import Settings


def polisher(min_quality=None, model="gate-small", **options):
    return Polisher(gatejax.load_model(model), Settings(min_quality, 0, None, False, False, False, **options))


def flanked(rng, *parts, flank=300):
    left, right = rng.integers(4, size=(2, flank), dtype=np.uint8)
    return np.concatenate([left, *(encode(part) if isinstance(part, str) else part for part in parts), right])


def zmw(rng, template, allele=None, passes=10, draft=None):
    subreads = plain_subreads(template, template if allele is None else allele, passes, rng)
    if draft is None:
        return Undrafted("movie/1", subreads)
    return Molecule(Draft("movie/1/ccs", decode(draft)), unaligned=subreads)


def distance(read, template):
    return count_errors(read.sequence, oriented(decode(template), read.sequence))


def predicted(read):
    return error_of(read.qualities).sum()
