import pytest

from experiments.accuracy.fuzz import failures, targets
from gatejax import GatejaxError


@pytest.fixture(scope="module")
def parsers(tmp_path_factory):
    return targets(tmp_path_factory.mktemp("fuzz"))


def test_no_parser_fails_but_by_a_message(parsers):
    rounds = {title: 10 if target.path.name == "model.json" else 100 for title, target in parsers.items()}
    assert [(title, *one) for title, count in rounds.items() for one in failures(parsers[title], range(count))] == []


@pytest.mark.parametrize(
    ("title", "old", "new"),
    [
        ("SubreadSet", "subreads.bam", "x" * 5000),
        ("SubreadSet", "subreads.bam", "file://["),
        ("polisher", "{", "[" * 100_000),
        ("polisher", '"layers": 2', f'"layers": {2**62}'),
        ("polisher", '"evidence": [[', f'"evidence": [[{10**400}], ['),
        ("basecaller", '"encoder_layers": 7', f'"encoder_layers": {2**62}'),
        ("basecaller", '"stem_width": 20', f'"stem_width": {2**40}'),
        ("basecaller", '"ctc": [', f'"ctc": [{10**400}, '),
    ],
    ids=lambda value: value[:20],
)
def test_what_once_crashed_or_hung_a_parser_is_refused(parsers, title, old, new):
    path = parsers[title].path
    whole = path.read_text()
    path.write_text(whole.replace(old, new, 1))
    try:
        with pytest.raises(GatejaxError):
            parsers[title].parse()
    finally:
        path.write_text(whole)
