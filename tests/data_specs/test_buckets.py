"""gs:// paths, with a local folder standing in for the bucket at each library's door."""

import os
from unittest.mock import Mock

import pytest
import tensorflow as tf
from etils.epath import backend, gpath

from data_specs.pipeline import Pipeline
from data_specs.preparation import prepare
from gatejax.cli.extras import allow_cloud_for
from gatejax.consensus.train.presets import TRAINING_PRESETS
from gatejax.errors import GatejaxError
from gatejax.io.storage import locate
from gatejax.pacbio.simulation.run import Run
from gatejax.pacbio.truth.sources import simulated_source
from gatejax.streaming.chunks import Chunk
from gatejax.training import checkpoints
from gatejax.training.datasets.prepared import open_dataset
from gatejax.training.workdir import Workdir

BUCKET = "gs://bucket"


@pytest.fixture
def bucket(tmp_path, monkeypatch):
    def local(path):
        return path.replace(BUCKET, str(tmp_path / "bucket")) if isinstance(path, str) else path

    class Backend:
        def __getattr__(self, name):
            def method(*arguments, **options):
                result = getattr(backend.os_backend, name)(*map(local, arguments), **options)
                return [one.replace(local(BUCKET), BUCKET) for one in result] if name == "glob" else result

            return method

    writer, reader = tf.io.TFRecordWriter, tf.data.TFRecordDataset
    monkeypatch.setattr(gpath._GPath, "_backend", Backend())
    monkeypatch.setattr(tf.io, "TFRecordWriter", lambda path: writer(local(path)))
    monkeypatch.setattr(
        tf.data, "TFRecordDataset", lambda file, **_: reader(tf.strings.regex_replace(file, BUCKET, local(BUCKET)))
    )
    for name in "exists", "isdir", "listdir", "glob", "makedirs", "GFile":
        monkeypatch.setattr(tf.io.gfile, name, Mock(side_effect=AssertionError("would reach the network")))
    monkeypatch.chdir(tmp_path)
    yield tmp_path / "bucket"
    assert [path.name for path in tmp_path.iterdir()] == ["bucket"]  # No local folder named "gs:".


def test_a_dataset_is_written_to_a_bucket_and_read_from_it(bucket):
    prepare(simulated_source(Run(molecules=8, length=400, passes=5), Chunk()), f"{BUCKET}/data/", ["small"])
    assert (bucket / "data" / "chunk-00001-of-00001" / "prepared.json").exists()
    pipeline = Pipeline([open_dataset(f"{BUCKET}/data")], TRAINING_PRESETS["small"])
    assert len(next(pipeline.batches(4, 0, 1, 0)).labels) == 4


def test_orbax_is_given_the_bucket(bucket, monkeypatch):
    monkeypatch.setattr(checkpoints.ocp, "CheckpointManager", manager := Mock())
    workdir = Workdir(f"{BUCKET}/run")
    with workdir.claimed({"seed": 1}, {}):
        checkpoints.Saver(workdir.checkpoints)
    assert os.fspath(manager.call_args.args[0]) == f"{BUCKET}/run/checkpoints"
    assert workdir.read() == ({"seed": 1}, {})


@pytest.mark.parametrize(("path", "barred"), [("data/", "true"), (f"{BUCKET}/data", "false")])
def test_only_a_bucket_lets_googles_libraries_look_for_credentials(path, barred, monkeypatch):
    monkeypatch.delenv("NO_GCE_CHECK")
    allow_cloud_for(["run/", path])
    assert os.environ["NO_GCE_CHECK"] == barred


def test_a_refusal_by_the_bucket_is_a_message(bucket, monkeypatch):
    bucket.mkdir()
    refusal = tf.errors.PermissionDeniedError(None, None, "403")
    monkeypatch.setattr(gpath._GPath, "_backend", Mock(**{"isdir.side_effect": refusal}))
    with pytest.raises(GatejaxError, match=f"{BUCKET}/data: cannot read: 403"):
        open_dataset(f"{BUCKET}/data")


def test_other_addresses_are_refused():
    with pytest.raises(GatejaxError, match="give a local folder or a gs:// path"):
        locate("s3://bucket/data")
