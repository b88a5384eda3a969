"""What the trainer tells its user."""

import sys

import jax


def say(message: str) -> None:
    """On standard error, from host 0 alone."""
    if jax.process_index() == 0:
        print(message, file=sys.stderr, flush=True)
