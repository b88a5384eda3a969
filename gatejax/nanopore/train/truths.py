"""A read's true sequence: its call, with the parts that map replaced by the reference."""

from collections.abc import Callable
from pathlib import Path

import mappy
import numpy as np
from jaxtyping import UInt8

from gatejax.dna.sequences import UNKNOWN, Bases, encode, reverse_complement
from gatejax.errors import GatejaxError
from gatejax.nanopore.train.labels import NO_SPLIT
from gatejax.training.datasets.splits import Splitter

_LONG_GAP = 12  # A gap this long is more likely the sample's own difference than a miscall.
_MARGIN = 10


class Reference:
    """Safe to share between threads."""

    def __init__(self, path: Path, splitter_for: Callable[[dict[str, int]], Splitter]) -> None:
        lengths = {name: len(sequence) for name, sequence, _ in mappy.fastx_read(str(path))} if path.is_file() else {}
        if not lengths or not (aligner := mappy.Aligner(str(path), preset="map-ont")):
            raise GatejaxError(f"{path}: not a FASTA file of a reference")
        self._aligner, self.splitter = aligner, splitter_for(lengths)

    def truth_of(self, name: str, call: str) -> tuple[Bases, UInt8[np.ndarray, "bases"]] | None:
        """With each base's split. What does not map stays as called, in no split, to carry the signal's alignment."""
        called, pieces, done = encode(call), [], 0
        for hit in sorted((one for one in self._aligner.map(call) if one.is_primary), key=lambda one: one.q_st):
            bases = encode(self._aligner.seq(hit.ctg, hit.r_st, hit.r_en))
            splits = self.splitter.of_bases(name, hit.ctg, hit.r_st, len(bases))
            if hit.q_st < done or splits is None:
                continue
            splits[bases == UNKNOWN] = NO_SPLIT
            at = 0
            for length, operation in hit.cigar:
                reach = length * (operation != 1)  # An insertion takes none of the reference.
                if operation and length >= _LONG_GAP:
                    splits[max(at - _MARGIN, 0) : at + reach + _MARGIN] = NO_SPLIT
                at += reach
            pieces += [_unplaced(called[done : hit.q_st])]
            pieces += [(bases, splits) if hit.strand > 0 else (reverse_complement(bases), splits[::-1])]
            done = hit.q_en
        if not pieces:
            return None
        bases, splits = np.concatenate([*pieces, _unplaced(called[done:])], axis=1)
        return bases, splits


def _unplaced(bases: Bases) -> tuple[Bases, UInt8[np.ndarray, "bases"]]:
    return bases, np.full(len(bases), NO_SPLIT, np.uint8)
