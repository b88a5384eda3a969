import csv
import json
from html.parser import HTMLParser

import pytest

import gatejax
from tests.evaluation.planting import fastq, plant, read
from tests.helpers import GATEJAX, call

NAMES = ["<script>alert(1)</script>", '=HYPERLINK("x")', "$\\frac$&amp;\x1b[2J"]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.sources, self.text = set(), [], ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_command_writes_a_self_contained_report_in_which_names_stay_text(tmp_path, genome, reference):
    def reads(errors):
        return [read(f"{name} np:i:{3 + at}", plant(genome[:3000], mismatches=errors)) for at, name in enumerate(NAMES)]

    files = fastq(tmp_path / "new.fastq", reads(1)), fastq(tmp_path / "<u>old.fastq", reads(4))
    options = "--reference", reference, "--baseline", files[1], "-o", tmp_path / "out", "--title", "<em>Run 7"
    done = call(*GATEJAX, "evaluate", files[0], *options, "--label", "\x1b[2Jnew")
    assert done.returncode == 0 and "-75.0%" in done.stdout and "\x1b" not in done.stdout and "Warn" not in done.stderr

    page = Page(tmp_path / "out" / "report.html")
    assert not page.tags & {"script", "u", "em", "link"}
    assert all(text in page.text for text in [*NAMES[:2], "$\\frac$&amp;\\x1b", "<u>old.fastq", "<em>Run 7", "-75.0%"])
    assert len(page.sources) == 10 and all(source.startswith("data:image/svg+xml") for source in page.sources)
    assert json.loads((tmp_path / "out" / "summary.json").read_text())["comparison"]["errors"]["errors"]["reads"] == 3
    with (tmp_path / "out" / "reads.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    assert [(row["set"], row["errors"]) for row in rows] == [("reads", "1")] * 3 + [("baseline", "4")] * 3
    assert (rows[1]["read"], rows[1]["passes"], rows[1]["identity"]) == ("'" + NAMES[1], "4", "0.9996667")
    assert not any(str(tmp_path) in path.read_text() for path in (tmp_path / "out").iterdir())


@pytest.mark.filterwarnings("error")
def test_one_perfect_read_with_no_qualities_has_a_report_that_a_failed_run_leaves_whole(tmp_path, genome, reference):
    reads, folder = [read("one", genome[:2000]), read("junk", "AC" * 50)], tmp_path / "out"
    result = gatejax.evaluate(reads, reference, folder, baseline=reads)
    before = {path.name: path.read_bytes() for path in folder.iterdir()}
    assert json.loads(before["summary.json"]) == result.summary and result.summary["reads"]["accuracy"]["q"] is None
    assert (
        b"\tjunk\tunmapped\t100\t\t" in before["reads.tsv"]
        and "Base qualities" not in Page(folder / "report.html").text
    )
    with pytest.raises(gatejax.GatejaxError, match="maps"):
        gatejax.evaluate(reads[1:], reference, folder)
    with pytest.raises(gatejax.GatejaxError, match="also an input"):
        gatejax.evaluate(reads, reference, folder, regions=folder / "reads.tsv")
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == before
