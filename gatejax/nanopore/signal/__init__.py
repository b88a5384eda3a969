"""A read's signal: its chemistry, stalls, scaling and levels, and its simulation."""
