"""Simulates PacBio runs: chemistries fitted to real passes, the polymerase, ZMWs, and their files."""
