import shutil
import sys
from collections import Counter

import numpy as np
import pytest

from data_specs import shards
from data_specs.pipeline import Pipeline
from data_specs.preparation import prepare
from gatejax.consensus.train.presets import TRAINING_PRESETS
from gatejax.errors import GatejaxError
from gatejax.pacbio.simulation.run import Run
from gatejax.pacbio.truth.sources import simulated_source
from gatejax.streaming.chunks import Chunk
from gatejax.training.datasets.prepared import open_dataset
from gatejax.training.datasets.splits import Split
from tests.helpers import ROOT, call, damage, windows_in

SMALL = TRAINING_PRESETS["small"]


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """Several depths, in two chunks of many files."""
    folder = tmp_path_factory.mktemp("mixed")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(shards, "SHARD_BYTES", 20_000)
        for chunk in Chunk(1, 2), Chunk(2, 2):
            prepare(simulated_source(Run(molecules=40, length=600), chunk), folder, ["small"], chunk)
    return folder


def pipeline(folder, host=0, hosts=1, preset=SMALL):
    return Pipeline([open_dataset(folder)], preset, host, hosts)


def identities(batch):
    return [row.tobytes() for row in batch.windows.pw]


@pytest.mark.parametrize("name", ["small", "paper"])
def test_a_batch_holds_what_tfds_decodes(name, dataset):
    stored = {window["pw"].tobytes(): window for window in windows_in(dataset, name)}
    batch = next(pipeline(dataset, preset=TRAINING_PRESETS[name]).batches(8, 0, 1, 0))
    for row, identity in enumerate(identities(batch)):
        for field in stored[identity].keys() - {"molecule", "position"}:
            np.testing.assert_array_equal(
                (batch.windows._asdict() | batch._asdict())[field][row], stored[identity][field]
            )


def test_hosts_read_disjoint_windows_of_the_same_shapes_and_miss_none(mixed):
    hosts = [list(pipeline(mixed, host, 3).batches(24, 0, 400, 0)) for host in range(3)]
    assert len({tuple(batch.windows.bases.shape for batch in batches) for batches in hosts}) == 1
    assert len({batch.windows.bases.shape for batch in hosts[0]}) > 2
    seen = [{identity for batch in batches for identity in identities(batch)} for batches in hosts]
    assert len(set.union(*seen)) == sum(map(len, seen)) > 0.97 * pipeline(mixed).size(Split.TRAIN)
    validation = {one for batch, _ in pipeline(mixed).validation_batches(8, 10**6) for one in identities(batch)}
    assert not validation & set.union(*seen)


def test_an_epoch_shows_each_window_once_in_an_order_of_its_own(dataset):
    size = pipeline(dataset).size(Split.TRAIN)
    first, second, other_seed = (
        identities(batch)
        for seed, steps in [(0, 2), (1, 1)]
        for batch in pipeline(dataset).batches(size, seed, steps, 0)
    )
    assert len(set(first)) == size
    assert set(first) == set(second) == set(other_seed)
    assert second != first != other_seed != second


@pytest.mark.parametrize("start", [1, 37, 149])
def test_the_order_follows_from_the_seed_and_the_step(start, mixed):
    whole, resumed = ([*map(identities, pipeline(mixed, 1, 2).batches(32, 5, 150, step))] for step in (0, start))
    assert resumed == whole[start:]


def test_a_pipeline_can_be_dropped_while_it_reads_ahead(dataset):
    script = (
        "from tests.data_specs.test_pipeline import pipeline\n"
        f"windows = pipeline({str(dataset)!r})\n"
        "print(len([next(windows.batches(64, seed, 100, 0)) for seed in range(10)]))"
    )
    assert call(sys.executable, "-c", script, cwd=ROOT).stdout == "10\n"


@pytest.mark.parametrize("limit", [10**6, 20])
def test_validation_counts_the_same_windows_once_on_any_number_of_hosts(limit, mixed):
    def read(hosts):
        shares = [list(pipeline(mixed, host, hosts).validation_batches(4 * hosts, limit)) for host in range(hosts)]
        assert len({tuple(batch.windows.bases.shape for batch, _ in share) for share in shares}) == 1
        return Counter(one for share in shares for batch, mask in share for one in np.array(identities(batch))[mask])

    alone, size = read(1), pipeline(mixed).size(Split.TUNE)
    assert min(limit, size) <= len(alone) == alone.total() <= min(limit + 8, size)
    assert read(7) == alone


@pytest.mark.parametrize("fault", ["flipped", "cut", "emptied", "missing"])
def test_a_damaged_file_is_named(fault, dataset, tmp_path):
    folder = shutil.copytree(dataset, tmp_path / "data")
    path = next(folder.glob("*/*/small/1.0.0/*-train_12.*"))
    if fault == "flipped":
        damage(path.parent)
    elif fault == "missing":
        path.unlink()
    else:
        path.write_bytes(path.read_bytes()[: 30_001 * (fault == "cut")])
    with pytest.raises(GatejaxError, match=path.name):
        list(pipeline(folder).batches(64, 0, 20, 0))
