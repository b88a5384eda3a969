"""Compiles gatejax's inner loops with numba, and keeps the results on disk.

compiled       the decorators that every kernel uses
kernel_cache   stores the compiled kernels, in a folder that `caches` finds
notices        says when a first run compiles
lanes          SIMD vectors of 16 floats, for the pair-HMM
lane_tables    more operations on those, for wide bands and repeats
score_lanes    SIMD vectors of 16 small integers, for affine alignment
"""
