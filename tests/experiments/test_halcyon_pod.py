"""`halcyon_tpu.py` on two hosts, on loopback, and its `paper` preset on a TPU's terms."""

import re
import signal
import sys

import numpy as np

from tests.helpers import ROOT, call
from tests.hosts import finish, last, launched, wait_for

HALCYON_TPU = [sys.executable, ROOT / "experiments" / "halcyon_tpu.py"]
SEGMENTS = ROOT / "tests" / "stored" / "signal_format_1" / "data"
STEPS = 40


def test_two_hosts_that_are_killed_and_then_signalled_end_as_an_unbroken_run_does(tmp_path):
    options = "--data", SEGMENTS, "--preset", "tiny", "--batch", 2, "--steps", STEPS, "--save-every", 5
    broken, unbroken = tmp_path / "broken", tmp_path / "unbroken"

    def on_two_hosts(workdir):
        return launched([*options, "--evaluate-every", 7, "--workdir", workdir], 2, 1, HALCYON_TPU)

    with on_two_hosts(broken) as processes:
        wait_for(broken / "short" / "checkpoints" / "5", processes)
        for process in processes:
            process.kill()
        finish(processes, -signal.SIGKILL)
    assert 5 <= (killed := last(broken / "short")["step"]) < STEPS

    with on_two_hosts(broken) as processes:
        wait_for(broken / "long" / "checkpoints" / "5", processes)
        processes[1].terminate()
        message, _ = finish(processes, 128 + signal.SIGTERM)
    assert f"Resuming from step {killed}" in message
    assert 5 < (stopped := last(broken / "long")["step"]) < STEPS

    with on_two_hosts(broken) as processes:
        message, _ = finish(processes)
    assert re.search(f"hosts: 2.*All {STEPS} steps were already taken.*Resuming from step {stopped}", message, re.S)

    with on_two_hosts(unbroken) as processes:
        finish(processes)
    for stage in "short", "long":
        assert last(broken / stage)["step"] == STEPS
        np.testing.assert_equal(last(broken / stage), last(unbroken / stage))


def test_both_stages_of_the_paper_preset_lower_for_128_tpu_cores():
    result = call(sys.executable, "-m", "experiments.benchmarks.halcyon_paper_step", "lower", cwd=ROOT)
    assert result.returncode == 0, result.stderr
    found = re.findall(r"for tpu on 128 cores, from signal of 128x8x(\d+); all-reduces: [1-9]", result.stdout)
    assert found == ["1000", "3000"]
