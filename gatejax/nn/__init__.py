"""Networks and losses, in pure JAX and Flax Linen, with no I/O."""

from gatejax.nn.alignment import alignment_loss, alignment_loss_from_logits
from gatejax.nn.beam_search import beam_search
from gatejax.nn.config import PRESETS, GateConfig
from gatejax.nn.gate import Gate
from gatejax.nn.halcyon import Halcyon
from gatejax.nn.halcyon_config import HALCYON_PRESETS, HalcyonConfig
from gatejax.nn.monotonic_attention import monotonic_attention
from gatejax.nn.windows import Windows

__all__ = [
    "HALCYON_PRESETS",
    "PRESETS",
    "Gate",
    "GateConfig",
    "Halcyon",
    "HalcyonConfig",
    "Windows",
    "alignment_loss",
    "alignment_loss_from_logits",
    "beam_search",
    "monotonic_attention",
]
