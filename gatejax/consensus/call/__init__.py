"""Calls the bases of a refined draft: columns, windows, the network, stitching and qualities."""
