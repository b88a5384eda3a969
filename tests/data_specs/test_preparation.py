import importlib
import json
import re
import shutil
from dataclasses import asdict, replace

import jax
import numpy as np
import pytest
import tensorflow as tf
import tensorflow_datasets as tfds

import data_specs
import gatejax
from data_specs.builders import SimulatedPacbioWindows
from data_specs.preparation import prepare
from gatejax.consensus.call.model import initial_params, to_frozen
from gatejax.consensus.call.network import Network
from gatejax.consensus.call.windows import NO_SKIPPING
from gatejax.consensus.train.presets import TRAINING_PRESETS
from gatejax.consensus.train.validation_molecules import ValidationMolecules, read_validation_molecules
from gatejax.errors import GatejaxError
from gatejax.pacbio.simulation.run import Run
from gatejax.pacbio.truth.sources import real_source, simulated_source
from gatejax.streaming.chunks import Chunk
from gatejax.training.datasets.prepared import check_disjoint, open_dataset
from tests.helpers import damage, windows_in

RUN = Run(molecules=8, length=400, passes=5)


def prepare_real(folder, output, truth="truth.fasta", subreads="subreads_to_ccs.bam"):
    with real_source(folder / subreads, folder / "ccs.bam", folder / truth, None, None, Chunk()) as source:
        return prepare(source, output)


@pytest.mark.parametrize("subreads", ["subreads_to_ccs.bam", "subreads.bam"])
@pytest.mark.parametrize("name", ["small", "paper"])
def test_training_and_polishing_give_the_network_the_same_windows(name, subreads, data, model, tmp_path, monkeypatch):
    folder, preset, given = data / "pacbio" / "hg002_train", TRAINING_PRESETS[name], []
    manifest = prepare_real(folder, tmp_path, subreads=subreads)

    def listen(network, zmws):
        given.extend(dict(zip(zmw._fields, window, strict=True)) for zmw in zmws for window in zip(*zmw, strict=True))
        return [np.ones((len(zmw.draft), config.columns + config.padding, 5), np.float32) for zmw in zmws]

    monkeypatch.setattr(Network, "__call__", listen)
    config = replace(preset.config, layers=0)
    shapes = jax.eval_shape(lambda: initial_params(config, 0))
    params = jax.tree.map(lambda leaf: np.zeros(leaf.shape, np.float32), shapes)
    frozen = to_frozen(
        replace(model, config=config, settings=preset.settings, params=params, skipping=NO_SKIPPING), [], {}
    )
    gatejax.polish(folder / subreads, folder / "ccs.bam", model=frozen, threads=1, min_quality=0)

    stored = windows_in(tmp_path, name)
    assert len(stored) == sum(manifest.windows[name]["kept"].values()) > 300
    by_draft = {}
    for window in given:
        by_draft.setdefault(window["draft"].tobytes(), []).append(window)
    for window in stored:
        fields = window.keys() - {"molecule", "position", "labels"}
        assert any(
            all(np.array_equal(window[field][: len(one[field])], one[field][: len(window[field])]) for field in fields)
            for one in by_draft[window["draft"].tobytes()]
        )


def test_a_builder_works_as_any_of_tfds_and_documents_its_features(model, tmp_path):
    builder = SimulatedPacbioWindows(
        source=simulated_source(RUN, Chunk()), prior=model.prior, config="small", data_dir=tmp_path
    )
    builder.download_and_prepare(download_config=tfds.download.DownloadConfig(try_download_gcs=False))
    read = tfds.builder_from_directory(builder.data_dir)
    assert read.info.full_name == "simulated_pacbio_windows/small/1.0.0"
    assert all(feature.doc.desc for feature in read.info.features.values())
    assert next(iter(read.as_dataset(split="train_8")))["votes"].shape == (8, 30, 5)


def test_accelerators_are_hidden_from_tensorflow(monkeypatch):
    hidden = []
    monkeypatch.setattr(tf.config, "set_visible_devices", lambda devices, kind: hidden.append((devices, kind)))
    importlib.reload(data_specs)
    assert hidden == [([], "GPU"), ([], "TPU")]


def test_chunks_and_threads_change_no_window(tmp_path):
    prepare(simulated_source(RUN, Chunk()), tmp_path / "whole", ["small"], threads=1)
    for number in (1, 2, 3):
        if number > 1:
            with pytest.raises(GatejaxError, match=f"lacks {4 - number} of its 3 chunks, first {number}/3"):
                open_dataset(tmp_path / "chunks")
        prepare(simulated_source(RUN, Chunk(number, 3)), tmp_path / "chunks", ["small"], Chunk(number, 3), threads=3)
    np.testing.assert_equal(windows_in(tmp_path / "chunks", "small"), windows_in(tmp_path / "whole", "small"))


