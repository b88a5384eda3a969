"""By-strand reads are compared strand with strand, whichever a tool calls /fwd."""

import pytest

import gatejax
from tests.evaluation.planting import plant, read, turned


def paired(result):
    return [(result.reads.names[own], result.baseline.names[other]) for own, other in zip(*result.pairs, strict=True)]


@pytest.mark.parametrize("suffix", ["", "/10_3010"])
@pytest.mark.parametrize("by_name", [False, True])
def test_reads_are_paired_by_their_strand_of_the_reference(genome, suffix, by_name):
    top, bottom = genome[:3000], turned(genome[:3000])
    # For each ZMW: our reads, the baseline's, and the pairs.
    zmws = [
        ({"fwd": top, "rev": bottom}, {"fwd": top, "rev": bottom}, ["fwd fwd", "rev rev"]),
        ({"fwd": top, "rev": bottom}, {"fwd": bottom, "rev": top}, ["fwd rev", "rev fwd"]),
        ({"fwd": top, "rev": bottom}, {"fwd": bottom}, ["rev fwd"]),
        ({"fwd": bottom}, {"fwd": top, "rev": bottom}, ["fwd rev"]),
        ({"fwd": top}, {"fwd": bottom}, []),
        ({"fwd": top}, {"rev": top}, ["fwd rev"]),
        ({"fwd": top, "rev": bottom}, {"fwd": top, "rev": top}, ["fwd fwd", "rev rev"]),  # Only the labels tell.
    ]
    reads, baseline = (
        [
            read(f"m/{zmw}/ccs/{label}{suffix}", bases)
            for zmw, row in enumerate(zmws)
            for label, bases in row[at].items()
        ]
        for at in (0, 1)
    )
    reference = {f"m/{zmw}/truth{suffix}": top for zmw in range(len(zmws))} if by_name else {"chr1": genome}
    assert paired(gatejax.evaluate(reads, reference, baseline=baseline, by_name=by_name)) == [
        tuple(f"m/{zmw}/ccs/{label}{suffix}" for label in labels.split())
        for zmw, row in enumerate(zmws)
        for labels in row[2]
    ]


def test_by_name_each_strand_of_a_heteroduplex_is_scored_against_its_own_truth(genome):
    top, bottom = genome[:3000], turned(plant(genome[:3000], mismatches=3))
    same = [read("m/1/ccs/fwd", top), read("m/1/ccs/rev", bottom)]
    exchanged = [read("m/1/ccs/fwd", bottom), read("m/1/ccs/rev", top)]
    result = gatejax.evaluate(exchanged, {"m/1/fwd": top, "m/1/rev": bottom}, baseline=same, by_name=True)
    assert result.reads["errors"].tolist() == result.baseline["errors"].tolist() == [0, 0]
    assert paired(result) == [("m/1/ccs/fwd", "m/1/ccs/rev"), ("m/1/ccs/rev", "m/1/ccs/fwd")]
    # Truths that both run one way leave it to the labels.
    result = gatejax.evaluate(same, {"m/1/fwd": top, "m/1/rev": turned(bottom)}, by_name=True)
    assert result.reads["errors"].tolist() == [0, 0]
