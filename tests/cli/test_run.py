import pytest

from gatejax import GatejaxError
from gatejax.cli.run import _model, _parse
from tests.helpers import GATEJAX, call

NEEDED = ["--subreads_to_ccs=a", "--ccs_bam", "b", "-output=c"]


def test_a_deepconsensus_command_runs_with_one_word_changed(run, polished, tmp_path):
    (tmp_path / "flags.txt").write_text("--batch_zmws=100\n--limit=3\n")
    flags = [f"--subreads_to_ccs={run}/subreads_to_ccs.bam", "--ccs_bam", run / "ccs.bam", "--output=out.fastq"]
    flags += [
        "-checkpoint=model/checkpoint",
        "--use_only_gpu_index=0",
        "--cpus",
        "0",
        "--nouse_ccs_smart_windows",
        "--flagfile=flags.txt",
    ]
    done = call(*GATEJAX, "run", *flags, "--max_base_quality=30", "-v=1", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "model/checkpoint is NOT used" in done.stderr and "ignoring --batch_zmws, --use_ccs_smart" in done.stderr
    lines = (tmp_path / "out.fastq").read_text().splitlines()
    assert lines[1::4] == [read.sequence for read in polished[:3]]
    assert lines[3::4] == [(read.qualities.clip(max=30) + 33).tobytes().decode() for read in polished[:3]]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (NEEDED[:1], "needs --ccs_bam, --output"),
        ([*NEEDED, "--min_qualty=3"], "Unknown"),
        ([*NEEDED, "--cpus=x"], "cpus"),
    ],
)
def test_a_wrong_flag_is_refused(flags, message):
    with pytest.raises(GatejaxError, match=message):
        _parse(flags)


def test_only_a_tensorflow_checkpoint_gives_way_to_the_shipped_model(tmp_path, capsys):
    (own := tmp_path / "checkpoint").mkdir()
    (own / "model.json").touch()
    assert [_model(name) for name in (str(own), "a/typo", None)] == [str(own), "a/typo", "gate-small"]
    assert not capsys.readouterr().err
    (tmp_path / "saved_model.pb").touch()
    assert _model(str(tmp_path)) == "gate-small" and "NOT used" in capsys.readouterr().err
