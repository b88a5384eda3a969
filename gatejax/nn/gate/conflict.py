"""Strand conflict: how far the passes of one strand favour a symbol that those of the other reject."""

import jax.numpy as jnp
from jaxtyping import Array, Float

from gatejax.nn.gate.windows import ABSENT, FORWARD, REVERSE, SYMBOLS, VOTE_UNIT, Windows

CONFLICT_FEATURES = 4 * SYMBOLS
_SCALE = 8.0  # Nats: about the conflict at which a heteroduplex becomes likely.


def strand_conflict(windows: Windows) -> Float[Array, "batch column feature"]:
    """Four features for each symbol: each strand's total vote, their conflict, and that conflict for each pass.

    With totals F and R, the conflict is min(max(F, R), -min(F, R)), or 0 if they agree. A heteroduplex gives a large
    conflict for each pass. A context that one strand misreads gives a small one, however many passes add it up.
    """
    strands = jnp.stack([windows.strand == FORWARD, windows.strand == REVERSE], 1).astype(jnp.float32)
    totals = jnp.einsum("bsp,bpcv->sbcv", strands, windows.votes * VOTE_UNIT)
    depths = jnp.einsum("bsp,bpc->sbc", strands, (windows.bases != ABSENT).astype(jnp.float32))
    conflict = jnp.maximum(jnp.minimum(totals.max(0), -totals.min(0)), 0)
    each_pass = conflict / jnp.maximum(depths.min(0), 1)[..., None]
    return jnp.concatenate([*jnp.arcsinh(totals / _SCALE), jnp.arcsinh(4 * conflict / _SCALE), each_pass], -1)
