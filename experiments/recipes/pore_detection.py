"""Makes the table of R10.4.1 5-mer levels, and measures how well signal alone tells R10.4.1 from R9.4.1.

    GATEJAX_DATA=... python -m experiments.recipes.pore_detection

Under a minute. The table is the 9-mer model of Uncalled4 (MIT licence), averaged over the bases that matter least.
Each set is cut into runs of `RUN` reads, and each run is judged as if it did not name its pore.
"""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
from jaxtyping import Int16
from safetensors.numpy import save_file

from experiments.common.plain_signal import plain_signal
from experiments.common.real_molecules import data_folder
from gatejax.nanopore.readers.files import read_signals, signal_files
from gatejax.nanopore.signal import pore_detection as pores
from gatejax.nanopore.signal.levels import Levels, shipped_levels

RUN, READS = 5, 20
REAL = {
    "R9.4.1": (
        "r9_train/ecoli", "r9_train/klebsiella", "r9_train/human_rfc1.blow5", "r9_train/human_sup.blow5",
        "r9_train/sars_cov_2.blow5", "r9_train/yeast.blow5", "r9_validation/many_runs.blow5",
    ),
    "R10.4.1": ("r10/human.blow5", "formats/pod5_2025_r10_5khz.pod5", "formats/text_r10.slow5"),
}  # fmt: skip


def sets(folder: Path, r10: Levels) -> Iterator[tuple[str, str, list[Int16[np.ndarray, "samples"]]]]:
    """Yields each set's pore, name and reads."""
    for pore, names in REAL.items():
        for name in names:
            signals = (signal for path in signal_files([folder / name]) for signal in read_signals(path))
            yield pore, name, [signal.raw for signal in islice(signals, READS)]
    rng = np.random.default_rng(0)
    for pore, levels in (("R9.4.1", shipped_levels()), ("R10.4.1", r10)):
        for gc in (0.15, 0.8):
            templates = rng.choice(4, (RUN, 700), p=np.array([1 - gc, gc, gc, 1 - gc]) / 2).astype(np.uint8)
            yield pore, f"simulated, {gc:.0%} GC", [plain_signal(template, levels, rng) for template in templates]


def main() -> None:
    """Saves the R10.4.1 table in the package, and prints how each set is judged."""
    folder = data_folder() / "nanopore"
    r10 = Levels.of(np.load(folder / "levels" / "r10.4.1_9mer.npz")["current.mean"])
    save_file({"means": pores.five_mer_levels(r10)}, Path(pores.__file__).with_name(pores.R10_TABLE))
    print("| Pore | Set | Reads scored | Lowest | Median | Highest | Runs taken for R10.4.1 |\n" + "| --- " * 7 + "|")
    for pore, name, raws in sets(folder, r10):
        scores = [score for raw in raws if (score := pores.r9_log_odds(raw)) is not None]
        test = pores.PoreTest((number // RUN, raw) for number, raw in enumerate(raws))
        verdicts = [test.is_r10(run) for run in range(-(-len(raws) // RUN))]
        spread = " | ".join(f"{score:.2f}" for score in np.percentile(scores, [0, 50, 100]))
        print(f"| {pore} | {name} | {len(scores)} of {len(raws)} | {spread} | {sum(verdicts)} of {len(verdicts)} |")


if __name__ == "__main__":
    main()
