"""An unexpected exception in a ZMW is counted and named, and ends the run only if it is common."""

import json
import sys

import pysam
import pytest

import gatejax
from gatejax import GatejaxError, Outcome
from gatejax.pacbio.bam import gathering
from gatejax.pacbio.failures import Done, with_few_failures
from gatejax.pacbio.outcomes import Summary, ZmwResult
from gatejax.pacbio.polisher import Polisher
from gatejax.pacbio.zmws import Place
from tests.helpers import call, contents, rewrite

FILLERS = range(1000, 1296)


@pytest.fixture(scope="module")
def subreads(run, tmp_path_factory):
    """300 ZMWs: 296 of one short subread, which cost nothing, and then the four of `run`."""

    def padded(old):
        for zmw in FILLERS:
            line = f"movie/{zmw}/0_40\t4\t*\t0\t255\t*\t*\t0\t0\t{'ACGT' * 10}\t*"
            yield pysam.AlignedSegment.fromstring(line, old[0].header)
        yield from old

    return rewrite(run / "subreads.bam", tmp_path_factory.mktemp("padded") / "subreads.bam", select=padded)


def break_zmws(monkeypatch, zmws, error=None):
    """Makes polishing raise for these ZMWs. Returns the names that it is then asked to polish."""
    names, asked, polish = {f"movie/{zmw}" for zmw in zmws}, [], Polisher.steps

    def broken(polisher, item):
        asked.append(item.name)
        if item.name in names:
            raise error or IndexError("out of\n\tbounds")
        return polish(polisher, item)

    monkeypatch.setattr(Polisher, "steps", broken)
    return asked


def test_one_percent_are_counted_and_named_and_the_rest_are_polished(subreads, drafted, tmp_path, monkeypatch):
    break_zmws(monkeypatch, FILLERS[:3])
    summary = gatejax.polish(subreads, None, tmp_path / "out.fq", table=tmp_path / "rows.tsv")
    assert summary.outcomes == {Outcome.INTERNAL_ERROR: 3, Outcome.FEW_PASSES: 293, Outcome.POLISHED: 4}
    assert (tmp_path / "out.fq").read_text().splitlines()[1::4] == [read.sequence for read in drafted]
    named = json.loads((tmp_path / "out.fq.summary.json").read_text())["internal_errors"]
    rows = [line.split("\t") for line in (tmp_path / "rows.tsv").read_text().splitlines()[1:4]]
    for zmw, line, row in zip(FILLERS[:3], named, rows, strict=True):
        assert (row[0], row[2]) == (f"movie/{zmw}", Outcome.INTERNAL_ERROR)
        assert row[-1].startswith("IndexError at test_failures.py:") and row[-1].endswith(": out of bounds")
        assert line == f"movie/{zmw} ({row[-1]})" and line in str(summary)


@pytest.mark.parametrize("function", [gatejax.polish, gatejax.iter_polished])
def test_without_a_summary_a_warning_names_the_zmw(subreads, drafted, monkeypatch, function):
    break_zmws(monkeypatch, [1000])
    with pytest.warns(RuntimeWarning, match="internal error: movie/1000 .IndexError"):
        assert contents(function(subreads)) == contents(drafted)
    break_zmws(monkeypatch, FILLERS[:4])
    with pytest.warns(RuntimeWarning), pytest.raises(GatejaxError, match="4 of 300 ZMWs"):
        list(function(subreads))


@pytest.mark.parametrize("with_drafts", [False, True])
def test_a_zmw_whose_records_do_not_decode_is_named(run, tmp_path, monkeypatch, with_drafts):
    monkeypatch.setattr(gathering, "subread_of", lambda _: 1 / 0)
    with pytest.raises(GatejaxError, match=r"4 of 4 ZMWs.*The first was \w+/\d+(/ccs)? \(ZeroDivisionError"):
        gatejax.polish(run / "subreads.bam", run / "ccs.bam" if with_drafts else None, tmp_path / "out.fq")


