"""Polishes PacBio reads: takes each ZMW from its files, through `gatejax.consensus`, to a HiFi read."""
