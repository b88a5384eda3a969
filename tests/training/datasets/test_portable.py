"""Portable files: what they keep, their size limit, and the order in which they are read."""

import json
import zipfile
from collections import Counter

import numpy as np
import pytest

from gatejax.errors import GatejaxError
from gatejax.training.datasets.compaction import compacted, expanded
from gatejax.training.datasets.packing import pack_arrays
from gatejax.training.datasets.portable_file import read_split
from gatejax.training.datasets.portable_pipeline import PortablePipeline
from gatejax.training.datasets.prepared import SIGNAL, open_dataset
from gatejax.training.datasets.splits import Split
from gatejax.training.optimisers import Optimiser
from gatejax.training.requests import Recipe
from tests.helpers import flip_bytes

FEATURES = {"version": 1, "scaling": "any"}


class Plain(Recipe):
    features = FEATURES

    def examples_of(self, batch):
        return batch


PLAIN = Plain(config=None, windows=SIGNAL, optimiser=Optimiser("adam", 1), batch=8, epochs=1)


def numbered(start, end, width=4):
    signal = np.random.default_rng(start).normal(size=(end - start, width)).astype(np.float16)
    return {"number": np.arange(start, end), "signal": signal}


def packed(path, train, validation=None, features=FEATURES, **options):
    pack_arrays(path, train, validation, features=features, chemistries=["a pore"], **options)
    return path


def pipeline(*paths, host=0, hosts=1):
    return PortablePipeline([open_dataset(path) for path in paths], PLAIN, host, hosts)


