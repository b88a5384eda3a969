"""Signal as people really keep it: damaged, mixed, archived and renamed."""

import bz2
import csv
import gzip
import json
import lzma
import sqlite3
import tarfile
import tempfile
import zipfile
from dataclasses import replace
from datetime import UTC, datetime

import h5py
import pod5
import pytest

import gatejax
from gatejax import GatejaxError, ReadOutcome
from gatejax.evaluation.concordance import count_errors
from gatejax.nanopore import inputs
from gatejax.nanopore.readers.damage import DamagedFileError
from gatejax.nanopore.readers.files import read_signals, signal_files
from gatejax.nanopore.signal.chemistry import Chemistry
from gatejax.nanopore.train.labels import Dropped
from gatejax.nanopore.train.sources import real_source
from gatejax.pacbio.inputs import open_inputs
from gatejax.streaming.chunks import Chunk
from gatejax.training.datasets.splits import splitter_by_parity
from tests.helpers import header, records
from tests.nanopore.writing import FORMATS, R9, R10, simulated, write

MODEL = [Chemistry("R9.4.1", "DNA", 4000)]
READS = simulated(4)
NAMES = [read.name for read in READS]


def sorted_out(*paths):
    """Returns each read's name and reason to be skipped, the damaged files, and the notices."""
    notices = []
    found = inputs.SignalInputs(signal_files(paths), MODEL, "model", Chunk(), notices.append)
    found.survey()
    return [(signal.name, outcome) for signal, outcome in found.signals()], found.damaged, notices


def with_garbled_read(path):
    """Writes `READS`, and overwrites some bytes of the second one's stored signal."""
    content = bytearray(write(path, READS).read_bytes())
    if path.suffix == ".fast5":
        with h5py.File(path) as file:
            place = file[f"read_{NAMES[1]}/Raw/Signal"].id.get_chunk_info(0).byte_offset
    elif path.suffix == ".pod5":
        place = content.index(pod5.vbz_compress_signal(READS[1].raw).tobytes())
    else:
        place = len(content) * 2 // 5
    content[place : place + 8] = b"garbled!"
    path.write_bytes(content)
    return path


@pytest.mark.parametrize("kind", FORMATS)
def test_a_garbled_read_costs_that_read_alone_and_one_chunk_counts_it(tmp_path, kind):
    reads, damaged, notices = sorted_out(path := with_garbled_read(tmp_path / f"a.{kind}"))
    assert [outcome for _, outcome in reads] == [None, ReadOutcome.DAMAGED, None, None]
    assert [name for name, outcome in reads if not outcome] == [NAMES[0], *NAMES[2:]]
    assert not damaged and len(notices) == 1 and f"{path}: is damaged at read" in notices[0]
    assert sum(bool(one.damage) for number in (1, 2, 3) for one in read_signals(path, Chunk(number, 3).holds)) == 1


@pytest.mark.parametrize("kind", FORMATS)
def test_a_read_with_no_sample_rate_is_damaged_and_does_not_hide_a_sound_copy(tmp_path, kind):
    write(tmp_path / f"a.{kind}", [replace(READS[0], rate=0)])
    with pytest.raises(GatejaxError, match="sample rate of 0"):
        sorted_out(tmp_path)
    write(tmp_path / f"b.{kind}", READS[:1])
    assert sorted_out(tmp_path)[0] == [(NAMES[0], ReadOutcome.DAMAGED), (NAMES[0], None)]


@pytest.mark.parametrize("kind", FORMATS)
def test_a_read_with_no_calibration_is_called_and_given_no_picoamperes(tmp_path, kind):
    path = write(tmp_path / f"a.{kind}", [replace(READS[0], digitisation=0.0), replace(READS[1], raw=READS[0].raw)])
    gatejax.basecall(path, tmp_path / "out.bam", decoder="ctc")
    bare, whole = records(tmp_path / "out.bam")
    assert count_errors(bare.query_sequence, whole.query_sequence) <= 0.05 * whole.query_length
    assert [(bare.has_tag(tag), whole.has_tag(tag)) for tag in ("sm", "sd", "sv")] == [(False, True)] * 3


