"""Stores whole molecules of the validation split in a dataset, since qualities cannot be calibrated on windows."""

import gzip
import json
import zlib
from collections.abc import Iterator, Sequence

import numpy as np
from etils import epath
from safetensors import SafetensorError
from safetensors.numpy import load, save

from gatejax.consensus.molecule import Draft, Molecule, Pass, Subread
from gatejax.consensus.train.labelled import Labelled, Truth
from gatejax.errors import GatejaxError
from gatejax.io.storage import naming, write_whole

KEPT_BASES = 12_000_000  # In a dataset. More would barely change the curves.
_MOLECULES_A_FILE = 100
_SUBREAD_LENGTH, _CIGAR_LENGTH = 3, 4  # Columns of the stored `passes`, after the strand, the start and the offset.


class ValidationMolecules:
    """Writes the first molecules that it is given to a chunk's folder, up to `bases` of their truths."""

    def __init__(self, folder: epath.Path, bases: int) -> None:
        self._folder, self._room = folder, bases
        self._waiting: list[Labelled] = []
        self._files: list[str] = []

    def add(self, labelled: Labelled) -> None:
        """Keeps a molecule, if there is still room."""
        if self._room > 0:
            self._room -= len(labelled.truth.sequence)
            self._waiting.append(labelled)
            if len(self._waiting) == _MOLECULES_A_FILE:
                self.flush()

    def flush(self) -> list[str]:
        """Writes any molecules that are waiting, and returns the names of all the files written so far."""
        if self._waiting:
            self._files.append(f"tuning_molecules/{len(self._files):05}.safetensors.gz")
            write_whole(self._folder / self._files[-1], _pack(self._waiting))
            self._waiting.clear()
        return self._files


def _pack(molecules: Sequence[Labelled]) -> bytes:
    """Returns the content of a file of molecules: gzipped safetensors."""
    arrays: dict[str, np.ndarray] = {}
    for index, labelled in enumerate(molecules):
        molecule, truth, passes = labelled.molecule, labelled.truth, labelled.molecule.passes
        text = {
            "name": molecule.draft.name, "draft": molecule.draft.sequence, "sn": molecule.sn,
            "truth": truth.sequence, "start": truth.start, "end": truth.end,
        }  # fmt: skip
        fields = {
            "text": np.frombuffer(json.dumps(text).encode(), np.uint8),
            "splits": truth.splits,
            "passes": np.array([[p.reverse, p.start, p.offset, len(p.subread.bases), len(p.cigar)] for p in passes]),
            "subreads": np.concatenate([[p.subread.bases, p.subread.pw, p.subread.ip] for p in passes], axis=1),
            "cigars": np.concatenate([p.cigar for p in passes]),
        }
        # safetensors silently scrambles an array that is not contiguous.
        arrays |= {f"{index}/{name}": np.ascontiguousarray(array) for name, array in fields.items()}
    return gzip.compress(save(arrays), 1, mtime=0)  # For its checksum as much as its size: the kernels check nothing.


def read_validation_molecules(path: epath.Path) -> Iterator[Labelled]:
    """Yields the labelled molecules of one file that `ValidationMolecules` wrote."""
    try:
        with naming(path, "read"):
            arrays = load(gzip.decompress(path.read_bytes()))
    except (EOFError, zlib.error, SafetensorError) as error:
        raise GatejaxError(f"{path}: is damaged ({error})") from error
    for index in range(sum(key.endswith("/text") for key in arrays)):
        text, layout = json.loads(arrays[f"{index}/text"].tobytes()), arrays[f"{index}/passes"]
        subreads = np.split(arrays[f"{index}/subreads"], np.cumsum(layout[:-1, _SUBREAD_LENGTH]), axis=1)
        cigars = np.split(arrays[f"{index}/cigars"], np.cumsum(layout[:-1, _CIGAR_LENGTH]))
        passes = [
            Pass(Subread(*subread.copy()), bool(reverse), start, offset, cigar.copy())
            for (reverse, start, offset, _, _), subread, cigar in zip(layout.tolist(), subreads, cigars, strict=True)
        ]
        truth = Truth(text["truth"], text["start"], text["end"], arrays[f"{index}/splits"])
        yield Labelled(Molecule(Draft(text["name"], text["draft"]), passes, sn=tuple(text["sn"])), truth)
