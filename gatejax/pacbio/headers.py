"""The BAM header of polished reads, by PacBio's BAM specification."""

import hashlib
from collections.abc import Iterable, Sequence

import gatejax
from gatejax.pacbio.records import movie_name

GroupKey = tuple[str, str]  # A movie, and "fwd", "rev" or "" for both strands.

_STRANDS = {"fwd": "FORWARD", "rev": "REVERSE"}
_RUN_DETAILS = ("BINDINGKIT", "SEQUENCINGKIT", "BASECALLERVERSION", "FRAMERATEHZ")


def strand_of(read_name: str) -> str:
    return next((part for part in read_name.split("/")[3:4] if part in _STRANDS), "")


def group_key(read_name: str) -> GroupKey:
    return movie_name(read_name) or "unknown", strand_of(read_name)


def group_id(key: GroupKey, read_type: str = "CCS") -> str:
    movie, strand = key
    text = "//".join(filter(None, [movie, read_type, strand]))
    return hashlib.md5(text.encode(), usedforsecurity=False).hexdigest()[:8]


def fields_of(header: Sequence[str], kind: str) -> list[dict[str, str]]:
    return [{field[:2]: field[3:] for field in line.split("\t")[1:]} for line in header if line.startswith(kind)]


def description_of(group: dict[str, str]) -> dict[str, str]:
    return {key: value for key, _, value in (item.partition("=") for item in group.get("DS", "").split(";"))}


def header_line(kind: str, fields: dict[str, str]) -> str:
    """Tabs, line ends and the like in a value are escaped, so that it cannot add a field or a line."""
    texts = ("".join(c if c.isprintable() else ascii(c)[1:-1] for c in f"{k}:{v}") for k, v in fields.items())
    return "\t".join([kind, *texts])


def polished_header(
    drafts: Sequence[str], subreads: Sequence[str], groups: Iterable[GroupKey], command: str | None
) -> str:
    """The drafts' header, with any `groups` that it lacks, made from the subreads' own, and with our @PG."""
    first = next(iter(fields_of(drafts, "@HD")), {})
    lines = [header_line("@HD", {"VN": first.get("VN", "1.6"), "SO": "unknown", "pb": first.get("pb", "5.0.0")})]
    lines += [line for line in drafts if line.startswith("@RG")]
    present = {group.get("ID") for group in fields_of(drafts, "@RG")}
    lines += [_read_group(key, subreads) for key in sorted(groups) if group_id(key) not in present]
    lines += [line for line in drafts if line.startswith("@PG")]

    earlier = [program.get("ID", "") for program in fields_of(drafts, "@PG")]
    own = next(name for name in ["gatejax", *(f"gatejax.{n + 1}" for n in range(len(earlier)))] if name not in earlier)
    program = {
        "ID": own,
        "PN": "gatejax",
        "VN": gatejax.__version__,
        "PP": earlier[-1] if earlier else "",
        "CL": command or "",
    }
    lines.append(header_line("@PG", {key: value for key, value in program.items() if value}))
    return "\n".join([*lines, *(line for line in drafts if line.startswith("@CO")), ""])


def _read_group(key: GroupKey, subreads: Sequence[str]) -> str:
    movie, strand = key
    source = next((group for group in fields_of(subreads, "@RG") if group.get("PU") == movie), {})
    details = {"READTYPE": "CCS"} | {
        name: value for name, value in description_of(source).items() if name in _RUN_DETAILS
    }
    details |= {"STRAND": _STRANDS[strand]} if strand else {}
    text = ";".join(f"{name}={value}" for name, value in details.items())
    inherited = {name: source[name] for name in ("PM", "LB", "SM") if name in source}
    return header_line("@RG", {"ID": group_id(key), "PL": "PACBIO", "DS": text, "PU": movie} | inherited)
