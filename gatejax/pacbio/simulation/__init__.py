"""Simulated PacBio runs: genomes, chemistries fitted to real passes, molecules, and their files."""
