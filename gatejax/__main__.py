"""Runs the command line as `python -m gatejax`."""

from gatejax.cli.main import main

main()
