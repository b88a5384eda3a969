import os
import shutil
import subprocess
import sys
from pathlib import Path

import pysam
import pytest

from gatejax.cli.runtime import COMPILING
from gatejax.evaluation.concordance import count_errors
from gatejax.pacbio.bam.drafts import sequences_by_zmw
from gatejax.pacbio.bam.records import zmw_name

ROOT = Path(__file__).parents[1]
GATEJAX = [sys.executable, "-m", "gatejax"]
GATE_TPU = [sys.executable, ROOT / "experiments" / "gate_tpu.py"]


def call(*command, cwd=None):
    done = subprocess.run(command, capture_output=True, text=True, cwd=cwd, timeout=600)
    done.stderr = as_if_warm(done.stderr)
    return done


def as_if_warm(messages):
    """Leaves out the notice of compiling, which depends on the tests that ran before."""
    return messages.replace(f"{COMPILING}\n", "", 1)


def need_programs(*names):
    if missing := [name for name in names if not shutil.which(name)]:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {', '.join(missing)}: see .ci/run")


def damage(folder):
    """Flips bytes in the middle of the largest file."""
    files = (one for one in Path(folder).rglob("*") if one.is_file() and one.name[0] != "_")
    flip_bytes(max(files, key=lambda path: path.stat().st_size))


def flip_bytes(path):
    content = bytearray(path.read_bytes())
    middle = slice(len(content) // 4, len(content) // 2)
    content[middle] = bytes(byte ^ 1 for byte in content[middle])
    path.write_bytes(content)


def records(path):
    with pysam.AlignmentFile(str(path), check_sq=False) as bam:
        return list(bam.fetch(until_eof=True))


def header(path):
    with pysam.AlignmentFile(str(path), check_sq=False) as bam:
        return str(bam.header).strip().splitlines()


def rewrite(source, target, each=None, select=None):
    """Copies a BAM. `each` edits a record in place, and `select` makes a new list of records from the old."""
    with pysam.AlignmentFile(str(source), check_sq=False) as old, pysam.AlignmentFile(str(target), "wb", old) as new:
        for record in select(list(old)) if select else old:
            if each:
                each(record)
            new.write(record)
    return target


def with_header(source, target, lines_for):
    """Copies an unaligned BAM, with a list of lines in place of each line of its header."""
    text = "".join(f"{new}\n" for line in header(source) for new in lines_for(line))
    with pysam.AlignmentFile(str(target), "wb", header=pysam.AlignmentHeader.from_text(text)) as new:
        for record in records(source):
            new.write(record)
    return target


def in_movie(movie):
    def edit(record):
        record.query_name = "/".join([movie, *record.query_name.split("/")[1:]])

    return edit


def of_zmw(zmw, keep=True):
    return lambda old: [record for record in old if (record.get_tag("zm") == zmw) == keep]


def drop_tags(*names):
    def edit(record):
        for name in names:
            record.set_tag(name, None)

    return edit


def contents(reads):
    return [(read.name, read.sequence, read.qualities.tolist()) for read in reads]


def errors(reads, folder):
    truth = sequences_by_zmw(folder / "truth.fasta")
    return sum(count_errors(read.sequence, truth[zmw_name(read.name)]) for read in reads)


def windows_in(dataset, name):
    """Every window of a dataset, as TFDS itself decodes it, by molecule and position."""
    import tensorflow_datasets as tfds

    import data_specs  # noqa: F401  # Keeps TFDS off the network.

    windows = []
    for folder in Path(dataset).glob(f"chunk-*/*/{name}/1.0.0"):
        builder = tfds.builder_from_directory(folder)
        windows += [one for split in builder.info.splits for one in builder.as_dataset(split).as_numpy_iterator()]
    return sorted(windows, key=lambda window: (window["molecule"], window["position"]))
