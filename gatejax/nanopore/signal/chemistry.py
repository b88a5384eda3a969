"""Tells which pore and which nucleic acid a run used, and whether a model is for them."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

UNKNOWN_PORE = "unknown"
# By the number in a flow cell's product code.
_PORES = {
    "R7.3": ("MAP103",),
    "R9": ("MIN104", "MIN105"),
    "R9.4.1": ("MIN106", "MINSP6", "FLG001", "PRO001", "PRO002"),
    "R9.5": ("MIN107",),
    "R10": ("MIN110",),
    "R10.3": ("MIN111", "FLG111", "PRO111"),
    "R10.4": ("MIN112", "PRO112"),
    "R10.4.1": ("MIN114", "FLG114", "PRO114"),
    "RP4": ("MIN004", "PRO004", "FLG004"),
}
_OF_CODE = {code: pore for pore, codes in _PORES.items() for code in codes}
_CODE = re.compile(r"(?<![A-Z])(?:MAP|MIN|FLG|PRO)(?:\d{3}|SP6)")
# Failing that, by a pore's own name, or by a kit that goes with one pore alone.
_HINTS = {
    r"R10\.4\.1|SQK[-_][A-Z0-9]+114": "R10.4.1",
    r"R10\.4|SQK[-_][A-Z0-9]+112": "R10.4",
    r"(?<![A-Z0-9])R10|SQK[-_]Q20EA": "R10",
    r"R9\.5|SQK[-_]LSK30[89]": "R9.5",
    r"R9\.4": "R9.4.1",
}
_RATE_TOLERANCE = 0.01
_RNA = re.compile(r"(?<![A-Z])RNA(?![A-Z])")


class Chemistry(NamedTuple):
    """A pore, a nucleic acid and a sample rate, which together decide whether a model can call a run."""

    pore: str
    molecule: str  # DNA or RNA.
    sample_rate: int

    def __str__(self) -> str:
        return f"{self.pore} {self.molecule} at {self.sample_rate} Hz"

    @classmethod
    def parse(cls, text: str) -> "Chemistry":
        """Returns the chemistry that a text such as "R9.4.1 DNA at 4000 Hz" names."""
        pore, molecule, _, rate, _ = text.split(" ")
        return cls(pore, molecule, int(rate))

    def fits(self, known: Sequence["Chemistry"]) -> bool:
        """Returns whether this is one of the `known` chemistries. An unknown pore matches any pore."""
        return any(self.fits_but_for_rate([other]) and self._has_rate(other.sample_rate) for other in known)

    def fits_but_for_rate(self, known: Sequence["Chemistry"]) -> bool:
        """Returns whether this is one of the `known` chemistries, at any sample rate."""
        return any(self.pore in (other.pore, UNKNOWN_PORE) and self.molecule == other.molecule for other in known)

    def advice(self) -> str:
        """Returns a clause that says which basecaller is for this signal."""
        for chemistry, tool in _BASECALLERS.items():
            if self.fits([chemistry]):
                condition = f"if it is {chemistry.pore}, " if self.pore == UNKNOWN_PORE else ""
                return f"{condition}{tool} calls it"
        if self.pore.startswith("FLO-"):  # A flow cell that is newer than our table.
            return "try Dorado"
        return "Dorado has no model for it, so try Guppy, or the basecaller of its time"

    def _has_rate(self, sample_rate: int) -> bool:
        return math.isclose(self.sample_rate, sample_rate, rel_tol=_RATE_TOLERANCE)


# Dorado 1.0 dropped R9.4.1, RNA002 and R10.4.1 at 4 kHz.
_BASECALLERS = {
    Chemistry("R10.4.1", "DNA", 5000): "Dorado",
    Chemistry("RP4", "RNA", 4000): "Dorado",
    Chemistry("R9.4.1", "DNA", 4000): "gatejax's shipped model, or Dorado 0.9.6,",
    Chemistry("R10.4.1", "DNA", 4000): "Dorado 0.9.6 (not 1.0 or later)",
    Chemistry("R9.4.1", "RNA", 3000): "Dorado 0.9.6 (not 1.0 or later)",
}


def identify(tags: Mapping[str, str], sample_rate: float) -> Chemistry:
    """Returns a run's chemistry, from MinKNOW's tags.

    Old files name their flow cell only in the script that ran them, and some name it nowhere.
    """
    script = re.split(r"[\\/]", tags.get("exp_script_name", ""))[-1]
    cells = [tags.get(name, "") for name in ("flow_cell_product_code", "flowcell_type", "pore_type")]
    kinds = [tags.get(name, "") for name in ("sequencing_kit", "experiment_type", "experiment_kit")]
    text = " ".join([*cells, script, *kinds]).upper()
    # A script is named for a family of flow cells, and then gives the one that was used.
    code = re.search(rf"(?<=FLO-){_CODE.pattern}", text) or _CODE.search(text)
    hinted = next((pore for hint, pore in _HINTS.items() if re.search(hint, text)), UNKNOWN_PORE)
    pore = _OF_CODE.get(code[0], f"FLO-{code[0]}") if code else hinted
    if not 1 <= sample_rate < math.inf:
        raise ValueError(f"it gives a sample rate of {sample_rate}")
    return Chemistry(pore, "RNA" if _RNA.search(text) else "DNA", round(sample_rate))
