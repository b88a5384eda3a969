import numpy as np
import pytest

from gatejax.errors import GatejaxError
from gatejax.streaming.chunks import Chunk
from gatejax.training.datasets.splits import Split, read_split_table, split_of_molecule, splitter_for_assembly

TRAIN, TUNE, TEST = Split


@pytest.mark.parametrize("form", ["chr{}", "{}", "Chr{}", "chr{}_MATERNAL", "HG002#1#chr{}"])
def test_human_names_get_the_papers_split(form):
    names = [*(f"{number:02}" if form == "Chr{}" else number for number in range(1, 23)), "X", "Y"]
    splitter = splitter_for_assembly({form.format(name): 50_000_000 for name in names} | {"chrUn_1": 9, "chrM": 9})
    assert list(splitter.contigs.values()) == [TRAIN] * 18 + [TEST, TEST, TUNE, TUNE, TRAIN, TRAIN]
    assert splitter.of_bases("movie/1", "chrM", 0, 5) is None


@pytest.mark.parametrize(
    ("lengths", "rule"),
    [
        ({f"chr{number}": 10**8 for number in range(1, 20)}, "by region"),  # A mouse.
        ({f"chr{number}": 10**8 for number in range(1, 30)}, "by region"),  # A cow.
        ({str(number): 10**5 for number in range(1, 23)}, "by region"),  # A bacterium in pieces.
        ({f"chr{number}": 10**8 for number in [*range(1, 23), "Z"]}, "by region"),  # A bird.
        ({"chr21": 10**7}, "by region"),
        ({"amplicon": 1500}, "by molecule"),
    ],
)
def test_other_truths_are_split_by_region_or_molecule(lengths, rule):
    assert splitter_for_assembly(lengths).description.startswith(rule)


def test_a_base_has_one_split_whichever_molecule_shows_it():
    splitter = splitter_for_assembly({"a": 123_456, "b": 376_544})
    whole = np.concatenate([splitter.of_bases("m/1", "a", 0, 123_456), splitter.of_bases("m/1", "b", 0, 376_544)])
    assert np.bincount(whole).tolist() == [400_000, 50_000, 50_000]
    assert (splitter.of_bases("m/2", "b", 1000, 90_000) == whole[124_456:214_456]).all()


def test_every_chunk_has_molecules_of_every_split():
    names = [f"movie/{zmw}" for zmw in range(1000)]
    for number in range(1, 11):
        assert {split_of_molecule(name) for name in names if Chunk(number, 10).holds(name)} == set(Split)


@pytest.mark.parametrize(
    "text",
    [
        "a\ttrain\nb\ttune\nc\ttest\n",
        '\ufeffcontig,split\r\n"a",Train\r\n\r\nb,eval\r\n# held out\r\nc,TEST',
        "a \t chr7\nb \t chr22\nc \t chr19\nd \t chrM\n",
        "scaffold,chromosome\na,I\nb,II\nc,III\n",
        "a scaffold_2\nb scaffold_9\nc scaffold_10\n",
    ],
)
def test_a_table_gives_splits_or_chromosomes(text, tmp_path):
    (tmp_path / "table").write_bytes(text.encode())
    assert read_split_table(tmp_path / "table").contigs == {"a": TRAIN, "b": TUNE, "c": TEST}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "names no contig"),
        (b"a train\nb\n", "line 2 has fewer than 2 columns"),
        (b"a train\nb tuen\n", "tuen is not train, tune or test"),
        (b"a train\na test\n", "line 2 gives a as test, after train"),
        (b"a I\nb II\n", "too few chromosomes"),
        ("a train".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_bad_table_is_refused(content, cause, tmp_path):
    (tmp_path / "table").write_bytes(content)
    with pytest.raises(GatejaxError, match=cause):
        read_split_table(tmp_path / "table")


def test_a_table_of_twenty_chromosomes_is_not_taken_for_a_human_one(tmp_path):
    (tmp_path / "table").write_text("".join(f"tig{number} Chr{number:02}\n" for number in range(1, 21)))
    assert list(read_split_table(tmp_path / "table").contigs.values()) == [TRAIN] * 16 + [TUNE] * 2 + [TEST] * 2
