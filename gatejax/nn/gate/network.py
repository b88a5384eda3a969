"""GATE, the gap-aware transformer encoder."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from gatejax.nn.gate.config import GateConfig
from gatejax.nn.gate.conflict import strand_conflict
from gatejax.nn.gate.embeddings import StackedEmbedding
from gatejax.nn.gate.encoder import Encoder
from gatejax.nn.gate.pooling import PooledEmbedding
from gatejax.nn.gate.windows import ABSENT, SYMBOLS, UNLIKELY, AnyArray, Windows

# Without evidence, the small preset starts by favouring the draft's symbol by this many nats.
_TRUST_IN_DRAFT = 6.0


def add_padding_columns(windows: Windows, count: int) -> Windows:
    """Returns the windows with `count` empty columns at their ends, where the evidence favours a gap."""

    def pad(values: AnyArray, axis: int, fill: int | float = 0) -> Array:
        widths = [(0, count if index == axis else 0) for index in range(values.ndim)]
        return jnp.pad(values, widths, constant_values=fill)

    return windows._replace(
        bases=pad(windows.bases, 2, ABSENT),
        draft=pad(windows.draft, 1, ABSENT),
        evidence=jnp.concatenate([pad(windows.evidence[..., :1], 1), pad(windows.evidence[..., 1:], 1, UNLIKELY)], -1),
        **{name: pad(getattr(windows, name), 2) for name in ("pw", "ip", "hidden", "votes")},
    )


class Gate(nn.Module):
    """The polishing network, which gives logits over gap, A, C, G and T for each column of each window.

    The result also holds the padding columns that it adds to each window.
    """

    config: GateConfig

    @nn.compact
    def __call__(self, windows: Windows, train: bool = False) -> Float[Array, "batch padded_column 5"]:
        config = self.config
        windows = add_padding_columns(jax.tree.map(jnp.asarray, windows), config.padding)
        encoder = Encoder(config, name="encoder")
        if not config.pass_width:
            stacked = StackedEmbedding(config.passes, name="embedding")(windows)
            if stacked.shape[-1] != config.width:
                stacked = nn.Dense(config.width, name="projection")(stacked)
            return nn.Dense(SYMBOLS, name="head")(encoder(stacked, train))

        embedded, sums = PooledEmbedding(config.width, config.pass_width, config.evidence, name="embedding")(windows)
        if config.evidence and config.conflict:
            # Zero weights read nothing, so a network that lacked this input can be given it unchanged.
            reader = nn.Dense(config.width, use_bias=False, kernel_init=nn.initializers.zeros, name="conflict")
            embedded += reader(strand_conflict(windows))
        # The head starts at zero, so an untrained network gives exactly the evidence's answer.
        head = nn.Dense(SYMBOLS, kernel_init=nn.initializers.zeros, name="head")
        correction = head(jnp.concatenate([encoder(embedded, train), sums / 4], -1))
        if config.evidence:
            return correction + windows.evidence
        return _TRUST_IN_DRAFT * jax.nn.one_hot(windows.draft % ABSENT, SYMBOLS) + correction
