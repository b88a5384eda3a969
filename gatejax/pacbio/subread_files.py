"""The BAM files of subreads that a run reads: what they hold, and which molecule each record belongs to."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import pysam

from gatejax.errors import GatejaxError
from gatejax.pacbio.headers import description_of, fields_of
from gatejax.pacbio.records import SUBREAD_NAME, molecule_name, movie_name
from gatejax.pacbio.subreadset import Keep, read_subreadset
from gatejax.streaming.bam import header_lines, open_bam, records_of
from gatejax.streaming.kinds import kind_of

_ADVICE = {
    "CCS": "they are already consensus (HiFi) reads. Give the subreads that they were made from, if the instrument "
    "kept any; Revio keeps none",
    "SCRAP": "scraps are the adapters and the poor ends of reads. Give the .subreads.bam of the same movie",
}
_KINETICS_SAMPLE = 100
TOGETHER = "sort them by name (samtools sort -n)"


@dataclass(frozen=True)
class SubreadFile:
    path: Path
    header: list[str]
    keep: Keep
    with_drafts: bool  # If not, alignments are ignored.
    by_position: bool  # Aligned and sorted, which puts the subreads that did not align at the end.
    held_open: pysam.AlignmentFile | None = None  # An aligned BAM's header is too large to read twice.

    def open(self) -> AbstractContextManager[pysam.AlignmentFile]:
        """At the first record. Only once."""
        return open_bam(self.path) if self.held_open is None else nullcontext(self.held_open)

    def owner(self, record: pysam.AlignedSegment) -> str | None:
        """The record's molecule. None for a further alignment of a subread, or one to another molecule's draft."""
        name = record.query_name or ""
        if name.split("/")[2:3] == ["ccs"]:
            raise _not_subreads(self.path, "CCS", name)
        if record.has_tag("sc"):
            raise _not_subreads(self.path, "SCRAP", name)
        if record.is_secondary or (record.is_supplementary and not self.with_drafts):
            return None
        if not self.with_drafts and not SUBREAD_NAME.match(name):
            raise GatejaxError(
                f"{self.path}: {name} is not named movie/hole/start_end, so its molecule is unknown; "
                "give the subreads with the names that the instrument gave them"
            )
        owner = molecule_name(record.reference_name or name if self.with_drafts and not record.is_unmapped else name)
        return None if movie_name(name) and movie_name(owner) and molecule_name(name) != owner else owner


def bam_paths(paths: Sequence[Path]) -> Iterator[tuple[Path, Keep]]:
    """Each SubreadSet gives way to its BAM files."""
    for path in paths:
        bams, keep = read_subreadset(path) if kind_of(path) == "XML" else ([path], lambda _: True)
        yield from ((bam, keep) for bam in bams)


def open_subread_files(paths: Sequence[Path], with_drafts: bool, cleanup: ExitStack) -> list[SubreadFile]:
    """Checks every header before any work is done."""
    files: list[SubreadFile] = []
    for path, keep in bam_paths(paths):
        with ExitStack() as own:
            bam = (own if files else cleanup).enter_context(open_bam(path))
            if any(path.samefile(other.path) for other in files):
                raise GatejaxError(f"{path}: is given twice")
            file = _describe(path, bam, keep, with_drafts)
            files.append(file if files else replace(file, held_open=bam))
    return files


def require_kinetics(paths: Sequence[Path]) -> None:
    """Refuses at once a file whose first records have none, rather than make a whole run of reads without."""
    for path, _ in bam_paths(paths):
        with open_bam(path) as bam:
            first = list(islice(records_of(bam, path), _KINETICS_SAMPLE))
            _describe(path, bam, lambda _: True, True)
        if first and not any(record.has_tag("ip") for record in first):
            raise GatejaxError(f"{path}: its subreads have no kinetics (ip tags), so --hifi-kinetics has none to keep")


def _describe(path: Path, bam: pysam.AlignmentFile, keep: Keep, with_drafts: bool) -> SubreadFile:
    header = header_lines(bam)
    kinds = {description_of(group).get("READTYPE", "SUBREAD") for group in fields_of(header, "@RG")}
    if kinds and "SUBREAD" not in kinds:
        raise _not_subreads(path, min(kinds))
    by_position = bam.nreferences > 0 and any(one.get("SO") == "coordinate" for one in fields_of(header, "@HD"))
    if by_position and not with_drafts and not movie_name(bam.get_reference_name(0)):
        raise GatejaxError(
            f"{path}: is sorted by position on a genome, so each molecule's subreads are not together; {TOGETHER}"
        )
    return SubreadFile(path, header, keep, with_drafts, by_position)


def _not_subreads(path: Path, kind: str, example: str = "") -> GatejaxError:
    advice = _ADVICE.get(kind, "give the movie's .subreads.bam")
    return GatejaxError(f"{path}: holds {kind} reads{f' ({example})' * bool(example)}, not subreads: {advice}")
