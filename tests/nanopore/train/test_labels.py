import numpy as np
import pytest

from gatejax import GatejaxError
from gatejax.dna.sequences import decode, reverse_complement
from gatejax.nanopore.signal.levels import read_levels, shipped_levels
from gatejax.nanopore.signal.resquiggle import fit_line, resquiggle
from gatejax.nanopore.signal.scaling import Scaling, scale
from gatejax.nanopore.train.examples import crop
from gatejax.nanopore.train.labels import NO_SPLIT, SEGMENT, Segments, cut_segments
from gatejax.nanopore.train.truths import Reference
from gatejax.training.datasets.splits import Split, Splitter, splitter_by_parity


@pytest.fixture
def read():
    """Bases, where each starts, and their signal, after a stall."""
    rng, levels = np.random.default_rng(0), shipped_levels()
    bases, dwells = rng.integers(4, size=2500).astype(np.uint8), 3 + rng.geometric(1 / 6, 2500)
    steps = np.append(np.zeros(700), np.repeat(levels.means[levels.kmers(bases)], dwells))
    raw = np.rint(500 + 70 * (steps + rng.normal(0, 0.12, len(steps)))).astype(np.int16)
    return bases, np.append(0, np.cumsum(dwells)), raw


def test_bases_are_placed_on_their_signal_and_a_wrong_stretch_is_marked(read):
    bases, edges, raw = read
    wrong = bases.copy()
    wrong[1000:1100] = np.random.default_rng(1).integers(4, size=100)
    scaled, levels = scale(raw, Scaling.QUANTILE), shipped_levels().means[shipped_levels().kmers(wrong)]
    fits = (placement := resquiggle(scaled.values(), levels)).fits
    right = np.r_[50:900, 1200:2450]
    assert np.mean(np.abs(placement.edges - edges)[right] <= 4) > 0.85
    assert fits[right].all() and not fits[1000:1100].all()
    scaled = scaled.fitted(*fit_line(levels, placement.means, placement.steady))
    assert (scaled.centre, scaled.spread) == pytest.approx((500, 65), abs=1.5)  # A mean takes in its neighbours.


def test_a_segment_has_its_own_bases_and_lies_in_one_split(read):
    bases, edges, raw = read
    splits = np.repeat(np.array([Split.TRAIN, NO_SPLIT, Split.TUNE], np.uint8), [1200, 700, 600])
    labelled = cut_segments("read", "", scale(raw, Scaling.QUANTILE).values(), bases, edges, splits)
    assert set(labelled.splits) == {Split.TRAIN, Split.TUNE}
    for marks, split in zip(labelled.segments.bases, labelled.splits, strict=True):
        assert decode(marks[marks > 0] - 1) in decode(bases[splits == split])


@pytest.mark.parametrize("spacing", [4, 9])
def test_a_cropped_chunk_keeps_each_label_on_its_signal_however_it_is_stretched(spacing, monkeypatch):
    monkeypatch.setattr("gatejax.nanopore.train.examples._disturbed", lambda signal, rng: signal)
    bases = np.random.default_rng(0).integers(1, 5, (20, SEGMENT // spacing)).astype(np.uint8)
    marks = np.zeros((20, SEGMENT), np.uint8)
    marks[:, spacing // 2 :: spacing] = bases
    chunks = crop(Segments(np.repeat(bases, spacing, 1).astype(float), marks), 1000, np.random.default_rng(0))
    assert not chunks.labels[:, -1].any()
    for signal, labels, flanked, places, _ in zip(*chunks, strict=True):
        assert labels[labels > 0].tobytes() in flanked.tobytes() and 3 <= (flanked > 0).sum() - (labels > 0).sum() <= 6
        assert np.corrcoef(signal[places[labels > 0]], labels[labels > 0])[0, 1] > 0.999
        assert places[labels > 0].max() > 980


def test_the_truth_is_the_reference_where_a_call_maps_on_either_strand(tmp_path):
    rng = np.random.default_rng(0)
    genome, junk = rng.integers(4, size=6000).astype(np.uint8), "ACGGT" * 20
    (tmp_path / "ref.fa").write_text(f">one\r\n{decode(genome).lower()}\r\n")
    reference = Reference(tmp_path / "ref.fa", lambda _: Splitter())
    for truth in (genome[1000:4000], reverse_complement(genome[1000:4000])):
        call = np.delete(truth, np.arange(100, 2900, 25))
        bases, splits = reference.truth_of("read", junk + decode(call))
        assert decode(bases).startswith(junk[:90]) and decode(bases).endswith(decode(truth))
        assert (splits[:70] == NO_SPLIT).all() and (splits[110:] != NO_SPLIT).all()
    assert reference.truth_of("read", junk) is None


def test_even_chromosomes_train_and_a_bacterium_is_split_by_region():
    contigs = splitter_by_parity({f"chr{name}": 10**8 for name in [*range(1, 23), "X"]}).contigs
    assert [contigs.get(f"chr{name}") for name in (2, 22, 1, 21, "X")] == [Split.TRAIN] * 2 + [
        Split.TEST,
        Split.TUNE,
        None,
    ]
    assert splitter_by_parity({"1": 5 * 10**6, "2": 9000, "3": 9000, "4": 9000}).region


def test_published_levels_are_read_and_a_partial_table_is_refused(data, tmp_path):
    path = data / "nanopore" / "levels" / "r9.4_6mer.tsv"
    assert np.corrcoef(read_levels(path).means, shipped_levels().means)[0, 1] > 0.99
    (tmp_path / "part.tsv").write_text("\n".join(path.read_text().splitlines()[:100]))
    with pytest.raises(GatejaxError, match="every k-mer"):
        read_levels(tmp_path / "part.tsv")
