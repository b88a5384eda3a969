"""Formats a called read as a record with Dorado's tags, and as a row of a sequencing summary."""

import math
import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from gatejax.io.read_files import Record, escaped, header_line
from gatejax.io.tags import Tag
from gatejax.nanopore.call.reads import CalledRead
from gatejax.nanopore.outcomes import ReadOutcome
from gatejax.nanopore.signal.signals import RunInfo, Signal
from gatejax.version import __version__

COLUMNS = (
    "filename", "read_id", "run_id", "channel", "mux", "start_time", "duration", "passes_filtering", "template_start",
    "template_duration", "sequence_length_template", "mean_qscore_template", "outcome", "end_reason",
)  # fmt: skip
_IN_FASTQ_HEADERS = ("qs", "ch", "st", "RG")
_NOT_IN_NAMES = re.compile(r"[^!-?A-~]")  # What SAM does not allow.


def called_header(runs: Iterable[RunInfo], model: str, command: str | None) -> str:
    """Returns the BAM header of called reads, with a read group for each run, as Dorado writes it."""
    groups = {_group(run, model): run for run in runs}
    lines = [header_line("@HD", {"VN": "1.6", "SO": "unknown"})]
    for name, run in groups.items():
        fields = {
            "ID": name, "PU": run.flow_cell, "PM": run.device, "DT": _time(run, 0), "PL": "ONT",
            "DS": f"basecall_model={model} runid={run.run_id}", "LB": run.sample, "SM": run.sample,
        }  # fmt: skip
        lines.append(header_line("@RG", {key: value for key, value in fields.items() if value}))
    program = {"ID": "basecaller", "PN": "gatejax", "VN": __version__} | ({"CL": command} if command else {})
    return "\n".join([*lines, header_line("@PG", program), ""])


def record_of(read: CalledRead, model: str) -> Record:
    """Returns a called read as it is written, with Dorado's tags. A tag whose value is unknown is left out."""
    signal, rate = read.signal, read.signal.run.chemistry.sample_rate
    every: list[Tag] = [
        ("qs", read.quality, "f"),
        ("du", len(signal.raw) / rate, "f"),
        ("ns", len(signal.raw), "i"),
        ("ts", read.trimmed, "i"),
        ("mx", signal.mux, "i"),
        ("ch", signal.channel, "i"),
        ("st", _time(signal.run, signal.start / rate), "Z"),
        ("rn", signal.number if signal.number < 2**31 else -1, "i"),  # Files hold "unknown" as -1, unsigned.
        ("fn", escaped(signal.file), "Z"),
        ("sm", read.scaling[0], "f"),
        ("sd", read.scaling[1], "f"),
        ("sv", read.scaled_by.value, "Z"),
        ("dx", 0, "i"),
        ("RG", _group(signal.run, model), "Z"),
    ]
    unknown = ("sm", "sd", "sv") if math.isnan(signal.scale) else ()  # With no calibration there are no picoamperes.
    tags = [(name, value, kind) for name, value, kind in every if value != "" and name not in unknown]
    shown = [
        f"{name}:{kind}:{value:{'.2f' if kind == 'f' else ''}}"
        for name, value, kind in tags
        if name in _IN_FASTQ_HEADERS
    ]
    return Record(_NOT_IN_NAMES.sub("_", read.name)[:254] or "_", read.sequence, read.qualities, "\t".join(shown), tags)


def row_of(signal: Signal, outcome: ReadOutcome, read: CalledRead | None) -> list[object]:
    """Returns a signal's row of the sequencing summary, in the order of `COLUMNS`. Times are in seconds."""
    trimmed = read.trimmed if read else 0
    rate = signal.run.chemistry.sample_rate or math.inf  # A damaged read has none.
    start, duration = signal.start / rate, len(signal.raw) / rate
    return [
        signal.file, signal.name, signal.run.run_id, signal.channel, signal.mux, round(start, 6), round(duration, 6),
        str(outcome == ReadOutcome.CALLED).upper(), round(start + trimmed / rate, 6),
        round(duration - trimmed / rate, 6),
        len(read.sequence) if read else 0, round(read.quality, 2) if read else 0, outcome, signal.end_reason,
    ]  # fmt: skip


def _group(run: RunInfo, model: str) -> str:
    """Returns the ID of a run's read group."""
    return escaped(f"{run.run_id or 'unknown'}_{model}")


def _time(run: RunInfo, seconds: float) -> str:
    """Returns the time `seconds` after the run began, in UTC, or "" if the file does not say when it began."""
    with suppress(ValueError, OverflowError, OSError):
        text = run.start_time
        began = datetime.fromtimestamp(int(text), UTC) if text.isdigit() else datetime.fromisoformat(text)
        moment = began.replace(tzinfo=began.tzinfo or UTC).astimezone(UTC) + timedelta(seconds=seconds)
        return moment.isoformat(timespec="milliseconds")
    return ""
