"""Each read stays with its sample and library, however the read groups were renamed."""

import pytest

import gatejax
from gatejax.pacbio.bam.headers import GroupKey, description_of, expected_groups, fields_of, group_id, strand_of
from gatejax.pacbio.bam.pbi import index_path, write_index
from gatejax.pacbio.simulation.run import MOVIE
from tests.helpers import call, header, need_programs, records, rewrite, with_header

SUBREADS = group_id(GroupKey(MOVIE), "SUBREAD")
EXPECTED = {0: ("A", "libA"), 1: ("A", "libA"), 2: ("B", "libB"), 3: ("B", "libB")}


def regrouped(source, target, groups, unit=MOVIE):
    """Keeps the ZMWs of the samples in `groups`, which gives each sample's ID."""

    def sample(record):
        return EXPECTED[record.get_tag("zm")][0]

    tagged = rewrite(
        source,
        target.with_suffix(".old"),
        lambda record: record.set_tag("RG", groups[sample(record)]),
        lambda old: [record for record in old if sample(record) in groups],
    )
    lines = [f"@RG\tPL:PACBIO\tID:{group}\tPU:{unit}\tSM:{name}\tLB:lib{name}" for name, group in groups.items()]
    return with_header(tagged, target, lambda line: lines if line[:3] == "@RG" else [line])


def check(path, strands=("",)):
    lines = fields_of(header(path), "@RG")
    groups, found = {group["ID"]: group for group in lines}, {}
    assert len(groups) == len(lines)
    for record in records(path):
        group, strand = groups[record.get_tag("RG")], strand_of(record.query_name)
        assert description_of(group).get("STRAND") == {"": None, "fwd": "FORWARD", "rev": "REVERSE"}[strand]
        found[record.get_tag("zm"), strand] = group.get("SM"), group.get("LB")
    assert found == {(zmw, strand): sample for zmw, sample in EXPECTED.items() for strand in strands}


def polish(subreads, ccs, output, **options):
    gatejax.polish(subreads, ccs, output, evidence_only=True, min_quality=0, **options)
    return output


@pytest.mark.parametrize("unit", [MOVIE, "unit1"])
@pytest.mark.parametrize("ids", [("A", "my B/1"), ("00000001", "00000002"), (SUBREADS, f"{SUBREADS}-1A2B3C4D")])
def test_two_samples_in_one_file(run, tmp_path, ids, unit):
    subreads = regrouped(run / "subreads.bam", tmp_path / "a.bam", dict(zip("AB", ids, strict=True)), unit)
    check(polish(subreads, None, tmp_path / "out.bam"))


@pytest.mark.parametrize(("name", "unit"), [("1", "unit1"), (SUBREADS, MOVIE)])
def test_two_files_may_use_one_id_for_two_samples(run, tmp_path, name, unit):
    files = [regrouped(run / "subreads.bam", tmp_path / f"{one}.bam", {one: name}, unit) for one in "AB"]
    check(polish(files, None, tmp_path / "out.bam"))
    assert len(fields_of(header(tmp_path / "out.bam"), "@RG")) == 2


@pytest.mark.parametrize("by_strand", [False, True])
@pytest.mark.parametrize("drafts", ["none", "text", "plain", "renamed"])
def test_samples_last_through_drafts_strands_chunks_and_merge(run, tmp_path, drafts, by_strand):
    subreads = regrouped(run / "subreads.bam", tmp_path / "a.bam", {"A": "a", "B": "b"}, "unit1")
    write_index(subreads, index_path(subreads))
    (tmp_path / "ccs.fa").write_text(
        "".join(f">{r.query_name}\n{r.query_sequence}\n" for r in records(run / "ccs.bam"))
    )
    renamed = regrouped(run / "ccs.bam", tmp_path / "ccs.bam", {"A": "x", "B": "y"}, "unit2")
    ccs = {"none": None, "text": tmp_path / "ccs.fa", "plain": run / "ccs.bam", "renamed": renamed}[drafts]
    chunks = [polish(subreads, ccs, tmp_path / f"{n}.bam", chunk=f"{n}/2", by_strand=by_strand) for n in (1, 2)]
    gatejax.merge(chunks, tmp_path / "out.bam")
    check(tmp_path / "out.bam", ("fwd", "rev") if by_strand else ("",))


@pytest.mark.parametrize("ccs", [None, "ccs.bam"])
@pytest.mark.parametrize("group", [f"ID:{SUBREADS}\tPU:{MOVIE}", "ID:mine"])
def test_a_new_header_alone_gives_the_sample(run, tmp_path, group, ccs):
    lines = [f"@RG\t{group}\tSM:A"]
    subreads = with_header(
        run / "subreads.bam", tmp_path / "a.bam", lambda line: lines if line[:3] == "@RG" else [line]
    )
    output = polish(subreads, ccs and run / ccs, tmp_path / "out.bam")
    samples = {one["ID"]: one.get("SM") for one in fields_of(header(output), "@RG")}
    assert [samples[record.get_tag("RG")] for record in records(output)] == ["A"] * 4


def test_pbbam_reads_the_new_groups(run, tmp_path):
    need_programs("pbindex")
    subreads = regrouped(run / "subreads.bam", tmp_path / "a.bam", {"A": "sample/A", "B": "b"})
    assert call("pbindex", polish(subreads, None, tmp_path / "out.bam")).returncode == 0


def test_split_and_whole_zmws_need_three_groups_for_each_source(run):
    subreads, strands = header(run / "subreads.bam"), {GroupKey(MOVIE, "fwd"), GroupKey(MOVIE, "rev")}
    assert expected_groups([], subreads, None, False, hd_finder=True) == {GroupKey(MOVIE), *strands}
    assert expected_groups(header(run / "ccs.bam"), subreads, set(), False, hd_finder=True) == strands
