"""Polishing of PacBio reads: files, the error model, windows, labels and simulation."""
