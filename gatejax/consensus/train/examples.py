"""The polisher's training examples: windows, each with the bases that it should have been."""

from typing import NamedTuple

import numpy as np
from jaxtyping import UInt8

from gatejax.consensus.call.windows import blank_windows
from gatejax.nn.gate.windows import Windows


class Examples(NamedTuple):
    """A batch of windows with their true bases."""

    windows: Windows
    labels: UInt8[np.ndarray, "batch padded_column"]  # Symbols 1 to 4, then zeros.


def examples_of(batch: dict[str, np.ndarray]) -> Examples:
    """Returns the examples that stored fields hold. Fields that the preset never reads become views of no size."""
    count, rows, columns = batch["bases"].shape
    blank = blank_windows(1, rows, columns)._asdict()
    unread = {name: np.broadcast_to(array, (count, *array.shape[1:])) for name, array in blank.items()}
    return Examples(Windows(**{name: batch.get(name, filler) for name, filler in unread.items()}), batch["labels"])
