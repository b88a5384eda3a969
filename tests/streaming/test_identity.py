"""Journals, summaries and datasets store fingerprints of their inputs, so the values may never change."""

import hashlib

import pytest

from gatejax import GatejaxError
from gatejax.streaming.identity import checksum_of_files, origin_of


@pytest.fixture
def paths(tmp_path):
    """Files that are empty, that are read whole, and that are too large for that."""
    sizes = [0, 1, 5000, 1 << 20, (1 << 20) + 1, 3, 5_000_000]
    for number, size in enumerate(sizes):
        (tmp_path / f"{number}.bam").write_bytes(hashlib.shake_128(b"%d" % number).digest(size))
    return sorted(tmp_path.glob("*.bam"))


def test_a_run_has_the_fingerprint_that_earlier_releases_stored(paths, tmp_path):
    assert checksum_of_files(paths) == "e04d0989e1ddf712"
    assert checksum_of_files([*paths, tmp_path / "gone"], with_names=True) == "f996fd4b81b46d18"


def test_a_dataset_has_the_fingerprint_that_earlier_releases_stored(paths):
    assert origin_of(paths) == "0.bam, 1.bam, 2.bam, 3.bam, 4.bam and 2 more (checksum faeda831)"


def test_a_dataset_names_an_input_that_cannot_be_read(tmp_path):
    with pytest.raises(GatejaxError, match="gone: cannot read: No such file"):
        origin_of([tmp_path / "gone"])
