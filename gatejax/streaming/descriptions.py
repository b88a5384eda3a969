"""The versioned JSON that describes a model, a dataset or a run."""

import json
from typing import Any

from gatejax.errors import GatejaxError


def description_text(description: dict[str, Any], version: int) -> str:
    """A line for each key keeps the tables from burying the settings."""
    items = ({"format_version": version} | description).items()
    lines = ",\n".join(f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in items)
    return f"{{\n{lines}\n}}\n"


def parse_description(content: bytes, name: str, version: int, keys: list[str]) -> dict[str, Any]:
    """The keys of a file of `version` or earlier. Other content raises ValueError, KeyError or TypeError."""
    description = json.loads(content)
    if description["format_version"] > version:
        raise GatejaxError(
            f"{name}: has format version {description['format_version']}, "
            f"and this gatejax reads up to {version}; upgrade gatejax"
        )
    return {key: description[key] for key in keys}
