"""Keeps the compiled network between runs. This is a global JAX setting, so only the command line makes it."""

import os
import zlib
from pathlib import Path


def keep_compiled_networks() -> None:
    """In the user's cache folder, unless JAX_COMPILATION_CACHE_DIR names another."""
    import jax
    from llvmlite.binding import get_host_cpu_features

    home = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    # The nodes of a cluster share a home, and code for one processor may not run on another.
    folder = home / "gatejax" / f"xla-{zlib.crc32(get_host_cpu_features().flatten().encode()):08x}"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError:
        return  # The cache only saves time.
    jax.config.update("jax_compilation_cache_dir", os.environ.get("JAX_COMPILATION_CACHE_DIR") or str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
