import numpy as np
import pytest

from gatejax.dna.sequences import decode


@pytest.fixture(scope="session")
def genome():
    return decode(np.random.default_rng(0).integers(4, size=12_000).astype(np.uint8))


@pytest.fixture
def reference(tmp_path, genome):
    (path := tmp_path / "reference.fasta").write_text(f">chr1 a contig\n{genome}\n")
    return path
