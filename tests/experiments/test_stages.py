import pytest

from experiments.benchmarks.stages import OTHER, WRITING, frame_of, stage_of
from gatejax.consensus.align.subreads import align_all
from gatejax.consensus.call.model import from_frozen
from gatejax.pacbio.drafting import Drafter
from gatejax.pacbio.polisher import Polisher
from gatejax.pacbio.polishing import polish


@pytest.mark.parametrize(
    ("functions", "stage"),
    [
        ([Polisher.__call__, Drafter.__call__, align_all], "Aligning"),
        ([Polisher.__call__, Drafter.__call__], "The rest of drafting"),
        ([polish, Polisher.__call__], OTHER),
        ([polish], WRITING),
        ([polish, from_frozen], None),
    ],
)
def test_a_stack_belongs_to_the_stage_of_its_functions(functions, stage):
    assert stage_of(";".join(map(frame_of, functions))) == stage
