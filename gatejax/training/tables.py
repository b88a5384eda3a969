"""The rows of a small text table: a BED file or a table of splits."""

import re
from collections.abc import Iterator
from pathlib import Path

from gatejax.errors import GatejaxError


def rows_of(path: Path, columns: int, headings: tuple[str, ...]) -> Iterator[tuple[int, list[str]]]:
    """Numbered rows, split at blanks, commas or semicolons.

    Blank lines, `#` comments, a BED file's track lines, and lines whose second column is in `headings` are left out.
    """
    try:
        with path.open(encoding="utf-8-sig") as lines:
            for number, line in enumerate(lines, 1):
                if "\0" in line:
                    raise UnicodeError
                row = re.findall(r'[^\s,;"]+', line)
                if not row or row[0].startswith("#") or row[0] in ("track", "browser"):
                    continue
                if len(row) < columns:
                    raise GatejaxError(f"{path}: line {number} has fewer than {columns} columns")
                if row[1].lower() not in headings:
                    yield number, row
    except OSError as error:
        raise GatejaxError(f"{path}: {(error.strerror or str(error)).lower()}") from error
    except UnicodeError as error:
        raise GatejaxError(f"{path}: not uncompressed text in UTF-8") from error
