"""Computes strand conflict: how far the passes of one strand favour a symbol that those of the other reject."""

import jax.numpy as jnp
from jaxtyping import Array, Float

from gatejax.nn.gate.windows import ABSENT, FORWARD, REVERSE, SYMBOLS, VOTE_UNIT, Windows

CONFLICT_FEATURES = 4 * SYMBOLS
_SCALE = 8.0  # Nats: about the conflict at which a heteroduplex becomes likely.


def strand_masks(windows: Windows) -> Float[Array, "batch 2 passes"]:
    """Returns 1 for each forward pass and then 1 for each reverse pass, as weights that sum passes by strand."""
    return jnp.stack([windows.strand == FORWARD, windows.strand == REVERSE], 1).astype(jnp.float32)


def strand_conflict(windows: Windows) -> Float[Array, "batch column feature"]:
    """Returns four features a symbol: each strand's log-likelihood ratio, their conflict, and its mean.

    With ratios F and R, the conflict is min(max(F, R), -min(F, R)), or 0 if they agree. Its mean is over the passes of
    the thinner strand. A heteroduplex gives a large mean. A context that one strand misreads gives a small one,
    however many passes add it up.
    """
    strands = strand_masks(windows)
    totals = jnp.einsum("bsp,bpcv->sbcv", strands, windows.votes * VOTE_UNIT)
    depths = jnp.einsum("bsp,bpc->sbc", strands, (windows.bases != ABSENT).astype(jnp.float32))
    conflict = jnp.maximum(jnp.minimum(totals.max(0), -totals.min(0)), 0)
    each_pass = conflict / jnp.maximum(depths.min(0), 1)[..., None]
    return jnp.concatenate([*jnp.arcsinh(totals / _SCALE), jnp.arcsinh(4 * conflict / _SCALE), each_pass], -1)
