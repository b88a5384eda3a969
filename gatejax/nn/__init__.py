"""The networks and their losses, in pure JAX and Flax Linen, with no I/O.

`gate` polishes PacBio reads, and `halcyon` basecalls nanopore signal. `replication` runs either on several devices.
"""

from gatejax.nn.gate.alignment_loss import alignment_loss, alignment_loss_from_logits
from gatejax.nn.gate.config import PRESETS, GateConfig
from gatejax.nn.gate.network import Gate
from gatejax.nn.gate.windows import Windows
from gatejax.nn.halcyon.beam_search import beam_search
from gatejax.nn.halcyon.config import HALCYON_PRESETS, HalcyonConfig
from gatejax.nn.halcyon.monotonic_attention import monotonic_attention
from gatejax.nn.halcyon.network import Halcyon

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
