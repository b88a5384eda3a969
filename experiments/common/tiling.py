"""Makes PacBio inputs of any size, by copying the ZMWs of small ones under new numbers."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import pysam

from gatejax.io.bam import header_lines
from gatejax.pacbio.bam.pbi import indexed_bam_path


def zmw_of(name: str) -> str:
    """Returns the `movie/zmw` that a read's name starts with."""
    return "/".join(name.split("/")[:2])


def bases_by_zmw(path: Path) -> dict[str, int]:
    """Returns the number of bases of each ZMW in a BAM, in the file's order."""
    bases: dict[str, int] = {}
    with pysam.AlignmentFile(str(path), check_sq=False) as bam:
        for record in bam:
            zmw = zmw_of(record.query_name or "")
            bases[zmw] = bases.get(zmw, 0) + record.query_length
    return bases


def tile(sources: Sequence[Path], targets: Sequence[Path], copies: float, absent_drafts: int = 0) -> None:
    """Writes `copies` of each BAM, with its index. A ZMW that is in several of them keeps one number in each copy.

    A fraction of a copy is that share of each file's ZMWs, from its start. So inputs of `x` and `x + n` copies differ
    by exactly `n` whole ones. An aligned BAM's header also lists `absent_drafts`, as one cut from a whole run does.
    """
    zmws = [list(bases_by_zmw(source)) for source in sources]
    numbers = {zmw: number for number, zmw in enumerate(dict.fromkeys(zmw for names in zmws for zmw in names))}
    for source, target, names in zip(sources, targets, zmws, strict=True):
        kept = [names] * int(copies) + [names[: math.ceil(round(copies % 1 * len(names), 6))]]
        renumbered = [{zmw: copy * len(numbers) + numbers[zmw] for zmw in some} for copy, some in enumerate(kept)]
        _write_copies(source, target, renumbered, absent_drafts)


def _renamed(name: str, number: int) -> str:
    movie, _, rest = name.split("/", 2)
    return f"{movie}/{number}/{rest}"


def _write_copies(source: Path, target: Path, copies: Sequence[Mapping[str, int]], absent_drafts: int) -> None:
    """Writes a copy of a BAM's records for each of `copies`, which gives the new number of each ZMW that it keeps."""
    with pysam.AlignmentFile(str(source), check_sq=False) as bam:
        lines, drafts = header_lines(bam), list(zip(bam.references, bam.lengths, strict=True))
        originals = [(record.query_name or "", record.reference_name, record.to_dict()) for record in bam]
    first, *others = (line for line in lines if not line.startswith("@SQ"))
    references = [
        f"@SQ\tSN:{_renamed(name, numbers[zmw_of(name)])}\tLN:{length}"
        for numbers in copies
        for name, length in drafts
        if zmw_of(name) in numbers
    ]
    if references:
        references += (f"@SQ\tSN:{_renamed(drafts[0][0], 10**8 + zmw)}\tLN:15000" for zmw in range(absent_drafts))
    header = pysam.AlignmentHeader.from_text("\n".join([first, *references, *others, ""]))
    anywhere = {"ref_name": header.get_reference_name(0)} if references else {}  # Each copy gets its own below.
    records = [pysam.AlignedSegment.from_dict(fields | anywhere, header) for _, _, fields in originals]
    with indexed_bam_path(target) as partial, pysam.AlignmentFile(str(partial), "wb", header=header, threads=2) as out:
        for numbers in copies:
            for (name, draft, _), record in zip(originals, records, strict=True):
                if (number := numbers.get(zmw_of(name))) is not None:
                    record.query_name, record.reference_name = _renamed(name, number), draft and _renamed(draft, number)
                    record.set_tag("zm", number, "i")
                    out.write(record)
