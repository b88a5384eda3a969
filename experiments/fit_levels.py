"""Fits the shipped table of R9.4.1 6-mer levels, which `prepare nanopore` and the simulator use.

    GATEJAX_DATA=... python -m experiments.fit_levels

Half a minute. The training reads are placed by Oxford Nanopore's published levels. Each 6-mer then takes the mean of
its own signal, pulled towards that of its middle four bases, since some are rare.
"""

from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from experiments.real_signal import SETS, is_held_out, paths_of, published_levels
from gatejax.nanopore import levels as shipped
from gatejax.nanopore.learning.calls import read_calls
from gatejax.nanopore.learning.labels import NO_SPLIT, place_bases
from gatejax.nanopore.learning.truths import Reference
from gatejax.nanopore.readers.files import read_signals, signal_files
from gatejax.nanopore.scaling import scale
from gatejax.training.splits import Splitter


def main() -> None:
    published = shipped.read_levels(published_levels())
    totals, counts = np.zeros((2, len(published.means)))
    for name in SETS:
        path, genome, calls_path = paths_of(name)
        reference, calls = Reference(genome, lambda _: Splitter()), dict(read_calls(calls_path))
        for signal in (one for file in signal_files([path]) for one in read_signals(file) if not is_held_out(one.name)):
            if (truth := reference.truth_of(signal.name, calls.get(signal.name, "A"))) and (
                scaled := scale(signal.raw, signal.scale)
            ):
                placement, fits = place_bases(scaled.values, truth[0], published)
                used = fits & (truth[1] != NO_SPLIT) & (np.diff(placement.edges) >= 4)
                np.add.at(totals, published.kmers(truth[0])[used], placement.means[used])
                np.add.at(counts, published.kmers(truth[0])[used], 1)
    middle = totals.reshape(4, -1, 4).sum((0, 2), keepdims=True) / counts.reshape(4, -1, 4).sum((0, 2), keepdims=True)
    means = ((totals.reshape(4, -1, 4) + middle) / (counts.reshape(4, -1, 4) + 1)).ravel()
    save_file({"means": means.astype(np.float32)}, Path(shipped.__file__).with_name(shipped.SHIPPED_TABLE))
    print(
        f"{counts.sum():,.0f} bases; against the published table, r = {np.corrcoef(means, published.means)[0, 1]:.4f}"
    )


if __name__ == "__main__":
    main()
