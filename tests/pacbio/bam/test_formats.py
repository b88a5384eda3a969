"""Subreads and drafts as archives and converters leave them, and reads that only look like subreads."""

import gzip
import http.server
import os
import threading
import uuid
from array import array

import pysam
import pytest

import gatejax
from gatejax import GatejaxError
from gatejax.pacbio.truth.sources import real_source
from gatejax.streaming.chunks import Chunk
from tests.helpers import contents, drop_tags, of_zmw, records, rewrite, with_header

HEADERS = {
    "bam2fastq": "{name}",
    "sra": "SRR1.{number} {name} length=99",
    "ena": "ERR1.{number} {name}/1",
    "ena without accession": "{name}/1",
}


def as_text(reads, path, form="sra"):
    text = ""
    for number, read in enumerate(reads, 1):
        header, bases = HEADERS.get(form, form).format(name=read.query_name, number=number), read.query_sequence
        text += (
            f"@{header}\n{bases}\n+{header}\n{'!' * len(bases)}\n" if ".fq" in path.name else f">{header}\n{bases}\n"
        )
    path.write_bytes(gzip.compress(text.encode()) if path.suffix == ".gz" else text.encode())
    return path


def as_sam(source, path):
    text = "".join(f"{record.to_string()}\n" for record in records(source)).encode()
    path.write_bytes(gzip.compress(text) if path.suffix == ".gz" else text)
    return path


def as_cram(source, path, *options):
    pysam.view("-C", "-o", str(path), *options, str(source), catch_stdout=False)
    return path


def in_chunks(*inputs):
    return [read for number in (1, 2, 3) for read in gatejax.polish(*inputs, chunk=f"{number}/3")]


@pytest.fixture(scope="module")
def bare(run, tmp_path_factory):
    """The reads from a BAM that holds no more than a FASTQ does."""
    path = tmp_path_factory.mktemp("bare") / "bare.bam"
    reads = contents(gatejax.polish(rewrite(run / "subreads.bam", path, drop_tags("pw", "ip", "sn", "cx"))))
    assert len(reads) == 4
    return reads


@pytest.mark.parametrize(("form", "name"), [*zip(HEADERS, ["a.fq", "a.fq.gz", "a.fa.gz", "a.fa"], strict=True)])
def test_subreads_may_be_text(run, bare, tmp_path, form, name):
    assert contents(gatejax.polish(as_text(records(run / "subreads.bam"), tmp_path / name, form))) == bare


def test_text_subreads_may_be_in_several_files_and_chunks(run, bare, tmp_path):
    every = records(run / "subreads.bam")
    parts = {"a.fq.gz": of_zmw(0)(every), "none.fq": [], "b.fa": of_zmw(0, False)(every)}
    assert contents(in_chunks([as_text(part, tmp_path / name) for name, part in parts.items()])) == bare


def test_text_subreads_can_be_resumed(run, bare, tmp_path):
    def stop(done, _):
        if done == 2:
            raise KeyboardInterrupt

    subreads = as_text(records(run / "subreads.bam"), tmp_path / "a.fq.gz")
    with pytest.raises(KeyboardInterrupt):
        gatejax.polish(subreads, None, tmp_path / "out.bam", progress=stop, resume=True)
    gatejax.polish(subreads, None, tmp_path / "out.bam", resume=True)
    assert [(one.query_name, one.query_sequence) for one in records(tmp_path / "out.bam")] == [one[:2] for one in bare]


def test_text_subreads_can_be_labelled(run, tmp_path):
    subreads = as_text(records(run / "subreads.bam"), tmp_path / "a.fq.gz")
    with real_source(subreads, None, run / "truth.fasta", None, None, Chunk()) as source:
        assert [len(task().molecule.passes) >= 9 for task in source.tasks] == [True] * 4


@pytest.mark.parametrize("form", ["sra", "ena", "ena without accession"])
def test_drafts_from_an_archive_take_the_instruments_names(run, polished, tmp_path, form):
    drafts = as_text(records(run / "ccs.bam"), tmp_path / "ccs.fa.gz", form)
    assert contents(gatejax.polish(run / "subreads_to_ccs.bam", drafts)) == contents(polished)
    subreads = as_text(records(run / "subreads.bam"), tmp_path / "a.fq", form)
    assert [read.name for read in in_chunks(subreads, drafts)] == [read.name for read in polished]


def test_drafts_keep_the_accessions_that_subreads_were_aligned_to(run, polished, tmp_path):
    numbers = iter(range(1, 5))
    aligned = with_header(
        run / "subreads_to_ccs.bam",
        tmp_path / "a.bam",
        lambda line: [f"@SQ\tSN:SRR1.{next(numbers)}\t{line.split()[2]}" if line[:3] == "@SQ" else line],
    )
    reads = gatejax.polish(aligned, as_text(records(run / "ccs.bam"), tmp_path / "ccs.fa"))
    assert {read.name: read.sequence for read in reads} == {f"SRR1.{n + 1}": polished[n].sequence for n in range(4)}


@pytest.mark.parametrize("form", ["{number}", "SRR1.{number} {number} length=9", "ERR1.{number} {number}/1"])
def test_reads_whose_zmw_is_lost_are_refused_with_what_to_download(run, tmp_path, form):
    subreads, drafts = (
        as_text(records(run / f"{name}.bam"), tmp_path / f"{name}.fq", form) for name in ("subreads", "ccs")
    )
    (sam := tmp_path / "a.sam").write_text("1\t4\t*\t0\t255\t*\t*\t0\t0\tACGT\t*\n")
    for inputs in [
        (subreads, None),
        (subreads, run / "ccs.bam"),
        (run / "subreads.bam", drafts),
        (sam, run / "ccs.bam"),
    ]:
        with pytest.raises(GatejaxError, match=r"ZMW is lost.*download the run's original BAM"):
            gatejax.polish(*inputs)


