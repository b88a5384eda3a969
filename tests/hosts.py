"""Training in processes of its own, as several hosts on loopback."""

import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

from gatejax.training.checkpoints import newest
from gatejax.training.workdir import Workdir
from tests.helpers import GATE_TPU, ROOT

# As on a machine that is lent for its accelerator.
LACKING = ["tensorflow", "tensorflow_datasets", "tensorboardX", "pysam", "edlib", "mappy", "pod5", "pyslow5"]


def bare_python(module):
    """The command that runs a module of this clone where those libraries cannot be imported."""
    prepare = f"import runpy, sys; sys.path.insert(0, {str(ROOT)!r}); sys.modules.update(dict.fromkeys({LACKING}))"
    return [sys.executable, "-c", f"{prepare}; runpy.run_module({module!r}, run_name='__main__')"]


@contextmanager
def launched(options, hosts, devices, script=GATE_TPU):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": str(devices)}
    with ExitStack() as stack:
        processes = []
        for host in range(hosts):
            cluster = ["--coordinator", address, "--hosts", hosts, "--host", host] * (hosts > 1)
            command = map(str, [*script, *options, *cluster])
            process = subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True)
            processes.append(stack.enter_context(process))
            stack.callback(process.kill)
        yield processes


def finish(processes, status=0):
    messages = [process.communicate(timeout=200)[1] for process in processes]
    assert [process.returncode for process in processes] == [status] * len(processes), messages
    return messages


def wait_for(path, processes):
    deadline = time.monotonic() + 300
    while not path.exists():
        assert all(process.poll() is None for process in processes), processes[0].communicate()
        assert time.monotonic() < deadline
        time.sleep(0.01)


def last(folder):
    return newest(Workdir(folder).checkpoints, print, set_aside=False)
