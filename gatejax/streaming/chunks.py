"""`--chunk i/N`, which names one of the N parts of a run that is spread over machines."""

import hashlib
import re
from dataclasses import dataclass

from gatejax.errors import GatejaxError


def stable_draw(text: str, choices: int) -> int:
    """Returns a pseudo-random number below `choices` that depends on the text alone."""
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest()) % choices


@dataclass(frozen=True)
class Chunk:
    """Chunk `number` of `count`, numbered from 1. The default is the whole run."""

    number: int = 1
    count: int = 1

    @classmethod
    def parse(cls, text: str) -> "Chunk":
        """Returns the chunk that "i/N" names."""
        found = re.fullmatch(r"(\d{1,5})/(\d{1,5})", text.strip())
        if not found or not 1 <= int(found[1]) <= int(found[2]):
            raise GatejaxError(f"a chunk is i/N, with i from 1 to N, not {text}")
        return cls(int(found[1]), int(found[2]))

    def __str__(self) -> str:
        return f"{self.number}/{self.count}"

    def holds(self, name: str) -> bool:
        """Returns whether a name falls to this chunk when inputs are dealt out by a hash of their names."""
        return stable_draw(name, self.count) == self.number - 1
