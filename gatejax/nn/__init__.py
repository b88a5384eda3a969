"""Networks and losses, in pure JAX and Flax Linen, with no I/O."""

from gatejax.nn.alignment import alignment_loss, alignment_loss_from_logits
from gatejax.nn.config import PRESETS, GateConfig
from gatejax.nn.gate import Gate
from gatejax.nn.windows import Windows

__all__ = ["PRESETS", "Gate", "GateConfig", "Windows", "alignment_loss", "alignment_loss_from_logits"]
