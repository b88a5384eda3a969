"""Writes a simulated run as the files that a real one has, with its truth."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np
import pysam

from gatejax.consensus.molecule import ADAPTER, DELETE, INSERT, MATCH, Pass, Subread
from gatejax.dna.genomes import draw_template, other_allele, random_template, with_tandem_repeat
from gatejax.dna.sequences import Bases, decode, encode, reverse_complement
from gatejax.errors import GatejaxError
from gatejax.io.atomic import atomic_path, claim_folder
from gatejax.io.read_files import header_line
from gatejax.pacbio.bam.drafts import read_drafts
from gatejax.pacbio.bam.headers import GroupKey, group_id
from gatejax.pacbio.bam.pbi import indexed_bam_path
from gatejax.pacbio.simulation.chemistry import Chemistry, measured_chemistries
from gatejax.pacbio.simulation.molecules import SN, Simulated, draw_pass_count, simulate_molecule
from gatejax.streaming.workers import available_cores, ordered_map
from gatejax.version import __version__

MOVIE = "m00000_000000_000000"
FILES = ("subreads.bam", "subreads_to_ccs.bam", "ccs.bam", "truth.fasta")
MIN_LENGTH = 100
_SAM_FIELDS = 11  # Before the tags.
_RUN_DETAILS = "BINDINGKIT=simulated;SEQUENCINGKIT=simulated;BASECALLERVERSION=5.0.0;FRAMERATEHZ=100"


@dataclass(frozen=True)
class Run:
    """The settings of a simulated run: `molecules` ZMWs, each with an insert of `length` bases."""

    molecules: int
    length: int
    passes: int | None = None  # By default it varies.
    genome: Path | None = None  # By default, templates are random.
    seed: int = 0
    chemistries: Sequence[Chemistry] = ()  # By default, the measured ones.
    repeats: float = 0.0  # The fraction of inserts that are given a long tandem repeat.
    heteroduplexes: float = 0.0  # The fraction of ZMWs whose strands are two alleles.


def simulator(run: Run) -> Callable[[int], Simulated]:
    """Returns a function that simulates the ZMW with a given number, the same each time."""
    contigs, chemistries = contigs_of(run.genome), run.chemistries or measured_chemistries()

    def simulate(zmw: int) -> Simulated:
        rng = np.random.default_rng([run.seed, zmw])
        template = draw_template(contigs, run.length, rng) if contigs else random_template(run.length, rng)
        template = with_tandem_repeat(template, rng) if run.repeats and rng.random() < run.repeats else template
        allele = other_allele(template, rng) if run.heteroduplexes and rng.random() < run.heteroduplexes else None
        passes = run.passes or draw_pass_count(rng)
        return simulate_molecule(f"{MOVIE}/{zmw}", template, passes, chemistries, rng, allele)

    return simulate


def write_run(run: Run, folder: Path) -> None:
    """Writes a simulated run to a folder as `FILES`, each BAM with its index.

    A folder that holds any of them is refused: those are also the names of real data.
    """
    simulate = simulator(run)  # First, so that a bad genome leaves no folder.
    claim_folder(folder, FILES)
    with ExitStack() as stack:
        subreads_path, aligned_path, ccs_path, truth_path = (
            stack.enter_context((indexed_bam_path if name.endswith(".bam") else atomic_path)(folder / name))
            for name in FILES
        )
        subreads, ccs = (
            stack.enter_context(create_bam(path, read_type))
            for path, read_type in [(subreads_path, "SUBREAD"), (ccs_path, "CCS")]
        )
        truth = stack.enter_context(truth_path.open("w"))
        # The aligned file's header lists every draft, so its records wait as SAM text until the last is known.
        waiting, references = stack.enter_context(TemporaryFile("w+", dir=folder)), []
        for zmw, simulated in enumerate(ordered_map(simulate, range(run.molecules), available_cores())):
            draft, passes = simulated.molecule.draft, simulated.molecule.passes
            truth.write(f">{MOVIE}/{zmw}/truth\n{simulated.truth}\n")
            references.append(header_line("@SQ", {"SN": draft.name, "LN": str(len(draft.sequence))}))
            tags = f"RG:Z:{group_id(GroupKey(MOVIE))}\tnp:i:{max(len(simulated.subreads) - 2, 1)}\t{_zmw_tags(zmw)}"
            ccs.write(pysam.AlignedSegment.fromstring(_sam(draft.name, draft.sequence, tags), ccs.header))
            records = subread_records(zmw, simulated.subreads, subreads.header)
            for subread, record in zip(simulated.subreads, records, strict=True):
                subreads.write(record)
                for pass_ in (candidate for candidate in passes if candidate.subread is subread):
                    name, *_, tags = record.to_string().split("\t", _SAM_FIELDS)
                    print(_aligned_sam(name, pass_, draft.name, encode(draft.sequence), tags), file=waiting)
        waiting.seek(0)
        with create_bam(aligned_path, "SUBREAD", references) as aligned:
            for line in waiting:
                aligned.write(pysam.AlignedSegment.fromstring(line.rstrip("\n"), aligned.header))


def contigs_of(genome: Path | None) -> list[Bases]:
    """Returns a genome's contigs that are long enough to draw templates from, or none if there is no genome."""
    if genome is None:
        return []
    contigs = [encode(record.sequence) for record in read_drafts(genome) if len(record.sequence) >= MIN_LENGTH]
    if not contigs:
        raise GatejaxError(f"{genome}: has no sequence of {MIN_LENGTH} bases or more")
    return contigs


