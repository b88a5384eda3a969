"""Reads the reference that reads are scored against, with marks for the bases that do not count."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from jaxtyping import UInt8

from gatejax.dna.sequences import UNKNOWN, encode
from gatejax.errors import GatejaxError
from gatejax.io.fastx import read_fastx
from gatejax.io.kinds import kind_of

# One byte holds a base and its marks, so that a human genome takes 3 GB.
BASE, OUTSIDE, MASKED = 7, 8, 16
_NOT_DNA = re.compile(r"[^ACGTUNRYKMSWBDHVX]")


@dataclass(frozen=True)
class Reference:
    """A reference's contigs, in which each byte holds a base and its OUTSIDE and MASKED marks."""

    name: str  # For messages.
    contigs: dict[str, UInt8[np.ndarray, "length"]]

    @property
    def first(self) -> str:
        """The name of the first contig."""
        return next(iter(self.contigs))


def as_dna(sequence: str, source: object, name: str) -> str:
    """Returns a sequence in capitals with T for U, or raises GatejaxError if it is not a nucleic acid."""
    if found := _NOT_DNA.search(sequence := sequence.upper()):
        raise GatejaxError(f"{source}: the sequence of {name[:100]!r} is not DNA: it holds {found[0]!r}")
    return sequence.replace("U", "T")


def read_reference(source: Path | Mapping[str, str]) -> Reference:
    """Returns the reference in a FASTA file or a mapping, with its unknown bases masked.

    It reads a file whole, and so needs no index, and writes none.
    """
    if not isinstance(source, Path | Mapping):
        raise GatejaxError(f"a reference is a path or a mapping of names to sequences, not a {type(source).__name__}")
    reference = Reference("the reference" if isinstance(source, Mapping) else str(source), {})
    for name, sequence in source.items() if isinstance(source, Mapping) else _contigs_in(source):
        if name in reference.contigs:
            raise GatejaxError(f"{reference.name}: two contigs are named {name!r}")
        bases = reference.contigs[name] = encode(as_dna(sequence, reference.name, name))
        bases[bases == UNKNOWN] |= MASKED
    if not reference.contigs:
        raise GatejaxError(f"{reference.name}: holds no sequence")
    return reference


def _contigs_in(path: Path) -> Iterable[tuple[str, str]]:
    if (kind := kind_of(path)) not in ("FASTA", "empty"):
        raise GatejaxError(f"{path}: is {kind}, and a reference is FASTA; are the reads and the reference swapped?")
    return (record[:2] for record in read_fastx(path, has_qualities=False))
