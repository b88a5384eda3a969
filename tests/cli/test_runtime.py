import subprocess
import sys

from gatejax.cli.runtime import COMPILING

SCRIPT = """
import operator, sys
from functools import partial
from gatejax.cli.runtime import set_up_inference
from gatejax.streaming.processes import worker_processes
set_up_inference(1)
with worker_processes(2, partial(next, iter([operator.call])), object, 0) as work:
    print("started", file=sys.stderr)
    for _ in range(2):
        work(partial(exec, "import numba; numba.njit(lambda: 1)()"))
"""


def test_a_command_says_once_that_its_workers_are_compiling():
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, timeout=600)
    assert done.stderr == f"started\n{COMPILING}\n"
