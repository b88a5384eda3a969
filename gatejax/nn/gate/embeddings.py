"""The paper's embedding stack: every feature of every pass, side by side."""

from functools import partial

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from gatejax.nn.gate.windows import ABSENT, SYMBOLS, AnyArray, Windows

KINETICS_CAP = 9
SN_CAP = 15
_SIZE, _STRAND_SIZE = 8, 2
# Flax's default starts smaller than the positional encodings, which would drown the bases.
_Embed = partial(nn.Embed, embedding_init=nn.initializers.normal(1.0))


class StackedEmbedding(nn.Module):
    """Embeds each feature of each pass, and joins them all into one vector for each column.

    For 20 passes: 20 x (8 base + 8 pw + 8 ip + 2 strand) + 8 draft + 4 x 8 sn = 560 features.
    """

    passes: int

    @nn.compact
    def __call__(self, windows: Windows) -> Float[Array, "batch column feature"]:
        batch, _, columns = jnp.shape(windows.bases)

        def rows(values: AnyArray) -> Array:
            kept = values[:, : self.passes].astype(jnp.int32)
            return jnp.pad(kept, [(0, 0), (0, self.passes - kept.shape[1]), (0, 0)])

        def along_columns(values: AnyArray) -> Array:
            return jnp.broadcast_to(values[..., None], (*values.shape, columns))

        def kinetics(name: str, levels: AnyArray) -> Array:
            return _Embed(KINETICS_CAP + 1, _SIZE, name=name)(jnp.clip(rows(levels) - 1, 0, KINETICS_CAP))

        symbol = _Embed(SYMBOLS, _SIZE, name="bases")
        sn = jnp.clip(jnp.round(windows.sn), 0, SN_CAP).astype(jnp.int32)
        # The paper has one symbol for gaps and padding.
        features = [
            symbol(rows(windows.bases) % ABSENT),
            kinetics("pw", windows.pw),
            kinetics("ip", windows.ip),
            _Embed(3, _STRAND_SIZE, name="strand")(rows(along_columns(windows.strand))),
            symbol(windows.draft[:, None].astype(jnp.int32) % ABSENT),
            _Embed(SN_CAP + 1, _SIZE, name="sn")(along_columns(sn)),
        ]
        return jnp.concatenate([part.transpose(0, 2, 1, 3).reshape(batch, columns, -1) for part in features], -1)
