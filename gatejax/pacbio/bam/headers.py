"""Makes the BAM header of polished reads, and the IDs of their read groups, by PacBio's BAM specification."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from gatejax.io.read_files import header_line
from gatejax.pacbio.bam.records import movie_name
from gatejax.version import __version__


class GroupKey(NamedTuple):
    """What decides the ID of a read group that gatejax makes."""

    movie: str
    strand: str = ""  # "fwd", "rev", or "" for both.
    suffix: str = ""  # What follows the hash in the ID: the barcodes in "/0--0", or a mark of a renamed group.


_STRANDS = {"fwd": "FORWARD", "rev": "REVERSE"}
_RUN_DETAILS = ("BINDINGKIT", "SEQUENCINGKIT", "BASECALLERVERSION", "FRAMERATEHZ", "Barcode")
_INHERITED = ("PM", "LB", "SM", "BC", "CM")
_PACBIO_ID = re.compile(r"[0-9a-f]{8}(?=[/-]|$)")
MOVIE_NAME = re.compile(r"m\w*\d{6}_\d{6}\w*")  # Every instrument's holds a date and a time.
_KINETICS = {"Ipd:CodecV1": "ip", "PulseWidth:CodecV1": "pw"}


def strand_of(read_name: str) -> str:
    """Returns "fwd" or "rev" for the name of a single strand's read, and "" for any other."""
    parts = read_name.split("/")
    return parts[3] if len(parts) > 3 and parts[3] in _STRANDS else ""


def group_key(read_name: str, source_group: str = "") -> GroupKey:
    """Returns the key of a read's group. `source_group` is the read group of what the read was made from."""
    return GroupKey(movie_name(read_name) or "unknown", strand_of(read_name), suffix_of(source_group))


def suffix_of(group: str) -> str:
    """Returns what follows the hash in the IDs of groups that are made from this one, to keep them apart."""
    return group[8:] if not group or _PACBIO_ID.match(group) else f"-{short_hash(group)}"


@lru_cache
def short_hash(text: str) -> str:
    """Returns the first eight hexadecimal digits of a text's MD5, as PacBio's read group IDs use."""
    return hashlib.md5(text.encode(), usedforsecurity=False).hexdigest()[:8]


@lru_cache
def group_id(key: GroupKey, read_type: str = "CCS") -> str:
    """Returns a read group's ID: the hash of its movie, read type and strand, and then its suffix."""
    return short_hash("//".join(filter(None, [key.movie, read_type, key.strand]))) + key.suffix


def movie_of(group: dict[str, str]) -> str | None:
    """Returns the group's PU if that is a movie's name. Tools such as Picard put there whatever the user types."""
    unit = group.get("PU", "")
    hashes = (group_id(GroupKey(unit), read_type) for read_type in ("SUBREAD", "CCS"))
    return unit if MOVIE_NAME.fullmatch(unit) or group.get("ID", "")[:8] in hashes else None


def is_renamed(group: dict[str, str]) -> bool:
    """Returns whether the group has lost PacBio's kind of ID or its movie, and so may hold reads of any movie."""
    return not (_PACBIO_ID.match(group.get("ID", "")) and movie_of(group))


def fields_of(header: Sequence[str], kind: str) -> list[dict[str, str]]:
    """Returns the fields of each header line of one kind, such as "@RG"."""
    return [{field[:2]: field[3:] for field in line.split("\t")[1:]} for line in header if line.startswith(kind)]


def description_of(group: dict[str, str]) -> dict[str, str]:
    """Returns the items of a read group's DS field, such as READTYPE."""
    return {key: value for key, _, value in (item.partition("=") for item in group.get("DS", "").split(";"))}


def expected_groups(
    drafts: Sequence[str],
    subreads: Sequence[str],
    of_drafts: set[GroupKey] | None,
    by_strand: bool,
    hd_finder: bool = False,
) -> set[GroupKey]:
    """Returns the read groups to add to the drafts' own, as far as the headers of drafts and subreads tell.

    `of_drafts` are for drafts with no RG tag; None with no drafts. `by_strand` gives each source a group for each
    strand. `hd_finder` gives it those two as well as the one for both strands.
    """
    sources = fields_of(subreads, "@RG")
    keys = _keys_of(sources)
    if of_drafts is not None:  # Those drafts take their subreads' groups.
        found = {
            key._replace(suffix=source.suffix) for key in of_drafts for source in keys if source.movie == key.movie
        }
        movies = {key.movie for key in keys}
        keys = found | {key for key in of_drafts if key.movie not in movies and all(map(movie_of, sources))}
    stranded = {key._replace(strand=strand) for key in keys | _keys_of(fields_of(drafts, "@RG")) for strand in _STRANDS}
    return stranded if by_strand else keys | stranded if hd_finder else keys


