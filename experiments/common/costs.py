"""Measures the CPU time, wall time and memory of a command, with every process that it starts. It needs Linux.

`measure` runs this file as a process between itself and the command. That process adopts the command's orphans, whose
CPU time would otherwise be counted nowhere.
"""

import ctypes
import json
import os
import resource
import subprocess
import sys
import threading
import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypeAlias

import psutil

Command: TypeAlias = Sequence[str | Path]
_PR_SET_CHILD_SUBREAPER = 36
_SECONDS_BETWEEN_SAMPLES = 0.25  # A sample costs up to 10 ms, on cores that the command needs.


class Cost(NamedTuple):
    """What a command took. Times are in seconds."""

    cpu: float  # Of all its processes.
    own_cpu: float  # Of the first process alone, with all its threads.
    wall: float
    gigabytes: float  # The peak, of all its processes together.


def first_cores(count: int) -> list[int]:
    """Returns the first `count` of the cores that this process may use."""
    return sorted(os.sched_getaffinity(0))[:count]


def measure(
    command: Command, cores: Collection[int], folder: Path | None = None, environment: Mapping[str, str] | None = None
) -> Cost:
    """Runs a command in a folder, on the given cores, and returns what it took. Exits with its message if it fails."""
    pinned = ["taskset", "-c", ",".join(map(str, cores)), *map(str, command)]
    watcher = [sys.executable, "-P", __file__, *pinned]
    done = subprocess.run(watcher, cwd=folder, env=environment, capture_output=True, text=True, check=False)
    if done.returncode:
        raise SystemExit(f"failed: {' '.join(map(str, command))}\n{done.stderr[-2000:]}")
    return Cost(*json.loads(done.stdout))


def _kilobytes(process: psutil.Process) -> dict[str, int]:
    """Returns the kernel's figures for a process's memory, by name."""
    text = "".join(Path(f"/proc/{process.pid}/{name}").read_text() for name in ("smaps_rollup", "status"))
    return {line.partition(":")[0]: int(line.split()[1]) for line in text.splitlines() if line.endswith(" kB")}


def _kilobytes_of_descendants() -> int:
    """Returns the summed proportional set size (PSS) of this process's descendants.

    PSS shares a library's pages with any other program that has it open, such as the benchmark. So mapped files count
    for no less than the most that one of the descendants has resident.
    """
    figures = []
    for process in psutil.Process().children(recursive=True):
        with suppress(OSError):  # It has just ended.
            figures.append(_kilobytes(process))
    total, files = (sum(figure.get(name, 0) for figure in figures) for name in ("Pss", "Pss_File"))
    return total - files + max([files, *(figure.get("RssFile", 0) for figure in figures)])


def _watch(command: list[str]) -> int:
    """Runs a command until its last process ends, prints its `Cost` as JSON, and returns its exit status."""
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    samples, began = [0], time.monotonic()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)

    def sample() -> None:
        while True:
            time.sleep(_SECONDS_BETWEEN_SAMPLES)
            samples.append(_kilobytes_of_descendants())

    threading.Thread(target=sample, daemon=True).start()
    os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)  # Until it is reaped, its own time can still be read.
    wall, own = time.monotonic() - began, psutil.Process(process.pid).cpu_times()
    status = process.wait()
    with suppress(ChildProcessError):
        while True:
            os.wait()
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    peak = max(*samples, usage.ru_maxrss)  # One process's exact peak, in case it fell between two samples.
    print(json.dumps(Cost(usage.ru_utime + usage.ru_stime, own.user + own.system, wall, peak * 1024 / 1e9)))
    return status


if __name__ == "__main__":
    sys.exit(_watch(sys.argv[1:]))
