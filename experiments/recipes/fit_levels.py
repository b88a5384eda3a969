"""Fits the shipped table of R9.4.1 6-mer levels, which `prepare nanopore` and the simulator use.

    GATEJAX_DATA=... python -m experiments.recipes.fit_levels

Half a minute. The training reads are placed by Oxford Nanopore's published levels. Each 6-mer then takes the mean of
its own signal, pulled towards that of its middle four bases, since some are rare.
"""

from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from experiments.common.real_signal import SETS, paths_of, published_levels, signals_in
from gatejax.nanopore.signal import levels as shipped
from gatejax.nanopore.signal.resquiggle import fit_line, resquiggle
from gatejax.nanopore.signal.scaling import Scaling, scale
from gatejax.nanopore.train.calls import read_calls
from gatejax.nanopore.train.labels import NO_SPLIT
from gatejax.nanopore.train.truths import Reference
from gatejax.training.datasets.splits import Splitter


def main() -> None:
    """Fits the levels, and saves them in the package."""
    published = shipped.read_levels(published_levels())
    totals, counts = np.zeros((2, len(published.means)))
    for name in SETS:
        path, genome, calls_path = paths_of(name)
        reference, calls = Reference(genome, lambda _: Splitter()), dict(read_calls(calls_path))
        for signal in signals_in(path):
            if (truth := reference.truth_of(signal.name, calls.get(signal.name, "A"))) and (
                scaled := scale(signal.raw, Scaling.QUANTILE)
            ):
                bases, splits = truth
                kmers = published.kmers(bases)
                placement = resquiggle(scaled.values(), published.means[kmers])
                used = placement.steady & (splits != NO_SPLIT)
                if line := fit_line(published.means[kmers], placement.means, used):
                    np.add.at(totals, kmers[used], (placement.means[used] - line.intercept) / line.slope)
                    np.add.at(counts, kmers[used], 1)
    middle = totals.reshape(4, -1, 4).sum((0, 2), keepdims=True) / counts.reshape(4, -1, 4).sum((0, 2), keepdims=True)
    means = ((totals.reshape(4, -1, 4) + middle) / (counts.reshape(4, -1, 4) + 1)).ravel()
    save_file({"means": means.astype(np.float32)}, Path(shipped.__file__).with_name(shipped.SHIPPED_TABLE))
    print(
        f"{counts.sum():,.0f} bases; against the published table, r = {np.corrcoef(means, published.means)[0, 1]:.4f}"
    )


if __name__ == "__main__":
    main()
