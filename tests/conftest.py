import os
from pathlib import Path

import numpy as np
import pytest

import gatejax
from gatejax.consensus.call.model import from_frozen
from gatejax.dna.genomes import random_template
from gatejax.nanopore.signal.simulation import write_signal_run
from gatejax.pacbio.simulation.chemistry import measured_chemistries
from gatejax.pacbio.simulation.molecules import simulate_molecule
from gatejax.pacbio.simulation.run import Run, write_run
from gatejax.pacbio.truth.sources import simulated_source
from gatejax.streaming.chunks import Chunk


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("GATEJAX_DATA"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs the real reads: set GATEJAX_DATA")
    return Path(os.environ["GATEJAX_DATA"])


@pytest.fixture(scope="session")
def model():
    return from_frozen(gatejax.load_model())


@pytest.fixture(scope="session")
def run(tmp_path_factory):
    """A folder with a simulated run of four molecules. Tests must not change it."""
    folder = tmp_path_factory.mktemp("run")
    write_run(Run(molecules=4, length=1500, passes=9, seed=1), folder)
    return folder


@pytest.fixture(scope="session")
def polished(run):
    reads = gatejax.polish(run / "subreads_to_ccs.bam", run / "ccs.bam")
    assert len(reads) == 4
    return reads


@pytest.fixture(scope="session")
def drafted(run):
    """The reads of `run` from its subreads alone."""
    reads = gatejax.polish(run / "subreads.bam")
    assert len(reads) == 4
    return reads


@pytest.fixture(scope="session")
def signal_run(tmp_path_factory):
    """A folder with six simulated nanopore reads. Tests must not change it."""
    folder = tmp_path_factory.mktemp("signal")
    write_signal_run(folder, reads=6, length=1500, contigs=[], seed=0)
    return folder


@pytest.fixture(scope="session")
def dataset(tmp_path_factory):
    """Simulated windows for `small` and `paper`, all of one depth, so that a network compiles once."""
    from data_specs.preparation import prepare

    folder = tmp_path_factory.mktemp("dataset")
    prepare(simulated_source(Run(molecules=30, length=800, passes=10), Chunk()), folder)
    return folder


@pytest.fixture(scope="session")
def simulate():
    chemistries = measured_chemistries()

    def molecule(seed=0, length=1200, passes=9, template=None):
        rng = np.random.default_rng(seed)
        template = random_template(length, rng) if template is None else template
        return simulate_molecule(f"movie/{seed}", template, passes, chemistries, rng)

    return molecule