@pytest.mark.parametrize("kind", FORMATS)
def test_other_chemistries_and_rates_in_one_file_are_skipped_even_if_they_come_first(tmp_path, kind):
    mixed = [replace(READS[0], tags=R10), replace(READS[1], rate=6024), READS[2], replace(READS[3], rate=6024)]
    reads, damaged, notices = sorted_out(write(tmp_path / f"a.{kind}", mixed))
    rate = ReadOutcome.OTHER_SAMPLE_RATE
    assert [outcome for _, outcome in reads] == [ReadOutcome.OTHER_CHEMISTRY, rate, None, rate]
    assert not damaged and len(notices) == 2 and "Dorado 0.9.6" in notices[0] and "6024 Hz" in notices[1]


@pytest.mark.parametrize("kind", FORMATS)
def test_a_run_of_another_pore_is_refused_after_one_read_of_each_file(tmp_path, monkeypatch, kind):
    for name in "ab":
        write(tmp_path / f"{name}.{kind}", [replace(read, tags=R10, rate=5000) for read in READS])
    looked_at = []
    monkeypatch.setattr(
        inputs, "read_signals", lambda path: read_signals(path, lambda name: not looked_at.append(name))
    )
    with pytest.raises(GatejaxError, match=rf"a.{kind}: is R10.4.1 DNA at 5000 Hz, but .*; Dorado calls it$"):
        sorted_out(tmp_path)
    assert looked_at == [NAMES[0]] * 2


@pytest.mark.parametrize(
    ("chemistry", "advice"),
    [("R10.4.1 DNA at 4000 Hz", "Dorado 0.9.6"), ("R9.4.1 RNA at 3012 Hz", "Dorado 0.9.6"),
     ("RP4 RNA at 4000 Hz", "Dorado calls"), ("unknown DNA at 5000 Hz", "if it is R10.4.1, Dorado calls"),
     ("R10.3 DNA at 4000 Hz", "Guppy"), ("R9.4.1 DNA at 6024 Hz", "Guppy")],
)  # fmt: skip
def test_a_refusal_names_the_basecaller_to_use(chemistry, advice):
    assert advice in Chemistry.parse(chemistry).advice()


@pytest.mark.filterwarnings("ignore:.*counted and skipped")
def test_chunks_with_nothing_to_call_merge_and_the_table_has_every_read(tmp_path):
    with_garbled_read(tmp_path / "in" / "a.pod5")
    write(tmp_path / "in" / "b.fast5", simulated(12, seed=1, tags=R10, end_reason="unblock_mux_change"))
    options = {"inputs": tmp_path / "in", "decoder": "ctc"}
    whole = gatejax.basecall(output=tmp_path / "whole.bam", sequencing_summary=tmp_path / "rows.txt", **options)
    assert whole.outcomes == {ReadOutcome.CALLED: 3, ReadOutcome.DAMAGED: 1, ReadOutcome.OTHER_CHEMISTRY: 12}
    assert not whole.damaged and sum(line.startswith("@RG") for line in header(tmp_path / "whole.bam")) == 1
    rows = csv.DictReader((tmp_path / "rows.txt").read_text().splitlines(), delimiter="\t")
    ends = ["signal_positive", "unknown", "signal_positive", "signal_positive", *["unblock_mux_change"] * 12]
    assert [row["end_reason"] for row in rows] == ends

    paths = [tmp_path / f"{number}.bam" for number in range(1, 5)]
    parts = [gatejax.basecall(output=path, chunk=f"{path.stem}/4", **options) for path in paths]
    assert any(part.outcomes and not part.reads for part in parts)
    for path in tmp_path.glob("?.bam.summary.json"):  # An earlier release's summary lacks the newer outcomes.
        stored = json.loads(path.read_text())
        path.write_text(json.dumps(stored | {"outcomes": {key: n for key, n in stored["outcomes"].items() if n}}))
    assert gatejax.merge(paths, tmp_path / "merged.bam").outcomes == whole.outcomes


@pytest.mark.filterwarnings("ignore:.*counted and skipped")
def test_a_run_resumes_past_skipped_reads(tmp_path):
    write(tmp_path / "in" / "a.fast5", simulated(2, seed=1, rate=6024))
    with_garbled_read(tmp_path / "in" / "b.blow5")

    def run(name, **options):
        output, table = tmp_path / f"{name}.fastq", tmp_path / f"{name}.txt"
        summary = gatejax.basecall(tmp_path / "in", output, decoder="ctc", sequencing_summary=table, **options)
        return summary, output.read_text(), table.read_text()

    def stop(done, _):
        if done == 4:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run("resumed", progress=stop)
    assert (tmp_path / "resumed.fastq.journal").exists()
    assert run("resumed", resume=True) == run("whole")


