import os
import tempfile

from gatejax.kernels.caches import cache_folder


def test_with_no_home_the_cache_is_a_temporary_folder_that_nobody_else_can_write(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    own = tmp_path / f"gatejax-{os.getuid()}"
    assert cache_folder("xla") == own / "xla"
    own.chmod(0o777)
    assert cache_folder("xla") is None
