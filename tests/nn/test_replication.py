import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np

import gatejax
from gatejax.consensus.call import model as polisher
from gatejax.consensus.call.network import Network
from gatejax.consensus.call.windows import blank_windows
from gatejax.nanopore.call import model as basecaller
from gatejax.nanopore.call.decoding import ChunkCaller, batch_size
from gatejax.nn.replication import Inference, shard, unshard
from tests.helpers import ROOT


def test_every_device_runs_its_part_and_threads_compile_once_at_full_precision():
    traced = []

    def affine(scale, weights, batch):
        traced.append((batch[0].shape, jax.config.jax_default_matmul_precision))
        return scale * batch[0] @ weights["kernel"] + batch[1]

    rng = np.random.default_rng(0)
    kernel, batches = rng.normal(size=(3, 3)).astype(np.float32), rng.normal(size=(8, 2, 6, 3)).astype(np.float32)
    run = Inference(affine, 2.0, {"kernel": kernel})
    with ThreadPoolExecutor(4) as threads:
        results = list(threads.map(lambda batch: unshard(run(shard(tuple(batch)))), batches))
    np.testing.assert_allclose(results, 2 * batches[:, 0] @ kernel + batches[:, 1], atol=1e-5)
    assert traced == [((3, 3), "highest")]


def test_two_arrays_and_no_weights_are_both_dealt_out():
    run = Inference(lambda _, weights, batch: batch[0] @ batch[1], None, ())
    assert run((np.ones((2, 3), np.float32), np.float32([[1, 2, 3], [4, 5, 6]]))).tolist() == [6, 15]


def outputs():
    """Returns the unrounded results of both shipped networks, on more than one batch for each of two devices."""
    rng, zmws = np.random.default_rng(0), [blank_windows(25, passes, 30) for passes in (3, 11, 6)]
    for zmw in zmws:
        for values, low, high in [(zmw.bases, 0, 5), (zmw.pw, 0, 40), (zmw.strand, 1, 3), (zmw.votes, -99, 99)]:
            values[:] = rng.integers(low, high, values.shape)
    gate, halcyon = (
        polisher.from_frozen(gatejax.load_model()),
        basecaller.from_frozen(gatejax.load_model("halcyon-r9-small")),
    )
    chunks, size = list(np.repeat(rng.normal(size=(20, 300)), 10, 1).astype(np.float32)), batch_size()
    caller = ChunkCaller(halcyon, "crf", halcyon.beam_width)
    calls = [call for start in range(0, len(chunks), size) for call in caller(chunks[start : start + size])]
    return jax.tree.leaves((Network(gate.config, gate.params)(zmws), calls))


def test_both_networks_give_the_same_bits_on_one_device_as_on_two(tmp_path):
    script = (
        "import pickle, sys, tests.nn.test_replication as test; pickle.dump(test.outputs(), open(sys.argv[1], 'wb'))"
    )
    one_device = os.environ | {"JAX_NUM_CPU_DEVICES": "1"}
    subprocess.run([sys.executable, "-c", script, tmp_path / "one"], check=True, cwd=ROOT, env=one_device)
    assert jax.local_device_count() == 2
    for alone, shared in zip(pickle.loads((tmp_path / "one").read_bytes()), outputs(), strict=True):
        assert alone.size
        np.testing.assert_array_equal(alone, shared)
