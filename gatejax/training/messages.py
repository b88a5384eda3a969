"""Prints the trainer's messages to its user."""

import sys

import jax


def say(message: str) -> None:
    """Prints a message on standard error, from host 0 alone."""
    if jax.process_index() == 0:
        print(message, file=sys.stderr, flush=True)