def test_labelling_drops_damaged_reads_and_uncalled_ones_of_other_chemistries(signal_run, tmp_path):
    with_garbled_read(tmp_path / "a.pod5")
    write(tmp_path / "b.fast5", simulated(1, length=1000, seed=1, tags=R10))
    calls = lambda: iter([(NAMES[1], "ACGT")])  # noqa: E731
    with real_source([tmp_path], signal_run / "reference.fasta", calls, None, splitter_by_parity, Chunk()) as source:
        results = [task() for task in source.tasks]
    assert len(results) == 5 and (results[1], results[4]) == (Dropped.NO_SIGNAL, Dropped.NO_CALL)


@pytest.mark.parametrize("kind", FORMATS)
def test_a_suffix_may_be_in_any_case_and_end_reasons_have_minknows_names(tmp_path, kind):
    ends = ["signal_positive", "unblock_mux_change", "signal_negative", "mux_change"]
    path = write(tmp_path / f"a.{kind}", [replace(read, end_reason=end) for read, end in zip(READS, ends, strict=True)])
    for name in (f"B.{kind.upper()}", f"c.{kind.title()}"):
        signals = list(read_signals(path := path.rename(tmp_path / name)))
        assert [(one.file, one.end_reason) for one in signals] == [(name, end) for end in ends]


def test_an_end_reason_that_lost_its_enumeration_is_named_only_if_it_has_one_meaning(tmp_path):
    with h5py.File(path := write(tmp_path / "a.fast5", READS), "r+") as file:
        for name, code in zip(NAMES, (3, 4, 5), strict=False):
            file[f"read_{name}/Raw"].attrs.create("end_reason", code, dtype="u1")
        del file[f"read_{NAMES[3]}/Raw"].attrs["end_reason"]
    assert [one.end_reason for one in read_signals(path)] == ["unblock_mux_change", *["unknown"] * 3]


@pytest.mark.parametrize(
    ("acquired", "start"),
    [(datetime(2021, 3, 4, tzinfo=UTC), "2021-03-04T00:00:02.000+00:00"),
     (datetime(1970, 1, 1, tzinfo=UTC), "2017-07-14T02:40:02.000+00:00")],
)  # fmt: skip
def test_a_pod5s_reads_start_from_its_acquisition_unless_that_is_unset(tmp_path, acquired, start):
    path = write(
        tmp_path / "a.pod5", [replace(READS[0], tags=R9 | {"exp_start_time": "1500000000"})], acquired=acquired
    )
    gatejax.basecall(path, tmp_path / "out.bam", decoder="ctc")
    assert records(tmp_path / "out.bam")[0].get_tag("st") == start


