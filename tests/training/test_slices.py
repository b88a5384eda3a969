"""From a dataset to a portable file, through slices on a machine with few libraries, and back to a model."""

import json
import shutil
from dataclasses import replace
from functools import partial

import jax
import numpy as np
import pytest

from data_specs.packing import pack
from data_specs.pipeline import Pipeline
from gatejax.consensus.train.export import export as export_polisher
from gatejax.consensus.train.objective import window_errors
from gatejax.consensus.train.presets import TRAINING_PRESETS
from gatejax.errors import GatejaxError
from gatejax.evaluation.concordance import count_errors
from gatejax.nanopore.signal.scaling import Scaling
from gatejax.nanopore.train.export import export as export_basecaller
from gatejax.nanopore.train.presets import SIGNAL_PRESETS
from gatejax.training.datasets.portable_pipeline import PortablePipeline
from gatejax.training.datasets.prepared import open_dataset
from gatejax.training.datasets.splits import Split
from tests.helpers import GATEJAX, ROOT, call, damage
from tests.hosts import bare_python, last

WINDOWS, SEGMENTS = (ROOT / "tests" / "stored" / name / "data" for name in ("format_1", "signal_format_1"))


def rows(pipeline, split):
    """The distinct examples of a split, each as bytes."""
    if split == Split.TRAIN:
        batches = pipeline.batches(2, 0, 2 * pipeline.size(split), 0)
    else:
        batches = (batch for batch, _ in pipeline.validation_batches(2, 10**6))
    return {b"".join(leaf[row].tobytes() for leaf in jax.tree.leaves(batch)) for batch in batches for row in range(2)}


@pytest.mark.parametrize(
    ("data", "preset"),
    [(WINDOWS, TRAINING_PRESETS["small"]), (SEGMENTS, replace(SIGNAL_PRESETS["small"], scaling=Scaling.MED_MAD))],
)
def test_a_file_gives_the_examples_and_the_features_of_its_dataset(data, preset, tmp_path):
    pack([data], tmp_path / "a.zip")
    folder, file = open_dataset(data), open_dataset(tmp_path / "a.zip")
    for split in Split.TRAIN, Split.TUNE:
        assert rows(PortablePipeline([file], preset), split) == rows(Pipeline([folder], preset), split) != set()
    assert file[0].stored_for(preset)["features"] == folder[0].stored_for(preset)["features"]
    for kind in Pipeline, PortablePipeline:
        with pytest.raises(GatejaxError, match="on folders or on portable files, not on both"):
            kind([folder, file], preset)


def test_a_size_limit_keeps_some_of_a_datasets_examples(tmp_path):
    preset, whole, thin = TRAINING_PRESETS["small"], tmp_path / "whole.zip", tmp_path / "thin.zip"
    pack([WINDOWS], whole)
    pack([WINDOWS], thin, megabytes=0.8 * whole.stat().st_size / 1e6)
    assert thin.stat().st_size <= 0.8 * whole.stat().st_size
    some, every = (rows(PortablePipeline([open_dataset(path)], preset), Split.TRAIN) for path in (thin, whole))
    assert set() < some < every


def test_what_cannot_be_packed_is_named(tmp_path):
    to_file = partial(pack, output=tmp_path / "a.zip")
    with pytest.raises(GatejaxError, match="holds nanopore signal, not PacBio windows"):
        to_file([WINDOWS, SEGMENTS])
    with pytest.raises(GatejaxError, match="both hold"):
        to_file([WINDOWS, WINDOWS])
    damage(next(shutil.copytree(SEGMENTS, tmp_path / "damaged").glob("*/*/signal/1.0.0")))
    with pytest.raises(GatejaxError, match=r"tfrecord.*: is damaged"):
        to_file([tmp_path / "damaged"])
    assert not (tmp_path / "a.zip").exists()
    to_file([WINDOWS])
    with pytest.raises(GatejaxError, match="is already packed"):
        pack([tmp_path / "a.zip"], tmp_path / "b.zip")


def train_in_slices(data, options, folder):
    """Leaves `home` as `away` was after a run of 3 steps, which two slices took."""
    (away := folder / "away").mkdir()
    assert (result := call(*GATEJAX, "pack", data, "-o", away / "a.zip")).returncode == 0, result.stderr
    train = (
        *bare_python("gatejax"),
        "train",
        "--data",
        "a.zip",
        "--preset",
        "tiny",
        "--steps",
        "3",
        "--batch",
        "2",
        *options,
    )
    # Starting takes longer than the limit, so each slice takes as few steps as it can.
    slices = [call(*train, "--workdir", "run", "--minutes", "0.001", cwd=away) for _ in range(2)]
    assert [one.returncode for one in slices] == [143, 0], [one.stderr for one in slices]
    assert "Stopped and saved at step 2" in slices[0].stderr
    assert call(*train, "--workdir", "unbroken", cwd=away).returncode == 0
    np.testing.assert_equal(last(away / "run"), last(away / "unbroken"))
    assert json.loads((away / "run" / "metrics.jsonl").read_text().splitlines()[-1])["step"] == 3
    return away.rename(folder / "home")


def test_slices_of_a_basecaller_equal_an_unbroken_run_and_export_from_the_file(tmp_path):
    home = train_in_slices(SEGMENTS, ["--samples", "200", "--ctc-weight", "1"], tmp_path)
    with pytest.raises(GatejaxError, match="give it with --data"):
        export_basecaller(home / "run", tmp_path / "model")
    model = export_basecaller(home / "run", tmp_path / "model", [home / "a.zip"])
    assert (
        model.provenance["calibration_chunks"] == open_dataset(SEGMENTS)[0].manifest.windows["signal"]["kept"]["tune"]
    )


def test_slices_of_a_polisher_equal_an_unbroken_run_and_export_beside_the_dataset(tmp_path):
    data = shutil.copytree(WINDOWS, tmp_path / "data")
    home = train_in_slices(data, [], tmp_path)
    model = export_polisher(home / "run", tmp_path / "model", [home / "a.zip"])
    assert model.provenance["calibration_molecules"] > 0
    shutil.rmtree(data)
    with pytest.raises(GatejaxError, match="which it was packed from, is not here; give that dataset with --data"):
        export_polisher(home / "run", tmp_path / "other", [home / "a.zip"])


def test_window_errors_are_edit_distances():
    rng = np.random.default_rng(0)
    symbols, labels = rng.integers(0, 6, (200, 12)), rng.integers(1, 5, (200, 14)).astype(np.uint8)
    symbols[0], labels[np.arange(14) >= rng.integers(0, 15, (200, 1))] = 0, 0
    calls, truths = (["".join(" ACGT "[one] for one in row).replace(" ", "") for row in x] for x in (symbols, labels))
    assert window_errors(symbols, labels).tolist() == list(map(count_errors, calls, truths))
