"""The loop, with its checkpoints and logs, on a linear model."""

import json
import shutil
import signal
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import count

import jax.numpy as jnp
import numpy as np
import optax
import pytest
import tensorflow as tf

from gatejax.errors import GatejaxError
from gatejax.nn.replication import first_replica
from gatejax.training.checkpoints import Saver, newest
from gatejax.training.loop import Job, train
from gatejax.training.step import initial_state, make_step
from gatejax.training.workdir import Workdir
from tests.helpers import damage

ADAM = optax.adam(0.1)
STEP = make_step(lambda params, _, batch, keys: ((batch @ params["w"]) ** 2, None), ADAM, seed=0)


def batches(start, spoil=lambda step: 1):
    return (spoil(step + 1) * np.random.default_rng(step).normal(size=(8, 500)).astype("f") for step in count(start))


def distance_from_step_20(state):
    return {"loss": abs(int(first_replica(state.step)) - 20)}


JOB = Job(initial_state({"w": jnp.ones(500)}, ADAM), STEP, batches, distance_from_step_20, 30, 10, 10)


def last(workdir, folder="checkpoints"):
    return newest(getattr(workdir, folder), print, set_aside=False)


def rows(workdir):
    return [json.loads(line) for line in (workdir.folder / "metrics.jsonl").read_text().splitlines()]


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    workdir = Workdir(tmp_path_factory.mktemp("unbroken"))
    assert train(JOB, workdir)
    return workdir


@pytest.fixture
def copy(unbroken, tmp_path):
    return Workdir(shutil.copytree(unbroken.folder, tmp_path / "run"))


def test_the_best_is_kept_though_later_ones_are_worse(unbroken):
    assert (last(unbroken, "best")["step"], last(unbroken)["step"]) == (20, 30)


def test_both_logs_hold_every_evaluation(unbroken):
    expected = [(0, 20), (10, 10), (20, 0), (30, 10)]
    assert [(row["step"], row["loss"]) for row in rows(unbroken) if row["split"] == "tune"] == expected
    events = tf.compat.v1.train.summary_iterator(str(next((unbroken.folder / "tensorboard").iterdir())))
    assert [(e.step, v.simple_value) for e in events for v in e.summary.value if v.tag == "tune/loss"] == expected


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_a_signal_saves_and_the_resumed_run_repeats_an_unbroken_one(number, unbroken, tmp_path, request):
    workdir, handler = Workdir(tmp_path), signal.default_int_handler
    request.addfinalizer(partial(signal.signal, number, signal.signal(number, handler)))  # It may have been ignored.
    assert not train(JOB, workdir, lambda done, _: done == 13 and signal.raise_signal(number))
    assert 13 < last(workdir)["step"] <= 15
    assert signal.getsignal(number) == handler
    assert train(JOB, workdir)
    np.testing.assert_equal(last(workdir), last(unbroken))
    np.testing.assert_equal(last(workdir, "best"), last(unbroken, "best"))


@pytest.mark.parametrize("spoil", [damage, lambda folder: (folder / "default" / "_METADATA").write_text("{")])
def test_a_damaged_checkpoint_is_kept_and_the_one_before_is_used(spoil, copy, unbroken, capsys):
    spoil(copy.checkpoints / "30")
    assert train(JOB, copy)
    assert f"{copy.checkpoints / '30'} is damaged; using {copy.checkpoints / '20'}" in capsys.readouterr().err
    assert len(list(copy.checkpoints.glob("damaged-30-*"))) == 1
    np.testing.assert_equal(last(copy), last(unbroken))
    assert [row["step"] for row in rows(copy)] == [row["step"] for row in rows(unbroken)]


def test_with_every_checkpoint_damaged_it_does_not_start_afresh(copy):
    for folder in copy.checkpoints.iterdir():
        damage(folder)
    with pytest.raises(GatejaxError, match="every checkpoint is damaged"):
        train(JOB, copy)
    assert sorted(path.name for path in copy.checkpoints.iterdir()) == ["10", "20", "30"]


def test_a_checkpoint_of_another_shape_is_not_taken_for_a_damaged_one(copy):
    with pytest.raises(GatejaxError, match=r"holds no params.w of shape \(3,\)"):
        train(replace(JOB, state=initial_state({"w": jnp.ones(3)}, ADAM)), copy)
    assert last(copy)["step"] == 30


@pytest.mark.parametrize("step", [13, 20])
def test_a_loss_that_is_not_finite_stops_the_run_before_it_is_saved(step, tmp_path):
    job = replace(JOB, batches=lambda start: batches(start, lambda number: np.nan if number == step else 1))
    with pytest.raises(GatejaxError, match=f"the loss is not finite at step {step}"):
        train(job, Workdir(tmp_path))
    assert last(Workdir(tmp_path))["step"] == 10


def test_other_settings_are_refused_by_name(tmp_path):
    workdir, settings = Workdir(tmp_path), {"batch": 8, "network": {"width": 4, "layers": 1}}
    for place in "here", "moved":
        with workdir.claimed(settings, {"data": place}), closing(Saver(workdir.checkpoints)) as saver:
            saver.save({"step": np.ones(1)})
    with (
        pytest.raises(GatejaxError, match=r"was made with batch 8, not 16; network width 4, not 6\."),
        workdir.claimed({"batch": 16, "network": {"width": 6, "layers": 1}}, {}),
    ):
        pass
    assert workdir.read() == (settings, {"data": "moved"})


def test_two_runs_cannot_share_a_work_directory(tmp_path):
    first, second = (Workdir(tmp_path).claimed({}, {}) for _ in range(2))
    with first, pytest.raises(GatejaxError, match="another run is writing it"), second:
        pass


def test_a_run_that_saved_only_step_0_leaves_its_directory_to_other_settings(tmp_path):
    workdir = Workdir(tmp_path)
    with workdir.claimed({"batch": 8}, {}), pytest.raises(GatejaxError, match="not finite at step 1"):
        train(replace(JOB, batches=lambda start: batches(start, lambda _: np.nan)), workdir)
    assert last(workdir, "best")["step"] == 0
    with workdir.claimed({"batch": 4}, {}):
        assert last(workdir, "best") is None


def test_a_log_that_cannot_be_written_costs_no_checkpoint(tmp_path, capsys):
    workdir = Workdir(tmp_path)
    assert train(JOB, workdir, lambda done, _: done == 1 and (tmp_path / "metrics.jsonl").mkdir())
    assert "training goes on" in capsys.readouterr().err
    assert last(workdir)["step"] == 30
