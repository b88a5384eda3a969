"""Runs the pair-HMM over the pieces of one stretch, in a band wide enough to sum over all ways of reading a repeat.

At first the band follows the straight line between the ends of a piece. It depends on no earlier alignment, and no
insertion is cut, so a draft of the wrong length gains nothing from having been the draft. Once a piece's posterior has
been seen, a narrower band follows that, for templates that are alike.
"""

from statistics import median
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Float32, Int64, UInt8

from gatejax.consensus.hmm.error_model import ErrorModel, tabulate
from gatejax.consensus.hmm.pieces import Pieces
from gatejax.consensus.hmm.wide_edits import add_exact_llrs, add_rough_llrs, splices_of
from gatejax.consensus.hmm.wide_tables import (
    EXPONENTS,
    FIRST,
    KINDS,
    LAST,
    SLOTS,
    STATE,
    Space,
    blocks_of,
    columns_of,
    fill_backward,
    fill_forward,
    tilted_odds,
)
from gatejax.consensus.molecule import END, START
from gatejax.dna.sequences import Bases, reverse_complement
from gatejax.kernels.compiled import compiled, unsigned
from gatejax.kernels.lane_tables import aligned, from_cache_line
from gatejax.kernels.lanes import WIDTH

_MOST_DRIFT = 250  # Bases by which a piece's length can differ from the template's, and still widen the band.
_LIKELY, _SPARE = 1e-5, 6  # A guided band holds the cells with this much posterior, and so many columns more.
_CUT, _ATTEMPTS = 3e-3, 4  # A band is too narrow if a cell at its edge has this much posterior.
_ROOM = 16  # Blocks by which it may then widen.
_NO_EDITS = np.empty((0, 7), np.int64)


