"""Halcyon, the basecalling network, with its CRF and its attention decoder."""