def numbers(batches):
    return np.array([batch["number"] for batch in batches])


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Two of one shape, and one of another."""
    folder = tmp_path_factory.mktemp("portable")
    return (
        packed(folder / "a.zip", numbered(0, 40), numbered(1000, 1021)),
        packed(folder / "b.zip", numbered(40, 120), compact=False),
        packed(folder / "c.zip", numbered(120, 125, width=6), numbered(1021, 1024, width=6)),
    )


@pytest.mark.parametrize("kind", [np.float16, np.float32, np.int8, np.int64])
@pytest.mark.parametrize("shape", [(7,), (3, 5, 4), (2, 70_000)])
def test_compaction_keeps_every_bit(kind, shape):
    size = np.prod(shape) * np.dtype(kind).itemsize
    array = np.frombuffer(np.random.default_rng(0).bytes(size), kind).reshape(shape)  # With NaNs and infinities.
    back = expanded(compacted(array), array.dtype, shape)
    assert (back.dtype, back.shape, back.tobytes()) == (array.dtype, shape, array.tobytes())


def test_digitised_signal_takes_half_its_size_whatever_its_scaling(tmp_path):
    rng = np.random.default_rng(0)
    counts = (np.repeat(rng.normal(0, 70, (50, 400)), 9, axis=1) + rng.normal(0, 10, (50, 3600))).round()
    signal = ((counts - rng.normal(0, 9, (50, 1))) / rng.uniform(60, 80, (50, 1))).astype(np.float16)
    assert packed(tmp_path / "a.zip", {"signal": signal}).stat().st_size < 0.5 * signal.nbytes


@pytest.mark.parametrize("compact", [True, False])
def test_a_file_keeps_its_examples_and_their_facts(compact, tmp_path):
    train, validation = numbered(0, 2500), numbered(2500, 2510)
    path = packed(tmp_path / "a.zip", train, validation, compact=compact)
    np.testing.assert_equal([read_split(path, "train"), read_split(path, "tune")], [train, validation])
    (part,) = open_dataset(path)
    assert part.manifest.chemistries == ["a pore"]
    assert part.manifest.windows[SIGNAL]["features"] == FEATURES
    assert part.manifest.windows[SIGNAL]["kept"] == {"train": 2500, "tune": 10}
    assert packed(tmp_path / "again.zip", train, validation, compact=compact).read_bytes() == path.read_bytes()


def test_other_examples_have_another_checksum(tmp_path):
    parts = [open_dataset(packed(tmp_path / f"{start}.zip", numbered(start, start + 9)))[0] for start in (0, 1)]
    assert len({part.manifest.windows[SIGNAL]["checksum"] for part in parts}) == 2


@pytest.mark.parametrize("megabytes", [0.05, 0.5])
def test_a_size_limit_thins_evenly_and_spares_the_validation_split(megabytes, tmp_path):
    path = packed(tmp_path / "a.zip", numbered(0, 20_000, 30), numbered(0, 1000, 30), megabytes=megabytes)
    assert 0.94 <= path.stat().st_size / 1e6 / megabytes <= 1
    train, validation = (read_split(path, split)["number"] for split in ("train", "tune"))
    assert np.ptp(np.diff([*train, 20_000])) <= 1
    assert len(validation) == pytest.approx(len(train) / 10, abs=1)


def test_a_limit_that_everything_fits_drops_nothing(tmp_path):
    assert len(read_split(packed(tmp_path / "a.zip", numbered(0, 5000), megabytes=1), "train")["number"]) == 5000


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"megabytes": 1e-4}, "needs at least .* MB"),
        ({"megabytes": 0}, "must be above 0"),
        ({"train": numbered(0, 0)}, "no training or validation examples"),
        ({"train": numbered(0, 9) | {"number": np.arange(8)}}, r"they have \[8, 9\] rows"),
        ({"validation": numbered(0, 9, width=5)}, "differ in their fields or shapes"),
    ],
)
def test_what_cannot_be_packed_leaves_the_old_file(arguments, cause, tmp_path):
    (path := tmp_path / "a.zip").write_text("old")
    with pytest.raises(GatejaxError, match=cause):
        packed(path, **{"train": numbered(0, 9)} | arguments)
    assert [one.read_text() for one in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("compact", [True, False])
@pytest.mark.parametrize(
    "spoil", [flip_bytes, lambda path: path.write_bytes(path.read_bytes()[:-30]), lambda path: path.write_text("")]
)
def test_a_damaged_file_is_named(spoil, compact, tmp_path):
    spoil(path := packed(tmp_path / "a.zip", numbered(0, 900), compact=compact))
    with pytest.raises(GatejaxError, match=r"a\.zip: is damaged, cut short"):
        pipeline(path)


def test_a_newer_format_and_other_features_are_refused_by_name(tmp_path):
    with zipfile.ZipFile(tmp_path / "new.zip", "w") as archive:
        archive.writestr("examples.json", json.dumps({"format_version": 2}))
    with pytest.raises(GatejaxError, match=r"new\.zip: has format version 2"):
        pipeline(tmp_path / "new.zip")
    with pytest.raises(GatejaxError, match=r"a\.zip: was made for other features: scaling other, not any"):
        pipeline(packed(tmp_path / "a.zip", numbered(0, 9), features=FEATURES | {"scaling": "other"}))


def test_an_epoch_mixes_the_files_and_holds_each_example_once(files):
    first, second = numbers(pipeline(*files[:2]).batches(24, 0, 10, 0)).reshape(2, 5, 24)
    assert sorted(first.flat) == sorted(second.flat) == list(range(120))
    assert (first != second).any()
    assert all(batch.min() < 40 <= batch.max() for batch in first)


def test_a_shape_is_drawn_as_often_as_it_is_common(files):
    shapes = Counter(batch["signal"].shape for batch in pipeline(*files).batches(8, 0, 2500, 0))
    assert shapes.keys() == {(8, 4), (8, 6)}
    assert shapes[8, 6] == pytest.approx(100, abs=25)


def test_the_order_follows_from_the_seed_and_the_step_on_any_number_of_hosts(files):
    whole = numbers(pipeline(*files).batches(8, 3, 200, 0))
    assert (numbers(pipeline(*files).batches(8, 4, 200, 0)) != whole).mean() > 0.9
    for start in 1, 15, 137:
        shares = [numbers(pipeline(*files, host=host, hosts=2).batches(8, 3, 200, start)) for host in range(2)]
        np.testing.assert_equal(np.hstack(shares), whole[start:])


@pytest.mark.parametrize("hosts", [1, 4])
def test_validation_takes_each_example_once_in_batches_of_one_size(hosts, files):
    pipelines = [pipeline(*files, host=host, hosts=hosts) for host in range(hosts)]
    shares = [list(one.validation_batches(8, 1000)) for one in pipelines]
    assert {len(share) for share in shares} == {4}
    assert {len(batch["number"]) for share in shares for batch, _ in share} == {8 // hosts}
    seen = [number for share in shares for batch, real in share for number in batch["number"][real]]
    assert sorted(seen) == list(range(1000, 1024))
    assert pipelines[0].size(Split.TUNE) == 24
    assert sum(real.sum() for one in pipelines for _, real in one.validation_batches(8, 8)) == 8