def test_text_that_cannot_serve_names_the_cause(run, tmp_path):
    every = records(run / "subreads.bam")
    whole = as_text(every, tmp_path / "a.fq.gz")
    (tmp_path / "cut.fq.gz").write_bytes(whole.read_bytes()[:-3000])
    causes = {
        tmp_path / "cut.fq.gz": "not a whole|truncated",
        as_text(records(run / "ccs.bam"), tmp_path / "b.fq"): "holds CCS reads",
        as_text(every[::2] + every[1::2], tmp_path / "c.fa"): "not together; make a BAM",
    }
    for path, cause in causes.items():
        with pytest.raises(GatejaxError, match=f"{path.name}: .*({cause})"):
            gatejax.polish(path, min_passes=60)
    with pytest.raises(GatejaxError, match=r"no kinetics.*FASTQ never"):
        gatejax.polish(whole, hifi_kinetics=True)


@pytest.mark.parametrize(("source", "name"), [("subreads.bam", "a.sam.gz"), ("subreads_to_ccs.bam", "a.sam")])
def test_sam_needs_no_header(run, polished, tmp_path, source, name):
    subreads = as_sam(run / source, tmp_path / name)
    assert contents(in_chunks(subreads)) == contents(gatejax.polish(run / source))
    assert contents(gatejax.polish(subreads, as_sam(run / "ccs.bam", tmp_path / "ccs.sam"))) == contents(polished)


@pytest.mark.parametrize(("convert", "lost"), [(as_sam, 9), (as_cram, 38), (as_cram, 999)])
def test_a_cut_sam_or_cram_is_refused(run, tmp_path, convert, lost):
    path = convert(run / "subreads.bam", tmp_path / "a")
    path.write_bytes(path.read_bytes()[:-lost])
    with pytest.raises(GatejaxError, match="a: the file is truncated"):
        gatejax.polish(path)


def test_cram_gives_the_reads_that_bam_does(run, drafted, polished, tmp_path):
    assert contents(in_chunks(as_cram(run / "subreads.bam", tmp_path / "a.cram"))) == contents(drafted)
    reference = as_text(records(run / "ccs.bam"), tmp_path / "ccs.fa", "bam2fastq")
    options = ["-T", str(reference), "--output-fmt-option", "embed_ref=1"]
    aligned = as_cram(run / "subreads_to_ccs.bam", tmp_path / "b.cram", *options)
    reference.unlink()
    assert contents(gatejax.polish(aligned, as_cram(run / "ccs.bam", tmp_path / "ccs.cram"))) == contents(polished)


@pytest.fixture
def server():
    """A local web server's address, and the requests that it has had."""
    requests = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_error(404)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as listener:
        threading.Thread(target=listener.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{listener.server_port}", requests
        listener.shutdown()


def test_a_reference_is_read_from_this_machine_and_never_downloaded(run, polished, tmp_path, monkeypatch, server):
    url, requests = server
    reference = as_text(records(run / "ccs.bam"), tmp_path / "ccs.fa", "bam2fastq")
    aligned = as_cram(run / "subreads_to_ccs.bam", tmp_path / "a.cram", "-T", str(reference))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("REF_PATH", f"{tmp_path}/%s:{url}/%s")
    monkeypatch.delenv("REF_CACHE", raising=False)
    assert contents(gatejax.polish(aligned, run / "ccs.bam")) == contents(polished)
    reference.unlink()
    with pytest.raises(GatejaxError, match=r"a\.cram: the reference of this CRAM is not on this machine"):
        gatejax.polish(aligned, run / "ccs.bam")
    assert (requests, os.environ["REF_PATH"]) == ([], f"{tmp_path}/%s:{url}/%s")
    with pysam.AlignmentFile(str(aligned)) as plain, pytest.raises(OSError):
        next(plain)
    assert requests  # Left alone, htslib does ask.


def renamed(run, folder, name_of, platform=None, qualities=False):
    """The aligned subreads, with nothing of PacBio's left."""

    def edit(record):
        record.query_name, record.tags = name_of(record.query_name), []
        record.query_qualities = array("B", (at % 30 for at in range(record.query_length))) if qualities else None

    groups = [f"@RG\tID:run\tPL:{platform}"] if platform else []
    edited = rewrite(run / "subreads_to_ccs.bam", folder / "a.bam", edit)
    return with_header(edited, folder / "b.bam", lambda line: groups if line[:3] == "@RG" else [line])


def accession(name):
    return f"SRR1.{uuid.uuid5(uuid.NAMESPACE_OID, name).int % 10**9}"


@pytest.mark.parametrize(
    ("name_of", "platform", "cause"),
    [(lambda name: str(uuid.uuid5(uuid.NAMESPACE_OID, name)), None, "holds nanopore reads"),
     (accession, "ONT", "holds nanopore reads"), (accession, None, "may not be a PacBio subread")],
)  # fmt: skip
def test_nanopore_reads_aligned_to_drafts_are_refused(run, tmp_path, name_of, platform, cause):
    with pytest.raises(GatejaxError, match=f"b.bam: .*{cause}"):
        gatejax.polish(renamed(run, tmp_path, name_of, platform, qualities=True), run / "ccs.bam")


@pytest.mark.parametrize(
    ("name_of", "platform", "qualities"), [(str, None, True), (accession, "PACBIO", True), (accession, None, False)]
)
def test_aligned_subreads_need_only_one_sign_of_pacbio(run, tmp_path, name_of, platform, qualities):
    reads = gatejax.polish(renamed(run, tmp_path, name_of, platform, qualities), run / "ccs.bam")
    assert [read.rq > 0.99 for read in reads] == [True] * 4
