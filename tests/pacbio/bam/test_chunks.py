import shutil

import pysam
import pytest

import gatejax
from gatejax import GatejaxError
from gatejax.pacbio.bam import chunks as chunking
from gatejax.pacbio.bam import pbi
from gatejax.pacbio.bam.pbi import index_path, write_index
from tests.helpers import contents, of_zmw, records, rewrite


def chunks(count, *inputs, **options):
    return [contents(gatejax.polish(*inputs, chunk=f"{number + 1}/{count}", **options)) for number in range(count)]


def indexed(path):
    write_index(path, index_path(path))
    return path


@pytest.mark.parametrize("form", ["indexed", "plain", "text", "two files"])
def test_chunks_are_the_whole_run_in_order(run, drafted, tmp_path, monkeypatch, form):
    source = run / "subreads.bam"
    if form == "indexed":
        monkeypatch.setattr(chunking, "_from_records", None)
        monkeypatch.setattr(pbi, "_BLOCK", 11)  # A ZMW's records, so that one starts with a block.
    elif form == "plain":
        source = shutil.copy(source, tmp_path)
    elif form == "text":
        (source := tmp_path / "in.sam").write_text(pysam.view("-h", str(run / "subreads.bam")))
    else:
        source = [indexed(rewrite(source, tmp_path / f"{keep}.bam", select=of_zmw(0, keep))) for keep in (True, False)]
    whole = contents(drafted)
    assert chunks(3, source) == [whole[:2], whole[2:3], whole[3:]]


def test_more_chunks_than_molecules_leave_some_empty(run):
    assert sorted(map(len, chunks(6, run / "subreads.bam", evidence_only=True))) == [0, 0, 1, 1, 1, 1]


@pytest.mark.parametrize("name", ["subreads.bam", "subreads_to_ccs.bam"])
def test_a_draft_without_subreads_falls_to_the_last_chunk(run, tmp_path, name):
    inputs = indexed(rewrite(run / name, tmp_path / name, select=of_zmw(0, False))), run / "ccs.bam"
    whole = contents(gatejax.polish(*inputs))
    assert chunks(2, *inputs) == [whole[:2], whole[2:]]
    assert whole[-1][0].endswith("/0/ccs")


def test_a_chunk_reads_nothing_of_the_others(data, tmp_path):
    source = data / "pacbio" / "sequel2" / "subreads.bam"
    content = bytearray(source.read_bytes())
    content[200_000:200_100] = bytes(100)
    (damaged := tmp_path / "in.bam").write_bytes(content)
    shutil.copy(index_path(source), index_path(damaged))
    options = {"chunk": "10/15", "evidence_only": True}
    assert [read.name for read in gatejax.polish(damaged, **options)] == ["m64011_190228_190319/20/ccs"]


@pytest.mark.parametrize("with_index", [False, True])
def test_a_molecule_that_lies_in_two_chunks_is_refused(run, tmp_path, with_index):
    source = rewrite(run / "subreads.bam", tmp_path / "in.bam", select=lambda old: old[5:] + old[:5])
    with pytest.raises(GatejaxError, match="ZMW 0 are not together"):
        gatejax.polish(indexed(source) if with_index else source, chunk="1/2")


@pytest.mark.parametrize("fault", ["shorter", "longer", "cut", "not an index"])
def test_an_index_of_another_file_is_refused_by_chunks_alone(run, tmp_path, fault):
    whole, part = (rewrite(run / "subreads.bam", tmp_path / name, select=select)
                   for name, select in [("a.bam", None), ("b.bam", of_zmw(3, False))])  # fmt: skip
    source, other = (part, whole) if fault == "shorter" else (whole, part)
    index = index_path(indexed(other)).read_bytes()
    index_path(source).write_bytes({"cut": index[:60], "not an index": b"words"}.get(fault, index))
    with pytest.raises(GatejaxError, match=r"\.pbi: .*run pbindex again"):
        gatejax.polish(source, chunk="1/2")
    assert len(gatejax.polish(source, progress=lambda *_: None)) == len(records(source)) // 11


def test_foreign_drafts_are_refused_in_any_chunk(run, tmp_path):
    (tmp_path / "ccs.fa").write_text(">other/1/ccs\nACGT\n")
    with pytest.raises(GatejaxError, match="another run"):
        gatejax.polish(run / "subreads.bam", tmp_path / "ccs.fa", chunk="1/2")


def test_a_file_given_twice_or_a_molecule_in_two_files_is_refused(run, tmp_path):
    with pytest.raises(GatejaxError, match="given twice"):
        gatejax.polish([run / "subreads.bam"] * 2)
    with pytest.raises(GatejaxError, match="earlier input"):
        gatejax.polish([run / "subreads.bam", shutil.copy(run / "subreads.bam", tmp_path)])
