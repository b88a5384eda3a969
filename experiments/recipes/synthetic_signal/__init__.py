"""Makes new sequences for the basecaller to learn from: mosaics of the real reads, and reads drawn from a model.

The real reads hold little sequence, most of it rich in G and C. A basecaller that sees only those learns them by
heart, and calls other genomes worse.
"""
