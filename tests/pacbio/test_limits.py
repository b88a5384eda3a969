import numpy as np
import pysam
import pytest

import gatejax
from gatejax import Outcome
from gatejax.consensus.call.windows import space_molecule
from gatejax.dna.sequences import encode
from gatejax.pacbio.bam import gathering
from tests.helpers import contents, records, rewrite


@pytest.mark.parametrize(
    ("count", "length", "outcome"),
    [
        (gathering.MAX_SUBREADS + 1, 12, Outcome.TOO_MANY),
        (51, 100_000, Outcome.TOO_MANY),
        (1, 1_000_001, Outcome.TOO_LONG),
    ],
)
def test_a_molecule_past_a_limit_is_counted_and_the_rest_are_polished(run, drafted, tmp_path, count, length, outcome):
    def with_huge(old):
        huge = pysam.AlignedSegment.fromstring(f"x\t4\t*\t0\t255\t*\t*\t0\t0\t{'A' * length}\t*", old[0].header)
        for number in range(count):
            huge.query_name = f"movie/9/{number * length}_{(number + 1) * length}"
            yield huge
        yield from old

    rewrite(run / "subreads.bam", tmp_path / "in.bam", select=with_huge)
    assert contents(gatejax.polish(tmp_path / "in.bam", table=tmp_path / "rows.tsv", limit=2)) == contents(drafted[:1])
    assert (tmp_path / "rows.tsv").read_text().splitlines()[1].startswith(f"movie/9\t\t{outcome}\t\t{count}\t")


def test_records_past_a_limit_are_not_held(run, monkeypatch):
    monkeypatch.setattr(gathering, "MAX_SUBREADS", 5)
    held = gathering.hold(records(run / "subreads.bam"), lambda _: True)
    assert held.records == [] and held.subreads > 40


@pytest.mark.parametrize(("passes", "used"), [(50, 52), (60, 60), (70, 60)])
def test_up_to_60_passes_are_all_used(simulate, model, passes, used):
    one = simulate(length=300, passes=passes).molecule
    spaced = space_molecule(encode(one.draft.sequence), one.passes, model.prior, model.settings, model.config.passes)
    assert np.count_nonzero(spaced.evidence.llrs.any(1)) in range(min(used, passes), used + 1)
