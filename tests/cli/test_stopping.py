"""However a run is stopped, nothing is lost and nothing is left."""

import os
import random
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import gatejax
from gatejax.pacbio.polisher import Polisher
from gatejax.pacbio.simulation.run import Run, write_run
from tests.helpers import GATEJAX, as_if_warm, call, drop_tags, records, rewrite

MOLECULES = 40
# Kills itself just before its Nth rename, when a run's files are appearing.
AT_A_RENAME = """
import os, sys
from gatejax.cli.main import main
renames = iter(range(int(sys.argv.pop(1)) - 1))
def watch(event, arguments):
    if event == "os.rename" and ".partial" in str(arguments[0]) and next(renames, None) is None:
        os.kill(os.getpid(), 9)
sys.addaudithook(watch)
main()
"""


@pytest.fixture(scope="module")
def subreads(tmp_path_factory):
    folder = tmp_path_factory.mktemp("long_run")
    write_run(Run(molecules=MOLECULES, length=1500, passes=8, seed=2), folder)
    return folder / "subreads.bam"


@pytest.fixture
def polish(subreads):
    return [
        "polish",
        subreads,
        "-o",
        "out.bam",
        "--table",
        "rows.tsv",
        "--evidence-only",
        "--hifi-kinetics",
        "--resume",
    ]


@pytest.fixture(scope="module")
def unbroken(subreads, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    gatejax.polish(
        subreads, None, folder / "out.bam", table=folder / "rows.tsv", evidence_only=True, hifi_kinetics=True, threads=3
    )
    return held(folder)


def held(folder):
    """A BAM's header and its index depend on the command line."""
    files = {path.name: path.suffix == ".pbi" or path.read_bytes() for path in folder.iterdir()}
    return files | {
        name: [one.to_string() for one in records(folder / name)] for name in files if name.endswith(".bam")
    }


def stopped(arguments, folder, number, size):
    """Signals the command once its journal has `size` bytes. Returns its status and its messages."""
    command = ["env", "--default-signal=INT", *GATEJAX, *arguments]  # A shell's background jobs ignore it.
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True, start_new_session=True) as process:
        while process.poll() is None and not any(path.stat().st_size >= size for path in folder.glob("*.journal")):
            time.sleep(0.002)
        process.send_signal(number)
        messages = as_if_warm(process.communicate(timeout=60)[1])
    with pytest.raises(ProcessLookupError):
        os.killpg(process.pid, 0)
    assert not list(folder.glob("out.bam")) + list(folder.glob("out.fastq"))
    return process.returncode, messages


def resumed(subreads, folder, monkeypatch, **options):
    """Returns how many molecules it polished."""
    calls, polisher = [], Polisher.steps
    monkeypatch.setattr(Polisher, "steps", lambda *own: calls.append(0) or polisher(*own))
    options = {"evidence_only": True, "hifi_kinetics": True, "resume": True} | options
    assert (
        gatejax.polish(subreads, None, folder / "out.bam", table=folder / "rows.tsv", **options).molecules == MOLECULES
    )
    return len(calls)


def test_polishing_that_is_killed_again_and_again_ends_as_an_unbroken_run(
    subreads, polish, unbroken, tmp_path, monkeypatch
):
    for size in [0, *sorted(random.Random(0).sample(range(30_000, 150_000), 2))]:
        assert stopped(polish, tmp_path, signal.SIGKILL, size)[0] == -signal.SIGKILL
    journal = (tmp_path / "out.bam.journal").read_bytes()
    with pytest.raises(gatejax.GatejaxError, match=r"min_quality 20.*, not 30"):
        resumed(subreads, tmp_path, monkeypatch, min_quality=30)
    with pytest.raises(gatejax.GatejaxError, match="made with inputs"):
        resumed(rewrite(subreads, tmp_path / "other.bam", drop_tags("sn")), tmp_path, monkeypatch)
    (tmp_path / "other.bam").unlink()
    assert (tmp_path / "out.bam.journal").read_bytes() == journal
    assert 0 < resumed(subreads, tmp_path, monkeypatch) < 0.8 * MOLECULES
    assert held(tmp_path) == unbroken

    assert resumed(subreads, tmp_path, monkeypatch) == 0 and held(tmp_path) == unbroken
    with pytest.raises(gatejax.GatejaxError, match=r"out\.bam: cannot be resumed"):
        gatejax.polish(subreads, None, tmp_path / "out.bam", table=tmp_path / "new.tsv", resume=True)
    (tmp_path / "out.bam").write_bytes((tmp_path / "out.bam").read_bytes()[:3000])
    assert resumed(subreads, tmp_path, monkeypatch, min_length=np.int64(0)) == MOLECULES and held(tmp_path) == unbroken


