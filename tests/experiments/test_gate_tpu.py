"""`gate_tpu.py` in processes of its own: on one host, and on two hosts of two CPU devices each, on loopback."""

import json
import re
import signal
import sys
from dataclasses import replace

import jax
import numpy as np
import pytest

import gatejax
from data_specs.pipeline import Pipeline
from gatejax.consensus.call.model import initial_params, to_frozen
from gatejax.consensus.train.objective import gate_loss
from gatejax.consensus.train.presets import TRAINING_PRESETS
from gatejax.frozen.format import save_model
from gatejax.nn import PRESETS
from gatejax.training.checkpoints import flatten
from gatejax.training.datasets.prepared import open_dataset
from tests.helpers import GATE_TPU, GATEJAX, ROOT, call, flip_bytes
from tests.hosts import finish, last, launched, wait_for

PAPER = TRAINING_PRESETS["paper"]
NARROW_PAPER = replace(PRESETS["paper"], layers=1, width=16, feed_forward=16)  # With its dropout, and plain Adam.
WITHOUT_TENSORFLOW = (
    "import sys; sys.modules.update(dict.fromkeys(['tensorflow', 'tensorflow_datasets', 'data_specs', 'mappy']));"
    "from gatejax.cli.main import main; main()"
)


def test_the_four_commands_on_real_molecules(data, tmp_path):
    real = data / "pacbio" / "hg002_train"
    inputs = real / "subreads_to_ccs.bam", "--ccs", real / "ccs.bam"
    for command in [
        (*GATEJAX, "prepare", "pacbio", *inputs, "--truth", real / "truth.fasta", "-o", "data/"),
        (*GATE_TPU, "--data", "data/", "--workdir", "run/", "--preset", "tiny"),
        (sys.executable, "-c", WITHOUT_TENSORFLOW, "export", "run/", "-o", "model/"),
        (sys.executable, "-c", WITHOUT_TENSORFLOW, "polish", *inputs, "-o", "-", "--model", "model/"),
    ]:
        result = call(*command, cwd=tmp_path)
        assert result.returncode == 0, result.stderr
    assert [len(line) // 100 for line in result.stdout.splitlines()[1::4]] == [115, 123]
    model = gatejax.load_model(tmp_path / "model")
    assert model.architecture["width"] == PRESETS["tiny"].width
    assert model.provenance["best_step"] > 0
    assert model.calibration != gatejax.load_model().calibration
    assert str(tmp_path) not in (tmp_path / "model" / "model.json").read_text()


def test_two_hosts_read_disjoint_windows_and_get_the_gradients_of_one_device(dataset, model, tmp_path):
    params = initial_params(NARROW_PAPER, seed=3)
    start = replace(model, config=NARROW_PAPER, settings=PAPER.settings, params=params)
    save_model(to_frozen(start, [], {}), tmp_path / "start")
    options = "--data", dataset, "--workdir", tmp_path / "run", "--init-from", tmp_path / "start"
    with launched([*options, "--batch", 8, "--steps", 1], hosts=2, devices=2) as processes:
        first, second = finish(processes)
    assert "hosts: 2, cpu devices: 4" in first
    assert "Step 1" not in second

    shares = [next(Pipeline([open_dataset(dataset)], PAPER, host, 2).batches(8, 0, 1, 0)) for host in range(2)]
    batch = jax.tree.map(lambda *arrays: np.concatenate(arrays), *shares)
    assert len({label.tobytes() for label in batch.labels}) == 8
    keys = jax.vmap(jax.random.fold_in, (None, 0))(jax.random.fold_in(jax.random.key(0), 0), np.arange(8))
    gradients = jax.jit(jax.grad(lambda params: gate_loss(NARROW_PAPER)(params, None, batch, keys)[0].mean()))(params)
    saved = last(tmp_path / "run")
    for name, expected in flatten(gradients).items():
        raw = saved[f"optimiser.0.mu.{name}"] / (1 - 0.9)  # After one step, Adam's first moment is the raw gradient.
        assert np.abs(raw - expected).max() <= 1e-3 * np.abs(expected).max(), name

    validation = json.loads((tmp_path / "run" / "metrics.jsonl").read_text().splitlines()[-1])
    assert validation["windows"] == open_dataset(dataset)[0].manifest.windows["paper"]["kept"]["tune"]


def test_one_signalled_host_stops_both_and_other_devices_resume(dataset, tmp_path):
    options = "--data", dataset, "--workdir", tmp_path, "--preset", "tiny", "--steps", 300, "--save-every", 50
    with launched(options, hosts=2, devices=2) as processes:
        wait_for(tmp_path / "checkpoints" / "50", processes)
        processes[1].terminate()
        message, _ = finish(processes, 128 + signal.SIGTERM)
    stopped = int(re.search(r"Stopped and saved at step (\d+)", message)[1])
    assert 50 < stopped == last(tmp_path)["step"] < 300

    # Every data file, since restoring need not read the largest.
    for path in (tmp_path / "checkpoints" / str(stopped)).glob("**/d/*"):
        flip_bytes(path)
    with launched(options, hosts=2, devices=1) as processes:
        message, _ = finish(processes)
    assert f"{stopped} is damaged" in message
    assert f"Resuming from step {(stopped - 1) // 50 * 50}" in message
    assert last(tmp_path)["step"] == 300


def test_a_killed_run_ends_with_the_parameters_of_an_unbroken_one(dataset, tmp_path):
    options = "--data", dataset, "--preset", "tiny", "--steps", 600, "--save-every", 70, "--workdir"
    with launched([*options, tmp_path / "killed"], hosts=1, devices=2) as processes:
        wait_for(tmp_path / "killed" / "checkpoints" / "140", processes)
        processes[0].kill()
        finish(processes, -signal.SIGKILL)
    assert last(tmp_path / "killed")["step"] < 600
    with (
        launched([*options, tmp_path / "killed"], hosts=1, devices=2) as resumed,
        launched([*options, tmp_path / "unbroken"], hosts=1, devices=2) as unbroken,
    ):
        assert ["Resuming" in message for message in finish(resumed + unbroken)] == [True, False]
    assert last(tmp_path / "killed")["step"] == 600
    np.testing.assert_equal(last(tmp_path / "killed"), last(tmp_path / "unbroken"))


def test_the_paper_step_lowers_for_128_tpu_cores():
    result = call(sys.executable, "-m", "experiments.benchmarks.paper_step", "lower", cwd=ROOT)
    assert result.returncode == 0, result.stderr
    assert "for tpu on 128 cores, from windows of 128x256x20x100" in result.stdout
    assert re.search(r"All-reduces: [1-9]", result.stdout)


@pytest.mark.parametrize("option", [["--host", "1"], ["--batch", "0"]])
def test_an_error_is_one_line(option, dataset, tmp_path):
    result = call(*GATE_TPU, "--data", dataset, "--workdir", tmp_path, *option)
    assert result.returncode == 1
    assert re.fullmatch(f"gatejax: .*{option[0]}.*\n", result.stderr)
