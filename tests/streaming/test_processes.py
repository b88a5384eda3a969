"""The workers' functions come from the standard library, since a worker cannot import a test."""

import operator
import os
import resource
import signal
import subprocess
import sys
from functools import partial

import psutil
import pytest

from gatejax.streaming.processes import worker_processes
from gatejax.streaming.workers import WorkerError, ordered_map

CALLING = partial(partial, operator.call)  # Starts a service that calls what it is sent.
ASKING = partial  # Starts a worker that hands each item on to its service.
WORKING = partial(next, iter([operator.call]))  # Starts a worker that calls each item itself.


def test_the_work_is_done_in_other_processes_which_end_with_the_block():
    before = set(psutil.Process().children())
    with worker_processes(2, WORKING, CALLING, 0) as work:
        pids = set(ordered_map(work, [os.getpid] * 20, 2))
        (first,) = set(psutil.Process().children()) - before
        assert pids == {fork.pid for fork in first.children()} and len(pids) == 2
    assert not any(map(psutil.pid_exists, [first.pid, *pids]))


@pytest.mark.parametrize("services", [0, 1])
def test_workers_share_a_service_and_its_errors_reach_the_caller(services):
    with worker_processes(2, ASKING, CALLING, services) as work:
        (pid,) = {work(os.getpid) for _ in range(4)}
        assert (pid == os.getpid()) == (services == 0)
        with pytest.raises(ZeroDivisionError):
            work(partial(divmod, 1, 0))
        assert work(partial(bytes, 10**7)) == bytes(10**7)


def test_an_error_in_starting_reaches_the_caller():
    with worker_processes(1, int, CALLING, 0) as work, pytest.raises(TypeError, match="int"):
        work(os.getpid)


@pytest.mark.parametrize(("start", "services"), [(WORKING, 0), (ASKING, 1)])
def test_a_process_that_is_killed_is_an_error(start, services):
    with worker_processes(1, start, CALLING, services) as work, pytest.raises(WorkerError, match="if memory ran out"):
        work(partial(signal.raise_signal, signal.SIGKILL))


def test_busy_workers_end_when_a_script_with_no_guard_is_killed(tmp_path):
    (script := tmp_path / "script.py").write_text(
        "import operator, os, time; from functools import partial\n"
        "from gatejax.streaming.processes import worker_processes\n"
        "with worker_processes(1, partial, partial(partial, operator.call), 1) as work:\n"
        "    print(work(os.getpid), flush=True); work(partial(time.sleep, 600))"
    )
    with subprocess.Popen([sys.executable, script], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as parent:
        pid, children = int(parent.stdout.readline()), psutil.Process(parent.pid).children(recursive=True)
        assert len(children) == 3 and pid in [child.pid for child in children]
        parent.kill()
        assert parent.communicate(timeout=60) == (b"", b"")  # The pipe closes only when every process has ended.


def test_more_workers_start_than_the_usual_limit_on_open_files_would_allow():
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    try:
        resource.setrlimit(resource.RLIMIT_NOFILE, (psutil.Process().num_fds() + 20, limits[1]))
        with worker_processes(12, WORKING, CALLING, 0) as work:
            assert len({work(os.getpid) for _ in range(12)}) == 12
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
