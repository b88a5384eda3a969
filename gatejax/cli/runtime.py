"""Settings for the whole process, which only the command line may make."""

import os
import sys

from gatejax.streaming.workers import ONE_THREAD, thread_count

COMPILING = "gatejax: compiling for this processor, which only a first run has to do"


def set_up_inference(threads: int | None = None) -> None:
    """Limits the process to `threads` cores, and has it say when it compiles.

    It must be called before NumPy and JAX are imported. A worker waits while XLA's pool computes for it, so -j is
    the number of cores used.
    """
    os.environ["PJRT_NPROC"] = str(thread_count(threads))
    os.environ.update(ONE_THREAD)
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # So that several chunks can share a GPU.
    import jax

    from gatejax.kernels.notices import on_compiling

    on_compiling(lambda: print(COMPILING, file=sys.stderr, flush=True))
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    keep_compiled_networks()


def keep_compiled_networks() -> None:
    """Has JAX cache compiled networks in the user's cache folder, or in JAX_COMPILATION_CACHE_DIR if that is set."""
    import jax

    from gatejax.kernels.caches import cache_folder, processor_key

    if folder := os.environ.get("JAX_COMPILATION_CACHE_DIR") or cache_folder(f"xla-{processor_key()}"):
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
