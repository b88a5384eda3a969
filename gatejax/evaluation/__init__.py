"""Measures the accuracy of reads, and of their qualities, against a truth."""
