"""Halcyon's sizes, and its presets."""

from dataclasses import dataclass
from math import prod


@dataclass(frozen=True)
class HalcyonConfig:
    """The sizes of a Halcyon network, and which heads it has."""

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
    alternating: bool = False  # Whether the layers take turns to run backwards and forwards, or each runs both ways.
    crf_k: int = 0  # The bases that name a move of the CRF head, or 0 for no such head.
    crf_rank: int = 0
    ctc_layer: int = 0  # The layer that the CTC head reads, from 1; or 0 for the last.

    @property
    def stride(self) -> int:
        """The number of samples for each of the encoder's frames."""
        return self.stem_stride * prod(self.pools)


HALCYON_PRESETS = {
    "small": HalcyonConfig(96, 20, 5, 0, (), 0, 7, 96, 1, 64, alternating=True, crf_k=5, crf_rank=48, ctc_layer=4),
    "bidirectional": HalcyonConfig(48, 15, 5, 1, (1,), 8, 3, 64, 1, 64),
    "tiny": HalcyonConfig(8, 15, 5, 1, (1,), 1, 1, 16, 1, 16),
    # The paper gives neither the number of blocks nor the widths of its LSTMs.
    "paper": HalcyonConfig(64, 3, 1, 2, (3, 3), 32, 5, 256, 5, 256),
}
