"""The networks and their losses, in pure JAX and Flax Linen, with no I/O.

`gate` polishes PacBio reads, and `halcyon` basecalls nanopore signal. `replication` runs either on several devices.
A name is imported when it is first used, so that GATE's sizes and inputs can be had without JAX.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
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

_HOMES = {
    "HALCYON_PRESETS": "halcyon.config",
    "PRESETS": "gate.config",
    "Gate": "gate.network",
    "GateConfig": "gate.config",
    "Halcyon": "halcyon.network",
    "HalcyonConfig": "halcyon.config",
    "Windows": "gate.windows",
    "alignment_loss": "gate.alignment_loss",
    "alignment_loss_from_logits": "gate.alignment_loss",
    "beam_search": "halcyon.beam_search",
    "monotonic_attention": "halcyon.monotonic_attention",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"gatejax.nn.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'gatejax.nn' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