def test_a_common_failure_stops_the_command_early_with_one_line(subreads, tmp_path):
    script = (
        "from gatejax.cli.main import main; from gatejax.pacbio.polisher import Polisher\n"
        "Polisher.steps = lambda *_: {}[7]; main()"
    )
    done = call(sys.executable, "-c", script, "polish", subreads, "-o", "out.bam", cwd=tmp_path)
    assert done.returncode == 1 and done.stderr.count("\n") == 1 and "--resume" not in done.stderr
    assert "102 of 102 ZMWs" in done.stderr and "movie/1000 (KeyError" in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["out.bam.journal"]


def test_a_resumed_run_tries_again_only_the_zmws_that_failed(subreads, tmp_path, monkeypatch):
    failing = [1000, 1007, 1008, 1200]
    for resume in (False, True):
        with monkeypatch.context() as patch, pytest.raises(GatejaxError, match="4 of 300 ZMWs"):
            break_zmws(patch, failing)
            gatejax.polish(subreads, None, tmp_path / "out.fq", resume=resume)
    asked = break_zmws(monkeypatch, [])
    summary = gatejax.polish(subreads, None, tmp_path / "out.fq", resume=True)
    assert asked == [f"movie/{zmw}" for zmw in failing]
    assert summary.outcomes == {Outcome.FEW_PASSES: 296, Outcome.POLISHED: 4}


@pytest.mark.parametrize(
    ("error", "raised"),
    [
        (GatejaxError("bad file"), GatejaxError),
        (KeyboardInterrupt(), KeyboardInterrupt),
        (MemoryError(), MemoryError),
        (RuntimeError("RESOURCE_EXHAUSTED: Out of memory"), MemoryError),
        (OSError(28, "No space left on device"), GatejaxError),
    ],
)
def test_what_is_not_the_zmws_doing_ends_the_run_and_it_resumes(subreads, tmp_path, monkeypatch, error, raised):
    with monkeypatch.context() as patch, pytest.raises(raised):
        break_zmws(patch, [1001])
        break_zmws(patch, [1005], error)
        gatejax.polish(subreads, None, tmp_path / "out.fq", limit=10, threads=3)  # Each ZMW is then a batch.
    asked = break_zmws(monkeypatch, [])
    summary = gatejax.polish(subreads, None, tmp_path / "out.fq", limit=10, resume=True, threads=1)
    assert asked == [f"movie/{zmw}" for zmw in (1001, *range(1005, 1010))]
    assert summary.outcomes == {Outcome.FEW_PASSES: 10}


def results(count, fails):
    outcomes = (Outcome.INTERNAL_ERROR if fails(at) else Outcome.POLISHED for at in range(count))
    return (Done(Place(str(at)), 1, [(ZmwResult(str(at), outcome), None)]) for at, outcome in enumerate(outcomes))


@pytest.mark.parametrize(("burst", "total"), [(100, 0), (500, 50_000)])
def test_failures_at_the_start_do_not_stop_a_run_that_stays_within_one_percent(burst, total):
    assert len(list(with_few_failures(results(50_000, lambda at: at < burst), lambda: total))) == 50_000


def test_two_percent_stop_a_run_long_before_its_end():
    with pytest.raises(GatejaxError, match="200 of 9,951 ZMWs"):
        list(with_few_failures(results(10**6, lambda at: at % 50 == 0), lambda: 0))


def test_merged_summaries_count_every_failure_and_name_the_first_ten():
    merged = Summary()
    for first in (0, 7):
        chunk = Summary()
        for zmw in range(first, first + 7):
            chunk.add(ZmwResult(f"m/{zmw}", Outcome.INTERNAL_ERROR, "Error"))
        merged.absorb({"outcomes": chunk.outcomes, "reads": 0, "bases": 0} | chunk.details())
    assert merged.internal_errors == [f"m/{zmw} (Error)" for zmw in range(10)]
    assert merged.molecules == 14 and "4 more ZMWs" in str(merged)
