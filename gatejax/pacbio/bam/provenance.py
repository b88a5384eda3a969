"""Refuses reads that are not PacBio subreads of a known ZMW, and says what they are.

The error model and the qualities hold only for passes of PacBio's polymerase over one molecule.
"""

import re
from collections.abc import Sequence
from pathlib import Path

import pysam

from gatejax.errors import GatejaxError
from gatejax.pacbio.bam.headers import description_of, fields_of
from gatejax.pacbio.bam.records import SUBREAD_NAME, movie_name

DOWNLOAD = (
    "download the run's original BAM (on SRA, 'Original format' under Data access; on ENA, 'Submitted files'), "
    "or a FASTQ that keeps the instrument's names"
)
_ADVICE = {
    "CCS": "they are already consensus (HiFi) reads. Give the subreads that they were made from, if the instrument "
    "kept any; Revio keeps none",
    "SCRAP": "scraps are the adapters and the poor ends of reads. Give the .subreads.bam of the same movie",
}
_NANOPORE_PLATFORM = re.compile(r"ONT|.*NANOPORE.*", re.IGNORECASE)
_NANOPORE_NAME = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)  # A UUID.
_NANOPORE_TAGS, _PACBIO_TAGS = ("ch", "mv", "du"), ("zm", "pw", "ip")


def names_pacbio(header: Sequence[str]) -> bool:
    """Returns whether the header has read groups, all of PacBio's platform."""
    return {group.get("PL", "").upper() for group in fields_of(header, "@RG")} == {"PACBIO"}


def check_header(path: Path, header: Sequence[str]) -> None:
    """Refuses a file whose read groups say that it holds no subreads."""
    groups = fields_of(header, "@RG")
    if groups and all(_NANOPORE_PLATFORM.fullmatch(group.get("PL", "")) for group in groups):
        raise _nanopore(path, f"PL:{groups[0]['PL']}")
    kinds = {description_of(group).get("READTYPE", "SUBREAD") for group in groups}
    if kinds and "SUBREAD" not in kinds:
        raise _not_subreads(path, min(kinds))


def check_subread(path: Path, record: pysam.AlignedSegment, by_zmw: bool, by_draft: bool, is_pacbio: bool) -> None:
    """Refuses a record that is no subread, or whose ZMW cannot be told.

    Args:
      path: the record's file.
      record: a primary or supplementary record.
      by_zmw: whether any name that starts with `movie/zmw` will do.
      by_draft: whether the draft that a subread is aligned to may stand for its ZMW.
      is_pacbio: whether the file's header names PacBio's platform.
    """
    name = record.query_name or ""
    if name.split("/")[2:3] == ["ccs"]:
        raise _not_subreads(path, "CCS", name)
    if record.has_tag("sc"):
        raise _not_subreads(path, "SCRAP", name)
    if SUBREAD_NAME.match(name):
        return
    if _NANOPORE_NAME.search(name) or any(map(record.has_tag, _NANOPORE_TAGS)):
        raise _nanopore(path, name)
    if (by_zmw and movie_name(name)) or (by_draft and (record.is_unmapped or is_pacbio or _looks_like_pacbio(record))):
        return
    caveat = " and it may not be a PacBio subread at all (nanopore reads cannot be polished)" if by_draft else ""
    raise GatejaxError(
        f"{path}: read {name} is not named movie/zmw/start_end, so its ZMW is lost{caveat}; "
        f"no tool can group such reads into molecules again: {DOWNLOAD}"
    )


def _looks_like_pacbio(record: pysam.AlignedSegment) -> bool:
    """Returns whether a record has PacBio's tags, or is aligned to a ccs read and has no base qualities.

    Sequel subreads have none.
    """
    return any(map(record.has_tag, _PACBIO_TAGS)) or (
        "/ccs" in (record.reference_name or "") and len(set(record.query_qualities or ())) <= 1
    )


def _nanopore(path: Path, sign: str) -> GatejaxError:
    return GatejaxError(
        f"{path}: holds nanopore reads ({sign}), not PacBio subreads: their errors are of another kind, "
        "so the qualities would be false. Polish with a tool for nanopore, such as dorado polish"
    )


def _not_subreads(path: Path, kind: str, example: str = "") -> GatejaxError:
    advice = _ADVICE.get(kind, "give the movie's .subreads.bam")
    named = f" ({example})" if example else ""
    return GatejaxError(f"{path}: holds {kind} reads{named}, not subreads: {advice}")
