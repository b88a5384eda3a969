from array import array

import numpy as np
import pytest

from gatejax import GatejaxError
from gatejax.streaming.journal import journal_path, open_journal

ENTRIES = [[number, "é" * number, None] for number in range(4)]


def run(output, resume, stop=None, identity=None):
    """Returns the entries, and how many were not computed."""
    with open_journal(output, identity or {"a": 1}, resume) as journal:
        resumed = list(journal.resumed())
        for entry in (fresh := ENTRIES[journal.done : stop]):
            journal.record(entry)
        if stop is not None:
            raise KeyboardInterrupt
        return resumed + fresh, len(resumed)


@pytest.fixture
def output(tmp_path):
    """Of a run that was stopped after three entries."""
    with pytest.raises(KeyboardInterrupt, match="for --resume"):
        run(tmp_path / "out", False, 3)
    return tmp_path / "out"


@pytest.mark.parametrize("zeros", [0, 9])
def test_a_journal_cut_at_any_byte_gives_the_same_entries(output, zeros):
    whole, skips = journal_path(output).read_bytes(), set()
    for size in range(whole.index(b"\n") + 1 if zeros else 0, len(whole) + 1):
        journal_path(output).write_bytes(whole[:size] + bytes(zeros))
        with pytest.raises(KeyboardInterrupt):
            run(output, True, 3)
        assert journal_path(output).read_bytes().startswith(whole)
        journal_path(output).write_bytes(whole[:size] + bytes(zeros))
        entries, skipped = run(output, True)
        assert entries == ENTRIES and not journal_path(output).exists()
        skips.add(skipped)
    assert skips == {0, 1, 2, 3}


def test_a_slip_on_the_command_line_loses_no_work(output):
    for stop, identity in [(1, None), (0, {"a": 2})]:
        with pytest.raises(KeyboardInterrupt):
            run(output, False, stop, identity)
    with pytest.raises(GatejaxError, match="cannot be resumed: it was made with a 1, not 2"):
        run(output, True, identity={"a": 2})
    assert run(output, True) == (ENTRIES, 3)


def test_without_resume_everything_is_computed(output):
    assert run(output, False) == (ENTRIES, 0)


def test_a_second_run_and_a_users_file_are_left_alone(output):
    with open_journal(output, {"a": 1}, True), pytest.raises(GatejaxError, match="another run is writing"):
        run(output, True)
    journal_path(output).write_text("Dear diary")
    with pytest.raises(GatejaxError, match="is in the way"):
        run(output, False)
    assert journal_path(output).read_text() == "Dear diary"


def test_arrays_come_back_as_they_were(tmp_path):
    entry = [array("H", [1, 65535]), np.array([3, 200], np.uint8), np.float32(0.1), b"\xff\n"]
    with pytest.raises(KeyboardInterrupt), open_journal(tmp_path / "out", {}, True) as journal:
        journal.record(entry)
        raise KeyboardInterrupt
    with open_journal(tmp_path / "out", {}, True) as journal:
        ((tag, qualities, *others),) = journal.resumed()
    assert (tag, tag.typecode, qualities.dtype, qualities.tolist()) == (entry[0], "H", np.uint8, [3, 200])
    assert others == entry[2:]


def test_a_damaged_entry_ends_the_journal(output):
    content = journal_path(output).read_bytes()
    journal_path(output).write_bytes(content.replace(b"[1,", b"[7,"))
    assert run(output, True) == (ENTRIES, 1)
