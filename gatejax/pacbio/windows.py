"""Makes the `Windows` that GATE reads, for those who call the network themselves."""

from gatejax.consensus.call.windows import blank_windows

__all__ = ["blank_windows"]
