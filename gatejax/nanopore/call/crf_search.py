"""Finds the likeliest sequence of one chunk under a CRF, and how sure each of its bases is."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float32, Int64

from gatejax.kernels.compiled import compiled
from gatejax.nn.halcyon.crf import MOST_SCORE, PathSums, kmer_length

_NEGLIGIBLE = 1e-2  # Of the best hypothesis's probability.
_MEMORY = 2**32 - 1  # Masks a hypothesis's last 16 bases.
_MIXER = 6364136223846793005  # For a hash of all its bases.
_LEAST_REACH = 2  # Frames beyond a move's neighbours in which it may also have been made.
_LEAST_ERROR = 1e-4


class CrfCall(NamedTuple):
    """The moves of a chunk's likeliest sequence: the k-mer of each, its frame, and its error probability."""

    kmers: Int64[np.ndarray, "move"]
    frames: Int64[np.ndarray, "move"]
    errors: Float32[np.ndarray, "move"]  # The probability that the base in the middle of the k-mer is wrong.


def search(
    features: Float32[np.ndarray, "frame rank"], embedding: Float32[np.ndarray, "kmer rank"], sums: PathSums, width: int
) -> CrfCall:
    """Calls one chunk, with a beam of `width` sequences, guided by its forward and backward `sums`."""
    kmers, frames = _beam_search(features, embedding, sums.after, width)
    missed = 1 - _probabilities(features, embedding, *sums, kmers, frames)
    # A wrong base spoils every k-mer that holds it, so its error is the geometric mean of theirs.
    k = kmer_length(len(embedding))
    logs = np.convolve(np.log(np.append(missed, 1).clip(_LEAST_ERROR, 1)), np.ones(k) / k)
    return CrfCall(kmers, frames, np.exp(logs[(k - 1) // 2 :][: len(kmers)]).astype(np.float32))


@compiled
def _weight(features: Float32[np.ndarray, "rank"], embedding: Float32[np.ndarray, "rank"]) -> float:
    """Returns the exponential of a move's score, which is the dot product of its frame and its k-mer."""
    first = second = third = fourth = np.float32(0)  # Four sums, so that each does not wait for the last.
    for at in range(0, len(features), 4):
        first += features[at] * embedding[at]
        second += features[at + 1] * embedding[at + 1]
        third += features[at + 2] * embedding[at + 2]
        fourth += features[at + 3] * embedding[at + 3]
    return np.exp(min(first + second + third + fourth, np.float32(MOST_SCORE)))


@compiled
def _beam_search(
    features: Float32[np.ndarray, "frame rank"],
    embedding: Float32[np.ndarray, "kmer rank"],
    after: Float32[np.ndarray, "frame state"],
    width: int,
) -> tuple[Int64[np.ndarray, "move"], Int64[np.ndarray, "move"]]:
    """Returns the k-mer and the frame of each move.

    A hypothesis is a sequence, and its weight is the sum over the paths that have spelt it so far:

        weight'[sequence + base] = weight[sequence + base] + weight[sequence] exp(score[frame, its last k-mer])

    Hypotheses are ranked by weight times `after`, which sums all their futures. Of two that end in the same 16 bases,
    the lighter is dropped, since it can no longer overtake the other.
    """
    count, states = after.shape
    room = max(5 * width, states)
    # Rows 0 and 1 take turns to hold the candidates of the last frame and of this one.
    tails, hashes, weights = np.zeros((2, room), np.int64), np.zeros((2, room), np.int64), np.ones((2, room))
    parents, moves, ranks = np.zeros(room, np.int64), np.full(room, -1), np.zeros(room)
    kept_parents, kept_moves = np.zeros((count, width), np.int64), np.full((count, width), -1)
    beam, candidates, size = np.zeros(width, np.int64), states, 0
    # A 1 before the first state tells a leading A from no base.
    tails[0, :states], hashes[0, :states] = np.arange(states) + states, np.arange(states) + _MIXER
    for frame in range(count):
        new, old = frame % 2, 1 - frame % 2
        if frame:
            scale, candidates = 1 / max(weights[old, beam[0]], 1e-300), size
            for at in range(size):  # Each may stay.
                tails[new, at], hashes[new, at] = tails[old, beam[at]], hashes[old, beam[at]]
                weights[new, at], parents[at], moves[at] = weights[old, beam[at]] * scale, at, -1
            for at in range(size):
                for base in range(4):
                    tail = (4 * tails[old, beam[at]] + base) & _MEMORY
                    hashed, kmer = hashes[old, beam[at]] * _MIXER + base + 1, tail & (4 * states - 1)
                    weight = weights[old, beam[at]] * scale * _weight(features[frame], embedding[kmer])
                    slot, before = candidates, 0.0
                    for other in range(size):
                        if hashes[new, other] == hashed:
                            slot, before = other, weights[new, other]
                    candidates += slot == candidates
                    tails[new, slot], hashes[new, slot], weights[new, slot] = tail, hashed, before + weight
                    if weight >= before:
                        parents[slot], moves[slot] = at, kmer
        least = 0.0
        for at in range(candidates):
            ranks[at] = weights[new, at] * after[frame, tails[new, at] & (states - 1)]
            least = max(least, _NEGLIGIBLE * ranks[at])
        size = 0
        for at in range(candidates):  # An insertion sort, which few candidates get as far as.
            if ranks[at] < least:
                continue
            place = min(size, width - 1)  # The place that it would take over: the last, or that of its twin.
            for other in range(size):
                if tails[new, beam[other]] == tails[new, at]:
                    place = other
            if place == size:
                size += 1
            elif ranks[at] <= ranks[beam[place]]:
                continue
            while place > 0 and ranks[beam[place - 1]] < ranks[at]:
                beam[place] = beam[place - 1]
                place -= 1
            beam[place] = at
        for at in range(size):
            kept_parents[frame, at], kept_moves[frame, at] = parents[beam[at]], moves[beam[at]]
    path, at = np.empty(count, np.int64), 0
    for frame in range(count - 1, -1, -1):
        path[frame], at = kept_moves[frame, at], kept_parents[frame, at]
    return path[path >= 0], np.flatnonzero(path >= 0)


@compiled
def _probabilities(
    features: Float32[np.ndarray, "frame rank"],
    embedding: Float32[np.ndarray, "kmer rank"],
    before: Float32[np.ndarray, "frame state"],
    after: Float32[np.ndarray, "frame state"],
    kmers: Int64[np.ndarray, "move"],
    frames: Int64[np.ndarray, "move"],
) -> Float32[np.ndarray, "move"]:
    """Returns the probability that each move is made, in its own frame or near it."""
    found, (count, states) = np.zeros(len(kmers), np.float32), after.shape
    for move, kmer in enumerate(kmers):
        first, last = frames[max(move - 1, 0)] - _LEAST_REACH, frames[min(move + 1, len(kmers) - 1)] + _LEAST_REACH
        for frame in range(max(first, 0), min(last + 1, count)):
            ends = before[frame, kmer // 4] * after[frame, kmer & (states - 1)]
            found[move] += ends * _weight(features[frame], embedding[kmer])
        found[move] = min(found[move], 2 - found[move])  # In a repeat, the same move is made several times.
    return found
