"""gatejax makes long sequencing reads accurate. Nothing heavy is imported until it is used."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gatejax.errors import GatejaxError

if TYPE_CHECKING:
    from gatejax import nn
    from gatejax.frozen.format import load_model
    from gatejax.pacbio.outcomes import Outcome, Summary
    from gatejax.pacbio.polishing import iter_polished, polish
    from gatejax.pacbio.reads import Read

__version__ = "0.3.0"
__all__ = ["GatejaxError", "Outcome", "Read", "Summary", "iter_polished", "load_model", "nn", "polish"]

_HOMES = {
    "Outcome": "pacbio.outcomes",
    "Read": "pacbio.reads",
    "Summary": "pacbio.outcomes",
    "iter_polished": "pacbio.polishing",
    "load_model": "frozen.format",
    "polish": "pacbio.polishing",
}


def __getattr__(name: str) -> Any:
    if name == "nn":
        return import_module("gatejax.nn")
    if name in _HOMES:
        return getattr(import_module(f"gatejax.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'gatejax' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