@pytest.mark.parametrize("rename", [2, 5])
def test_a_kill_while_the_files_appear_repeats_no_work(subreads, polish, unbroken, tmp_path, monkeypatch, rename):
    assert call(sys.executable, "-c", AT_A_RENAME, str(rename), *polish, cwd=tmp_path).returncode == -signal.SIGKILL
    assert resumed(subreads, tmp_path, monkeypatch) == 0 and held(tmp_path) == unbroken


def test_basecalling_resumes_too(signal_run, tmp_path):
    folders = tmp_path / "killed", tmp_path / "unbroken"
    [folder.mkdir() for folder in folders]
    command = "basecall", signal_run, "-o", "out.bam", "--sequencing-summary", "rows.tsv", "-j", "1"
    assert stopped(command, folders[0], signal.SIGKILL, random.Random(0).randrange(1, 4000))[0] == -signal.SIGKILL
    with pytest.raises(gatejax.GatejaxError, match="decoder crf, not ctc"):
        gatejax.basecall(signal_run, folders[0] / "out.bam", decoder="ctc", resume=True)
    for folder in folders:
        gatejax.basecall(signal_run, folder / "out.bam", sequencing_summary=folder / "rows.tsv", resume=True)
    assert held(folders[0]) == held(folders[1]) and len(held(folders[0])["out.bam"]) == 6


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_run_with_one_line_and_leaves_only_the_journal(polish, tmp_path, number):
    kept = "The work so far is kept in out.bam.journal, for --resume."
    assert stopped(polish, tmp_path, number, 1) == (128 + number, f"gatejax: stopped by {number.name}. {kept}\n")
    assert [path.name for path in tmp_path.iterdir()] == ["out.bam.journal"]


def test_a_full_disk_is_named_and_the_run_resumes(subreads, polish, unbroken, tmp_path, monkeypatch):
    # A write then fails as on a full disk, but for the error's name.
    done = call("prlimit", "--fsize=90000", *GATEJAX, *polish, cwd=tmp_path)
    assert (
        done.returncode == 1 and done.stderr.count("\n") == 1 and "out.bam: cannot write: File too large" in done.stderr
    )
    assert [path.name for path in tmp_path.iterdir()] == ["out.bam.journal"]
    assert resumed(subreads, tmp_path, monkeypatch) < MOLECULES and held(tmp_path) == unbroken


def test_a_closed_pipe_ends_the_run_with_one_line(subreads):
    command = [*GATEJAX, "polish", subreads, "-o", "-", "--evidence-only"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        process.stdout.close()
        messages = as_if_warm(process.stderr.read())
        assert (messages, process.wait()) == ("gatejax: standard output: cannot write: Broken pipe\n", 1)


def test_a_worker_that_dies_ends_the_run(polish, tmp_path):
    script = (
        "from gatejax.cli.main import main; from gatejax.pacbio.polisher import Polisher\n"
        "Polisher.steps = lambda *_: bytearray(1 << 60); main()"
    )
    done = call(sys.executable, "-c", script, *polish, cwd=tmp_path)
    assert (done.returncode, done.stderr) == (1, "gatejax: out of memory; allow more, or use fewer --threads\n")
    assert not list(tmp_path.iterdir())


def test_only_a_file_can_be_resumed(subreads):
    for output in (None, "-"):
        with pytest.raises(gatejax.GatejaxError, match="whose output is a file"):
            gatejax.polish(subreads, None, output, resume=True)


def test_a_signal_that_comes_in_a_callback_is_not_lost():
    script = (
        "import gc, signal, time; from gatejax.cli.main import exit_cleanly\n"
        "with exit_cleanly():\n"
        "    gc.callbacks.append(lambda *_: (gc.callbacks.clear(), signal.raise_signal(15)))\n"
        "    gc.collect(); time.sleep(30)"
    )
    done = call(sys.executable, "-c", script)
    assert (done.returncode, done.stderr) == (143, "gatejax: stopped by SIGTERM\n")
