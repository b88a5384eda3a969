"""Aligns subreads to a template: seeds, chains, affine alignment and orientation."""
