import pytest

from experiments.fuzz import failures, targets


@pytest.fixture(scope="module")
def parsers(tmp_path_factory):
    return targets(tmp_path_factory.mktemp("fuzz"))


def test_no_parser_fails_but_by_a_message(parsers):
    rounds = {title: 10 if target.path.name == "model.json" else 100 for title, target in parsers.items()}
    assert [(title, *one) for title, count in rounds.items() for one in failures(parsers[title], range(count))] == []
