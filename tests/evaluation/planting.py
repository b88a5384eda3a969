"""Reads with known errors, and files of them."""

import re
from types import SimpleNamespace

import numpy as np
import pysam

from gatejax.dna.sequences import decode, encode, reverse_complement


def turned(sequence):
    return decode(reverse_complement(encode(sequence)))


def read(name, sequence, quality=None, **more):
    qualities = None if quality is None else np.broadcast_to(quality, len(sequence))
    return SimpleNamespace(name=name, sequence=sequence, qualities=qualities, **more)


def other_than(*bases):
    return next(base for base in "ACGT" if base not in bases)


def plant(truth, **counts):
    """Errors of each class, 100 bases or more apart, in places where each can be read one way only."""
    pieces, done = [], 0
    for kind in [kind for kind, count in counts.items() for _ in range(count)]:
        pattern = r"(.)(?!\1)(.)\2\2(?!\2)" if kind.startswith("homopolymer") else r"(.)(?!\1)(.)(?!\1|\2)."
        at = re.compile(pattern).search(truth, done + 100).start() + 1
        foreign = other_than(*truth[at - 1 : at + 2])
        replacement = {
            "mismatches": foreign,
            "homopolymer_insertions": truth[at] * 2,
            "other_insertions": truth[at] + foreign,
        }.get(kind, "")
        pieces += [truth[done:at], replacement]
        done = at + 1
    return "".join([*pieces, truth[done:]])


def fastq(path, reads):
    path.write_text("".join(f"@{one.name}\n{one.sequence}\n+\n{'?' * len(one.sequence)}\n" for one in reads))
    return path


def bam(path, contigs, rows):
    """Each row is a name, a flag, a contig, a start, a cigar, a sequence, and any tags."""
    header = pysam.AlignmentHeader.from_text(
        "@HD\tVN:1.6\n" + "".join(f"@SQ\tSN:{n}\tLN:{s}\n" for n, s in contigs.items())
    )
    with pysam.AlignmentFile(str(path), "wb", header=header) as out:
        for name, flag, contig, start, cigar, sequence, *tags in rows:
            fields = [name, flag, contig, start + 1, 60, cigar, "*", 0, 0, sequence, "*", *tags]
            out.write(pysam.AlignedSegment.fromstring("\t".join(map(str, fields)), header))
    return path
