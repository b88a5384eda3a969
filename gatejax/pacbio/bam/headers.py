"""The BAM header of polished reads, by PacBio's BAM specification."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from gatejax.io.read_files import header_line
from gatejax.pacbio.bam.records import movie_name
from gatejax.version import __version__


class GroupKey(NamedTuple):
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
    return next((part for part in read_name.split("/")[3:4] if part in _STRANDS), "")


def group_key(read_name: str, source_group: str = "") -> GroupKey:
    """`source_group` is the read group of what the read was made from."""
    return GroupKey(movie_name(read_name) or "unknown", strand_of(read_name), suffix_of(source_group))


def suffix_of(group: str) -> str:
    """What the IDs of the groups that are made from this one have after their hash, to keep them apart from others."""
    return group[8:] if not group or _PACBIO_ID.match(group) else f"-{short_hash(group)}"


def short_hash(text: str) -> str:
    return hashlib.md5(text.encode(), usedforsecurity=False).hexdigest()[:8]


def group_id(key: GroupKey, read_type: str = "CCS") -> str:
    return short_hash("//".join(filter(None, [key.movie, read_type, key.strand]))) + key.suffix


def movie_of(group: dict[str, str]) -> str | None:
    """The group's PU, if that is a movie's name. Tools such as Picard put there whatever the user types."""
    unit = group.get("PU", "")
    hashes = (group_id(GroupKey(unit), read_type) for read_type in ("SUBREAD", "CCS"))
    return unit if MOVIE_NAME.fullmatch(unit) or group.get("ID", "")[:8] in hashes else None


def is_renamed(group: dict[str, str]) -> bool:
    """Whether the group has lost PacBio's kind of ID or its movie, so that it may hold the reads of any movie."""
    return not (_PACBIO_ID.match(group.get("ID", "")) and movie_of(group))


def fields_of(header: Sequence[str], kind: str) -> list[dict[str, str]]:
    return [{field[:2]: field[3:] for field in line.split("\t")[1:]} for line in header if line.startswith(kind)]


def description_of(group: dict[str, str]) -> dict[str, str]:
    return {key: value for key, _, value in (item.partition("=") for item in group.get("DS", "").split(";"))}


def expected_groups(
    drafts: Sequence[str],
    subreads: Sequence[str],
    of_drafts: set[GroupKey] | None,
    by_strand: bool,
    hd_finder: bool = False,
) -> set[GroupKey]:
    """The read groups to add to the drafts' own, as far as the headers tell.

    `of_drafts` are for drafts with no RG tag; None with no drafts. `by_strand` gives each source a group for each
    strand. `hd_finder` gives it those two as well as the one for both strands.
    """
    sources = fields_of(subreads, "@RG")
    keys = _keys_of(sources)
    if of_drafts is not None:  # Those drafts take their subreads' groups.
        found = {key._replace(suffix=one.suffix) for key in of_drafts for one in keys if one.movie == key.movie}
        movies = {key.movie for key in keys}
        keys = found | {key for key in of_drafts if key.movie not in movies and all(map(movie_of, sources))}
    stranded = {key._replace(strand=one) for key in keys | _keys_of(fields_of(drafts, "@RG")) for one in _STRANDS}
    return stranded if by_strand else keys | stranded if hd_finder else keys


def _keys_of(groups: Iterable[dict[str, str]]) -> set[GroupKey]:
    return {GroupKey(movie, "", suffix_of(group.get("ID", ""))) for group in groups if (movie := movie_of(group))}


def polished_header(
    drafts: Sequence[str], subreads: Sequence[str], groups: Iterable[GroupKey], command: str | None, kinetics: bool
) -> str:
    """The drafts' header, with any `groups` that it lacks, and with our @PG. The subreads' stands in for none."""
    first = next(iter(fields_of(drafts, "@HD")), {})
    lines = [header_line("@HD", {"VN": first.get("VN", "1.6"), "SO": "unknown", "pb": first.get("pb", "5.0.0")})]
    sources = fields_of(subreads, "@RG")
    own = [_with_sample(group, sources) for group in fields_of(drafts, "@RG")]
    present = {group.get("ID") for group in own}
    made = [_read_group(key, sources, own) for key in sorted(groups) if group_id(key) not in present]
    lines += [header_line("@RG", _with_kinetics(group) if kinetics else group) for group in own + made]

    earlier = {program.get("ID", ""): program for program in fields_of(drafts or subreads, "@PG")}
    lines += [*(header_line("@PG", one) for one in earlier.values()), program_line("gatejax", list(earlier), command)]
    return "\n".join([*lines, *(line for line in drafts if line.startswith("@CO")), ""])


def program_line(name: str, earlier: Sequence[str], command: str | None) -> str:
    """Our @PG, after those of the `earlier` IDs. It is numbered if one of them has its name."""
    own = next(one for one in [name, *(f"{name}.{n + 1}" for n in range(len(earlier)))] if one not in earlier)
    fields = {"ID": own, "PN": "gatejax", "VN": __version__, "PP": earlier[-1] if earlier else "", "CL": command}
    return header_line("@PG", {key: value for key, value in fields.items() if value})


def _read_group(key: GroupKey, of_subreads: list[dict[str, str]], of_drafts: list[dict[str, str]]) -> dict[str, str]:
    """A new group, with what the groups that it is made from all agree on."""
    sources = _sources(key, of_drafts) or _sources(key, of_subreads)
    details = {name: value for name, value in _agreed(map(description_of, sources)) if name.startswith(_RUN_DETAILS)}
    details = {"READTYPE": "CCS"} | details | ({"STRAND": _STRANDS[key.strand]} if key.strand else {})
    inherited = {name: value for name, value in _agreed(sources) if name in _INHERITED}
    return {"ID": group_id(key), "PL": "PACBIO", "DS": _description(details), "PU": key.movie} | inherited


def _sources(key: GroupKey, groups: list[dict[str, str]]) -> list[dict[str, str]]:
    """The groups whose reads may go to `key`. One with no suffix and no group of its own stands for its whole movie."""
    of_movie = [one for one in groups if one.get("PU") == key.movie]
    alike = [one for one in groups if suffix_of(one.get("ID", "")) == key.suffix]
    exact = [one for one in alike if one.get("PU") == key.movie] or list(filter(is_renamed, alike))
    return exact if exact or key.suffix else of_movie


def _with_sample(group: dict[str, str], of_subreads: list[dict[str, str]]) -> dict[str, str]:
    """A group of drafts, with the sample and library of its subreads if it names no sample itself."""
    if "SM" in group or not (movie := movie_of(group)):
        return group
    agreed = _agreed(_sources(GroupKey(movie, "", suffix_of(group.get("ID", ""))), of_subreads))
    return group | {name: value for name, value in agreed if name in ("LB", "SM") and name not in group}


def _agreed(mappings: Iterable[dict[str, str]]) -> list[tuple[str, str]]:
    first, *others = list(mappings) or [{}]
    return [(name, value) for name, value in first.items() if all(other.get(name) == value for other in others)]


def _description(details: dict[str, str]) -> str:
    return ";".join(f"{name}={value}" for name, value in details.items() if name)


def _with_kinetics(group: dict[str, str]) -> dict[str, str]:
    kept = {
        name: value for name, value in description_of(group).items() if not name.startswith(("Ipd:", "PulseWidth:"))
    }
    return group | {"DS": _description({"READTYPE": "CCS"} | _KINETICS | kept)}
