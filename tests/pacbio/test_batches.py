"""Worker processes give the reads and the errors of threads, and a run reads no more of its inputs than it must."""

import shutil
import sys
from pathlib import Path

import psutil
import pysam
import pytest

import gatejax
from gatejax import GatejaxError, Outcome
from gatejax.consensus.call.network import Network
from gatejax.pacbio import batches
from gatejax.pacbio.bam.pbi import index_path, write_index
from gatejax.pacbio.bam.zmw_reader import ZmwReader
from gatejax.pacbio.inputs import open_inputs
from gatejax.pacbio.polisher import Polisher
from gatejax.streaming.workers import WorkerError
from tests.helpers import call, contents, of_zmw, records, rewrite


@pytest.fixture
def in_processes(monkeypatch):
    """Makes even a small run use worker processes, and fails any ZMW that this process polishes."""
    monkeypatch.setattr(batches, "_LEAST_BYTES", 1)
    monkeypatch.setattr(batches, "_BYTES_A_PROCESS", 1)
    monkeypatch.setattr(Polisher, "steps", None)


def indexed(path):
    write_index(path, index_path(path))
    return path


def stop_at(count):
    def progress(done, _):
        if done == count:
            raise KeyboardInterrupt

    return progress


def zero(path, start, end):
    content = bytearray(path.read_bytes())
    content[start:end] = bytes(end - start)
    path.write_bytes(content)


@pytest.mark.parametrize("form", ["indexed", "plain", "text"])
def test_processes_give_the_reads_of_threads(run, drafted, tmp_path, in_processes, monkeypatch, form):
    source = run / "subreads.bam"
    if form == "indexed":
        monkeypatch.setattr(ZmwReader, "split", None)  # This process reads no record.
    elif form == "plain":
        source = shutil.copy(source, tmp_path)
    else:
        (source := tmp_path / "in.sam").write_text(pysam.view("-h", str(run / "subreads.bam")))
    assert contents(gatejax.polish(source, threads=2)) == contents(drafted)


def test_the_index_of_actcs_alignments_is_used_too(data, tmp_path, monkeypatch, request):
    folder = data / "pacbio" / "sequel2"
    inputs = indexed(Path(shutil.copy(folder / "subreads_to_ccs.bam", tmp_path))), folder / "ccs.bam"
    expected = contents(gatejax.polish(*inputs, evidence_only=True))
    request.getfixturevalue("in_processes")
    monkeypatch.setattr(ZmwReader, "split", None)
    assert contents(gatejax.polish(*inputs, threads=2, evidence_only=True)) == expected


@pytest.mark.parametrize("backend", ["cpu", "gpu"])
def test_only_an_accelerators_network_runs_in_the_first_process(run, polished, in_processes, monkeypatch, backend):
    calls, network = [], Network.__call__

    def on_the_cpu(*given):
        monkeypatch.setattr("jax.default_backend", lambda: "cpu")
        calls.append(0)
        return network(*given)

    monkeypatch.setattr("jax.default_backend", lambda: backend)
    monkeypatch.setattr(Network, "__call__", on_the_cpu)
    assert contents(gatejax.polish(run / "subreads_to_ccs.bam", run / "ccs.bam", threads=2)) == contents(polished)
    assert bool(calls) == (backend == "gpu")


def test_a_worker_needs_no_jax():
    script = "import sys, gatejax.pacbio.batches; assert 'jax' not in sys.modules"
    assert call(sys.executable, "-c", script).stderr == ""


def test_one_thread_and_small_runs_start_no_process(tmp_path):
    with (large := tmp_path / "large").open("wb") as file:
        file.truncate(1 << 30)
    cases = [(1, None, 1), (1, None, 64), (100, None, 64), (1, 10, 64), (32, None, 64)]
    assert [batches.process_count([large], *case) for case in cases] == [0, 64, 0, 0, 16]


def test_zmws_share_the_networks_calls(run, drafted, monkeypatch):
    sizes, network = [], Network.__call__
    monkeypatch.setattr(Network, "__call__", lambda own, zmws: sizes.append(len(zmws)) or network(own, zmws))
    assert contents(gatejax.polish(run / "subreads.bam", threads=1)) == contents(drafted)
    assert sizes == [1, 1, 2]


