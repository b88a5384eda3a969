"""Decides which part of a truth is for training, which for validation, and which is held out for testing."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path

import numpy as np
from jaxtyping import UInt8

from gatejax.errors import GatejaxError
from gatejax.io.tables import rows_of
from gatejax.streaming.chunks import stable_draw


class Split(IntEnum):
    """What an example is for: training, validation or testing."""

    TRAIN = 0
    TUNE = 1  # The validation split. Files store it as `tune`.
    TEST = 2


SPLIT_WORDS = {split.name.lower(): split for split in Split} | {"eval": Split.TUNE, "validation": Split.TUNE}
_TENTHS = np.array([Split.TRAIN] * 8 + [Split.TUNE, Split.TEST], np.uint8)
_HUMAN = {"19": Split.TEST, "20": Split.TEST, "21": Split.TUNE, "22": Split.TUNE}
# Such as chr7, chr7_MATERNAL, chr7_KI270803v1_alt and HG002#1#chr7.
_CHROMOSOME = re.compile(r"(?:.*[#_.])?chr0?([1-9]\d?|X|Y)(?:[_.].*)?|0?([1-9]\d?|X|Y)", re.IGNORECASE)
_NOT_HUMAN = re.compile(r"chr(Z|W|\d+[A-Z])", re.IGNORECASE)
# Manifests store these descriptions, and the chunks of one dataset must agree on them, so their words cannot change.
BY_MOLECULE = "by molecule: eight in ten train, one tunes, one tests"
_PAPER = "by chromosome, as in the paper: 1 to 18, X and Y train, 21 and 22 tune, 19 and 20 test"
_HEADINGS = ("split", "set", "chromosome", "chrom", "chr")
_LEAST_CHROMOSOME = 10_000_000  # Assemblers also call small contigs 1, 2, 3.
_LEAST_REGION, _MOST_REGION = 1000, 1_000_000


@dataclass(frozen=True)
class Splitter:
    """A rule that gives each base of a truth its split.

    It goes by `contigs` if there are any, then by `offsets`, and otherwise by molecule.
    """

    description: str = BY_MOLECULE
    contigs: dict[str, Split] = field(default_factory=dict)
    offsets: dict[str, int] = field(default_factory=dict)  # Of each contig, in the truth laid end to end.
    region: int = 0

    def of_bases(self, molecule: str, contig: str, start: int, length: int) -> UInt8[np.ndarray, "length"] | None:
        """Returns the split of each of `length` bases from `start` on a contig, or None if that is in no split."""
        if self.contigs:
            return np.full(length, self.contigs[contig], np.uint8) if contig in self.contigs else None
        if self.offsets:
            return _TENTHS[(self.offsets[contig] + start + np.arange(length)) // self.region % 10]
        return np.full(length, split_of_molecule(molecule), np.uint8)


def split_of_molecule(molecule: str) -> Split:
    """Returns a molecule's split, drawn from its name: eight in ten train, one validates and one tests."""
    return Split(_TENTHS[stable_draw(f"split {molecule}", 10)])  # Not the name alone, which chooses its chunk.


def splitter_for_assembly(lengths: dict[str, int]) -> Splitter:
    """Returns a splitter by chromosome if the contigs are named as human ones, and otherwise by region."""
    named = [name for name, length in lengths.items() if not name.isdigit() or length >= _LEAST_CHROMOSOME]
    return splitter if (splitter := splitter_for_names(named)).contigs else splitter_by_region(lengths)


def splitter_by_parity(lengths: dict[str, int]) -> Splitter:
    """Returns a splitter in which even chromosomes train and odd ones test, as in the Halcyon paper.

    The paper has no validation split, so the last odd one serves. With fewer than two odd or two even chromosomes, it
    splits by region.
    """
    found = {name: match[1] or match[2] for name in lengths if (match := _CHROMOSOME.fullmatch(name))}
    numbers = {name: int(text) for name, text in found.items() if text.isdigit()}
    numbers = {
        name: number for name, number in numbers.items() if not name.isdigit() or lengths[name] >= _LEAST_CHROMOSOME
    }
    odd = sorted({number for number in numbers.values() if number % 2})
    if len(odd) < 2 or len(set(numbers.values())) - len(odd) < 2:
        return splitter_by_region(lengths)
    splits = {
        name: Split.TUNE if number == odd[-1] else Split.TEST if number % 2 else Split.TRAIN
        for name, number in numbers.items()
    }
    return Splitter(f"by chromosome: even ones train, {odd[-1]} tunes, the other odd ones test", splits)


