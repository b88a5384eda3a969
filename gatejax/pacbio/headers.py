"""The BAM header of polished reads, by PacBio's BAM specification."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from gatejax.pacbio.records import movie_name
from gatejax.streaming.read_files import header_line
from gatejax.version import __version__


class GroupKey(NamedTuple):
    movie: str
    strand: str = ""  # "fwd", "rev", or "" for both.
    suffix: str = ""  # What follows the hash in the ID, such as the barcodes in "/0--0".


_STRANDS = {"fwd": "FORWARD", "rev": "REVERSE"}
_RUN_DETAILS = ("BINDINGKIT", "SEQUENCINGKIT", "BASECALLERVERSION", "FRAMERATEHZ", "Barcode")
_INHERITED = ("PM", "LB", "SM", "BC", "CM")
_KINETICS = {"Ipd:CodecV1": "ip", "PulseWidth:CodecV1": "pw"}


def strand_of(read_name: str) -> str:
    return next((part for part in read_name.split("/")[3:4] if part in _STRANDS), "")


def group_key(read_name: str, source_group: str = "") -> GroupKey:
    """`source_group` is the read group of what the read was made from."""
    return GroupKey(movie_name(read_name) or "unknown", strand_of(read_name), _suffix(source_group))


def _suffix(group: str) -> str:
    return group[8:] if re.match(r"[0-9a-f]{8}[/-]", group) else ""


def group_id(key: GroupKey, read_type: str = "CCS") -> str:
    text = "//".join(filter(None, [key.movie, read_type, key.strand]))
    return hashlib.md5(text.encode(), usedforsecurity=False).hexdigest()[:8] + key.suffix


def fields_of(header: Sequence[str], kind: str) -> list[dict[str, str]]:
    return [{field[:2]: field[3:] for field in line.split("\t")[1:]} for line in header if line.startswith(kind)]


def description_of(group: dict[str, str]) -> dict[str, str]:
    return {key: value for key, _, value in (item.partition("=") for item in group.get("DS", "").split(";"))}


def expected_groups(
    drafts: Sequence[str], subreads: Sequence[str], of_drafts: set[GroupKey] | None, by_strand: bool
) -> set[GroupKey]:
    """The read groups to add to the drafts' own. `of_drafts` are for drafts with no RG tag; None with no drafts."""
    sources = fields_of(subreads if of_drafts is None else drafts if by_strand else [], "@RG")
    keys = {GroupKey(group["PU"], "", _suffix(group.get("ID", ""))) for group in sources if "PU" in group}
    keys |= of_drafts or set()
    return {key._replace(strand=strand) for key in keys for strand in _STRANDS} if by_strand else keys


def polished_header(
    drafts: Sequence[str], subreads: Sequence[str], groups: Iterable[GroupKey], command: str | None, kinetics: bool
) -> str:
    """The drafts' header, with any `groups` that it lacks, and with our @PG. The subreads' stands in for none."""
    first = next(iter(fields_of(drafts, "@HD")), {})
    lines = [header_line("@HD", {"VN": first.get("VN", "1.6"), "SO": "unknown", "pb": first.get("pb", "5.0.0")})]
    own = fields_of(drafts, "@RG")
    present = {group.get("ID") for group in own}
    made = [_read_group(key, fields_of(subreads, "@RG"), own) for key in sorted(groups) if group_id(key) not in present]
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
    """It takes from the groups of its movie and barcode what they all agree on."""
    drafts, subreads = (
        [
            one
            for one in groups
            if one.get("PU", key.movie) == key.movie and key.suffix in ("", _suffix(one.get("ID", "")))
        ]
        for groups in (of_drafts, of_subreads)
    )
    sources = drafts or subreads
    details = {name: value for name, value in _agreed(map(description_of, sources)) if name.startswith(_RUN_DETAILS)}
    details = {"READTYPE": "CCS"} | details | ({"STRAND": _STRANDS[key.strand]} if key.strand else {})
    inherited = {name: value for name, value in _agreed(sources) if name in _INHERITED}
    return {"ID": group_id(key), "PL": "PACBIO", "DS": _description(details), "PU": key.movie} | inherited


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
