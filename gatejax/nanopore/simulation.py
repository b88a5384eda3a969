"""Simulated R9.4.1 signal: each k-mer's level, held for a random time, with noise."""

import uuid
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from jaxtyping import Int16

from gatejax.errors import GatejaxError
from gatejax.genomes import draw_template, random_template
from gatejax.nanopore.levels import Levels, shipped_levels
from gatejax.sequences import Bases, decode
from gatejax.streaming.atomic import atomic_path, claim_folder

FILES = ("reads.fast5", "truth.fasta", "reference.fasta")
RANDOM_GENOME = 200_000
_CHANNEL = {"digitisation": 8192.0, "offset": 10.0, "range": 1400.0, "sampling_rate": 4000.0}
_RUN = {"run_id": "simulated", "flow_cell_product_code": "FLO-MIN106", "exp_start_time": "1970-01-01T00:00:00Z"}
_CENTRE, _SPREAD = 510, 75  # In counts: about 89 and 13 pA.
_SAMPLES_A_BASE, _DWELL_SHAPE = 9.0, 1.8
_LEVEL_ERROR, _NOISE = 0.1, 0.14  # In units of the levels' spread: for each base, and for each sample.


def simulate_signal(template: Bases, levels: Levels, rng: np.random.Generator) -> Int16[np.ndarray, "samples"]:
    """It starts with a stall. Speed, scale and noise differ from read to read."""
    mean = _SAMPLES_A_BASE * np.exp(rng.normal(0, 0.08))
    dwells = 1 + np.rint(rng.gamma(_DWELL_SHAPE, (mean - 1) / _DWELL_SHAPE, len(template))).astype(int)
    own = levels.means[levels.kmers(template)] + rng.normal(0, _LEVEL_ERROR, len(template))
    steps = np.append(np.zeros(rng.integers(200, 800)), np.repeat(own, dwells))
    filtered = np.convolve(steps, [0.15, 0.7, 0.15], "same")
    noisy = filtered + rng.normal(0, _NOISE * np.exp(rng.normal(0, 0.1)), len(steps))
    return np.rint(rng.normal(_CENTRE, 20) + noisy * _SPREAD * np.exp(rng.normal(0, 0.05))).astype(np.int16)


def write_signal_run(folder: Path, reads: int, length: int, contigs: Sequence[Bases], seed: int) -> None:
    """Writes `FILES`. With no `contigs`, the genome is random."""
    try:
        import h5py
    except ModuleNotFoundError as error:
        raise GatejaxError("this needs h5py: run pip install '.[nanopore]' in the clone") from error
    claim_folder(folder, FILES)
    levels, rng = shipped_levels(), np.random.default_rng(seed)
    contigs = contigs or [random_template(max(RANDOM_GENOME, length), rng)]
    with ExitStack() as stack:
        signal_path, truth_path, reference_path = (stack.enter_context(atomic_path(folder / name)) for name in FILES)
        reference_path.write_text("".join(f">contig_{n + 1}\n{decode(one)}\n" for n, one in enumerate(contigs)))
        file, truth = stack.enter_context(h5py.File(signal_path, "w")), stack.enter_context(truth_path.open("w"))
        file.attrs.update(file_version=np.bytes_("2.2"), file_type=np.bytes_("multi-read"))
        for number in range(reads):
            name, template = str(uuid.UUID(bytes=rng.bytes(16), version=4)), draw_template(contigs, length, rng)
            raw, group = simulate_signal(template, levels, rng), file.create_group(f"read_{name}")
            truth.write(f">{name}\n{decode(template)}\n")
            group.create_dataset("Raw/Signal", data=raw, compression="gzip")
            own = {"duration": len(raw), "read_number": number, "start_mux": 1, "start_time": 0, "median_before": 220.0}
            group["Raw"].attrs.update(own, read_id=np.bytes_(name))
            group.create_group("channel_id").attrs.update(_CHANNEL, channel_number=np.bytes_(str(number % 512 + 1)))
            group.create_group("context_tags").attrs.update(experiment_type=np.bytes_("genomic_dna"))
            group.create_group("tracking_id").attrs.update({key: np.bytes_(text) for key, text in _RUN.items()})
