"""Batched beam search over Halcyon's decoder, in time that grows in line with a chunk's length."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Integer

from gatejax.nn.halcyon.network import END, TOKENS, DecoderState

Step = Callable[[DecoderState, Array, Array], tuple[DecoderState, Array]]
_NEVER = -1e9  # A finite stand-in for log 0.
_CHOICE, _SCORE, _FRAME = range(3)  # The last axis of `_Search.history`.


class Decoded(NamedTuple):
    """The best hypothesis for each chunk of signal. Tokens after its end are 0."""

    tokens: Integer[Array, "batch step"]
    log_probabilities: Float[Array, "batch step"]
    frames: Integer[Array, "batch step"]  # Where the attention peaked.


class _Search(NamedTuple):
    """The state of a beam search between two steps."""

    step: Array
    state: DecoderState
    low: Array  # [batch]: the window's first frame.
    tokens: Array  # [batch, hypothesis], as are the next two.
    scores: Array
    ended: Array
    history: Array  # [step, batch, hypothesis, 3]: each choice, as parent * TOKENS + token; its score; its frame.


def beam_search(step: Step, start: DecoderState, memory: Float[Array, "batch frame width"], steps: int) -> Decoded:
    """Returns the decoder's likeliest sequence, of at most `steps` tokens, for each chunk's `memory`.

    It keeps as many hypotheses as `start` has, best first. With `scores` of shape [batch, hypothesis], each step keeps
    the highest of `scores[parent] + log p(token | parent)`.

    Attention is held over a window as long as that of `start`, which follows the best hypothesis. The window's last
    frame always stops it. A hypothesis's score only falls, so the search is over once the best one has ended.
    """
    batch, width, window = start.attention.shape
    rows = jnp.arange(batch)[:, None]

    def extend(search: _Search) -> _Search:
        visible = jax.vmap(lambda frames, low: jax.lax.dynamic_slice_in_dim(frames, low, window))(memory, search.low)
        state, logits = step(search.state, search.tokens, visible)
        only_end = jnp.where(jnp.arange(TOKENS) == END, 0, _NEVER)[None, None]
        gains = jnp.where(search.ended[..., None], only_end, jax.nn.log_softmax(logits))
        scores, choices = jax.lax.top_k((search.scores[..., None] + gains).reshape(batch, -1), width)
        parents, tokens = jnp.divmod(choices, TOKENS)
        state = jax.tree.map(lambda leaf: leaf[rows, parents], state)
        peaks = state.attention.argmax(-1)
        entry = jnp.stack([choices, gains.reshape(batch, -1)[rows, choices], search.low[:, None] + peaks], axis=-1)
        shift = jnp.clip(peaks[:, 0] - window // 4, 0, memory.shape[1] - window - search.low)
        state = state._replace(attention=jax.vmap(_shift)(state.attention, shift))
        history = search.history.at[search.step].set(entry)
        return _Search(search.step + 1, state, search.low + shift, tokens, scores, tokens == END, history)

    zeros = jnp.zeros((batch, width), jnp.int32)
    scores = jnp.full((batch, width), _NEVER, jnp.float32).at[:, 0].set(0)
    search = _Search(jnp.int32(0), start, zeros[:, 0], zeros, scores, zeros > 0, jnp.zeros((steps, batch, width, 3)))
    search = jax.lax.while_loop(lambda now: (now.step < steps) & ~now.ended[:, 0].all(), extend, search)

    def trace(hypothesis: Array, entries: Array) -> tuple[Array, Array]:
        entry = entries[rows[:, 0], hypothesis]
        return entry[:, _CHOICE].astype(jnp.int32) // TOKENS, entry

    path = jax.lax.scan(trace, zeros[:, 0], search.history, reverse=True)[1].swapaxes(0, 1)
    return Decoded(
        path[..., _CHOICE].astype(jnp.int32) % TOKENS, path[..., _SCORE], path[..., _FRAME].astype(jnp.int32)
    )


def _shift(attention: Float[Array, "hypothesis window"], by: Integer[Array, ""]) -> Float[Array, "hypothesis window"]:
    """Moves the attention's window on `by` some frames. What falls behind it is added to its first frame."""
    window = attention.shape[1]
    moved = jax.lax.dynamic_slice_in_dim(jnp.pad(attention, [(0, 0), (0, window)]), by, window, axis=1)
    return moved.at[:, 0].add(attention.sum(1) - moved.sum(1))
