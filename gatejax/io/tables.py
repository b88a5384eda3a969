"""Reads the lines of a text file, plain or gzipped, and the rows of a table such as a BED file."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator
from pathlib import Path

from gatejax.errors import GatejaxError

_GZIP_START = b"\x1f\x8b"


def lines_of(path: Path) -> Iterator[tuple[int, str]]:
    """Yields each line of a UTF-8 file with its number, from 1."""
    try:
        with path.open("rb") as file:
            content = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(_GZIP_START) else file
            for number, line in enumerate(io.TextIOWrapper(content, "utf-8-sig"), 1):
                if "\0" in line:
                    raise UnicodeError
                yield number, line
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise GatejaxError(f"{path}: the file is truncated or corrupt") from error
    except OSError as error:
        raise GatejaxError(f"{path}: {(error.strerror or str(error)).lower()}") from error
    except UnicodeError as error:
        raise GatejaxError(f"{path}: not text in UTF-8") from error


def rows_of(path: Path, columns: int, headings: tuple[str, ...]) -> Iterator[tuple[int, list[str]]]:
    """Yields each row of a table with its line number, and refuses a row of fewer than `columns` cells.

    Cells are split at blanks or, where those do not part the columns, also at commas and semicolons.

    Blank lines, `#` comments, a BED file's track lines, and lines whose second column is in `headings` are left out.
    """
    for number, line in lines_of(path):
        row = [cell for word in line.split() if (cell := word.strip(',;"'))]
        if "\t" not in line.strip() and (len(row) < max(columns, 1) or re.search("[,;]", row[0])):
            row = re.findall(r'[^\s,;"]+', line)
        if not row or row[0].startswith("#") or row[0] in ("track", "browser"):
            continue
        if len(row) < columns:
            raise GatejaxError(f"{path}: line {number} has fewer than {columns} columns")
        if row[1].lower() not in headings:
            yield number, row
