"""Feeds damaged copies of valid files to the parsers that gatejax has of its own.

    python -m experiments.accuracy.fuzz --rounds 3000

Each must take the file or raise GatejaxError, and a damaged index must never change the molecules. It prints every
other kind of failure, once, with a seed. About three minutes for 3,000 rounds.
"""

import gzip
import json
import random
import re
import shutil
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import typer

from gatejax import GatejaxError, load_model
from gatejax.consensus.call.model import from_frozen
from gatejax.consensus.molecule import Molecule, Undrafted
from gatejax.evaluation.masks import mask_variants, restrict
from gatejax.evaluation.reference import read_reference
from gatejax.frozen.format import DEFAULT_BASECALLER, DEFAULT_POLISHER, SHIPPED
from gatejax.nanopore.call.model import from_frozen as basecaller_from_frozen
from gatejax.pacbio.inputs import open_inputs
from gatejax.pacbio.simulation.run import MOVIE, Run, write_run
from gatejax.pacbio.truth.places import Places
from gatejax.streaming.chunks import Chunk

_WORDS = [
    "",
    "0",
    "-1",
    "1e999",
    "nan",
    "9" * 30,
    "9" * 5000,
    "²",
    "\0",
    "x",
    "[",
    "file://[",
    "../" * 2000,
    '"',
    "\t",
    "\n",
]
_VALUES: list[Any] = [None, True, 0, -1, 0.5, 2**62, 10**400, float("nan"), "", "x", [], [0], [[1]], {}, {"a": 1}]
_XML = """<?xml version="1.0" encoding="utf-8"?><SubreadSet xmlns="urn:x"><ExternalResources>
<ExternalResource ResourceId="subreads.bam"/></ExternalResources><Filters><Filter><Properties>
<Property Name="zm" Operator="&lt;" Value="3"/><Property Name="bc" Operator="!=" Value="[1, 2]"/>
<Property Name="rq" Operator="gt" Value="0.5"/></Properties></Filter></Filters></SubreadSet>"""


class Target(NamedTuple):
    """A valid file, a way to damage it, and the parser that reads it."""

    path: Path
    damage: Callable[[bytes, random.Random], bytes]
    parse: Callable[[], object]


def damage_bytes(content: bytes, rng: random.Random) -> bytes:
    """Returns the content with a span of bytes removed or overwritten."""
    at, span = rng.randrange(len(content)), rng.choice([1, 1, 4, 8, len(content)])
    return (
        content[:at]
        + rng.choice([b"", b"\xff" * min(span, 8), b"\0" * min(span, 8), rng.randbytes(min(span, 8))])
        + content[at + span :]
    )


def damage_text(content: bytes, rng: random.Random) -> bytes:
    """Returns a text with one word replaced by an awkward one, or now and then with damaged bytes."""
    if rng.random() < 0.2:
        return damage_bytes(content, rng)
    word = rng.choice(list(re.finditer(rb'[^\s"<>=]+', content)))
    return content[: word.start()] + rng.choice(_WORDS).encode() + content[word.end() :]


def damage_gzipped(content: bytes, rng: random.Random) -> bytes:
    """Returns a gzipped file with damage to its content, or now and then to the gzip itself."""
    return (
        damage_bytes(content, rng) if rng.random() < 0.1 else gzip.compress(damage_bytes(gzip.decompress(content), rng))
    )


def damage_json(content: bytes, rng: random.Random) -> bytes:
    """Returns JSON with one value replaced or removed, or now and then something that is not JSON."""
    if rng.random() < 0.1:
        return rng.choice([damage_bytes(content, rng), b"[" * 100_000])
    parent = root = json.loads(content)
    while True:
        key = rng.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
        if not (isinstance(parent[key], dict | list) and parent[key] and rng.random() < 0.85):
            break
        parent = parent[key]
    parent[key] = rng.choice(_VALUES)
    if rng.random() < 0.1:
        del parent[key]
    return json.dumps(root).encode()