@pytest.mark.parametrize("kind", FORMATS)
def test_a_file_that_was_cut_anywhere_says_so(tmp_path, kind):
    content = write(tmp_path / f"whole.{kind}", READS).read_bytes()
    for length in (3, 30, len(content) * 2 // 3, len(content) - 5, len(content) - 1):
        (path := tmp_path / f"{length}.{kind}").write_bytes(content[:length])
        with pytest.raises(DamagedFileError, match=f"{path.name}: is damaged: it is cut short") as caught:
            list(read_signals(path))
        assert ("pod5 recover" in str(caught.value)) == (kind == "pod5")


@pytest.mark.parametrize(
    ("kind", "edit", "name", "cause"),
    [("pod5", lambda _: b"", "a.pod5", "it is empty"), ("fast5", gzip.compress, "a.fast5", "must end in .fast5.gz"),
     ("blow5", bytes, "a.slow5", "must end in .blow5"),
     ("slow5", lambda text: text.replace(b"\n", b"\r\n"), "a.slow5", "Windows line ends")],
)  # fmt: skip
def test_a_file_that_is_not_what_its_name_says_is_told_apart_from_a_cut_one(tmp_path, kind, edit, name, cause):
    (tmp_path / name).write_bytes(edit(write(tmp_path / f"whole.{kind}", READS).read_bytes()))
    with pytest.raises(DamagedFileError, match=cause):
        list(read_signals(tmp_path / name))


def pack(archive, files):
    """Returns an archive of the kind that its name says. `files` maps its members' names to paths."""
    archive.parent.mkdir(exist_ok=True)
    if (suffix := archive.suffix.lower()) == ".zip":
        with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as out:
            for name, path in files.items():
                out.write(path, name)
    else:
        with tarfile.open(archive, "w:" + {".tar": "", ".tgz": "gz"}.get(suffix, suffix[1:])) as out:
            for name, path in files.items():
                out.add(path, name)
    return archive


@pytest.mark.parametrize("name", ["b.fast5.tar", "b.tar.gz", "b.TGZ", "b.tar.bz2", "b.tar.xz", "b.Zip"])
def test_an_archive_is_read_in_a_folder_or_alone_past_a_damaged_member(tmp_path, monkeypatch, name):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    (notes := tmp_path / "notes").write_text("not signal")
    inner = pack(tmp_path / "inner.tar", {"3.pod5": write(tmp_path / "3.pod5", READS[2:])})
    files = {"run/._2.fast5": notes, "run/bad.fast5": notes, "../2.FAST5": write(tmp_path / "2.fast5", READS[1:2])}
    archive = pack(tmp_path / "in" / name, files | {"notes.txt": notes, "inner.tar": inner})
    write(tmp_path / "in" / "a.fast5", READS[:1])
    reads, damaged, _ = sorted_out(tmp_path / "in")
    assert reads == [(name, None) for name in NAMES] and sorted_out(archive)[0] == reads[1:]
    assert len(damaged) == 1 and damaged[0].startswith(f"{archive}/run/bad.fast5: is damaged")
    assert not list(scratch.iterdir())


@pytest.mark.parametrize(
    ("kind", "suffix", "module"), [("fast5", "gz", gzip), ("pod5", "xz", lzma), ("slow5", "bz2", bz2)]
)
def test_a_compressed_file_is_read(tmp_path, kind, suffix, module):
    content = write(tmp_path / f"a.{kind}", READS).read_bytes()
    (path := tmp_path / f"a.{kind}.{suffix}").write_bytes(module.compress(content))
    assert sorted_out(path) == ([(name, None) for name in NAMES], [], [])


@pytest.mark.parametrize("name", ["a.tar", "a.tgz", "a.zip"])
def test_a_cut_archive_is_named_even_if_the_cut_falls_between_members(tmp_path, name):
    archive = pack(tmp_path / name, {f"{n}.fast5": write(tmp_path / f"{n}.fast5", READS[n : n + 1]) for n in (0, 1)})
    content, lengths = archive.read_bytes(), [archive.stat().st_size * 3 // 5]
    if name == "a.tar":
        with tarfile.open(archive) as whole:
            lengths.append(whole.getmembers()[1].offset)
    for length in lengths:
        archive.write_bytes(content[:length])
        with pytest.raises(DamagedFileError, match=f"{name}: is damaged, cut short"):
            list(read_signals(archive))


def test_an_archive_of_other_things_is_passed_over_and_one_that_cannot_be_opened_is_named(tmp_path):
    (notes := tmp_path / "notes").write_text("not signal")
    with pytest.raises(GatejaxError, match="holds no file of signal"):
        signal_files([pack(tmp_path / "fastq.tgz", {"a.fastq": notes})])
    write(tmp_path / "a.fast5", READS)
    notes.rename(tmp_path / "more.7z")
    reads, damaged, _ = sorted_out(tmp_path)
    assert len(reads) == 4 and len(damaged) == 1 and "more.7z: may hold signal" in damaged[0]


def test_a_temporary_folder_that_cannot_take_a_member_stops_the_run_and_is_named(tmp_path, monkeypatch):
    archive = pack(tmp_path / "a.tar", {"a.fast5": write(tmp_path / "a.fast5", READS)})
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    with pytest.raises(GatejaxError, match=r"temporary folder .* set TMPDIR") as caught:
        sorted_out(archive)
    assert not isinstance(caught.value, DamagedFileError)


@pytest.fixture
def small_temporary_folder(monkeypatch):
    """SQLite reports a database that has reached its limit as it does a full disk."""

    def connect(*arguments, real=sqlite3.connect, **options):
        (database := real(*arguments, **options)).execute("PRAGMA max_page_count = 2")
        return database

    monkeypatch.setattr(sqlite3, "connect", connect)


@pytest.mark.usefixtures("small_temporary_folder")
def test_a_temporary_folder_that_fills_with_names_is_named(tmp_path):
    path = write(tmp_path / "a.pod5", simulated(150, length=20))
    with pytest.raises(GatejaxError, match=r"temporary folder \(database or disk is full\); set TMPDIR"):
        sorted_out(path)


def test_polishing_names_a_full_temporary_folder_too(run, small_temporary_folder):
    with (
        pytest.raises(GatejaxError, match=r"temporary folder \(database or disk is full\); set TMPDIR"),
        open_inputs([run / "subreads.bam"], run / "ccs.bam"),
    ):
        pass
