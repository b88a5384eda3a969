"""A dataset, a run and a model as they were first released."""

import shutil

import pytest

import gatejax
from data_specs.pipeline import Pipeline
from gatejax import GatejaxError
from gatejax.nanopore.learning.export import export
from gatejax.nanopore.learning.trainer import train_basecaller
from gatejax.training.requests import Training
from tests.helpers import ROOT

STORED = ROOT / "tests" / "stored" / "signal_format_1"


def test_a_stored_run_resumes_on_its_dataset_and_exports_the_decoder_that_it_trained(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "stored"))
    assert train_basecaller(Training(["data"], "run", "tiny", batch=2, steps=4), Pipeline, samples=200, ctc_weight=1)
    assert "Resuming from step 2" in capsys.readouterr().err
    assert list(export("run", "again").calibration) == ["ctc"]


def test_a_stored_model_calls(signal_run, tmp_path):
    summary = gatejax.basecall(signal_run, tmp_path / "out.fq", STORED / "model", decoder="ctc")
    assert summary.reads == 6 and summary.bases == pytest.approx(23_452, rel=0.01)
    with pytest.raises(GatejaxError, match="attention decoder was not trained"):
        gatejax.basecall(signal_run, model=STORED / "model")
