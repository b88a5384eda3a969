"""A polished read as a record, and a molecule's fate as a row of the table."""

from gatejax.pacbio.headers import GroupKey, group_id, group_key, strand_of
from gatejax.pacbio.outcomes import Fate
from gatejax.pacbio.reads import Read
from gatejax.pacbio.records import molecule_name
from gatejax.streaming.read_files import Record

COLUMNS = ("molecule", "strand", "outcome", "read", "subreads", "passes", "length", "rq", "detail")


def record_of(read: Read, groups: set[GroupKey]) -> Record:
    """Adds the read's group to `groups`, if it is one that gatejax makes: a header may not name every movie."""
    tags = [*read.tags, ("np", read.passes, "i"), ("rq", read.rq, "f")]
    if (group := next((str(value) for name, value, _ in tags if name == "RG"), None)) is None:
        tags.append(("RG", group := group_id(group_key(read.name)), "Z"))
    if group_id(key := group_key(read.name, group)) == group:
        groups.add(key)
    return Record(read.name, read.sequence, read.qualities, f"np:i:{read.passes}\trq:f:{read.rq:.6f}", tags)


def row_of(fate: Fate) -> list[object]:
    return [
        molecule_name(fate.name),
        strand_of(fate.name),
        fate.outcome,
        fate.name if fate.written else "",
        fate.subreads,
        fate.passes,
        fate.length,
        None if fate.rq is None else round(fate.rq, 6),
        fate.reason,
    ]
