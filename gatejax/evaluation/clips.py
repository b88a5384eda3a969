"""Tells the clipped bases that count against a read from those that do not."""

from gatejax.evaluation.placing import Placement
from gatejax.evaluation.reference import BASE, Reference

# An end may lose this many bases, or this share of a short read: an adapter, a barcode, or what an aligner trims.
FREE_CLIP, _FREE_SHARE = 100, 0.2
_NEAR = 50  # An alignment that stops within so many bases of a contig's end has reached it.


def unaligned_bases(found: Placement, length: int, reference: Reference) -> int:
    """Returns how many bases of a read are in long clips that the reference does not excuse.

    It excuses a clip that starts at a base that is not scored, and one that goes past the end of a contig if the read
    has another alignment, as at the origin of a circular genome. `length` is the read's, without its hard clips.
    """
    contig, (before, after) = reference.contigs[found.contig], found.hard_clipped
    clips = [before + found.first, length - found.last + after][:: -1 if found.reverse else 1]
    free = min(FREE_CLIP, _FREE_SHARE * (before + length + after))
    return sum(
        clip
        for clip, edge, room in zip(
            clips, (found.start, found.end), (found.start, len(contig) - found.end), strict=True
        )
        if clip > free and contig[max(edge - 1, 0) : edge + 1].max() <= BASE and not (found.is_split and room <= _NEAR)
    )
