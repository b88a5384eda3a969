import numpy as np
import pytest

from gatejax.dna.sequences import decode, encode
from gatejax.nanopore.call.decoding import CHUNK, OVERLAP, Call
from gatejax.nanopore.call.joining import chunk_starts, join


def calls_of(bases, length, rng, jitter=10):
    """What a perfect caller would give, with each chunk's places a little off and its first and last bases wrong."""
    places, starts, calls = np.linspace(0, length - 1, len(bases)).astype(int), chunk_starts(length), []
    for start in starts:
        inside = (places >= start) & (places < start + CHUNK)
        own = bases[inside].copy()
        own[: 5 * (start > 0)] ^= 1
        own[len(own) - 5 * (start < starts[-1]) :] ^= 1
        samples = np.sort(places[inside] - start + rng.integers(-jitter, jitter + 1, len(own))).clip(0, CHUNK - 1)
        calls.append(Call(own, np.zeros(len(own), np.float32), samples))
    return calls, starts


@pytest.mark.parametrize("length", [500, 3000, 3001, 5200, 5201, 7399, 20_000])
def test_chunks_cover_the_signal_and_join_into_the_read(length):
    rng = np.random.default_rng(length)
    bases = rng.integers(4, size=length // 9).astype(np.uint8)
    calls, starts = calls_of(bases, length, rng)
    assert starts[0] == 0 and starts[-1] + CHUNK >= length
    assert all(0 < step <= CHUNK - OVERLAP for step in np.diff(starts))
    assert decode(join(calls, starts).bases) == decode(bases)


@pytest.mark.parametrize("unit", ["AAGGG", "ACGTTGCAATCG", "ACGTTGCAATCGGATTACAGGCTAGTC"])
def test_a_repeat_that_misleads_the_alignment_keeps_its_length(unit):
    bases = np.resize(encode(unit), 2200)
    calls, starts = calls_of(bases, 20_000, np.random.default_rng(0), jitter=0)
    # The chunks' ends agree only if they are moved by a few units, which is the best local alignment.
    calls = [call._replace(bases=np.where((call.samples > 2550) & (start < starts[-1]), call.bases ^ 2, call.bases))
             for call, start in zip(calls, starts, strict=True)]  # fmt: skip
    assert len(join(calls, starts).bases) == len(bases)


@pytest.mark.parametrize("middle", ["empty", "unlike"])
def test_a_chunk_that_does_not_align_costs_neither_the_tail_nor_the_head(middle):
    rng = np.random.default_rng(0)
    bases = rng.integers(4, size=1500).astype(np.uint8)
    calls, starts = calls_of(bases, 14_000, rng)
    calls[2] = calls[2].part(slice(0)) if middle == "empty" else calls[2]._replace(bases=calls[2].bases * 0)
    joined = decode(join(calls, starts).bases)
    assert joined.startswith(decode(bases[:480])) and joined.endswith(decode(bases[-700:]))
