"""Keeps each read with its own sample and library, however the read groups of the inputs were renamed."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import pysam

from gatejax.consensus.molecule import Draft
from gatejax.io.bam import tag_of
from gatejax.io.read_files import header_line
from gatejax.io.tags import without
from gatejax.pacbio.bam.headers import fields_of, group_id, group_key, is_renamed, short_hash, suffix_of


def with_distinct_groups(headers: Sequence[list[str]]) -> list[list[str]]:
    """Returns the files' headers, with a longer ID for each read group that clashes with another sample's.

    Their reads would otherwise be pooled. Picard, for one, calls every file's group "1".
    """
    alike = defaultdict(list)
    for header in headers:
        for group in fields_of(header, "@RG"):
            alike[suffix_of(group.get("ID", ""))].append(group)

    def distinct(line: str) -> str:
        (group,) = fields_of([line], "@RG")
        name = group.get("ID", "")
        clashes = any(
            _sample(other) != _sample(group)
            and (other.get("PU") == group.get("PU") or is_renamed(other) or is_renamed(group))
            for other in alike[suffix_of(name)]
        )
        return header_line("@RG", group | {"ID": f"{name}-{short_hash(_sample(group))}"}) if clashes else line

    return [[distinct(line) if line.startswith("@RG") else line for line in header] for header in headers]


def _sample(group: dict[str, str]) -> str:
    return f"{group.get('SM', '')}\t{group.get('LB', '')}"


class SourceGroups:
    """The read groups of one file of subreads, given its header before and after `with_distinct_groups`."""

    def __init__(self, header: Sequence[str], distinct: Sequence[str]) -> None:
        old, new = fields_of(header, "@RG"), fields_of(distinct, "@RG")
        self._ids = {before.get("ID", ""): after.get("ID", "") for before, after in zip(old, new, strict=True)}
        self._with_sample = {group.get("ID") for group in new if "SM" in group}

    def of(self, records: Sequence[pysam.AlignedSegment]) -> str:
        """Returns the ID of the read group of a ZMW's records.

        A file's only group holds all its reads, whatever their tags: `samtools reheader` changes no RG tag.
        """
        tag = next(filter(None, (tag_of(record, "RG", str) for record in records)), "")
        if len(self._ids) == 1 and not suffix_of(tag).startswith("/"):  # Barcodes say more than that group does.
            return next(iter(self._ids.values()))
        return self._ids.get(tag, tag)

    def has_sample(self, group: str) -> bool:
        """Returns whether a read group names its sample."""
        return group in self._with_sample


class DraftGroups:
    """The read groups of a file of drafts."""

    def __init__(self, header: Sequence[str]) -> None:
        self._groups = {group.get("ID"): group for group in fields_of(header, "@RG")}

    def assigned(self, draft: Draft, of_subreads: str = "", has_sample: bool = False) -> Draft:
        """Returns the draft, in a group made from its subreads' if it has none, or if only theirs names the sample."""
        tag = draft.tag("RG", "")
        is_plain = tag == group_id(group_key(draft.name))
        if tag in self._groups and not (is_plain and has_sample and "SM" not in self._groups[tag]):
            return draft
        group = group_id(group_key(draft.name, of_subreads if is_plain or not tag else tag))
        return replace(draft, tags=[*without(draft.tags, ["RG"]), ("RG", group, "Z")])
