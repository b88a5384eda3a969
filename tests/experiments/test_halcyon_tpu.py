"""From simulated signal to a basecaller of one's own."""

import json
import sys
from dataclasses import replace

import pytest

import gatejax
from data_specs.pipeline import Pipeline
from gatejax import GatejaxError
from gatejax.consensus.train.trainer import train_polisher
from gatejax.evaluation.concordance import count_errors
from gatejax.nanopore.train.calls import read_calls
from gatejax.nanopore.train.trainer import train_basecaller
from gatejax.training.exporting import Best
from gatejax.training.requests import Training
from tests.helpers import GATEJAX, ROOT, call


@pytest.fixture(scope="module")
def segments(tmp_path_factory):
    """Labelled through the shipped model's own calls."""
    folder = tmp_path_factory.mktemp("segments")
    for command in [
        ("simulate", "nanopore", "-o", "run", "--reads", "24", "--length", "4000"),
        ("prepare", "nanopore", "run", "--reference", "run/reference.fasta", "-o", "data"),
    ]:
        assert (result := call(*GATEJAX, *command, cwd=folder)).returncode == 0, result.stderr
    return folder / "data"


def test_the_papers_schedule_learns_in_two_stages(segments, tmp_path):
    options = "--data", segments, "--workdir", tmp_path / "run", "--preset", "tiny", "--steps", "12"
    assert (result := call(sys.executable, ROOT / "experiments" / "halcyon_tpu.py", *options)).returncode == 0, (
        result.stderr
    )
    short, long = (
        json.loads((tmp_path / "run" / stage / "run.json").read_text())["settings"] for stage in ("short", "long")
    )
    assert [(one["samples"], one["sampling"]) for one in (short, long)] == [(1000, 0), (3000, 0.3)]
    assert short["init_from"] == "none" != long["init_from"]
    assert Best.of(tmp_path / "run" / "short").arrays["step"] == 12  # So it scored better than it began.


def test_the_papers_schedule_fine_tunes_a_model_that_then_calls(segments, signal_run, tmp_path):
    options = "--data", segments, "--workdir", tmp_path / "run", "--init-from", "halcyon-r9-small"
    result = call(sys.executable, ROOT / "experiments" / "halcyon_tpu.py", *options, "--steps", "1", "--batch", "2")
    assert result.returncode == 0, result.stderr
    assert call(*GATEJAX, "export", tmp_path / "run" / "long", "-o", tmp_path / "model").returncode == 0
    reads = gatejax.basecall(signal_run, model=tmp_path / "model")
    truths = dict(read_calls(signal_run / "truth.fasta"))
    assert len(reads) == 6
    assert all(count_errors(read.sequence, truths[read.name]) < 0.35 * len(read.sequence) for read in reads)


def test_each_trainer_refuses_the_others_data_and_models(segments, dataset, tmp_path):
    asked = Training([segments], tmp_path / "run")
    with pytest.raises(GatejaxError, match="holds nanopore signal, not PacBio"):
        train_polisher(asked, Pipeline)
    with pytest.raises(GatejaxError, match="holds PacBio windows, not nanopore"):
        train_basecaller(replace(asked, data=[segments, dataset]), Pipeline)
    with pytest.raises(GatejaxError, match="is a model to polish"):
        train_basecaller(replace(asked, init_from="gate-small"), Pipeline)
