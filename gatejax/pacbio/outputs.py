"""Formats a polished read as a record with PacBio's tags, and a ZMW's result as a row of the table."""

from gatejax.io.read_files import Record
from gatejax.pacbio.bam.headers import GroupKey, group_id, group_key, strand_of
from gatejax.pacbio.bam.records import zmw_name
from gatejax.pacbio.outcomes import ZmwResult
from gatejax.pacbio.reads import Read

COLUMNS = ("molecule", "strand", "outcome", "read", "subreads", "passes", "length", "rq", "detail")


def record_of(read: Read, groups: set[GroupKey]) -> Record:
    """Returns a polished read as it is written, with its `np`, `rq` and `RG` tags.

    If gatejax made the read's group, that is added to `groups`: the inputs' headers may not name every movie.
    """
    tags = [*read.tags, ("np", read.passes, "i"), ("rq", read.rq, "f")]
    if (group := next((str(value) for name, value, _ in tags if name == "RG"), None)) is None:
        tags.append(("RG", group := group_id(group_key(read.name)), "Z"))
    if group_id(key := group_key(read.name, group)) == group:
        groups.add(key)
    return Record(read.name, read.sequence, read.qualities, f"np:i:{read.passes}\trq:f:{read.rq:.6f}", tags)


def row_of(zmw_result: ZmwResult) -> list[object]:
    """Returns a ZMW's row of the table, in the order of `COLUMNS`."""
    return [
        zmw_name(zmw_result.name),
        strand_of(zmw_result.name),
        zmw_result.outcome,
        zmw_result.name if zmw_result.written else "",
        zmw_result.subreads,
        zmw_result.passes,
        zmw_result.length,
        None if zmw_result.rq is None else round(zmw_result.rq, 6),
        zmw_result.reason,
    ]
