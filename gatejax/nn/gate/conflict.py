"""Computes strand conflict: how far the passes of one strand favour a symbol that those of the other reject."""

import jax.numpy as jnp
from jaxtyping import Array, Float

_SCALE = 8.0  # Nats: about the conflict at which a heteroduplex becomes likely.


def strand_conflict(totals: Float[Array, "2 5 cell"], depths: Float[Array, "2 cell"]) -> Float[Array, "feature cell"]:
    """Returns four features a symbol: each strand's log-likelihood ratio, their conflict, and its mean.

    With ratios F and R, the conflict is min(max(F, R), -min(F, R)), or 0 if they agree. Its mean is over the passes of
    the thinner strand. A heteroduplex gives a large mean. A context that one strand misreads gives a small one,
    however many passes add it up.
    """
    conflict = jnp.maximum(jnp.minimum(jnp.maximum(*totals), -jnp.minimum(*totals)), 0)
    each_pass = conflict / jnp.maximum(jnp.minimum(*depths), 1)[None]
    return jnp.concatenate([*jnp.arcsinh(totals / _SCALE), jnp.arcsinh(4 * conflict / _SCALE), each_pass])
