"""Signal that does not name its pore."""

from itertools import islice

import numpy as np
import pytest

from experiments.common.plain_signal import plain_signal
from gatejax import GatejaxError, ReadOutcome
from gatejax.dna.sequences import encode
from gatejax.nanopore.inputs import SignalInputs
from gatejax.nanopore.readers.files import read_signals, signal_files
from gatejax.nanopore.signal.chemistry import Chemistry
from gatejax.nanopore.signal.levels import Levels, shipped_levels
from gatejax.nanopore.signal.pore_detection import Evidence, r9_log_odds
from gatejax.streaming.chunks import Chunk
from tests.nanopore.writing import reads_of, simulated, write

R9, R10 = Chemistry("R9.4.1", "DNA", 4000), Chemistry("R10.4.1", "DNA", 4000)


def first_raws(path, count):
    return [one.raw for one in islice(read_signals(path), count)]


@pytest.fixture(scope="module")
def real_r10(data):
    return [raw[:8000] for raw in first_raws(data / "nanopore" / "r10" / "human.blow5", 8)]


def outcomes(folder, chemistries=(R9,), chunk="1/1"):
    inputs = SignalInputs(signal_files([folder]), chemistries, "model", Chunk.parse(chunk), lambda _: None)
    inputs.survey()
    return {signal.name: outcome for signal, outcome in inputs.signals()}


def test_r10_with_no_metadata_is_refused_unless_the_model_is_for_it(real_r10, tmp_path):
    write(tmp_path / "a.fast5", reads_of(real_r10, tags={}))
    with pytest.raises(GatejaxError, match=r"by its signal is R10.4.1 DNA at 4000 Hz.*Dorado 0.9.6"):
        outcomes(tmp_path)
    for chemistries in ([R10], [R9, R10], [R9._replace(pore="R10.3")]):
        assert set(outcomes(tmp_path, chemistries).values()) == {None}


@pytest.mark.parametrize("tags", [[{}, {}], [{"run_id": "a"}, {"run_id": "b"}]])
def test_unnamed_runs_in_one_folder_are_judged_apart(real_r10, tmp_path, tags):
    ten, nine = reads_of(real_r10[:4], tags=tags[0]), simulated(3, length=400, seed=1, tags=tags[1])
    write(tmp_path / "a.pod5", ten)
    write(tmp_path / "b.pod5", nine)
    assert outcomes(tmp_path) == {one.name: ReadOutcome.OTHER_CHEMISTRY for one in ten} | {
        one.name: None for one in nine
    }


def test_every_chunk_judges_a_run_by_the_same_reads(real_r10, tmp_path):
    """The run's later reads, each in a file of its own, would give the other answer."""
    write(tmp_path / "0.fast5", simulated(1, seed=2))
    reads = [*simulated(3, length=400, seed=1, tags={"run_id": "a"}), *reads_of(real_r10, tags={"run_id": "a"})]
    for number, read in enumerate(reads, 10):
        write(tmp_path / f"{number}.fast5", [read])
    chunks = [outcomes(tmp_path, chunk=f"{number}/4") for number in range(1, 5)]
    assert [outcome for chunk in chunks for outcome in chunk.values()] == [None] * 12


@pytest.mark.parametrize("name", ["r9_validation/many_runs.blow5", "r9_train/sars_cov_2.blow5"])
def test_each_real_r9_read_is_taken_for_r9(data, name):
    scores = [r9_log_odds(raw) for raw in first_raws(data / "nanopore" / name, 19)]
    assert None not in scores and min(scores) > 0.12


@pytest.mark.parametrize("gc", [0.15, 0.5, 0.8])
def test_the_pore_is_told_whatever_the_composition(data, gc):
    r10 = Levels.of(np.load(data / "nanopore" / "levels" / "r10.4.1_9mer.npz")["current.mean"])
    rng = np.random.default_rng(0)
    for levels in (shipped_levels(), r10):
        evidence = Evidence()
        for template in rng.choice(4, (4, 300), p=np.array([1 - gc, gc, gc, 1 - gc]) / 2).astype(np.uint8):
            evidence.add(plain_signal(template, levels, rng))
        assert evidence.reads and evidence.is_r10 == (levels is r10)


@pytest.mark.parametrize("unit", ["A", "AT", "GAA", "GATA", "CCCTT", "ATTCC", "TTAGGG"])
def test_r9_reads_of_nothing_but_a_tandem_repeat_are_not_taken_for_r10(unit):
    rng, evidence = np.random.default_rng(0), Evidence()
    for _ in range(10):
        evidence.add(plain_signal(encode((unit * 600)[:600]), shipped_levels(), rng))
    assert not evidence.is_r10


def test_short_flat_and_stalled_signals_say_nothing():
    strand, noise = simulated(1, length=400)[0].raw, np.random.default_rng(0).normal(200, 8, 4000).astype(np.int16)
    for raw in (strand[:1400], np.full(4000, 500, np.int16), noise, np.append(strand[:1700], noise[:600])):
        assert r9_log_odds(raw) is None
