"""Finds a read's true sequence: its call, with the parts that map replaced by the reference."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from jaxtyping import UInt8

from gatejax.dna.mapping import Mapper, contig_lengths
from gatejax.dna.sequences import UNKNOWN, Bases, encode, reverse_complement
from gatejax.errors import GatejaxError
from gatejax.evaluation.concordance import DELETION, INSERTION, parse_cigar
from gatejax.nanopore.train.labels import NO_SPLIT
from gatejax.training.datasets.splits import Splitter

_LONG_GAP = 12  # A gap this long is more likely the sample's own difference than a miscall.
_MARGIN = 10


class Reference:
    """A reference that calls are mapped to, with the split of each of its bases. Safe to share between threads."""

    def __init__(self, path: Path, splitter_for: Callable[[dict[str, int]], Splitter]) -> None:
        if not any((lengths := contig_lengths(path)).values()):
            raise GatejaxError(f"{path}: not a FASTA file of a reference")
        self._mapper, self.splitter = Mapper(path, "map-ont"), splitter_for(lengths)

    def truth_of(self, name: str, call: str) -> tuple[Bases, UInt8[np.ndarray, "bases"]] | None:
        """Returns the true bases of a read and the split of each, or None if none of its call maps to a split.

        What does not map stays as it was called, in no split, so that the signal can still be aligned across it.
        """
        called, pieces, done = encode(call), [], 0
        for hit in sorted(self._mapper.hits(call), key=lambda hit: hit.first):
            bases = self._mapper.bases_under(hit)
            splits = self.splitter.of_bases(name, hit.contig, hit.start, len(bases))
            if hit.first < done or splits is None:
                continue
            splits[bases == UNKNOWN] = NO_SPLIT
            at = 0
            for operation, length in parse_cigar(hit.cigar).tolist():
                reach = 0 if operation == INSERTION else length  # An insertion takes none of the reference.
                if operation in (INSERTION, DELETION) and length >= _LONG_GAP:
                    splits[max(at - _MARGIN, 0) : at + reach + _MARGIN] = NO_SPLIT
                at += reach
            pieces += [_unplaced(called[done : hit.first])]
            pieces += [(reverse_complement(bases), splits[::-1]) if hit.reverse else (bases, splits)]
            done = hit.last
        if not pieces:
            return None
        bases, splits = np.concatenate([*pieces, _unplaced(called[done:])], axis=1)
        return bases, splits


def _unplaced(bases: Bases) -> tuple[Bases, UInt8[np.ndarray, "bases"]]:
    return bases, np.full(len(bases), NO_SPLIT, np.uint8)
