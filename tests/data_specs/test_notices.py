"""TensorFlow's notices never reach the user."""

import re

import pytest

from tests.helpers import GATE_TPU, GATEJAX, call

NOTICE = re.compile(r"oneDNN|absl|TensorFlow|^[IWE]\d{4} ", re.MULTILINE)


@pytest.fixture(autouse=True)
def cpu_with_onednn(monkeypatch):
    monkeypatch.setenv("TF_ENABLE_ONEDNN_OPTS", "1")
    monkeypatch.delenv("TF_CPP_MIN_LOG_LEVEL", raising=False)


def test_prepare_prints_only_its_own_report(tmp_path):
    options = "--molecules", "2", "--length", "400", "--passes", "5", "--preset", "small"
    done = call(*GATEJAX, "prepare", "simulated", "-o", tmp_path / "data", *options)
    assert done.returncode == 0 and "windows" in done.stderr and not NOTICE.search(done.stderr), done.stderr


@pytest.mark.parametrize("command", [[*GATEJAX, "train"], GATE_TPU])
def test_train_prints_only_its_own_error(command, tmp_path):
    done = call(*command, "--data", "absent", "--workdir", "run", cwd=tmp_path)
    assert done.returncode == 1 and re.fullmatch("gatejax: .*absent.*\n", done.stderr), done.stderr
