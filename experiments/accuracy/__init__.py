"""Scripts that measure accuracy and qualities."""
