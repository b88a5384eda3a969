"""An error offers --resume only if that can mend it."""

import pytest

import gatejax
from gatejax import GatejaxError
from gatejax.io.scratch import no_room
from tests.helpers import rewrite


def offers_resume(error):
    return "--resume" in "".join(getattr(error, "__notes__", []))


def caused(cause):
    (error := GatejaxError("it failed")).__cause__ = cause
    return error


@pytest.mark.parametrize(
    ("error", "offered"),
    [
        (KeyboardInterrupt(), True),
        (MemoryError(), True),
        (OSError(28, "No space left on device"), True),
        (no_room("the drafts", "database or disk is full"), True),
        (caused(OSError("truncated file")), False),
        (ValueError(), False),
    ],
)
def test_resume_is_offered_after_a_signal_or_a_lack_of_memory_or_disk(run, tmp_path, error, offered):
    def fail(*_):
        raise error

    with pytest.raises((type(error), GatejaxError)) as raised:
        gatejax.polish(run / "subreads.bam", None, tmp_path / "out.bam", max_length=300, progress=fail)
    assert offers_resume(raised.value) == offered and (tmp_path / "out.bam.journal").stat().st_size


def test_resume_is_not_offered_for_bad_input_that_is_met_late(run, tmp_path):
    scattered = rewrite(run / "subreads.bam", tmp_path / "scattered.bam", select=lambda old: [*old[1:], old[0]])
    content = bytearray((run / "subreads.bam").read_bytes())
    content[-200:-100] = bytes(100)
    (corrupt := tmp_path / "corrupt.bam").write_bytes(content)
    for path in (scattered, corrupt):
        with pytest.raises(GatejaxError, match=path.name) as raised:
            gatejax.polish(path, None, path.with_suffix(".fq"), max_length=300, threads=1)
        assert not offers_resume(raised.value) and path.with_suffix(".fq.journal").stat().st_size
