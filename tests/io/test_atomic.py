import pytest

from gatejax.errors import GatejaxError
from gatejax.io.atomic import atomic_path


def test_an_interrupted_write_keeps_the_old_file_and_leaves_nothing_else(tmp_path):
    (path := tmp_path / "out").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_path(path) as partial:
        partial.write_text("new")
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"


def test_writing_goes_through_a_link(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "target")
    with atomic_path(tmp_path / "link") as partial:
        partial.write_text("new")
        assert not (tmp_path / "target").exists()
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "target").read_text() == "new"


def test_a_full_disk_is_reported_under_the_output_s_name(tmp_path):
    with pytest.raises(GatejaxError, match="out: cannot write: No space"), atomic_path(tmp_path / "out"):
        raise OSError(28, "No space left on device")
    assert not list(tmp_path.iterdir())
