"""Converts pulse widths (`pw`) and inter-pulse durations (`ip`) between frames, PacBio's codes and our levels.

Inside gatejax each is a *level*: PacBio's 8-bit CodecV1 code plus one, so that 0 can mean "not measured".
"""

import numpy as np
from jaxtyping import Integer, UInt8

from gatejax.consensus.molecule import Levels

HIGHEST_LEVEL = 255
FRAMES_OF_CODE = np.concatenate([first + step * np.arange(64) for first, step in [(0, 1), (64, 2), (192, 4), (448, 8)]])
# The codec rounds to the nearest code, halves upwards.
_CODE_OF_FRAMES = np.searchsorted(
    (FRAMES_OF_CODE[:-1] + FRAMES_OF_CODE[1:]) / 2, np.arange(FRAMES_OF_CODE[-1] + 1), side="right"
).astype(np.uint8)


def levels_of_codes(codes: UInt8[np.ndarray, "length"]) -> Levels:
    """Returns the level of each CodecV1 code. The two highest codes get the same level."""
    return np.minimum(codes, HIGHEST_LEVEL - 1) + np.uint8(1)


def codes_of_frames(frames: Integer[np.ndarray, "length"]) -> UInt8[np.ndarray, "length"]:
    """Returns the CodecV1 code that is nearest to each duration in frames."""
    return _CODE_OF_FRAMES.take(frames, mode="clip")


def levels_of_frames(frames: Integer[np.ndarray, "length"]) -> Levels:
    """Returns the level of each duration in frames."""
    return levels_of_codes(codes_of_frames(frames))
