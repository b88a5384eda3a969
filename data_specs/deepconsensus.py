"""Imports the TFRecords of `deepconsensus preprocess`.

Neighbouring windows are joined back into stretches of their molecule. Those then get their features from gatejax's
own code, as polishing does, so a model learns from the spacing that it will meet.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from google.protobuf.message import DecodeError
from jaxtyping import Float32, UInt8

from gatejax.consensus.call.windows import LEAST_COVERAGE
from gatejax.consensus.molecule import DELETE, INSERT, MATCH, Draft, Molecule, Pass, Subread
from gatejax.consensus.train.labelled import Dropped, Labelled, Sampling, Source, Task, labelled_whole
from gatejax.dna.sequences import UNKNOWN, Bases, decode, reverse_complement
from gatejax.errors import GatejaxError
from gatejax.pacbio.bam.kinetics import levels_of_codes
from gatejax.pacbio.bam.records import zmw_name
from gatejax.pacbio.truth.places import Places
from gatejax.streaming.chunks import Chunk
from gatejax.streaming.identity import origin_of
from gatejax.training.datasets.splits import SPLIT_WORDS, Split

_BASES = np.array([UNKNOWN, 0, 3, 1, 2], np.uint8)  # Of its symbols: gap, A, T, C, G.
_REVERSE = 2
_SYMBOLS, _STRANDS = 0, 3  # Among the four rows of a pass.
_LEAST_STRETCH = 500  # Draft bases. The evidence cannot fit itself to fewer.


class _Window(NamedTuple):
    name: str
    start: int  # On the draft.
    passes: UInt8[np.ndarray, "4 passes column"]  # Symbols, pw, ip and strands, all along the draft.
    draft: UInt8[np.ndarray, "column"]
    sn: Float32[np.ndarray, "4"]
    label: UInt8[np.ndarray, "label"]


@contextmanager
def imported_source(paths: Sequence[Path], bed: Path | None, table: Path | None, chunk: Chunk) -> Iterator[Source]:
    """Yields a source of the labelled molecules in one chunk of DeepConsensus's TFRecord files."""
    for path in paths:
        if not path.is_file():
            raise GatejaxError(f"{path}: no such file")
    if len({path.resolve() for path in paths}) < len(paths):
        raise GatejaxError("a file is given twice")
    with ExitStack() as cleanup:
        places = Places(bed, table, cleanup)
        named = [None if places.splitter.contigs else _split_in_name(path) for path in paths]
        if any(split is None for split in named) and any(split is not None for split in named):
            raise GatejaxError(
                f"{paths[named.index(None)]}: its name gives no split, as the others' do; import it alone"
            )

        def tasks() -> Iterator[Task]:
            for path, split in zip(paths, named, strict=True):
                for stretch in _stretches(path):
                    if chunk.holds(zmw_name(stretch[0].name)):
                        yield partial(_label, stretch, places.split_of(stretch[0].name) if split is None else split)

        split = places.splitter.description if named[0] is None else "by file, as DeepConsensus split it"
        yield Source(tasks(), origin_of([*paths, *filter(None, [bed, table])]), split, [], 0)


def _split_in_name(path: Path) -> Split | None:
    """Returns the split that a path names, as eval.tfrecord.gz and train/examples-00001.tfrecord.gz do, if any."""
    if (folder := path.absolute().parent.name.lower()) in SPLIT_WORDS:
        return SPLIT_WORDS[folder]
    splits = {SPLIT_WORDS[word] for word in re.split(r"[^a-z]+", path.name.lower()) if word in SPLIT_WORDS}
    if len(splits) > 1:
        raise GatejaxError(f"{path}: its name gives two splits; put it in a folder named train, eval or test")
    return next(iter(splits), None)


def _stretches(path: Path) -> Iterator[list[_Window]]:
    """Yields each run of windows that follow one another on one draft."""
    stretch: list[_Window] = []
    try:
        records = tf.data.TFRecordDataset(str(path.absolute()), "GZIP" if path.suffix == ".gz" else "")
        for window in map(partial(_parse, path), records.as_numpy_iterator()):
            last = stretch[-1] if stretch else None
            if last and (last.name, last.start + np.count_nonzero(last.draft)) != (window.name, window.start):
                yield stretch
                stretch = []
            stretch.append(window)
    except (tf.errors.OpError, DecodeError, ValueError, IndexError) as error:
        raise GatejaxError(f"{path}: not a whole TFRecord file of DeepConsensus's examples") from error
    if stretch:
        yield stretch


