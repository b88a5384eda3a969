"""`gatejax.merge`, which joins the outputs of `--chunk i/N` into the output of one run."""

import gzip
import io
import os
import shutil
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from gatejax.errors import GatejaxError
from gatejax.io.atomic import atomic_path
from gatejax.io.bam import header_lines, open_bam, quiet_htslib, records_of
from gatejax.io.descriptions import differences
from gatejax.io.read_files import create_bam, format_of, open_text
from gatejax.nanopore.outcomes import BasecallSummary
from gatejax.pacbio.bam.headers import fields_of, program_line
from gatejax.pacbio.bam.pbi import indexed_bam_path
from gatejax.pacbio.outcomes import Summary
from gatejax.streaming.accounts import Account, read_account, reserve_account, summary_paths
from gatejax.streaming.chunks import Chunk
from gatejax.streaming.jobs import PathLike, Progress, as_paths
from gatejax.streaming.runs import RunFiles
from gatejax.streaming.workers import ordered_map, thread_count

_LINES_A_READ = {"FASTQ": 4, "FASTA": 2}
_MOST_LISTED = 10
_END_MARK_BYTES = 28  # The empty block that ends a BAM. htslib opens no BAM that lacks it.

_Append: TypeAlias = Callable[[Path], None]


class _Part(NamedTuple):
    """The output of one chunk."""

    path: Path
    chunk: Chunk
    stored: dict[str, Any]  # Its summary.


def merge(
    chunks: Sequence[PathLike],
    output: PathLike,
    *,
    threads: int | None = None,
    progress: Progress | None = None,
    command: str | None = None,
) -> Account:
    """Joins the chunks of one run of `polish` or `basecall`, in the order of their numbers.

    Args:
      chunks: every chunk's output, in any order, each with its `.summary.json` beside it.
      output: a file of the same format. It appears only when it is whole, with one summary and any index.
      threads: how many chunks to check at once. By default, one for each available core.
      progress: called with the number of chunks done, and their total.
      command: recorded in a BAM's @PG line.

    Raises:
      GatejaxError: for a chunk that is missing, repeated, damaged or from another run.
    """
    target, workers = Path(output), thread_count(threads)
    parts = _in_order(as_paths(chunks))
    kind, is_polished = format_of(target), Summary.INPUTS in parts[0].stored
    account = Summary() if is_polished else BasecallSummary()
    for path, _, stored in parts:
        if format_of(path) != kind:
            raise GatejaxError(f"{path}: is {format_of(path)}, and {target} would be {kind}; merge changes no format")
        account.absorb(stored)
    files = RunFiles(target, index=".pbi")
    files.check([file for part in parts for file in (part.path, *summary_paths(part.path))])
    with (
        files.locked({}),
        ExitStack() as afterwards,
        (indexed_bam_path if is_polished and kind == "BAM" else atomic_path)(target) as partial,
    ):
        afterwards.enter_context(reserve_account(target, account, Chunk(), parts[0].stored["run"]))()
        paths = [part.path for part in parts]
        joined = _joined_bams(paths, partial, command) if kind == "BAM" else _joined_texts(paths, partial, target)
        with quiet_htslib(), joined as append, closing(ordered_map(_checked, parts, workers)) as checked:
            for number, path in enumerate(checked, 1):
                append(path)
                if progress:
                    progress(number, len(parts))
    return account


def _in_order(paths: list[Path]) -> list[_Part]:
    """Returns the chunks in the order of their numbers, after checking that they are all of one run's, once each."""
    if not paths:
        raise GatejaxError("no chunk was given")
    by_number: dict[int, _Part] = {}
    for path in paths:
        if not path.is_file():
            raise GatejaxError(f"{path}: no such file")
        format_of(path)
        stored = read_account(path)
        part = _Part(path, Chunk.parse(stored["chunk"]), stored)
        first = next(iter(by_number.values()), part)
        settings, first_settings = (each.stored["run"] | {"chunks": each.chunk.count} for each in (part, first))
        if changes := differences(settings, first_settings):
            raise GatejaxError(f"{path}: is from another run than {first.path}: it has {'; '.join(changes[:4])}")
        if (other := by_number.setdefault(part.chunk.number, part)) is not part:
            raise GatejaxError(f"{path}: is chunk {part.chunk} again, as {other.path} is")
    if missing := [str(number) for number in range(1, first.chunk.count + 1) if number not in by_number]:
        listed = ", ".join(missing[:_MOST_LISTED]) + (", …" if len(missing) > _MOST_LISTED else "")
        raise GatejaxError(f"missing {len(missing):,} of {first.chunk.count:,} chunks: {listed}")
    return [by_number[number] for number in sorted(by_number)]


