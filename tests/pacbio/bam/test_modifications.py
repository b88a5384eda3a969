"""`MM`, `ML` and `MN` through polishing. htslib, by way of pysam, says what the tags mean."""

from array import array

import numpy as np
import pysam
import pytest

import gatejax
from gatejax.consensus.molecule import Draft
from gatejax.dna.sequences import decode, encode, reverse_complement
from gatejax.pacbio.bam.modifications import modification_tags
from tests.helpers import records, rewrite


def tags_of(text, probabilities=None, **others):
    tags = {"MM": text} | ({} if probabilities is None else {"ML": array("B", probabilities)}) | others
    return [(name, value, None) for name, value in tags.items()]


def carried(old, new, text, probabilities=None, **others):
    tags = modification_tags(Draft("movie/1/ccs", old, None, tags_of(text, probabilities, **others)), new)
    return {name: list(value) if name == "ML" else value for name, value, _ in tags}


def calls_in(sequence, tags):
    record = pysam.AlignedSegment()
    record.query_sequence, record.flag = sequence, 4
    for tag in tags:
        record.set_tag(*tag)
    return {key: dict(calls) for key, calls in record.modified_bases.items()}


@pytest.mark.parametrize(
    ("old", "new", "before", "after"),
    [
        ("ACGTACGTACGT", "ACGTACGTACGT", ("C+m,0,1;", [1, 2]), ("C+m,0,1;", [1, 2])),
        ("ACGTACGTACGT", "ACGTTTACGTACGT", ("C+m.,0,1;", [1, 2]), ("C+m.,0,1;", [1, 2])),
        ("ACGTACGTACGT", "ATGTACGTACGT", ("C+m?,0,0,0;", [1, 2, 3]), ("C+m?,0,0;", [2, 3])),
        # The G of a CpG changes.
        ("ACGTACGTACGT", "ACGTACATACGT", ("C+m?,0,0,0;", [1, 2, 3]), ("C+m?,0,1;", [1, 3])),
        ("ACGTACGTACGT", "ACGTATGTACGT", ("G-m?,0,0,0;", [1, 2, 3]), ("G-m?,0,1;", [1, 3])),
        # A run of Cs or Gs changes its length, and the CpG remains.
        ("ATCCCGTA", "ATCCGTA", ("C+m?,2;", [7]), ("C+m?,1;", [7])),
        ("ATCGTA", "ATCCGTA", ("C+m?,0;", [7]), ("C+m?,1;", [7])),
        ("ATCGGGTA", "ATCGGTA", ("C+m?,0;G-m?,0;", [7, 8]), ("C+m?,0;G-m?,0;", [7, 8])),
        # A new C, or a new CpG, is not implied to be unmodified. The old ones that were still are.
        ("ACGTATGTACGT", "ACGTACGTACGT", ("C+m,1;", [9]), ("C+m?,0,1;", [0, 9])),
        ("ACGTACATACGT", "ACGTACGTACGT", ("C+mh.,2;", [9, 8]), ("C+mh?,0,1;", [0, 0, 9, 8])),
        ("ACGTATGTACGT", "ACGTACGTACGT", ("C+m,1;", None), ("C+m?,2;", None)),
        ("ACGTACGT", "ACGTTACGT", ("C+76792,1;N+n?,7;U+b?,1;", [1, 2, 3]), ("C+76792,1;N+n?,8;U+b?,2;", [1, 2, 3])),
        ("ACGTNCGT", "ACGTACGT", ("A+a?,0;N+n?,4;", [1, 2]), ("A+a?,0;N+n?;", [1])),
        ("ACGT", "ACGT", ("C+m?,0", [1]), ("C+m?,0;", [1])),
        ("ACGT", "ACGTT", ("", []), ("", [])),
    ],
)
def test_calls_follow_their_bases(old, new, before, after):
    expected = {"MM": after[0], "MN": len(new)} | ({} if after[1] is None else {"ML": after[1]})
    assert carried(old, new, *before, MN=len(old)) == expected


def test_the_old_spelling_is_read_and_the_standard_one_written():
    draft = Draft("movie/1/ccs", "ACGT", None, [("Mm", "C+m,0;", "Z"), ("Ml", array("B", [9]), None)])
    assert modification_tags(draft, "AACGT") == [("MM", "C+m,0;", "Z"), ("ML", array("B", [9]), None), ("MN", 5, "i")]