def test_a_finished_chunk_is_never_replaced_and_an_unfinished_one_is_never_read(tmp_path):
    def run(chunk, seed=0):
        prepare(simulated_source(replace(RUN, seed=seed), chunk), tmp_path, ["small"], chunk)

    run(Chunk(1, 2))
    for chunk, cause in [(Chunk(1, 2), "already prepared"), (Chunk(), "already holds a dataset in 2 chunks")]:
        with pytest.raises(GatejaxError, match=cause):
            run(chunk)
    with pytest.raises(GatejaxError, match=r"was made from .* seed 0.* not from .* seed 1"):
        run(Chunk(2, 2), seed=1)
    (first := tmp_path / "chunk-00001-of-00002").rename(tmp_path / "elsewhere")  # As if both ran at once.
    run(Chunk(2, 2), seed=1)
    (tmp_path / "elsewhere").rename(first)
    with pytest.raises(GatejaxError, match=r"mixes .* seed 0.* with .* seed 1"):
        open_dataset(tmp_path)
    (tmp_path / "chunk-00002-of-00002" / "prepared.json").unlink()
    with pytest.raises(GatejaxError, match="was never finished"):
        open_dataset(tmp_path)
    run(Chunk(2, 2))
    assert len(open_dataset(tmp_path)) == 2


def test_a_chunk_that_is_being_written_is_left_alone(tmp_path):
    def intrude(done, total):
        with pytest.raises(GatejaxError, match="another run is writing it"):
            prepare(simulated_source(RUN, Chunk()), tmp_path)

    manifest = prepare(simulated_source(RUN, Chunk()), tmp_path, ["small"], progress=intrude)
    assert len(windows_in(tmp_path, "small")) == sum(manifest.windows["small"]["kept"].values())


def test_reads_that_were_prepared_twice_are_refused_and_other_simulations_are_not(data, tmp_path):
    folder = data / "pacbio" / "hg002_train"
    prepare_real(folder, tmp_path / "real" / "a")
    prepare_real(folder, tmp_path / "real" / "b", "truth_to_ccs.bam", "subreads.bam")
    with pytest.raises(GatejaxError, match=r"real/a and .*real/b: both hold m54238"):
        check_disjoint(open_dataset(tmp_path / "real"))
    for seed in 0, 1:
        prepare(simulated_source(replace(RUN, seed=seed), Chunk()), tmp_path / "made" / str(seed), ["small"])
    check_disjoint(parts := open_dataset(tmp_path / "made"))
    with pytest.raises(GatejaxError, match="both hold"):
        check_disjoint(parts + open_dataset(tmp_path / "made" / "1"))


def test_a_newer_format_is_refused_by_name(dataset, tmp_path):
    path = next(shutil.copytree(dataset, tmp_path / "new").glob("*/prepared.json"))
    path.write_text(json.dumps({"format_version": 2}))
    with pytest.raises(GatejaxError, match="has format version 2, and this gatejax reads up to 1"):
        open_dataset(tmp_path / "new")


def test_a_truth_that_nothing_maps_to_leaves_no_dataset(data, run, tmp_path):
    with pytest.raises(GatejaxError, match="4 dropped: not mapped to the truth; is the truth from this sample"):
        prepare_real(run, tmp_path, data / "pacbio" / "hg002_train" / "truth.fasta")
    assert not list(tmp_path.glob("chunk*"))


def test_the_report_accounts_for_every_molecule(data, tmp_path):
    report = str(prepare_real(data / "pacbio" / "hg002_train", tmp_path))
    assert re.match(
        r"Split by region.*\n +6  molecules\n +3    labelled\n +1    dropped: fewer than three passes\n"
        r" +2    dropped: not mapped to the truth\n +\d+  windows for the small preset\n",
        report,
    )


def test_validation_molecules_come_back_whole_or_not_at_all(tmp_path):
    molecules, keeper = [task() for task in simulated_source(RUN, Chunk()).tasks], ValidationMolecules(tmp_path, 1000)
    for one in molecules:
        keeper.add(one)
    (name,) = keeper.flush()
    np.testing.assert_equal(
        *([asdict(one) for one in some] for some in (read_validation_molecules(tmp_path / name), molecules[:3]))
    )
    damage(tmp_path)
    with pytest.raises(GatejaxError, match=name):
        list(read_validation_molecules(tmp_path / name))
