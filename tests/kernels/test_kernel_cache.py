"""The cache of kernels, on a small copy of the package whose one kernel calls a function in another file."""

import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from gatejax.kernels.caches import processor_key
from tests.helpers import ROOT

MODULES = (
    "__init__",
    "errors",
    "version",
    "kernels/__init__",
    "kernels/caches",
    "kernels/kernel_cache",
    "kernels/compiled",
    "kernels/notices",
)
STEP = "from gatejax.kernels.compiled import inlined\n@inlined\ndef step(x):\n    return x + {}\n"
KERNEL = (
    "from gatejax.kernels.compiled import compiled\nfrom gatejax.step import step\n"
    "@compiled\ndef kernel(x):\n    return step(x)\n"
)
REPORT = "from gatejax.kernel import kernel; print(kernel({}), 'loaded' if kernel.stats.cache_hits else 'compiled')"


@pytest.fixture
def package(tmp_path):
    ((folder := tmp_path / "gatejax") / "kernels").mkdir(parents=True)
    for name in MODULES:
        shutil.copy(ROOT / "gatejax" / f"{name}.py", folder / f"{name}.py")
    (folder / "step.py").write_text(STEP.format(1))
    (folder / "kernel.py").write_text(KERNEL)
    return folder


def run(package, before="", value=1, **variables):
    """Returns the kernel's result in a new process, and whether it was loaded or compiled."""
    environment = {name: text for name, text in os.environ.items() if not name.startswith("NUMBA_")}
    environment |= {"XDG_CACHE_HOME": str(package.parent / "home")} | variables
    command = [sys.executable, "-B", "-c", f"{before}\n{REPORT.format(value)}"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=package.parent, env=environment, timeout=120)
    assert not done.stderr
    return done.stdout.strip()


def folders(parent):
    return sorted(parent.glob("kernels-*"))


def test_a_change_in_another_file_is_compiled_and_a_mere_reinstall_is_not(package):
    assert run(package) == "2 compiled"
    (package / "step.py").write_text(STEP.format(5))
    assert run(package) == "6 compiled"
    (package / "step.py").write_text(STEP.format(1))
    assert run(package) == "2 loaded"


def test_another_processor_or_numba_shares_no_file(package):
    others = [
        "import gatejax.kernels.caches as c; c.get_host_cpu_name = lambda: 'other'",
        "import gatejax.kernels.caches as c; fewer = c.get_host_cpu_features(); fewer.popitem()\n"
        "c.get_host_cpu_features = lambda: fewer",
        "import numba; numba.__version__ += '.1'",
    ]
    assert [run(package, before) for before in ["", *others, ""]] == ["2 compiled"] * 4 + ["2 loaded"]
    assert len(folders(package / "__pycache__")) == 4


def test_processes_that_compile_different_signatures_at_once_write_no_file_in_common(package):
    written = []
    for value in (1, 1.5):  # Each finds the cache empty, as in a race.
        shutil.rmtree(package / "__pycache__", ignore_errors=True)
        run(package, value=value)
        written.append({path: path.read_bytes() for path in package.rglob("*.nb?")})
    assert written[0] and not written[0].keys() & written[1].keys()
    for path, content in written[0].items():
        path.write_bytes(content)
    assert [run(package, value=value) for value in (1, 1.5)] == ["2 loaded", "2.5 loaded"]


def test_of_processes_that_need_a_kernel_at_once_one_compiles_it_and_says_so(package):
    slowly = (
        "import time; from gatejax.kernels.notices import on_compiling\n"
        "on_compiling(lambda: (print('said', end=' '), time.sleep(2)))"
    )
    with ThreadPoolExecutor(3) as pool:
        assert sorted(pool.map(run, [package] * 3, [slowly] * 3)) == ["2 loaded", "2 loaded", "said 2 compiled"]


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_file_that_was_cut_short_is_replaced(package, suffix):
    run(package)
    (path,) = package.rglob(f"*.{suffix}")
    path.write_bytes(path.read_bytes()[:50])
    assert [run(package), run(package)] == ["2 compiled", "2 loaded"]


def test_a_cache_that_cannot_be_written_does_not_stop_a_kernel(package):
    assert run(package, "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (9, 9))") == "2 compiled"
    assert not list(package.rglob("*.nbc"))


def test_the_users_folder_comes_first_and_the_home_last_and_numbas_settings_stay(package):
    assert run(package, NUMBA_CACHE_DIR="given") == "2 compiled"
    assert len(folders(package.parent / "given" / "gatejax")) == 1 and not (package / "__pycache__").exists()
    (package / "__pycache__").touch()  # Even root cannot make a folder there.
    check = "import os, numba, gatejax.kernel; assert not (numba.config.CACHE_DIR or os.environ.get('NUMBA_CACHE_DIR'))"
    assert [run(package, check), run(package)] == ["2 compiled", "2 loaded"]
    assert len(folders(package.parent / "home" / "gatejax" / "numba")) == 1


def test_a_new_folder_clears_away_only_old_ones_of_gatejaxs(package):
    def made(name, days):
        (folder := package / "__pycache__" / name).mkdir(parents=True)
        os.utime(folder, (time.time() - days * 86400,) * 2)
        return folder

    own = [made(f"kernels-{processor_key()}-{days:016x}", days) for days in range(1, 6)]
    others = [made(f"kernels-00000000-{days:016x}", days) for days in (20, 21, 22, 23, 24, 31)]
    users = made("kernels-of-mine", 99)
    run(package)
    assert [folder.exists() for folder in own] == [True] * 3 + [False] * 2
    assert [folder.exists() for folder in others] == [True] * 5 + [False] and users.exists()
