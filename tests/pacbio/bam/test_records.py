from array import array

import numpy as np
import pysam
import pytest

from gatejax.consensus.molecule import INSERT, MATCH
from gatejax.dna.sequences import decode
from gatejax.pacbio.bam.kinetics import levels_of_frames
from gatejax.pacbio.bam.records import pass_of, subread_of
from tests.helpers import records

HEADER = pysam.AlignmentHeader.from_references(["m/1/ccs"], [20])


def record(flag, cigar, sequence, *tags):
    fields = ["m/1/0_9", str(flag), "m/1/ccs", "3", "60", cigar, "*", "0", "0", sequence, "*", *tags]
    return pysam.AlignedSegment.fromstring("\t".join(fields), HEADER)


def test_a_reverse_record_keeps_each_base_with_its_kinetics():
    one = pass_of(record(16, "1S2=1I1X", "AACGG", "pw:B:C,1,2,3,4,5", "ip:B:C,6,7,8,9,10"), 20)
    assert decode(one.subread.bases) == "CCGTT"
    assert ((one.subread.pw - 1).tolist(), (one.subread.ip - 1).tolist()) == ([1, 2, 3, 4, 5], [6, 7, 8, 9, 10])
    assert (one.reverse, one.start, one.offset) == (True, 15, 0)
    assert one.cigar.tolist() == [[MATCH, 1], [INSERT, 1], [MATCH, 2]]


def test_real_reverse_records_give_the_subreads_that_the_instrument_wrote(data):
    folder = data / "pacbio" / "hg002_train"
    unaligned = {one.query_name: subread_of(one) for one in records(folder / "subreads.bam")}
    reverse = [one for one in records(folder / "subreads_to_ccs.bam") if one.is_reverse]
    assert len(reverse) > 5
    for one in reverse:
        for field in ("bases", "pw", "ip"):
            np.testing.assert_array_equal(getattr(subread_of(one), field), getattr(unaligned[one.query_name], field))


def test_hard_clips_cut_the_kinetics_at_the_right_end():
    assert (pass_of(record(16, "2H3M", "ACG", "pw:B:C,1,2,3,4,5"), 20).subread.pw - 1).tolist() == [1, 2, 3]


def test_frames_are_encoded_by_the_specification():
    assert (levels_of_frames(np.array([0, 63, 64, 66, 194, 448, 940])) - 1).tolist() == [0, 63, 64, 65, 129, 192, 254]
    one = record(0, "2M", "AC")
    one.set_tag("ip", array("H", [256, 60000]))
    assert (subread_of(one).ip - 1).tolist() == [144, 254]


def test_kinetics_of_the_wrong_length_count_as_absent():
    assert not subread_of(record(0, "3M", "ACG", "pw:B:C,1,2")).pw.any()


def test_an_alignment_beyond_its_draft_is_refused():
    with pytest.raises(ValueError, match="does not fit"):
        pass_of(record(0, "2M30D1M", "ACG"), 20)
