import subprocess
import sys
from functools import partial

import jax
import numpy as np
import pytest

from gatejax.consensus.call.network import Network, _probabilities
from gatejax.consensus.call.windows import blank_windows, cut_windows, place_windows, space_molecule
from gatejax.consensus.train.labels import take
from gatejax.dna.sequences import encode
from gatejax.nn import Gate


@pytest.fixture(scope="module")
def zmws(simulate, model):
    def windows(seed, passes):
        molecule = simulate(seed, length=1500, passes=passes).molecule
        spaced = space_molecule(encode(molecule.draft.sequence), molecule.passes, model.prior, model.settings, 60)
        return cut_windows(spaced, place_windows(spaced, model.config, model.settings), molecule.sn, 30)

    return [windows(seed, passes) for seed, passes in enumerate([3, 9, 4, 3])]


@pytest.fixture(scope="module")
def network(model):
    return Network(model.config, model.params)


def test_it_gives_what_the_trained_module_gives(zmws, network, model):
    logits = jax.jit(Gate(model.config).apply)({"params": model.params}, zmws[1])
    np.testing.assert_allclose(network(zmws)[1], jax.nn.softmax(logits), rtol=1e-3, atol=1e-7)


def test_a_window_has_the_same_bits_whatever_its_batch_and_its_place(zmws, network):
    together = network(zmws)
    for zmw, expected in zip(zmws, together, strict=True):
        assert len(expected) == len(zmw.draft) > 3
        none, last, backwards = network([take(zmw, slice(0)), take(zmw, [-1]), take(zmw, slice(None, None, -1))])
        assert none.shape == (0, 32, 5)
        np.testing.assert_array_equal(last, expected[-1:])
        np.testing.assert_array_equal(backwards, expected[::-1])
    assert network([]) == []


def test_windows_are_cut_and_stitched_without_jax():
    modules = ", ".join(
        f"gatejax.consensus.call.{name}" for name in ("columns", "windows", "stitch", "qualities", "caller")
    )
    subprocess.run([sys.executable, "-c", f"import sys, {modules}; assert 'jax' not in sys.modules"], check=True)


def test_it_names_no_device_and_lowers_for_accelerators_with_every_product_at_full_precision(model):
    inputs = jax.tree.map(np.transpose, model.params), blank_windows(4, model.config.passes, model.config.columns)
    with jax.default_matmul_precision("highest"):
        lowered = jax.export.export(jax.jit(partial(_probabilities, model.config)), platforms=["cuda", "tpu"])(*inputs)
    products = [line for line in lowered.mlir_module().splitlines() if "dot_general " in line]
    assert len(products) > 20 and all("HIGHEST" in line for line in products)