def targets(folder: Path) -> dict[str, Target]:
    """Writes a valid file of each kind into a folder, and returns the targets by title."""
    write_run(Run(molecules=4, length=150, passes=3), folder)
    texts = {
        "set.xml": _XML,
        "truth.bed": f"chr1\t10\t160\t{MOVIE}/0/ccs\ntig\t5\t155\t{MOVIE}/1/ccs\n",
        "split.tsv": "chr1\tchr1\ntig\tchr21\n",
        "sample.vcf": "#CHROM\nchr1\t2\t.\tCG\tC,CGG\t9\tPASS\t.\tGT\t1/2\nchr1\t9\t.\tA\t<DEL>\t9\t.\tEND=30\n",
    }
    for name, text in texts.items():
        (folder / name).write_text(text)
    polisher, basecaller = (
        shutil.copytree(SHIPPED / name, folder / name) for name in (DEFAULT_POLISHER, DEFAULT_BASECALLER)
    )

    def molecules(name: str, ccs: Path | None = None) -> list[str]:
        found = []
        for number in (1, 2):
            with open_inputs([folder / name], ccs, Chunk(number, 2)) as inputs:
                found += [
                    f"{item.draft.name} {len(item.unaligned)}"
                    if isinstance(item, Molecule)
                    else f"{item.name} {isinstance(item, Undrafted) and len(item.subreads)}"
                    for item in inputs.molecules()
                ]
        return found

    def truths() -> None:
        with ExitStack() as cleanup:
            places = Places(folder / "truth.bed", folder / "split.tsv", cleanup)
            [places.split_of(f"{MOVIE}/{zmw}/ccs") for zmw in range(3)]

    def masks() -> None:
        restrict(reference := read_reference({"chr1": "ACGT" * 50}), folder / "truth.bed")
        mask_variants(reference, folder / "sample.vcf")

    return {
        "subreads' index": Target(folder / "subreads.bam.pbi", damage_gzipped, lambda: molecules("subreads.bam")),
        "drafts' index": Target(
            folder / "ccs.bam.pbi", damage_gzipped, lambda: molecules("subreads.bam", folder / "ccs.bam")
        ),
        "SubreadSet": Target(folder / "set.xml", damage_text, lambda: molecules("set.xml")),
        "polisher": Target(polisher / "model.json", damage_json, lambda: from_frozen(load_model(polisher))),
        "basecaller": Target(
            basecaller / "model.json", damage_json, lambda: basecaller_from_frozen(load_model(basecaller))
        ),
        "truths' places": Target(folder / "truth.bed", damage_text, truths),
        "splits": Target(folder / "split.tsv", damage_text, truths),
        "regions": Target(folder / "truth.bed", damage_text, masks),
        "variants": Target(folder / "sample.vcf", damage_text, masks),
    }


def failures(target: Target, seeds: range) -> Iterator[tuple[int, str]]:
    """Yields the seed and a description of each damage that a parser mishandles. The file is restored afterwards."""
    whole, expected = target.path.read_bytes(), target.parse()
    try:
        for seed in seeds:
            target.path.write_bytes(target.damage(whole, random.Random(seed)))
            try:
                with suppress(GatejaxError), np.errstate(all="ignore"):
                    found = target.parse()
                    if target.path.suffix == ".pbi" and found != expected:
                        yield seed, "other molecules"
            except Exception as error:
                place = [frame for frame in traceback.extract_tb(error.__traceback__) if "gatejax" in frame.filename][
                    -1
                ]
                yield seed, f"{type(error).__name__} in {Path(place.filename).name}:{place.lineno}"
    finally:
        target.path.write_bytes(whole)


def main(rounds: int = 3000, only: str = "") -> None:
    """Damage each kind of file whose title holds `only`, and print the failures."""
    with TemporaryDirectory() as name:
        for title, target in targets(Path(name)).items():
            if only in title:
                # A model takes a hundred times as long to check as the rest.
                found = {
                    what: seed
                    for seed, what in failures(target, range(rounds // (10 if target.path.name == "model.json" else 1)))
                }
                print(f"{title}: {found or 'no failure'}", flush=True)


if __name__ == "__main__":
    typer.run(main)
