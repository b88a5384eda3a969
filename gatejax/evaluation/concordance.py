"""Where a read differs from its truth: in a given alignment, or in a global one of least edit distance."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from jaxtyping import Int64, UInt8

from gatejax.dna.sequences import Bases, decode, encode, reverse_complement
from gatejax.kernels.compiled import compiled

# An insertion is a base of the read that the truth lacks. A skip is an intron.
SAME, MISMATCH, INSERTION, DELETION, SKIP = b"=XIDN"
_ZERO = ord("0")

Cigar: TypeAlias = Int64[np.ndarray, "runs 2"]  # Rows of an operation's letter, as a byte, and its length.
OPERATION, LENGTH = 0, 1  # A cigar's columns.


def _align(read: str, truth: str, task: str = "distance") -> dict[str, Any]:
    import edlib  # Not before it is needed: a machine that only trains may lack it.

    return edlib.align(read, truth, task=task)


def count_errors(read: str, truth: str) -> int:
    return int(_align(read, truth)["editDistance"])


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
    return Concordance(operations_of(global_cigar(read, truth), encode(read), encode(truth)))


def global_cigar(read: str, truth: str) -> Cigar:
    return parse_cigar(_align(read, truth, task="path")["cigar"])


def parse_cigar(text: str) -> Cigar:
    return _parsed(np.frombuffer(text.encode(), np.uint8))


@compiled
def _parsed(letters: UInt8[np.ndarray, "letter"]) -> Cigar:
    cigar, row = np.zeros((len(letters) // 2, 2), np.int64), 0
    for letter in letters:
        if _ZERO <= letter <= _ZERO + 9:
            cigar[row, LENGTH] = 10 * cigar[row, LENGTH] + letter - _ZERO
        else:
            cigar[row, OPERATION] = letter
            row += 1
    return cigar[:row]


@compiled
def operations_of(cigar: Cigar, read: Bases, truth: Bases) -> UInt8[np.ndarray, "column"]:
    """The cigar has no clips, and must span both exactly. The bases decide what matches, whatever it says."""
    columns, column, in_read, in_truth = np.empty(cigar[:, LENGTH].sum(), np.uint8), 0, 0, 0
    for operation, length in cigar:
        if operation == SKIP:
            columns[column : column + length] = SKIP
        elif operation in (INSERTION, DELETION):
            sequence, at, shift = (read, in_read, 0) if operation == INSERTION else (truth, in_truth, 0)
            while (
                shift < column
                and columns[column - 1 - shift] == SAME
                and sequence[at - 1 - shift] == sequence[at + length - 1 - shift]
            ):
                shift += 1
            columns[column : column + length] = SAME
            columns[column - shift : column - shift + length] = operation
        else:
            for step in range(length):
                columns[column + step] = SAME if read[in_read + step] == truth[in_truth + step] else MISMATCH
        column += length
        in_read += length * (operation != DELETION and operation != SKIP)
        in_truth += length * (operation != INSERTION)
    return columns


def oriented(sequence: str, like: str) -> str:
    """The sequence or its reverse complement, whichever is nearer to `like`."""
    return min(sequence, decode(reverse_complement(encode(sequence))), key=lambda strand: count_errors(strand, like))
