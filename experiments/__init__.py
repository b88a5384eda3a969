"""Recipes and benchmarks. Run each from the repository root, as `python -m experiments.FOLDER.NAME`."""
