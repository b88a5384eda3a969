"""The benchmarks' logic on tiny inputs. Nothing here bounds a time from above."""

import os
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import pysam
import pytest

import gatejax
from experiments.benchmarks import commands
from experiments.benchmarks.speed import zmw_costs
from experiments.benchmarks.speed.programs import Gatejax, Program
from experiments.benchmarks.speed.workloads import LOW_COMPLEXITY, Workload, Workloads
from experiments.common.costs import Cost, first_cores, measure
from experiments.common.tiling import bases_by_zmw

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the benchmarks need Linux")

# Three processes of 100 MB each, alive together. The first uses no CPU to speak of, and ends before the others.
FAMILY = """
import os, time
reader, writer = os.pipe()
is_first = os.fork() != 0
if not is_first:
    os.fork()
held = b"x" * 10**8
if is_first:
    os.read(reader, 1), os.read(reader, 1)
    time.sleep(1)
else:
    os.write(writer, b".")
    time.sleep(1.2)
    while time.process_time() < 0.3:
        pass
"""


def test_a_cost_covers_orphans_and_the_memory_of_all_processes():
    cost = measure([sys.executable, "-c", FAMILY], first_cores(1))
    assert cost.cpu - cost.own_cpu > 0.58 and cost.own_cpu > 0 and 0.3 < cost.gigabytes < 0.35


def test_a_failed_command_stops_the_benchmark_with_its_message():
    with pytest.raises(SystemExit, match=r"\nno such input"):
        measure([sys.executable, "-c", "raise SystemExit('no such input')"], first_cores(1))


@pytest.fixture
def aligned(run, tmp_path):
    return Workload("run", tmp_path, [run / "subreads_to_ccs.bam"], run / "ccs.bam")


def test_tiled_zmws_are_new_ones_with_their_own_drafts(aligned, polished):
    tiled = aligned.tiled(2.5)
    assert list(tiled.zmws.values()) == (3 * list(aligned.zmws.values()))[:10]
    assert list(bases_by_zmw(tiled.ccs)) == list(tiled.zmws)
    reads = gatejax.polish(tiled.subreads, tiled.ccs)
    assert [len(read.sequence) for read in reads] == pytest.approx([len(r.sequence) for r in 3 * polished][:10], abs=3)


@dataclass(frozen=True)
class Linear(Program):
    """Takes 5 s to start and a microsecond a base, and gives each draft back as its read."""

    def run(self, workload, output):
        output.write_bytes(Path(workload.ccs).read_bytes())
        return Cost(*3 * [5 + workload.bases / 1e6], 0)


@pytest.mark.parametrize("copies", [0.5, 3.5])
def test_start_up_is_left_out_whether_or_not_the_small_run_has_a_whole_copy(aligned, copies):
    cost = Linear("", copies * aligned.bases).marginal(aligned)
    assert (cost.cpu, cost.reads) == (pytest.approx(aligned.bases / 1e6), 4)
    assert cost.start_up == pytest.approx(5, abs=0.02)


def test_the_command_that_is_timed_gives_the_reads(aligned):
    assert Gatejax("", aligned.bases).marginal(aligned).reads == 4


def test_every_large_zmw_is_ranked_and_the_time_is_put_down_to_packages(run, tmp_path, capsys):
    workloads = [
        Workload("run", tmp_path, [run / "subreads.bam"]),
        Workloads(tmp_path, "validation", 0.05)[LOW_COMPLEXITY],
    ]
    large = [(each.name, zmw) for each in workloads for zmw, bases in each.zmws.items() if bases > 10_000]
    assert len(large) == 5
    assert sorted((cost.workload, cost.name) for cost in zmw_costs.zmw_costs(workloads)) == sorted(large)
    zmw_costs.where_the_time_goes(workloads[:1], 1)
    assert "`gatejax.consensus.hmm`" in capsys.readouterr().out


def test_a_command_its_call_and_its_peer_run_at_both_sizes(tmp_path):
    def trial(size, out):
        assert not os.listdir(out)
        command, peer = (["touch", tmp_path / f"{name}-{size}"] for name in ("command", "peer"))
        return commands.Trial(command, (tmp_path / f"call-{size}").touch, peer)

    assert commands.row_of(commands.Case("touch", trial, (1, 11)), 0.5, 1)[0] == "touch"
    assert sorted(os.listdir(tmp_path)) == [f"{name}-{size}" for name in ("call", "command", "peer") for size in (1, 6)]


def test_a_padded_header_changes_no_read(aligned, polished):
    padded = replace(aligned, absent_drafts=7).tiled(1)
    with pysam.AlignmentFile(padded.subreads[0]) as bam:
        assert bam.nreferences == 4 + 7
    assert [read.sequence for read in gatejax.polish(padded.subreads, padded.ccs)] == [r.sequence for r in polished]