@pytest.mark.parametrize("with_index", [False, True])
def test_damage_that_a_worker_meets_is_named(run, tmp_path, in_processes, capfd, with_index):
    source = rewrite(run / "subreads.bam", tmp_path / "in.bam")
    size = (indexed(source) if with_index else source).stat().st_size
    zero(source, size // 3, size // 3 + 100)
    with pytest.raises(GatejaxError, match=r"in\.bam: the file is truncated or corrupt"):
        gatejax.polish(source, threads=2, evidence_only=True)
    assert capfd.readouterr().err == ""


def test_a_killed_worker_ends_a_run_that_can_be_resumed(run, tmp_path, in_processes):
    def copies(old):
        for copy in range(20):
            for record in old:
                record.query_name = f"m{copy}/{record.query_name.partition('/')[2]}"
                yield record

    source, before = rewrite(run / "subreads.bam", tmp_path / "in.bam", select=copies), psutil.Process().children()

    def kill(done, _):
        if done == 1:
            (first,) = set(psutil.Process().children()) - set(before)
            first.children()[0].kill()

    options = {"threads": 2, "evidence_only": True, "resume": True}
    with pytest.raises(WorkerError, match=r"(?s)stopped by SIGKILL.*for --resume"):
        gatejax.polish(source, None, tmp_path / "out.fq.gz", progress=kill, **options)
    assert psutil.Process().children() == before
    assert gatejax.polish(source, None, tmp_path / "out.fq.gz", **options).outcomes == {Outcome.POLISHED: 80}


@pytest.mark.parametrize("done", [2, 3])
@pytest.mark.parametrize("form", ["bam", "sam"])
def test_a_resumed_run_decodes_only_what_is_left(run, tmp_path, monkeypatch, form, done):
    """Two of the drafts have no subreads, and so come last."""
    source = rewrite(
        run / "subreads.bam", tmp_path / "in.bam", select=lambda old: of_zmw(2, False)(of_zmw(0, False)(old))
    )
    if form == "sam":
        (tmp_path / "in.sam").write_text(pysam.view("-h", str(source)))
    inputs = source.with_suffix(f".{form}"), run / "ccs.bam"
    gatejax.polish(*inputs, tmp_path / "whole.fq", evidence_only=True)
    for stop in (1, done):
        with pytest.raises(KeyboardInterrupt):
            gatejax.polish(*inputs, tmp_path / "out.fq", evidence_only=True, resume=True, progress=stop_at(stop))
    monkeypatch.setattr("gatejax.pacbio.bam.subread_files.check_subread", None)
    gatejax.polish(*inputs, tmp_path / "out.fq", evidence_only=True, resume=True)
    assert (tmp_path / "out.fq").read_text() == (tmp_path / "whole.fq").read_text()


def test_a_resumed_run_seeks_past_what_is_done(run, drafted, tmp_path, monkeypatch):
    monkeypatch.setattr("gatejax.pacbio.polishing.checksum_of_files", lambda _: "")
    source = rewrite(run / "subreads.bam", tmp_path / "in.bam")
    with pytest.raises(KeyboardInterrupt):
        gatejax.polish(source, None, tmp_path / "out.bam", progress=stop_at(3))
    zero(source, source.stat().st_size // 3, source.stat().st_size // 3 + 100)
    gatejax.polish(source, None, tmp_path / "out.bam", resume=True)
    assert [record.query_sequence for record in records(tmp_path / "out.bam")] == [read.sequence for read in drafted]


def test_indexed_drafts_are_read_only_as_they_are_needed(run, tmp_path):
    def spoil(record):
        if record.get_tag("zm") == 3:
            record.set_tag("np", "many")

    ccs = indexed(rewrite(run / "ccs.bam", tmp_path / "ccs.bam", spoil))
    with open_inputs([run / "subreads.bam"], ccs) as inputs:
        zmws = inputs.zmws()
        assert inputs.total() == 4 and len(next(zmws).drafts) == 1
        with pytest.raises(GatejaxError, match="np tag"):
            list(zmws)
