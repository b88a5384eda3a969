"""Settings that must be made before any test, or doctest, uses JAX."""

import os

os.environ["NO_GCE_CHECK"] = "true"  # Or Google's libraries would look for a cloud metadata server.

import jax

jax.config.update("jax_num_cpu_devices", 2)
jax.config.update("jax_numpy_rank_promotion", "raise")
