"""Measures what polishing and basecalling do for variant calls and assemblies, on a simulated diploid genome."""
