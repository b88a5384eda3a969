"""A dataset, a run and a model as they were first released."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

import gatejax
from data_specs.pipeline import Pipeline
from gatejax import GatejaxError
from gatejax.frozen.format import save_model
from gatejax.nanopore.call.model import from_frozen
from gatejax.nanopore.signal.scaling import Scaling
from gatejax.nanopore.train.export import export
from gatejax.nanopore.train.labels import SEGMENT, Segments
from gatejax.nanopore.train.presets import segment_features
from gatejax.nanopore.train.trainer import _preset, train_basecaller
from gatejax.training.datasets.packing import pack_arrays
from gatejax.training.requests import Training
from tests.helpers import ROOT
from tests.nanopore.writing import simulated, write

STORED = ROOT / "tests" / "stored" / "signal_format_1"
FIRST_SHIPPED = STORED.with_name("basecaller_features_1")


def test_a_stored_run_resumes_on_its_dataset_and_exports_the_decoder_that_it_trained(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "stored"))
    assert train_basecaller(Training(["data"], "run", "tiny", batch=2, steps=4), Pipeline, samples=200, ctc_weight=1)
    assert "Resuming from step 2" in capsys.readouterr().err
    assert list(export("run", "again").calibration) == ["ctc"]


def test_a_stored_model_calls_with_the_decoder_that_it_has(tmp_path):
    signal = write(tmp_path / "reads.fast5", simulated(6, 1500))
    summary = gatejax.basecall(signal, tmp_path / "out.fq", STORED / "model")
    assert summary.reads == 6 and summary.bases == pytest.approx(23_200, rel=0.01)
    with pytest.raises(GatejaxError, match="attention decoder was not trained"):
        gatejax.basecall(signal, model=STORED / "model", decoder="attention")


@pytest.mark.parametrize(("decoder", "identity"), [(None, 0.894), ("ctc", 0.845)])
def test_the_first_shipped_model_is_as_accurate_as_it_was(data, decoder, identity):
    reads = gatejax.basecall(data / "nanopore" / "r9_test" / "lambda", model=FIRST_SHIPPED, decoder=decoder)
    found = gatejax.evaluate(reads, data / "genomes" / "lambda.fasta").summary["reads"]["accuracy"]
    assert found["median_identity"] > identity - 0.001
    assert {read.scaled_by for read in reads} == {"med_mad"}


def test_two_scalings_are_never_mixed(tmp_path):
    segments = Segments(np.zeros((2, SEGMENT), np.float16), np.zeros((2, SEGMENT), np.uint8))._asdict()
    pack_arrays(tmp_path / "new", segments, segments, features=segment_features(Scaling.LEVELS), chemistries=[])
    with pytest.raises(GatejaxError, match=r"data holds signal scaled by med_mad, and .*new by levels"):
        train_basecaller(Training([STORED / "data", tmp_path / "new"], tmp_path / "run"), Pipeline)


def test_a_model_that_is_fine_tuned_on_a_stored_dataset_takes_its_scaling_and_says_so(tmp_path, capsys):
    first = gatejax.load_model(STORED / "model")
    save_model(replace(first, features=first.features | {"version": 2, "scaling": "levels"}), tmp_path / "first")
    asked = Training([STORED / "data"], tmp_path / "run", init_from=tmp_path / "first", batch=2, steps=1)
    assert train_basecaller(asked, Pipeline, samples=200, ctc_weight=1)
    assert "reads signal scaled by levels, and the data is scaled by med_mad" in capsys.readouterr().err
    assert export(tmp_path / "run", tmp_path / "model").features["scaling"] == "med_mad"


@pytest.mark.parametrize("preset", [None, "small"])
def test_a_run_that_began_as_the_first_small_preset_keeps_its_network_and_its_settings(preset):
    first, shipped = gatejax.load_model(FIRST_SHIPPED), from_frozen(gatejax.load_model("halcyon-r9-small"))
    begun = {"task": "basecall", "architecture": first.architecture}
    for initial, run in [(None, begun), (shipped, begun), (from_frozen(first), None)]:
        found = _preset(Training([], "run", preset), initial, run)
        assert (found.config, found.ctc_weight, found.beam_width) == (from_frozen(first).config, 0.3, 5)
