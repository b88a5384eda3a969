"""The type of a tag on a read. It stands apart so that code which only carries tags need not import pysam."""

from collections.abc import Container, Iterable
from typing import Any

Tag = tuple[str, Any, str | None]  # A BAM tag as pysam takes it: name, value, type.


def without(tags: Iterable[Tag], names: Container[str]) -> list[Tag]:
    """Returns the tags except those with any of these names."""
    return [(name, value, kind) for name, value, kind in tags if name not in names]
