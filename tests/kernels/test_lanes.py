"""The look-up that has an instruction of its own on some processors gives the same values on all."""

import os
import subprocess
import sys

import pytest

SCRIPT = """
import numba, numpy as np
from gatejax.kernels.lanes import CODES, by_code, store

@numba.njit
def found(table, codes, out):
    for start in range(0, len(codes), 16):
        store(out, start, by_code(table, CODES, codes, start))

rng = np.random.default_rng(0)
table, codes = rng.random(2 * CODES, np.float32), rng.integers(CODES, size=1600, dtype=np.uint8)
out = np.empty(1600, np.float32)
found(table, codes, out)
print(np.count_nonzero(out != table[CODES:][codes] * (np.arange(1600) % 16 > 0)))
"""


@pytest.mark.parametrize("processor", [{}, {"NUMBA_CPU_NAME": "generic"}], ids=["this", "generic"])
def test_a_look_up_gives_each_codes_entry_and_leaves_lane_0_empty(processor):
    done = subprocess.run([sys.executable, "-c", SCRIPT], env=os.environ | processor, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("0\n", "")
