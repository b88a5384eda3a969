"""Where a read differs from its truth, in a global alignment of least edit distance."""

import re
from dataclasses import dataclass

import edlib
import numpy as np
from jaxtyping import Int64, UInt8

from gatejax.sequences import decode, encode, reverse_complement

SAME, MISMATCH, INSERTION, DELETION = b"=XID"  # An insertion is a base of the read that the truth lacks.


def count_errors(read: str, truth: str) -> int:
    return int(edlib.align(read, truth)["editDistance"])


@dataclass(frozen=True)
class Concordance:
    """One operation for each column of the alignment. Gaps stand as far left as they can."""

    operations: UInt8[np.ndarray, "column"]

    def error_positions(self) -> Int64[np.ndarray, "errors"]:
        """The base of the read that each error is charged to. A deletion goes to the base after it, if there is one."""
        in_read = self.operations != DELETION
        return np.minimum((np.cumsum(in_read) - in_read)[self.operations != SAME], in_read.sum() - 1)

    def truth_offsets(self) -> Int64[np.ndarray, "read_length+1"]:
        """`truth[offsets[a] : offsets[b]]` is what `read[a:b]` should have been."""
        consumed = np.cumsum(self.operations != INSERTION)
        return np.concatenate([[0], consumed[self.operations != DELETION][:-1], consumed[-1:]])


def compare(read: str, truth: str) -> Concordance:
    """Both sequences must have at least one base."""
    columns = bytearray()
    in_read = in_truth = 0
    for digits, letter in re.findall(r"(\d+)(\D)", edlib.align(read, truth, task="path")["cigar"]):
        length, operation, shift = int(digits), ord(letter), 0
        if operation in (INSERTION, DELETION):
            sequence, at = (read, in_read) if operation == INSERTION else (truth, in_truth)
            while (
                shift < len(columns)
                and columns[-1 - shift] == SAME
                and sequence[at - 1 - shift] == sequence[at + length - 1 - shift]
            ):
                shift += 1
        columns[len(columns) - shift : len(columns) - shift] = bytes([operation]) * length
        in_read += length * (operation != DELETION)
        in_truth += length * (operation != INSERTION)
    return Concordance(np.frombuffer(columns, np.uint8))


def oriented(sequence: str, like: str) -> str:
    """The sequence or its reverse complement, whichever is nearer to `like`."""
    return min(sequence, decode(reverse_complement(encode(sequence))), key=lambda strand: count_errors(strand, like))
