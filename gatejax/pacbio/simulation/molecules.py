"""Simulates ZMWs: passes over a template, and a draft that is made from them with no sight of the template."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gatejax.consensus.align.subreads import align_all
from gatejax.consensus.draft.refining import gather_evidence
from gatejax.consensus.hmm.error_model import plain_model
from gatejax.consensus.hmm.paths import MAX_INSERTION, MAX_PASSES
from gatejax.consensus.molecule import DELETE, INSERT, Draft, Molecule, Subread
from gatejax.dna.genomes import mutate
from gatejax.dna.sequences import Bases, decode, reverse_complement
from gatejax.pacbio.bam.kinetics import FRAMES_OF_CODE, levels_of_frames
from gatejax.pacbio.simulation.chemistry import Chemistry, Conditions, vary
from gatejax.pacbio.simulation.polymerase import BASE, IP, IP_EDGES, MOVE, PASS_ROWS, PW, PW_EDGES, Walk, walk

SN = (7.0, 13.0, 6.0, 10.0)  # Typical of a Sequel. The errors do not depend on it.


@dataclass(frozen=True)
class Simulated:
    """A simulated ZMW with its draft and its truth."""

    molecule: Molecule
    subreads: list[Subread]  # In the order read, with any that did not align.
    truth: str


def draw_pass_count(rng: np.random.Generator) -> int:
    """Returns a random number of full passes: 1 to 60, with a median of 8."""
    return int(np.clip(np.rint(rng.lognormal(np.log(8), 0.7)), 1, MAX_PASSES))


def read_once(template: Bases, conditions: Conditions, rng: np.random.Generator) -> Subread:
    """Returns one simulated pass over the template, with its errors and kinetics."""
    effects = conditions.chemistry.effects
    model = Walk(conditions.logits, effects, int(rng.integers(PASS_ROWS, len(effects))))
    steps = np.zeros(((MAX_INSERTION + 1) * len(template), 4), np.int8)
    count, _ = walk(conditions.alphabet[template].astype(np.uint8), model, steps, 0.0, int(rng.integers(2**31)))
    steps = steps[:count]

    # An insertion that reaches the HMM's limit goes on, in the same vein, for as long as a real burst did.
    inserted = np.convolve(steps[:, MOVE] == INSERT, np.ones(MAX_INSERTION, int))[:count]
    ends = np.flatnonzero(inserted == MAX_INSERTION)
    ends = np.repeat(ends, rng.choice(conditions.chemistry.bursts, len(ends)) - MAX_INSERTION)
    steps = np.insert(steps, ends, steps[ends - rng.integers(MAX_INSERTION, size=len(ends))], axis=0)
    steps = steps[steps[:, MOVE] != DELETE]

    kinetics = []
    for choice, edges, pace in zip((PW, IP), (PW_EDGES, IP_EDGES), conditions.pace, strict=True):
        codes = rng.integers(edges[steps[:, choice]], edges[steps[:, choice] + 1])
        kinetics.append(levels_of_frames(np.rint(FRAMES_OF_CODE[codes] * pace).astype(int)))
    pw, ip = kinetics
    return Subread(np.argsort(conditions.alphabet)[steps[:, BASE]].astype(np.uint8), pw, ip)


def crude_draft(subreads: Sequence[Subread], start: Bases) -> Bases:
    """Returns the bases `start`, edited to suit the subreads by a model that knows no context and no kinetics."""
    return gather_evidence(start, align_all(start, subreads), plain_model(), crude=True).paths.draft


def read_molecule(
    template: Bases,
    passes: int,
    chemistries: Sequence[Chemistry],
    rng: np.random.Generator,
    odd: float = 0.0,
    allele: Bases | None = None,
) -> tuple[list[Subread], str]:
    """Returns a ZMW's subreads and its truth: `passes` full passes on alternate strands, between two partial ones.

    A fraction `odd` of ZMWs lack kinetics, and as many again lack `pw` alone or are read on one strand only.
    `allele` is the reverse strand's sequence, in the template's direction. By default the strands differ as often as
    those of the measured ZMWs did.
    """
    conditions = vary(chemistries, rng)
    damage = float(conditions.chemistry.heteroduplex_rate[0])
    other = reverse_complement(mutate(template, damage, rng) if allele is None else allele)
    oddity = rng.choice(["none", "no kinetics", "no pw", "one strand"], p=[1 - 2 * odd, odd, odd / 3, 2 * odd / 3])
    strands = [template, template] if oddity == "one strand" else [template, other]
    templates = [strands[(index + 1) % 2] for index in range(passes + 2)]
    templates[0] = templates[0][rng.integers(len(templates[0])) :]
    templates[-1] = templates[-1][: 1 + rng.integers(len(templates[-1]))]
    subreads = [read_once(piece, conditions, rng) for piece in templates]
    if oddity in ("no kinetics", "no pw"):
        subreads = [replace(subread, pw=np.zeros_like(subread.pw)) for subread in subreads]
    if oddity == "no kinetics":
        subreads = [replace(subread, ip=np.zeros_like(subread.ip)) for subread in subreads]

    # Either strand of a heteroduplex may be the undamaged one, or a network would learn to trust the draft's.
    truth = template if oddity == "one strand" or rng.random() < 0.5 else reverse_complement(other)
    return subreads, decode(truth)


def with_crude_draft(name: str, subreads: list[Subread], truth: str) -> Simulated:
    """Returns a simulated ZMW whose subreads are aligned to a draft made from its first full pass."""
    draft = crude_draft(subreads, subreads[1].bases)
    molecule = Molecule(Draft(f"{name}/ccs", decode(draft)), align_all(draft, subreads), sn=SN)
    return Simulated(molecule, [subread for subread in subreads if len(subread.bases)], truth)


def simulate_molecule(
    name: str,
    template: Bases,
    passes: int,
    chemistries: Sequence[Chemistry],
    rng: np.random.Generator,
    allele: Bases | None = None,
) -> Simulated:
    """Returns a ZMW that is simulated from the template, with a crude draft."""
    return with_crude_draft(name, *read_molecule(template, passes, chemistries, rng, allele=allele))
