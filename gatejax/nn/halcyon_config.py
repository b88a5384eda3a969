"""The sizes of Halcyon."""

from dataclasses import dataclass
from math import prod


@dataclass(frozen=True)
class HalcyonConfig:
    stem_channels: int
    stem_width: int
    stem_stride: int
    blocks: int  # Inception blocks before each pooling.
    pools: tuple[int, ...]  # The width and stride of each max pool.
    block_unit: int  # A block has 15 times as many channels.
    encoder_layers: int
    encoder_width: int  # In each direction.
    decoder_layers: int
    decoder_width: int

    @property
    def stride(self) -> int:
        """Samples for each of the encoder's frames."""
        return self.stem_stride * prod(self.pools)


HALCYON_PRESETS = {
    "small": HalcyonConfig(48, 15, 5, 1, (1,), 8, 3, 64, 1, 64),
    "tiny": HalcyonConfig(8, 15, 5, 1, (1,), 1, 1, 16, 1, 16),
    # The paper gives neither the number of blocks nor the widths of its LSTMs.
    "paper": HalcyonConfig(64, 3, 1, 2, (3, 3), 32, 5, 256, 5, 256),
}