def splitter_by_region(lengths: dict[str, int]) -> Splitter:
    """Returns a splitter that deals out stretches of the truth in turn or, for a tiny truth, splits by molecule."""
    if (total := sum(lengths.values())) < 20 * _LEAST_REGION:
        return Splitter()
    region = min(max(total // 100, _LEAST_REGION), _MOST_REGION)
    offsets = dict(zip(lengths, np.cumsum([0, *lengths.values()]).tolist(), strict=False))
    description = f"by region: of every ten stretches of {region:,} bases, eight train, one tunes, one tests"
    return Splitter(description, offsets=offsets, region=region)


def splitter_for_names(contigs: Sequence[str]) -> Splitter:
    """Returns the DeepConsensus paper's splitter if the contigs are named as human ones, or else one by molecule."""
    human = _human_splits(contigs, last_numbers=(21, 22))
    return Splitter(_PAPER, human) if Split.TRAIN in human.values() else Splitter()


def read_split_table(path: Path) -> Splitter:
    """Returns the splitter of a table in which each row is a contig, then either its split or its chromosome."""
    table: dict[str, str] = {}
    for number, (contig, value, *_) in rows_of(path, 2, _HEADINGS):
        if table.setdefault(contig, value) != value:
            raise GatejaxError(f"{path}: line {number} gives {contig} as {value}, after {table[contig]}")
    values = sorted(set(table.values()), key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(12), name))
    if not values:
        raise GatejaxError(f"{path}: names no contig")
    if any(value.lower() in SPLIT_WORDS for value in values):
        if others := [value for value in values if value.lower() not in SPLIT_WORDS]:
            raise GatejaxError(f"{path}: {others[0]} is not train, tune or test")
        description, splits = "by contig, as the table says", {value: SPLIT_WORDS[value.lower()] for value in values}
    # A short table may list only some human chromosomes. A full one that ends at 19 or 20 is a mouse's or a rat's.
    elif splits := _human_splits(values, last_numbers=(21, 22) if len(values) >= 10 else (19, 20, 21, 22)):
        description = _PAPER
    else:
        description, splits = _last_chromosomes(path, values)
    return Splitter(description, {contig: splits[value] for contig, value in table.items() if value in splits})


def _human_splits(names: Sequence[str], last_numbers: tuple[int, ...]) -> dict[str, Split]:
    """Returns the paper's split of each human chromosome, or nothing unless the last is one of `last_numbers`."""
    if any(map(_NOT_HUMAN.fullmatch, names)):
        return {}
    found = {name: match[1] or match[2] for name in names if (match := _CHROMOSOME.fullmatch(name))}
    if max((int(number) for number in found.values() if number.isdigit()), default=0) not in last_numbers:
        return {}
    return {name: _HUMAN.get(number, Split.TRAIN) for name, number in found.items()}


def _last_chromosomes(path: Path, chromosomes: list[str]) -> tuple[str, dict[str, Split]]:
    """Returns a description and the splits that hold out the last chromosomes, a tenth each to validate and test.

    Numbered chromosomes are held out before others, which may be organelles or unplaced contigs.
    """
    numbered = [name for name in chromosomes if re.search(r"\d", name)]
    candidates = numbered if len(numbered) >= 3 else chromosomes
    if len(candidates) < 3:
        raise GatejaxError(f"{path}: has too few chromosomes to split; give each contig as train, tune or test")
    tenth = max(len(candidates) // 10, 1)
    tune, test = candidates[-2 * tenth : -tenth], candidates[-tenth:]
    splits = dict.fromkeys(chromosomes, Split.TRAIN) | dict.fromkeys(tune, Split.TUNE) | dict.fromkeys(test, Split.TEST)
    return f"by chromosome: {', '.join(tune)} to tune, {', '.join(test)} to test, the rest to train", splits