def _checked(part: _Part) -> Path:
    """Reads a chunk through, and returns its path if it holds the reads and bases that its summary says."""
    reads = bases = 0
    for length in _read_lengths(part.path):
        reads, bases = reads + 1, bases + length
    if (reads, bases) != (expected := (part.stored["reads"], part.stored["bases"])):
        raise GatejaxError(
            "{}: holds {:,} reads of {:,} bases, but its summary says {:,} of {:,}; "
            "it was changed, or cut short".format(part.path, reads, bases, *expected)
        )
    return part.path


def _read_lengths(path: Path) -> Iterator[int]:
    """Yields the length of each read of a chunk."""
    if (kind := format_of(path)) == "BAM":
        with open_bam(path) as bam:
            yield from (record.query_length for record in records_of(bam, path))
        return
    lines = _whole_lines(path)
    for read in zip_longest(*[lines] * _LINES_A_READ[kind], fillvalue=b""):
        if not read[-1]:
            raise GatejaxError(f"{path}: the file is truncated or corrupt")
        yield len(read[1]) - 1


@contextmanager
def _joined_bams(paths: list[Path], partial: Path, command: str | None) -> Iterator[_Append]:
    """Starts a BAM, and yields a function that appends a chunk's blocks as they are: compressing is most of the cost.

    A BAM is a series of BGZF blocks: those of its header, those of its records, and an empty one to mark its end.
    """
    with create_bam(partial, _joint_header(paths, command)):
        pass

    def append(path: Path) -> None:
        with open_bam(path) as bam:
            start, within_block = divmod(bam.tell(), 1 << 16)
            if bam.compression != "BGZF" or not bam.is_bam or within_block:
                raise GatejaxError(f"{path}: was rewritten by another program; restore it with samtools view -b")
        out.seek(-_END_MARK_BYTES, os.SEEK_END)  # The chunk brings its own.
        with path.open("rb") as file:
            file.seek(start)
            shutil.copyfileobj(file, out)

    with partial.open("rb+") as out:
        yield append


def _joint_header(paths: list[Path], command: str | None) -> str:
    """Returns the first chunk's BAM header, with every chunk's read groups and a @PG line for the merge."""
    headers = []
    for path in paths:
        with open_bam(path) as bam:
            headers.append(header_lines(bam))
    groups = {fields.get("ID"): line for lines in headers for line in lines for fields in fields_of([line], "@RG")}
    first, *others = (line for line in headers[0] if not line.startswith("@RG"))
    programs = [fields["ID"] for fields in fields_of(others, "@PG") if "ID" in fields]
    return "\n".join([first, *groups.values(), *others, program_line("gatejax-merge", programs, command), ""])


@contextmanager
def _joined_texts(paths: list[Path], partial: Path, target: Path) -> Iterator[_Append]:
    """Starts a FASTQ or FASTA file, and yields a function that appends a chunk.

    Gzipped files laid end to end are a gzipped file, so they are compressed again only if some chunk is not.
    """
    as_they_are = all(_is_gzipped(path) == _is_gzipped(target) for path in paths)

    def append(path: Path) -> None:
        with path.open("rb") if as_they_are else _open_plain(path) as file:
            shutil.copyfileobj(file, out)

    with partial.open("wb") if as_they_are else open_text(partial, target) as out:
        yield append


def _is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _open_plain(path: Path) -> io.BufferedIOBase:
    """Opens a plain or gzipped file to read its text as bytes."""
    return gzip.open(path) if _is_gzipped(path) else path.open("rb")


def _whole_lines(path: Path) -> Iterator[bytes]:
    """Yields the lines of a plain or gzipped file, and refuses one that ends inside a line."""
    try:
        with _open_plain(path) as file:
            for line in file:
                if not line.endswith(b"\n"):
                    raise EOFError
                yield line
    except (OSError, EOFError, zlib.error) as error:
        raise GatejaxError(
            f"{path}: {getattr(error, 'strerror', None) or 'the file is truncated or corrupt'}"
        ) from error
