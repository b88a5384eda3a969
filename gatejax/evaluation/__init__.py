"""Accuracy of reads against their truth, and of their qualities."""
