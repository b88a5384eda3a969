"""The type of a tag on a read. It stands apart so that code which only carries tags need not import pysam."""

from typing import Any

Tag = tuple[str, Any, str | None]  # A BAM tag as pysam takes it: name, value, type.
