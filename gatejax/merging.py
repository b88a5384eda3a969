"""`gatejax.merge`, which joins the outputs of `--chunk i/N` into the output of one run."""

import gzip
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

from gatejax.errors import GatejaxError
from gatejax.io.atomic import atomic_path
from gatejax.io.bam import header_lines, open_bam, records_of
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
from gatejax.streaming.workers import thread_count

_LINES_A_READ = {"FASTQ": 4, "FASTA": 2}
_MOST_LISTED = 10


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
      threads: for compressing a BAM. By default, one for each available core.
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
        copied = (
            _copy_bams(paths, partial, command, workers) if kind == "BAM" else _copy_texts(paths, partial, target, kind)
        )
        for number, (count, part) in enumerate(zip(copied, parts, strict=True), 1):
            if count != (expected := (part.stored["reads"], part.stored["bases"])):
                raise GatejaxError(
                    "{}: holds {:,} reads of {:,} bases, but its summary says {:,} of {:,}; "
                    "it was changed, or cut short".format(part.path, *count, *expected)
                )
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


def _copy_bams(paths: list[Path], partial: Path, command: str | None, threads: int) -> Iterator[tuple[int, int]]:
    """Copies the BAM files into `partial`, and yields the numbers of reads and bases of each."""
    with create_bam(partial, _joint_header(paths, command), threads) as out:
        for path in paths:
            reads = bases = 0
            with open_bam(path) as bam:
                for record in records_of(bam, path):
                    out.write(record)
                    reads, bases = reads + 1, bases + record.query_length
            yield reads, bases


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


def _copy_texts(paths: list[Path], partial: Path, target: Path, kind: str) -> Iterator[tuple[int, int]]:
    """Copies the FASTQ or FASTA files into `partial`, and yields the numbers of reads and bases of each."""
    with open_text(partial, target) as out:
        for path in paths:
            lines = bases = 0
            for lines, line in enumerate(_whole_lines(path), 1):
                out.write(line)
                if (lines - 2) % _LINES_A_READ[kind] == 0:  # A read's second line is its sequence.
                    bases += len(line) - 1
            yield lines // _LINES_A_READ[kind], bases


def _whole_lines(path: Path) -> Iterator[bytes]:
    """Yields the lines of a plain or gzipped file, and refuses one that ends inside a line."""
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            for line in file:
                if not line.endswith(b"\n"):
                    raise EOFError
                yield line
    except (OSError, EOFError, zlib.error) as error:
        raise GatejaxError(
            f"{path}: {getattr(error, 'strerror', None) or 'the file is truncated or corrupt'}"
        ) from error
