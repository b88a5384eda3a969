import gzip
import json
import os
import shutil
import sys
from pathlib import Path

import pysam
import pytest

import gatejax
from gatejax.pacbio.bam.pbi import read_column
from tests.helpers import ROOT, call, header, records


def polish(run, output, chunk="1/1", **options):
    gatejax.polish(run / "subreads_to_ccs.bam", run / "ccs.bam", output, chunk=chunk, evidence_only=True, **options)
    return output


def reads_in(path):
    if path.suffix == ".bam":
        return [one.to_string() for one in records(path)]
    return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()


def summary_of(path):
    return json.loads(Path(f"{path}.summary.json").read_text())


@pytest.mark.parametrize(
    ("part", "whole"), [("bam", "bam"), ("fq.gz", "fastq"), ("fasta", "fa.gz"), ("fq.gz", "fq.gz")]
)
def test_chunks_in_any_order_merge_into_an_unbroken_run(run, tmp_path, part, whole):
    chunks = [polish(run, tmp_path / f"{number}.{part}", f"{number}/5", threads=number) for number in (4, 1, 5, 3, 2)]
    unbroken, merged = polish(run, tmp_path / f"unbroken.{whole}"), tmp_path / f"merged.{whole}"
    (left := tmp_path / f".{merged.name}.0123abcd.partial").touch()  # By a merge that was killed.
    assert gatejax.merge(chunks, merged).reads == 4 and not left.exists()
    assert reads_in(merged) == reads_in(unbroken) and summary_of(merged) == summary_of(unbroken)
    if whole == "bam":
        assert header(merged)[:-1] == header(unbroken) and "ID:gatejax-merge" in header(merged)[-1]
        assert next(read_column(tmp_path / "merged.bam.pbi", "zmw")).tolist() == [0, 1, 2, 3]


def test_basecalled_chunks_merge_too(signal_run, tmp_path):
    paths = {chunk: tmp_path / f"{chunk.replace('/', '-')}.bam" for chunk in ("1/1", "1/2", "2/2")}
    for chunk, path in paths.items():
        gatejax.basecall(signal_run, path, decoder="ctc", chunk=chunk)
    gatejax.merge([paths["2/2"], paths["1/2"]], merged := tmp_path / "merged.bam")
    assert sorted(reads_in(merged)) == sorted(reads_in(paths["1/1"])) and summary_of(merged) == summary_of(paths["1/1"])
    assert not list(tmp_path.glob("*.pbi"))


def edited(path, edit):
    path.write_bytes(edit(path.read_bytes()))
    return path


BAD = {
    "missing 1 of 2 chunks: 2": lambda run, one, two: [one],
    "1.fq: is chunk 1/2 again": lambda run, one, two: [one, two, one],
    "another run .* min_quality 10, not 20": lambda run, one, two: [one, polish(run, two, "2/2", min_quality=10)],
    "another run .* chunks 3, not 2": lambda run, one, two: [one, polish(run, two, "2/3")],
    "another run .* inputs": lambda run, one, two: [
        one,
        gatejax.polish(run / "subreads.bam", run / "ccs.bam", two, chunk="2/2", evidence_only=True) and two,
    ],
    "is FASTA, and .* would be FASTQ": lambda run, one, two: [one, polish(run, two.with_suffix(".fa"), "2/2")],
    "2.fq: holds 1 reads": lambda run, one, two: [one, edited(two, lambda text: b"".join(text.splitlines(True)[:4]))],
    "2.fq: the file is truncated": lambda run, one, two: [one, edited(two, lambda text: text[:-5])],
    "should lie beside": lambda run, one, two: [one, shutil.copy(two, two.with_name("copy.fq"))],
    "summary.json: is damaged": lambda run, one, two: (
        edited(Path(f"{two}.summary.json"), lambda text: text[:50]) and [one, two]
    ),
}


@pytest.mark.parametrize("message", BAD)
def test_a_missing_repeated_foreign_or_damaged_chunk_is_refused(run, tmp_path, message):
    chunks = BAD[message](run, *(polish(run, tmp_path / f"{number}.fq", f"{number}/2") for number in (1, 2)))
    before = set(tmp_path.iterdir())
    with pytest.raises(gatejax.GatejaxError, match=message):
        gatejax.merge(chunks, tmp_path / "merged.fq")
    assert set(tmp_path.iterdir()) == before


def with_a_block_spoilt(path):
    edited(path, lambda data: data[:-100] + bytes([data[-100] ^ 1]) + data[-99:])


def with_records_in_the_header_block(path):
    data = gzip.decompress(path.read_bytes())
    with pysam.BGZFile(str(path), "wb") as file:
        file.write(data)


@pytest.mark.parametrize(
    ("suffix", "change", "message"),
    [
        ("bam", with_a_block_spoilt, "truncated or corrupt"),
        ("fq.gz", with_a_block_spoilt, "truncated or corrupt"),
        ("bam", with_records_in_the_header_block, "rewritten by another program"),
        ("fq", lambda path: edited(path, lambda text: text + b"@extra\n"), "truncated or corrupt"),
    ],
)
def test_bytes_that_cannot_be_copied_as_they_are_are_refused(run, tmp_path, suffix, change, message):
    chunks = [polish(run, tmp_path / f"{number}.{suffix}", f"{number}/2") for number in (1, 2)]
    change(chunks[0])
    with pytest.raises(gatejax.GatejaxError, match=f"1.{suffix}: .*{message}"):
        gatejax.merge(chunks, merged := tmp_path / f"merged.{suffix}")
    assert not merged.exists()


def test_a_chunk_is_never_replaced_by_the_merge(run, tmp_path):
    with pytest.raises(gatejax.GatejaxError, match="also an input"):
        gatejax.merge([polish(run, tmp_path / "1.fq")], tmp_path / "1.fq")


def test_the_snakemake_workflow_gives_the_reads_of_an_unbroken_run(run, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    settings = f"inputs={run}/subreads_to_ccs.bam", f"ccs={run}/ccs.bam", "output=my run/hifi.bam", "chunks=2"
    command = "snakemake", "-s", ROOT / "workflow" / "Snakefile", "--cores", "1"
    done = call(*command, "--config", *settings, "options=--evidence-only --min-length 10", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    merged, unbroken = tmp_path / "my run" / "hifi.bam", polish(run, tmp_path / "unbroken.bam", min_length=10)
    assert reads_in(merged) == reads_in(unbroken) and summary_of(merged) == summary_of(unbroken)
