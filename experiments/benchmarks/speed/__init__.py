"""The benchmark of `gatejax polish`. `__main__.py` says how to run it."""