def create_bam(path: Path, read_type: str, references: list[str] | None = None) -> pysam.AlignmentFile:
    """Opens a BAM for simulated reads of a type, such as SUBREAD, with a header as the instrument writes it."""
    kinetics = "Ipd:CodecV1=ip;PulseWidth:CodecV1=pw;" if read_type == "SUBREAD" else ""
    details = f"READTYPE={read_type};{kinetics}{_RUN_DETAILS}"
    lines = [
        header_line("@HD", {"VN": "1.6", "SO": "unknown", "pb": "5.0.0"}),
        *(references or []),
        header_line(
            "@RG",
            {"ID": group_id(GroupKey(MOVIE), read_type), "PL": "PACBIO", "DS": details, "PU": MOVIE, "PM": "SEQUEL"},
        ),
        header_line("@PG", {"ID": "gatejax-simulate", "PN": "gatejax", "VN": __version__}),
    ]
    return pysam.AlignmentFile(str(path), "wb", header=pysam.AlignmentHeader.from_text("\n".join([*lines, ""])))


def subread_records(
    zmw: int, subreads: Sequence[Subread], header: pysam.AlignmentHeader
) -> Iterator[pysam.AlignedSegment]:
    """Yields the unaligned BAM records of one ZMW's subreads, which are given in the order read."""
    start = 0
    for index, subread in enumerate(subreads):
        end, adapters = start + len(subread.bases), (1 if index else 0) | (2 if index < len(subreads) - 1 else 0)
        tags = f"{_subread_tags(subread)}\tqs:i:{start}\tqe:i:{end}\tcx:i:{adapters}\t{_zmw_tags(zmw)}"
        yield pysam.AlignedSegment.fromstring(_sam(f"{MOVIE}/{zmw}/{start}_{end}", decode(subread.bases), tags), header)
        start = end + len(ADAPTER)


def _zmw_tags(zmw: int) -> str:
    return f"zm:i:{zmw}\tsn:B:f,{','.join(map(str, SN))}"


def _subread_tags(subread: Subread) -> str:
    pw, ip = (",".join(map(str, (levels - 1).tolist())) for levels in (subread.pw, subread.ip))
    return f"RG:Z:{group_id(GroupKey(MOVIE), 'SUBREAD')}\tnp:i:1\trq:f:0.8\tpw:B:C,{pw}\tip:B:C,{ip}"


def _sam(name: str, sequence: str, tags: str, placement: str = "4\t*\t0\t255\t*") -> str:
    return f"{name}\t{placement}\t*\t0\t0\t{sequence}\t*\t{tags}"


def _aligned_sam(name: str, pass_: Pass, reference: str, draft: Bases, tags: str) -> str:
    """Returns a pass as actc writes it in SAM: with = and X, SEQ turned if reverse, and kinetics left as read."""
    bases, strand = pass_.subread.bases, reverse_complement(draft) if pass_.reverse else draft
    moves = np.repeat(*pass_.cigar.T)
    in_read, in_strand = pass_.offset + np.cumsum(moves != DELETE) - 1, pass_.start + np.cumsum(moves != INSERT) - 1
    letters = np.select(
        [moves != MATCH, bases[in_read] == strand[in_strand]], [np.where(moves == INSERT, "I", "D"), "="], "X"
    )
    letters = np.concatenate([["S"] * pass_.offset, letters, ["S"] * (len(bases) - 1 - in_read[-1])]).astype("U1")
    letters, start = (letters[::-1], len(draft) - pass_.start - pass_.span) if pass_.reverse else (letters, pass_.start)
    ends = np.append(np.flatnonzero(letters[1:] != letters[:-1]), len(letters) - 1)
    cigar = "".join(
        f"{length}{letter}" for length, letter in zip(np.diff(ends, prepend=-1), letters[ends], strict=True)
    )
    sequence = decode(reverse_complement(bases) if pass_.reverse else bases)
    return _sam(
        name, sequence, tags, f"{pysam.FREVERSE if pass_.reverse else 0:d}\t{reference}\t{start + 1}\t60\t{cigar}"
    )
