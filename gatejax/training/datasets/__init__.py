"""Prepared datasets: their folders, their splits, and portable files."""
