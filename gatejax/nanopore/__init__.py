"""Nanopore signal: reading it, basecalling it, and learning from it."""