class Guide(NamedTuple):
    """Where each piece's posterior lay under some template, for a band to follow."""

    # At every 16th row, its first column and its last, as fractions of the template's length.
    places: Float32[np.ndarray, "pieces tile_rows 2"]
    spare: int  # The columns by which the band reaches further.

    def width(self) -> float:
        """Returns the usual width of a posterior, as a fraction of the template's length."""
        middle = self.places[:, self.places.shape[1] // 3].tolist()
        return median(end - start for start, end in middle)

    def only(self, kept: Bool[np.ndarray, "pieces"]) -> "Guide":
        """Returns the guide for the pieces that a mask selects."""
        return Guide(self.places[kept], self.spare)

    def widened(self, columns: int) -> "Guide":
        """Returns the guide for a template whose bases may lie so many columns from where they did."""
        return Guide(self.places, self.spare + columns)


_UNGUIDED = Guide(np.empty((0, 0, 2), np.float32), 0)


class Survey(NamedTuple):
    """What the pieces say of one template, and of edits to it."""

    log_likelihoods: Float[np.ndarray, "pieces"]  # Each up to a constant of its own.
    llrs: Float[np.ndarray, "strand edits"]  # Each strand's log-likelihood ratio for each edit that was given.
    # Its rough one for every edit of one base, by the columns of that strand. See `wide_tables`.
    rough: Float32[np.ndarray, "strand block*kind*lane"]
    guide: Guide


class WideBand(NamedTuple):
    """Scores templates by the pieces that the passes read over one stretch. Make one with `wide_band`."""

    pieces: Pieces
    moves: Float32[np.ndarray, "moves"]
    odds: Float32[np.ndarray, "observation*odds"]

    def only(self, kept: Bool[np.ndarray, "pieces"]) -> "WideBand":
        """Returns the band of the pieces that a mask selects."""
        return WideBand(self.pieces.only(kept), self.moves, self.odds)

    def log_likelihoods(self, template: Bases, guide: Guide | None = None) -> Float[np.ndarray, "pieces"]:
        """Returns each piece's log-likelihood under the template, up to a constant of its own."""
        return self._run(template, _NO_EDITS, guide, both_ways=False).log_likelihoods

    def survey(
        self, template: Bases, edits: Int64[np.ndarray, "edits fields"] = _NO_EDITS, guide: Guide | None = None
    ) -> Survey:
        """Scores a template and edits to it, which are rows as `wide_edits` describes them."""
        return self._run(template, edits, guide, both_ways=True)

    def _run(
        self, template: Bases, edits: Int64[np.ndarray, "edits fields"], guide: Guide | None, both_ways: bool
    ) -> Survey:
        """Runs the kernels in work space of NumPy's, which gets large pages from the system where numba's does not."""
        strands, (places, spare) = (template, reverse_complement(template)), guide or _UNGUIDED
        rows, width = _extent(self.pieces.bounds, len(template), places, spare)
        tiles = np.empty((rows, EXPONENTS + width), np.int64)
        tables = np.empty(2 * WIDTH * width * (rows * SLOTS if both_ways else 1) + WIDTH, np.float32)
        log_likelihoods, llrs, rough, places = _survey(
            *self.pieces, strands, edits, self.moves, self.odds, places, spare, tiles, tables, both_ways
        )
        return Survey(log_likelihoods, llrs, rough, Guide(places, _SPARE))


def wide_band(pieces: Pieces, model: ErrorModel) -> WideBand:
    """Returns the band that scores templates by these pieces, under an error model."""
    tables = tabulate(model)
    return WideBand(pieces, tables.moves, tilted_odds(tables))


@compiled
def _lay_band(
    size: int,
    length: int,
    places: Float32[np.ndarray, "guided tile_rows 2"],
    piece: int,
    spare: int,
    tiles: Int64[np.ndarray, "tile_rows field"],
) -> int:
    """Sets the range of blocks that one piece's band covers in each row of tiles, and returns the most in any."""
    reach = 8 + int(0.8 * np.sqrt(length)) + min(abs(size - length - length // 32), _MOST_DRIFT)
    first, last, width = 0, 1, 0
    for tile in range(size // WIDTH + 1):
        if len(places):
            start = int(places[piece, tile, START] * length) - spare
            end = int(places[piece, tile + 1, END] * length) + spare
        else:
            start, end = tile * WIDTH * length // size - reach, (tile + 1) * WIDTH * length // size + reach
        first = min(max(start // WIDTH, first), last - 1)
        last = blocks_of(length) if tile == size // WIDTH else min(max(end // WIDTH + 1, last), blocks_of(length))
        tiles[tile, FIRST], tiles[tile, LAST], width = first, last, max(width, last - first)
    return width


@compiled
def _extent(
    bounds: Int64[np.ndarray, "pieces 2"], length: int, places: Float32[np.ndarray, "guided tile_rows 2"], spare: int
) -> tuple[int, int]:
    """Returns the most rows of tiles in any piece's band, and the most blocks in a row, with room for it to widen."""
    rows = width = 0
    for piece in range(len(bounds)):
        size = bounds[piece, END] - bounds[piece, START]
        tiles = np.empty((size // WIDTH + 1, EXPONENTS), np.int64)
        rows, width = max(rows, len(tiles)), max(width, _lay_band(size, length, places, piece, spare, tiles))
    return rows, min(width + _ROOM, blocks_of(length))


@compiled
def _note_places(space: Space, stride: int, size: int, length: int, places: Float32[np.ndarray, "tile_rows 2"]) -> bool:
    """Notes where one piece's posterior lies, for a `Guide`, and returns whether the band cuts into it.

    During a burst, the posterior stays where it was.
    """
    is_cut = False
    forward, backward, tiles, start, end = space.forward, space.backward, space.tiles, 0, 0
    for tile in range(size // WIDTH + 1):
        cell, origin = (tile * SLOTS + 1) * stride, WIDTH * tiles[tile, FIRST]
        low, high = cell, cell + WIDTH * tiles[tile, LAST] - origin - 1
        if tile:
            # The band's left edge is nearest at a tile's first row, and its right edge at the row above.
            above = ((tile - 1) * SLOTS + WIDTH) * stride + WIDTH * (tiles[tile - 1, LAST] - tiles[tile - 1, FIRST]) - 1
            is_cut |= origin > 0 and forward[low] * backward[low] > _CUT
            is_cut |= WIDTH * tiles[tile - 1, LAST] < length + 2 and forward[above] * backward[above] > _CUT
        while low <= high and np.float64(forward[unsigned(low)]) * backward[unsigned(low)] < _LIKELY:
            low += 1
        while low < high and np.float64(forward[unsigned(high)]) * backward[unsigned(high)] < _LIKELY:
            high -= 1
        if low <= high:
            start, end = origin + low - cell, origin + high - cell
        places[tile, START], places[tile, END] = start / length, (end if low <= high else end + WIDTH) / length
    places[size // WIDTH + 1, END] = 1
    return is_cut


@compiled
def _survey(
    observations: UInt8[np.ndarray, "emitted"],
    bounds: Int64[np.ndarray, "pieces 2"],
    reverse: Bool[np.ndarray, "pieces"],
    strands: tuple[Bases, Bases],
    edits: Int64[np.ndarray, "edits fields"],
    moves: Float32[np.ndarray, "moves"],
    odds: Float32[np.ndarray, "observation*odds"],
    guide: Float32[np.ndarray, "guided tile_rows 2"],
    spare: int,
    tiles: Int64[np.ndarray, "tile_rows field"],
    tables: Float32[np.ndarray, "cells"],
    both_ways: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Returns the arrays of a `Survey`. Unless it goes `both_ways`, it finds only the log-likelihoods.

    Where a guided band cuts into a piece's posterior, it follows that further and fills the tables again.
    """
    length, pieces, cells = len(strands[0]), len(bounds), (len(tables) - WIDTH) // 2
    tables, sums = from_cache_line(tables), blocks_of(length) * KINDS * WIDTH
    space = Space(tables[:cells], tables[cells:], tiles, aligned(blocks_of(length) * STATE), aligned(sums))
    log_likelihoods, llrs, rough = np.empty(pieces), np.zeros((2, len(edits))), np.zeros((2, sums), np.float32)
    places = np.zeros((pieces, len(tiles) + 1, 2), np.float32)
    for strand in range(2):
        columns, splices = columns_of(strands[strand], moves), splices_of(strands[strand], edits, strand > 0)
        for piece in range(pieces):
            if reverse[piece] != strand:
                continue
            seen = observations[bounds[piece, START] : bounds[piece, END]]
            stride = WIDTH * _lay_band(len(seen), length, guide, piece, spare, tiles) * both_ways
            for attempt in range(_ATTEMPTS):
                log_likelihoods[piece] = fill_forward(seen, columns, length, odds, space, stride)
                if not both_ways:
                    break
                fill_backward(seen, columns, length, odds, space, stride)
                if not (_note_places(space, stride, len(seen), length, places[piece]) and len(guide)):
                    break
                wider = np.empty((len(tiles), EXPONENTS), np.int64)
                width = _lay_band(len(seen), length, places, piece, WIDTH << attempt, wider)
                if attempt == _ATTEMPTS - 1 or EXPONENTS + width > tiles.shape[1]:
                    break
                stride = WIDTH * _lay_band(len(seen), length, places, piece, WIDTH << attempt, tiles)
            if both_ways:
                add_rough_llrs(space.sums, columns, moves, rough[strand])
                add_exact_llrs(seen, splices, moves, odds, space, stride, llrs[strand])
    return log_likelihoods, llrs, rough, places
