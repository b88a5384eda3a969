"""Opens and checks the files of subreads that a run reads, and tells which ZMW each record belongs to."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import pysam

from gatejax.errors import GatejaxError
from gatejax.io.bam import header_lines, open_bam, records_of
from gatejax.io.kinds import kind_of
from gatejax.pacbio.bam.headers import fields_of
from gatejax.pacbio.bam.provenance import check_header, check_subread, names_pacbio
from gatejax.pacbio.bam.records import movie_name, zmw_name
from gatejax.pacbio.bam.samples import SourceGroups, with_distinct_groups
from gatejax.pacbio.bam.subreadset import Keep, keep_all, read_subreadset
from gatejax.pacbio.bam.text_reads import instrument_name, text_subreads

_KINETICS_SAMPLE = 100
TOGETHER = "sort them by name (samtools sort -n)"


class Opened(NamedTuple):
    """An open file of subreads: its records, and the file itself if it is one that htslib reads."""

    records: Iterator[pysam.AlignedSegment]
    bam: pysam.AlignmentFile | None  # None for FASTA and FASTQ.


@dataclass(frozen=True)
class SubreadFile:
    """One file of subreads, with what its header says and the filter of any SubreadSet that named it."""

    path: Path
    header: list[str]
    keep: Keep
    with_drafts: bool  # If not, alignments are ignored.
    is_text: bool  # FASTA or FASTQ.
    is_bam: bool  # And neither CRAM nor SAM, in which a record cannot be sought.
    references: int
    first_reference: str | None  # None if the file is not aligned.
    by_position: bool  # Aligned and sorted, which puts the subreads that did not align at the end.
    is_pacbio: bool  # By its header.
    groups: SourceGroups
    threads: int = 1  # As for `open_bam`.
    held_open: Opened | None = None  # An aligned BAM's header is too large to read twice.

    def open(self) -> AbstractContextManager[Opened]:
        """Opens the file at its first record. It may be called only once."""
        return open_subreads(self.path, self.threads) if self.held_open is None else nullcontext(self.held_open)

    @property
    def aligned_to_accessions(self) -> bool:
        """Whether its references lack the instrument's names, which the drafts' FASTQ headers may still have."""
        name = self.first_reference
        return name is not None and (not movie_name(name) or instrument_name(name) != name)

    @property
    def keeps_to_its_zmws(self) -> bool:
        """Whether each record belongs to the ZMW that names it. Aligners but actc may align it to another's draft."""
        return not self.references or any(line.get("PN") == "actc" for line in fields_of(self.header, "@PG"))

    def zmw_of(self, record: pysam.AlignedSegment) -> str | None:
        """Returns the name of the record's ZMW, and refuses a record that is no subread.

        It returns None for a further alignment of a subread, and for an alignment to another ZMW's draft.
        """
        if record.is_secondary or (record.is_supplementary and not self.with_drafts):
            return None
        name = record.query_name or ""
        by_draft = self.with_drafts and self.first_reference is not None
        check_subread(self.path, record, self.with_drafts and not self.is_text, by_draft, self.is_pacbio)
        own = zmw_name(name)
        zmw = zmw_name(record.reference_name or name) if by_draft and not record.is_unmapped else own
        return None if zmw != own and movie_name(name) and movie_name(zmw) else zmw


@contextmanager
def open_subreads(path: Path, threads: int = 1) -> Iterator[Opened]:
    """Opens BAM, CRAM, SAM, FASTA or FASTQ, to be read as BAM records."""
    if (kind := kind_of(path)) in ("FASTA", "FASTQ", "empty"):
        with closing(text_subreads(path, kind == "FASTQ")) as records:
            yield Opened(records, None)
    else:
        with open_bam(path, threads) as bam:
            yield Opened(records_of(bam, path), bam)


def bam_paths(paths: Sequence[Path]) -> Iterator[tuple[Path, Keep]]:
    """Yields each file of subreads with the filter of its records. A SubreadSet gives way to its BAM files."""
    for path in paths:
        bams, keep = read_subreadset(path) if kind_of(path) == "XML" else ([path], keep_all)
        yield from ((bam, keep) for bam in bams)


def open_subread_files(
    paths: Sequence[Path], with_drafts: bool, cleanup: ExitStack, threads: int = 1
) -> list[SubreadFile]:
    """Returns the files of subreads, after checking every header, so that no work is done before a refusal."""
    files: list[SubreadFile] = []
    for path, keep in bam_paths(paths):
        with ExitStack() as this_file:
            opened = (this_file if files else cleanup).enter_context(open_subreads(path, threads))
            if any(path.samefile(other.path) for other in files):
                raise GatejaxError(f"{path}: is given twice")
            file = _describe(path, opened.bam, keep, with_drafts)
            files.append(file if files else replace(file, held_open=opened))
    headers = with_distinct_groups([file.header for file in files])
    return [
        replace(file, header=header, groups=SourceGroups(file.header, header), threads=threads)
        for file, header in zip(files, headers, strict=True)
    ]


def require_kinetics(paths: Sequence[Path]) -> None:
    """Refuses a file whose first records have no kinetics, rather than make a whole run of reads without them."""
    for path, _ in bam_paths(paths):
        with open_subreads(path) as (records, bam):
            first = list(islice(records, _KINETICS_SAMPLE))
            _describe(path, bam, keep_all, True)
        if first and not any(record.has_tag("ip") for record in first):
            advice = "; FASTA and FASTQ never do, so give the run's .subreads.bam" if bam is None else ""
            raise GatejaxError(
                f"{path}: its subreads have no kinetics (ip tags), so --hifi-kinetics has none to keep{advice}"
            )


def _describe(path: Path, bam: pysam.AlignmentFile | None, keep: Keep, with_drafts: bool) -> SubreadFile:
    """Returns what a file's header says of it, and refuses one that holds no subreads or has them scattered."""
    header = [] if bam is None else header_lines(bam)
    check_header(path, header)
    reference = bam.get_reference_name(0) if bam is not None and bam.nreferences else None
    by_position = reference is not None and any(fields.get("SO") == "coordinate" for fields in fields_of(header, "@HD"))
    if by_position and not with_drafts and not movie_name(reference or ""):
        raise GatejaxError(
            f"{path}: is sorted by position on a genome, so each ZMW's subreads are not together; {TOGETHER}"
        )
    return SubreadFile(
        path,
        header,
        keep,
        with_drafts,
        bam is None,
        bam is not None and bam.is_bam and bam.compression == "BGZF",
        0 if bam is None else bam.nreferences,
        reference,
        by_position,
        names_pacbio(header),
        SourceGroups(header, header),
    )
