import json
import math

import pytest

import gatejax
from gatejax import GatejaxError, Outcome
from gatejax.cli.run import _parse
from gatejax.pacbio.drafting import Drafter
from gatejax.pacbio.settings import quality_threshold
from tests.helpers import GATEJAX, call, contents, records


@pytest.mark.parametrize(("min_rq", "quality"), [(None, None), (-1, 0), (0, 0), (0.99, 20), (0.999, 30), (1, 100)])
def test_an_accuracy_is_the_same_threshold_as_its_phred_score(min_rq, quality):
    assert quality_threshold(None, min_rq) == quality_threshold(quality, None) == quality


def test_min_rq_keeps_the_reads_that_reach_it(run, polished):
    inputs, (_, below, above, _) = (run / "subreads_to_ccs.bam", run / "ccs.bam"), sorted(one.rq for one in polished)
    kept = contents(read for read in polished if read.rq >= above)
    assert len(kept) == 2 and contents(gatejax.polish(*inputs, min_rq=(below + above) / 2)) == kept
    assert contents(gatejax.iter_polished(*inputs, min_rq=(below + above) / 2)) == kept
    assert len(gatejax.polish(*inputs, min_rq=0.1)) == 4


@pytest.mark.parametrize("function", [gatejax.polish, gatejax.iter_polished])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_quality": 20, "min_rq": 0.99}, "--min-quality or --min-rq, not both"),
        ({"min_quality": 0, "min_rq": 0}, "not both"),
        ({"min_quality": 0.99}, "--min-rq takes an accuracy"),
        *(({"min_rq": value}, "accuracy from 0 to 1") for value in (20, -0.5, math.nan)),
        *(({"max_length": value}, "from 0 to 200,000") for value in (200_001, -1)),
        ({"min_length": 500, "max_length": 400}, "below the minimum"),
        ({"hd_finder": True, "by_strand": True}, "--hd-finder or --by-strand, not both"),
    ],
)
def test_settings_that_cannot_hold_are_refused(run, function, options, message):
    with pytest.raises(GatejaxError, match=message):
        list(function(run / "subreads.bam", **options))


def test_max_length_goes_by_the_length_of_a_given_draft(run, polished):
    lengths = {one.query_name: one.query_length for one in records(run / "ccs.bam")}
    for limit in (max(lengths.values()) - 1, max(lengths.values()), 0):
        reads = gatejax.iter_polished(run / "subreads_to_ccs.bam", run / "ccs.bam", max_length=limit)
        assert contents(reads) == contents(one for one in polished if not limit or lengths[one.name] <= limit)


def test_max_length_goes_by_the_draft_and_not_by_the_subreads(run, drafted):
    longest = max(len(read.sequence) for read in drafted)
    assert contents(gatejax.polish(run / "subreads.bam", max_length=longest + 10)) == contents(drafted)
    shorter = [read for read in drafted if len(read.sequence) <= longest - 10]
    assert contents(gatejax.polish(run / "subreads.bam", max_length=longest - 10)) == contents(shorter)


def test_a_zmw_far_over_max_length_is_counted_without_being_drafted(run, tmp_path, monkeypatch):
    monkeypatch.delattr(Drafter, "__call__")
    summary = gatejax.polish(run / "subreads.bam", None, tmp_path / "out.fq", max_length=300)
    assert summary.outcomes == {Outcome.TOO_LONG: 4}


@pytest.mark.parametrize(
    ("options", "expected"),
    [([], [20, False, 300, False]), (["--min-rq", "-1", "--hd-finder"], [0, True, 300, True])],
)
def test_the_command_line_tells_whether_a_threshold_was_given(run, tmp_path, options, expected):
    done = call(*GATEJAX, "polish", run / "subreads.bam", "-o", tmp_path / "out.fq", "--max-length", "300", *options)
    assert done.returncode == 0 and "4    skipped: too long" in done.stderr
    stored = json.loads((tmp_path / "out.fq.summary.json").read_text())["run"]
    assert [stored[key] for key in ("min_quality", "threshold_given", "max_length", "hd_finder")] == expected


def test_run_tells_whether_a_threshold_was_given():
    needed = ["--subreads_to_ccs=a", "--ccs_bam=b", "--output=c"]
    assert [_parse([*needed, *more]).min_quality for more in ([], ["--min_quality=20"])] == [None, 20]
