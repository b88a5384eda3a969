from dataclasses import replace

import numpy as np
import pytest

import gatejax
from gatejax.consensus.call.model import from_frozen, initial_params, to_frozen
from gatejax.frozen.format import save_model
from gatejax.nn import PRESETS
from tests.helpers import contents


def test_a_refrozen_model_polishes_alike(model, run, polished, tmp_path):
    save_model(to_frozen(model, [], {}), tmp_path)
    assert contents(gatejax.polish(run / "subreads_to_ccs.bam", run / "ccs.bam", model=tmp_path)) == contents(polished)


def test_a_model_of_the_paper_s_kind_runs(model, run):
    config = replace(PRESETS["paper"], layers=1, width=16, feed_forward=16)
    frozen = to_frozen(replace(model, config=config, params=initial_params(config, 0)), [], {})
    assert len(gatejax.polish(run / "subreads_to_ccs.bam", run / "ccs.bam", model=frozen, min_quality=0)) == 4


@pytest.mark.parametrize(
    ("part", "change", "message"),
    [
        ("features", {"version": 99}, "features version 99"),
        ("calibration", {"skipping": {"scale": 1, "ceiling": 0.1, "margin": 2}}, "half of a window"),
        ("architecture", {"width": 32}, "do not fit"),
        ("error_model", {"moves": [[1.0]]}, "wrong shape"),
        ("params", {"head/bias": np.full(5, np.nan, np.float32)}, "not finite"),
    ],
)
def test_an_inconsistent_model_is_refused(part, change, message):
    frozen = gatejax.load_model()
    with pytest.raises(gatejax.GatejaxError, match=message):
        from_frozen(replace(frozen, **{part: getattr(frozen, part) | change}))
