from array import array

import pytest

import gatejax
from gatejax.pacbio import reads
from tests.helpers import rewrite


@pytest.mark.parametrize(("carried", "lost"), [(True, 0), (False, 2)])
def test_a_read_has_lost_modifications_only_if_its_draft_had_some_and_it_has_none(
    run, tmp_path, monkeypatch, carried, lost
):
    def methylate(drafts):
        for record in drafts[:2]:
            record.set_tag("MM", "C+m,0;")
            record.set_tag("ML", array("B", [9]))
        return drafts

    monkeypatch.setattr(reads, "modification_tags", lambda *_: [("MM", "C+m;", "Z")] if carried else [])
    drafts = rewrite(run / "ccs.bam", tmp_path / "ccs.bam", select=methylate)
    summary = gatejax.polish(run / "subreads_to_ccs.bam", drafts, tmp_path / "out.bam")
    assert summary.details()["reads_that_lost_modifications"] == lost
    assert ("could not be carried over to 2 reads" in str(summary)) == bool(lost)
