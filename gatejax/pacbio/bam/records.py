"""Parses PacBio's read names, and turns one BAM record into a `Subread` or an aligned `Pass`."""

import re
from array import array

import numpy as np
import pysam

from gatejax.consensus.molecule import (
    ADAPTER_AFTER,
    ADAPTER_BEFORE,
    BAD_ADAPTER_AFTER,
    BAD_ADAPTER_BEFORE,
    DELETE,
    INSERT,
    MATCH,
    Levels,
    Pass,
    Subread,
)
from gatejax.dna.sequences import encode, reverse_complement
from gatejax.evaluation.concordance import parse_cigar
from gatejax.io.bam import tag_of
from gatejax.pacbio.bam.kinetics import levels_of_codes, levels_of_frames

_PACBIO_NAME = re.compile(r"([^/]+)/(\d{1,10})(?=/|$)")
SUBREAD_NAME = re.compile(r"[^/]+/\d{1,10}/(\d{1,10})_\d+")
_CLIP = 3
_MOVES = np.full(256, _CLIP, np.int32)  # By an operation's letter.
_MOVES[list(b"M=XIDN")] = MATCH, MATCH, MATCH, INSERT, DELETE, DELETE
_FLANK_OF_CX_BIT = {1: ADAPTER_BEFORE, 2: ADAPTER_AFTER, 64: BAD_ADAPTER_BEFORE, 128: BAD_ADAPTER_AFTER}


def zmw_name(read_name: str) -> str:
    """Returns the `movie/zmw` that starts a PacBio read's name. Any other name stands for itself."""
    found = _PACBIO_NAME.match(read_name)
    return found.group() if found else read_name


def movie_name(read_name: str) -> str | None:
    """Returns the movie in a PacBio read's name, or None for any other name."""
    found = _PACBIO_NAME.match(read_name)
    return found[1] if found else None


def zmw_number(read_name: str) -> int | None:
    """Returns the ZMW's number (its hole number) in a PacBio read's name, or None for any other name."""
    found = _PACBIO_NAME.match(read_name)
    return int(found[2]) if found and int(found[2]) < 2**31 else None


def sn_of(record: pysam.AlignedSegment) -> tuple[float, ...]:
    """Returns a record's signal-to-noise ratios for A, C, G and T, or zeros if it has none."""
    values = tag_of(record, "sn", array)
    return tuple(values) if values is not None and len(values) == 4 else (0.0,) * 4


def subread_of(record: pysam.AlignedSegment, hard_clips: tuple[int, int] = (0, 0)) -> Subread:
    """Returns a record's subread, in the direction in which it was read.

    Aligners reverse SEQ for flag 16 and leave `pw` and `ip` alone, so turning SEQ back makes all three agree.
    """
    bases = encode(record.query_sequence or "")
    if record.is_reverse:
        bases = reverse_complement(bases)
    pw, ip = (_levels(record, tag, len(bases), hard_clips) for tag in ("pw", "ip"))
    found = SUBREAD_NAME.match(record.query_name or "")
    return Subread(bases, pw, ip, int(found[1]) if found else 0, _flanks(tag_of(record, "cx", int)))


def _flanks(cx: int | None) -> int | None:
    """Returns the adapter bits of a `cx` tag as `Subread.flanks` holds them."""
    return None if cx is None else sum(flank for bit, flank in _FLANK_OF_CX_BIT.items() if cx & bit)


def pass_of(record: pysam.AlignedSegment, draft_length: int) -> Pass:
    """Returns an aligned record as a pass. It raises ValueError if the alignment does not fit its subread or draft."""
    operations, lengths = parse_cigar(record.cigarstring or "").astype(np.int32)[:: -1 if record.is_reverse else 1].T
    moves = _MOVES[operations]
    aligned = np.flatnonzero(moves == MATCH)
    if not len(aligned):
        raise ValueError(f"{record.query_name} has no aligned base")
    hard, soft = (lengths * (operations == clip) for clip in b"HS")
    subread = subread_of(record, (int(hard[0]), int(hard[-1])))
    in_read, in_draft = lengths * (moves < DELETE) + soft, lengths * ((moves == MATCH) | (moves == DELETE))
    end = record.reference_start + int(in_draft.sum())
    if in_read.sum() != len(subread.bases) or record.reference_start < 0 or end > draft_length:
        raise ValueError(f"the alignment of {record.query_name} does not fit its sequence or its draft")
    inner = slice(aligned[0], aligned[-1] + 1)
    if soft[inner].any():
        raise ValueError(f"{record.query_name} is clipped inside its alignment")
    start = (draft_length - end if record.is_reverse else record.reference_start) + int(in_draft[: inner.start].sum())
    kept = np.stack([moves[inner], lengths[inner]], axis=1)[moves[inner] != _CLIP]
    return Pass(subread, record.is_reverse, start, int(in_read[: inner.start].sum()), kept)


def _levels(record: pysam.AlignedSegment, tag: str, length: int, hard_clips: tuple[int, int]) -> Levels:
    """Returns the levels of a kinetics tag, or zeros ("not measured") if it is absent or does not fit the bases."""
    values = np.atleast_1d(record.get_tag(tag)) if record.has_tag(tag) else np.empty(0, np.uint8)
    if len(values) == length + sum(hard_clips):
        values = values[hard_clips[0] : hard_clips[0] + length]
    if len(values) != length or values.dtype.kind not in "iu":
        return np.zeros(length, np.uint8)
    return levels_of_codes(values) if values.dtype == np.uint8 else levels_of_frames(values)