def _parse(path: Path, record: bytes) -> _Window:
    features = tf.train.Example.FromString(record).features.feature

    def array(name: str) -> Float32[np.ndarray, "values"]:
        return np.frombuffer(features[name].bytes_list.value[0], np.float32)

    rows = array("subreads/encoded").reshape(features["subreads/shape"].int64_list.value[:2])
    if "label/encoded" not in features:
        raise GatejaxError(f"{path}: has no labels; it was preprocessed without a truth")
    # Four rows a pass, the draft, perhaps its qualities, and four of sn.
    count, extra = divmod(len(rows) - 5, 4)
    passes, draft, label = rows[: 4 * count].reshape(4, count, -1), rows[4 * count], array("label/encoded")
    if extra > 1 or any(not ((symbols >= 0) & (symbols <= 4)).all() for symbols in (passes[_SYMBOLS], draft, label)):
        raise ValueError("not the layout of DeepConsensus 1.2")
    name, start = features["name"].bytes_list.value[0].decode(), features["window_pos"].int64_list.value[0]
    passes, draft, label = (values.clip(0, 255).astype(np.uint8) for values in (passes, draft, label))
    return _Window(name, start, passes, draft, rows[-4:, 0].copy(), label)


def _bases(symbols: UInt8[np.ndarray, "column"]) -> Bases:
    return _BASES[symbols[symbols > 0]]


def _label(stretch: list[_Window], split: Split | Dropped) -> Labelled | Dropped:
    """Joins a run of windows into a labelled molecule, or returns why it cannot be one."""
    if isinstance(split, Dropped):
        return split
    rows, draft, label = (
        np.concatenate([getattr(window, part) for window in stretch], -1) for part in ("passes", "draft", "label")
    )
    passes = [aligned for row in rows.transpose(1, 0, 2) if (aligned := _pass(row, draft))]
    if len(passes) < LEAST_COVERAGE:
        return Dropped.FEW_PASSES
    if not label.any():
        return Dropped.FAR
    first = stretch[0]
    name = f"{first.name}/{first.start}" if first.start else first.name
    molecule = Molecule(Draft(name, decode(_bases(draft))), passes, sn=tuple(first.sn.tolist()))
    sampling = Sampling.POLISHED if np.count_nonzero(draft) >= _LEAST_STRETCH else Sampling.FRAGMENT
    return labelled_whole(molecule, decode(_bases(label)), split, sampling)


def _pass(row: UInt8[np.ndarray, "4 column"], draft: UInt8[np.ndarray, "column"]) -> Pass | None:
    """Returns the pass in one row of a stretch, or None if the row is empty.

    A gap and an absent pass look alike, so a pass runs from its first match to its last.
    """
    reverse = bool(row[_STRANDS, 0] == _REVERSE)
    (symbols, pw, ip, _), draft = (row[:, ::-1], draft[::-1]) if reverse else (row, draft)
    if not len(matches := np.flatnonzero((symbols > 0) & (draft > 0))):
        return None
    inner = np.arange(matches[0], matches[-1] + 1)
    inner, shown = inner[(symbols[inner] > 0) | (draft[inner] > 0)], inner[symbols[inner] > 0]
    moves = np.select([symbols[inner] == 0, draft[inner] == 0], [DELETE, INSERT], MATCH)
    starts = np.flatnonzero(np.diff(moves, prepend=-1))
    cigar = np.stack([moves[starts], np.diff(starts, append=len(moves))], axis=1).astype(np.int32)
    bases = reverse_complement(_BASES[symbols[shown[::-1]]]) if reverse else _BASES[symbols[shown]]
    subread = Subread(bases, levels_of_codes(pw[shown]), levels_of_codes(ip[shown]))
    return Pass(subread, reverse, int(np.count_nonzero(draft[: matches[0]])), 0, cigar)
