"""Scripts that rebuild the shipped models and tables."""