def _keys_of(groups: Iterable[dict[str, str]]) -> set[GroupKey]:
    return {GroupKey(movie, "", suffix_of(group.get("ID", ""))) for group in groups if (movie := movie_of(group))}


def polished_header(
    drafts: Sequence[str], subreads: Sequence[str], groups: Iterable[GroupKey], command: str | None, kinetics: bool
) -> str:
    """Returns the header of polished reads: the drafts' header, any of `groups` that it lacks, and our @PG.

    If the drafts have no header, the @PG lines of the subreads come before ours.
    """
    first = next(iter(fields_of(drafts, "@HD")), {})
    lines = [header_line("@HD", {"VN": first.get("VN", "1.6"), "SO": "unknown", "pb": first.get("pb", "5.0.0")})]
    sources = fields_of(subreads, "@RG")
    of_drafts = [_with_sample(group, sources) for group in fields_of(drafts, "@RG")]
    present = {group.get("ID") for group in of_drafts}
    made = [_read_group(key, sources, of_drafts) for key in sorted(groups) if group_id(key) not in present]
    lines += [header_line("@RG", _with_kinetics(group) if kinetics else group) for group in of_drafts + made]

    earlier = {program.get("ID", ""): program for program in fields_of(drafts or subreads, "@PG")}
    lines += [
        *(header_line("@PG", fields) for fields in earlier.values()),
        program_line("gatejax", list(earlier), command),
    ]
    return "\n".join([*lines, *(line for line in drafts if line.startswith("@CO")), ""])


def program_line(name: str, earlier: Sequence[str], command: str | None) -> str:
    """Returns our @PG line, chained to the `earlier` IDs. Its ID is numbered if one of them has its name."""
    unused = next(
        candidate for candidate in [name, *(f"{name}.{n + 1}" for n in range(len(earlier)))] if candidate not in earlier
    )
    fields = {"ID": unused, "PN": "gatejax", "VN": __version__, "PP": earlier[-1] if earlier else "", "CL": command}
    return header_line("@PG", {key: value for key, value in fields.items() if value})


def _read_group(key: GroupKey, of_subreads: list[dict[str, str]], of_drafts: list[dict[str, str]]) -> dict[str, str]:
    """Returns the fields of a new read group, with what the groups that it is made from all agree on."""
    sources = _sources(key, of_drafts) or _sources(key, of_subreads)
    details = {name: value for name, value in _agreed(map(description_of, sources)) if name.startswith(_RUN_DETAILS)}
    details = {"READTYPE": "CCS"} | details | ({"STRAND": _STRANDS[key.strand]} if key.strand else {})
    inherited = {name: value for name, value in _agreed(sources) if name in _INHERITED}
    return {"ID": group_id(key), "PL": "PACBIO", "DS": _description(details), "PU": key.movie} | inherited


def _sources(key: GroupKey, groups: list[dict[str, str]]) -> list[dict[str, str]]:
    """Returns the groups whose reads may go to `key`.

    A key with no suffix and no group of its own stands for its whole movie.
    """
    of_movie = [group for group in groups if group.get("PU") == key.movie]
    alike = [group for group in groups if suffix_of(group.get("ID", "")) == key.suffix]
    exact = [group for group in alike if group.get("PU") == key.movie] or list(filter(is_renamed, alike))
    return exact if exact or key.suffix else of_movie


def _with_sample(group: dict[str, str], of_subreads: list[dict[str, str]]) -> dict[str, str]:
    """Returns a group of drafts, with the sample and library of its subreads if it names no sample itself."""
    if "SM" in group or not (movie := movie_of(group)):
        return group
    agreed = _agreed(_sources(GroupKey(movie, "", suffix_of(group.get("ID", ""))), of_subreads))
    return group | {name: value for name, value in agreed if name in ("LB", "SM") and name not in group}


def _agreed(mappings: Iterable[dict[str, str]]) -> list[tuple[str, str]]:
    """Returns the items that all the mappings have in common."""
    first, *others = list(mappings) or [{}]
    return [(name, value) for name, value in first.items() if all(other.get(name) == value for other in others)]


def _description(details: dict[str, str]) -> str:
    return ";".join(f"{name}={value}" for name, value in details.items() if name)


def _with_kinetics(group: dict[str, str]) -> dict[str, str]:
    """Returns a read group whose DS field declares `ip` and `pw` in the codec that gatejax writes."""
    kept = {
        name: value for name, value in description_of(group).items() if not name.startswith(("Ipd:", "PulseWidth:"))
    }
    return group | {"DS": _description({"READTYPE": "CCS"} | _KINETICS | kept)}