@pytest.mark.parametrize(
    "tags",
    [
        tags_of("C+m,0;", [1], MN=9),
        tags_of("C+m,0;", [1], MN="8"),
        tags_of("C+m,2;", [1]),
        tags_of("C+m,0,0;", [1]),
        tags_of("C+m,0;", [1, 2]),
        tags_of("C+mh,0;", [1]),
        tags_of("C+m,-1;", [1]),
        tags_of("C+m," + "9" * 30 + ";", [1]),
        tags_of("C+m,0;;", [1]),
        tags_of("5mC", []),
        tags_of(5, [1]),
        tags_of("C+m,0;", ML=array("f", [0.5])),
        tags_of("C+m,0;", ML=7),
        [("ML", array("B", [1]), None)],
        [],
    ],
)
def test_tags_that_are_malformed_or_belong_to_another_sequence_are_dropped(tags):
    assert modification_tags(Draft("movie/1/ccs", "ACGTACGT", None, tags), "ACGTACGT") == []


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_htslib_finds_each_call_on_the_base_that_it_was_made_for(seed, reverse):
    rng = np.random.default_rng(seed)
    old = rng.integers(4, size=3000).astype(np.uint8)
    text, probabilities = "", []
    for head, width in [("C+mh?", 2), ("G-m?", 1), ("A+28871?", 1), ("T-a?", 1), ("N+n?", 1)]:
        count = len(old) if head[0] == "N" else int((old == encode(head[0])).sum())
        ranks = np.flatnonzero(rng.random(count) < 0.5)
        text += ",".join([head, *map(str, np.diff(ranks, prepend=-1) - 1)]) + ";"
        probabilities += rng.integers(256, size=len(ranks) * width).tolist()
    # Every 100th base is lost, changed or has another put before it. The ten bases round it are left out of the check.
    pieces, moved_to = [], {}
    for block, bases in enumerate(old.reshape(-1, 100)):
        edit = [[], [(bases[0] + 1) % 4], [rng.integers(4), bases[0]]][block % 3]
        moved_to |= {100 * block + at: sum(map(len, pieces)) + len(edit) - 1 + at for at in range(10, 90)}
        pieces += [np.array(edit, np.uint8), bases[1:]]
    new = np.concatenate(pieces)
    draft = Draft("movie/1/ccs", decode(old), None, tags_of(text, probabilities))
    sequence = decode(reverse_complement(new) if reverse else new)
    found = calls_in(sequence, modification_tags(draft, sequence, reverse))
    before = calls_in(draft.sequence, draft.tags)
    assert len(found) == len(before) == 6
    for (base, strand, code), calls in before.items():
        own = (
            found[decode(reverse_complement(encode(base))), 1 - strand, code] if reverse else found[base, strand, code]
        )
        own = {len(new) - 1 - at if reverse else at: value for at, value in own.items()}
        assert [own.get(at) for at in moved_to.values()] == [calls.get(at) for at in moved_to]
        assert 0.95 * len(calls) < len(own) <= len(calls)


def probability_for(sequence, position):
    """A probability that the bases before a CpG decide, so that a call on another CpG shows."""
    return int(encode(sequence[max(position - 4, 0) : position]) @ 4 ** np.arange(min(position, 4)))


def call_cpgs(record):
    sequence = record.query_sequence
    cytosines = [at for at, base in enumerate(sequence) if base == "C"]
    ranks = [rank for rank, at in enumerate(cytosines) if sequence[at : at + 2] == "CG"]
    record.set_tag("MM", ",".join(["C+m?", *map(str, np.diff(ranks, prepend=-1) - 1)]) + ";")
    record.set_tag("ML", array("B", [probability_for(sequence, cytosines[rank]) for rank in ranks]))


@pytest.mark.parametrize("by_strand", [False, True])
def test_a_polished_bam_keeps_its_methylation_calls(run, tmp_path, by_strand):
    drafts = rewrite(run / "ccs.bam", tmp_path / "ccs.bam", call_cpgs)
    options = {"by_strand": by_strand, "min_quality": 0, "evidence_only": True}
    gatejax.polish(run / "subreads.bam", drafts, tmp_path / "out.bam", **options)
    written = records(tmp_path / "out.bam")
    assert len(written) == 4 * (1 + by_strand)
    assert {record.query_sequence for record in written} - {record.query_sequence for record in records(drafts)}
    for record in written:
        sequence, ((key, calls),) = record.query_sequence, record.modified_bases.items()
        assert record.get_tag("MN") == len(sequence)
        assert key == (("G", 1, "m") if record.query_name.endswith("/rev") else ("C", 0, "m"))
        if key[1]:
            sequence = decode(reverse_complement(encode(sequence)))
            calls = [(len(sequence) - 1 - at, value) for at, value in calls]
        assert {sequence[at : at + 2] for at, _ in calls} == {"CG"}
        assert len(calls) >= 0.85 * sequence.count("CG")
        assert np.mean([value == probability_for(sequence, at) for at, value in calls]) >= 0.8


@pytest.mark.parametrize("by_strand", [False, True])
def test_the_summary_counts_reads_whose_calls_did_not_fit(run, tmp_path, by_strand):
    def clip(record):
        call_cpgs(record)
        record.set_tag("MN", record.query_length + 1)

    drafts = rewrite(run / "ccs.bam", tmp_path / "ccs.bam", clip)
    options = {"by_strand": by_strand, "min_quality": 0, "evidence_only": True}
    summary = gatejax.polish(run / "subreads.bam", drafts, tmp_path / "out.bam", **options)
    assert summary.lost_modifications == 4 * (1 + by_strand)
    assert not any(record.has_tag(name) for record in records(tmp_path / "out.bam") for name in ("MM", "ML", "MN"))
