"""The polisher's recipe for a machine with few libraries."""

import gatejax
from data_specs.packing import pack
from gatejax.training.exporting import Best
from tests.helpers import ROOT, call
from tests.hosts import bare_python, last


def test_a_slice_goes_on_from_the_shipped_weights_with_the_file_alone(tmp_path):
    pack([ROOT / "tests" / "stored" / "format_1" / "data"], tmp_path / "examples.zip")
    options = "examples.zip", "--workdir", "run", "--batch", "4", "--minutes", "0.001"
    result = call(*bare_python("experiments.recipes.polisher_slices"), *options, cwd=tmp_path)
    assert result.returncode == 143, result.stderr
    saved, shipped = last(tmp_path / "run"), gatejax.load_model().params["head/kernel"]
    assert saved["step"] == 2 < Best.of(tmp_path / "run").settings["steps"]
    assert 0 < abs(saved["params.head.kernel"] - shipped).max() < 0.002  # Two steps of Adam, at a quarter of that rate.
