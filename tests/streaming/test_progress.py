from gatejax.streaming import progress


def test_a_terminal_gets_a_bar_on_standard_error(monkeypatch, capsys):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    with progress.progress_bar("Polishing") as report:
        report(3, 8)
        print("a read")
    out, err = capsys.readouterr()
    assert out == "a read\n"
    assert "3/8" in err


def test_a_log_gets_plain_lines(monkeypatch, capsys):
    monkeypatch.setenv("TTY_COMPATIBLE", "0")
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_LINES", 0)
    with progress.progress_bar("Polishing") as report:
        report(3, 8000)
    assert capsys.readouterr().err == "Polishing: 3 of 8,000\n"
