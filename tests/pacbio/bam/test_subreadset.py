import shutil

import pytest

import gatejax
from gatejax import GatejaxError
from gatejax.pacbio.inputs import open_inputs
from gatejax.pacbio.simulation.run import MOVIE
from tests.helpers import contents, of_zmw, records, rewrite


def subreadset(path, names, filters=(), kind="SubreadSet", encoding="utf-8"):
    entries = "".join(f'<b:ExternalResource ResourceId="{name}"/>' for name in names)
    groups = "".join(
        f"<Filter><b:Properties>{''.join(f'<b:Property {one}/>' for one in own)}</b:Properties></Filter>"
        for own in filters
    )
    text = f'<{kind} xmlns="urn:a" xmlns:b="urn:b"><b:ExternalResources>{entries}</b:ExternalResources>'
    path.write_text(f"{text}<Filters>{groups}</Filters></{kind}>", encoding)
    return path


def where(name, sign, value):
    return f'Name="{name}" Operator="{sign}" Value="{value}"'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_set_is_its_files_by_relative_path_or_by_uri(run, drafted, tmp_path, encoding):
    rewrite(run / "subreads.bam", tmp_path / "a.bam", select=of_zmw(0))
    rest = rewrite(run / "subreads.bam", tmp_path / "b c.bam", select=of_zmw(0, False))
    xml = subreadset(tmp_path / "set.xml", ["a.bam", rest.as_uri()], encoding=encoding)
    assert contents(gatejax.polish(xml)) == contents(drafted)


@pytest.mark.parametrize(
    ("filters", "zmws"),
    [([[where("zm", "=", "[1, 3]")]], [1, 3]), ([[where("zm", "&gt;", 0), where("zmw", "lte", 2)]], [1, 2]),
     ([[where("zm", "==", 0)], [where("zm", "gt", 2)]], [0, 3]), ([[where("rq", "&gt;=", 0.8)]], [0, 1, 2, 3]),
     ([[where("rq", "gt", 0.8)]], []), ([[where("bc", "=", "[1,1]")]], []), ([[]], [0, 1, 2, 3])],
)  # fmt: skip
def test_filters_choose_molecules(run, tmp_path, filters, zmws):
    with open_inputs([subreadset(tmp_path / "set.xml", [run / "subreads.bam"], filters)], None) as inputs:
        assert [int(one.name.split("/")[1]) for one in inputs.molecules()] == zmws


def zmws_of(xml):
    with open_inputs([xml], None) as inputs:
        return {int(one.name.split("/")[1]): len(one.subreads) for one in inputs.molecules()}


@pytest.mark.parametrize("url", ["file://./a.bam", "file://a.bam", "file:a.bam", "file://localhost{}/a.bam"])
def test_a_file_url_may_be_relative(run, tmp_path, url):
    rewrite(run / "subreads.bam", tmp_path / "a.bam", select=of_zmw(2))
    assert list(zmws_of(subreadset(tmp_path / "set.xml", [url.format(tmp_path)]))) == [2]


@pytest.mark.parametrize("brackets", ["{%s}", "[%s]", "(%s)", "%s", "set([%s])"])
@pytest.mark.parametrize(("sign", "zmws"), [("=", [0, 1, 2, 3]), ("!=", [])])
def test_a_list_may_be_in_any_brackets(run, tmp_path, brackets, sign, zmws):
    for name, items in [("movie", f"{MOVIE},other"), ("movie", f"'other', '{MOVIE}'"), ("zm", "0,1,2,3")]:
        xml = subreadset(tmp_path / "set.xml", [run / "subreads.bam"], [[where(name, sign, brackets % items)]])
        assert list(zmws_of(xml)) == zmws


@pytest.mark.parametrize("name", ["qname", "qname_file"])
def test_a_filter_may_name_a_file_of_subreads_or_of_zmws(run, tmp_path, name):
    some = [record.query_name for record in of_zmw(1)(records(run / "subreads.bam"))[:4]]
    (tmp_path / "my names.txt").write_text("\r\n".join([*some, f"{MOVIE}/3", ""]), "utf-8-sig")
    for sign, counts in [("=", {1: 4, 3: 11}), ("!=", {0: 11, 1: 7, 2: 11})]:
        xml = subreadset(tmp_path / "set.xml", [run / "subreads.bam"], [[where(name, sign, "my names.txt")]])
        assert zmws_of(xml) == counts


def test_a_file_may_list_hole_numbers(run, tmp_path):
    (tmp_path / "zmws").write_text("3\n0\n")
    assert list(zmws_of(subreadset(tmp_path / "set.xml", [run / "subreads.bam"], [[where("zm", "in", "zmws")]]))) == [
        0,
        3,
    ]


def test_a_real_barcode_filter(data, tmp_path):
    bam, filters = (
        data / "pacbio" / "formats" / "barcoded.subreads.bam",
        [[where("bc", "=", "[2,2]"), where("bq", "gt", 26)]],
    )
    with open_inputs([subreadset(tmp_path / "set.xml", [bam], filters)], None) as inputs:
        assert [one.name for one in inputs.molecules()] == ["m54008_160219_003234/28901719"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"names": ["gone.bam"]}, "names gone.bam"), ({"names": []}, "names no BAM"),
     ({"kind": "ConsensusReadSet"}, "of a ConsensusReadSet"),
     ({"filters": [[where("qname", "!=", "gone.txt")]]}, "nor a file that is there"),
     ({"filters": [[where("movie", "=", "gone.txt")]]}, "nor a file that is there"),
     ({"filters": [[where("zm", "=", "")]]}, "no value"),
     ({"filters": [[where("cx", "&amp;", 1)]]}, "cannot apply"),
     ({"filters": [[where("zm", "=", 0) + ' Modulo="2"']]}, "cannot apply"), ({"kind": "a b"}, "not a whole XML")],
)  # fmt: skip
def test_a_set_that_cannot_be_followed_is_refused(run, tmp_path, options, cause):
    with pytest.raises(GatejaxError, match=f"set.xml: .*{cause}"):
        gatejax.polish(subreadset(tmp_path / "set.xml", **{"names": [run / "subreads.bam"]} | options))


def test_a_bam_of_the_set_is_not_overwritten(run, tmp_path):
    bam = shutil.copy(run / "subreads.bam", tmp_path)
    with pytest.raises(GatejaxError, match="also an input"):
        gatejax.polish(subreadset(tmp_path / "set.xml", [bam]), None, bam)


def test_a_molecule_that_is_filtered_out_takes_its_draft_with_it(run, tmp_path):
    xml = subreadset(tmp_path / "set.xml", [run / "subreads.bam"], [[where("zm", "=", 2)]])
    assert gatejax.polish(xml, run / "ccs.bam", tmp_path / "out.fq").outcomes == {gatejax.Outcome.POLISHED: 1}
