"""How gatejax compiles: numba's settings, the cache of kernels, and SIMD lanes."""
