"""Halcyon (Konishi et al., 2021): an encoder of signal, a decoder under monotonic attention, and a CTC head.

Where its config asks for them, a CRF head reads the last layer, and the CTC head is a smaller CRF on an earlier one.

Tokens are 1 to 4 for A, C, G, T. 0 starts and ends the decoder's sequence, and is the CTC head's blank.
"""

from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Integer

from gatejax.nn.halcyon.config import HalcyonConfig
from gatejax.nn.halcyon.crf import MoveScores
from gatejax.nn.halcyon.inception import FrontEnd
from gatejax.nn.halcyon.monotonic_attention import monotonic_attention
from gatejax.nn.halcyon.recurrent import LSTMLayer, LSTMState, lstm_update

END, TOKENS = 0, 5
DIRECTIONS = "forward", "backward"
CTC_SLOTS = 2  # For each frame. With one, a fast stretch has more bases than slots.


class DecoderState(NamedTuple):
    """What the attention decoder carries from step to step. Every array is [batch, hypothesis, ...]."""

    layers: list[LSTMState]
    attended: Array  # The last step's attentional vector, which is fed to the next.
    attention: Array  # Over the frames of the memory.


class Encoder(nn.Module):
    """The front end and a stack of LSTMs, which turn signal into frames."""

    config: HalcyonConfig
    products: Any

    @nn.compact
    def __call__(self, signal: Float[Array, "batch sample"], train: bool) -> list[Float[Array, "frame batch channel"]]:
        """Returns each layer's output. Under `jit`, the layers after the last that is used cost nothing."""
        config, outputs = self.config, []
        x = FrontEnd(config, name="front_end")(signal.T, train).swapaxes(1, 2)
        for layer in range(config.encoder_layers):
            directions = (DIRECTIONS[(layer + 1) % 2],) if config.alternating else DIRECTIONS
            output = LSTMLayer(config.encoder_width, directions, self.products, name=f"layer_{layer}")(x)
            x = x + output if layer or config.alternating else output
            outputs.append(x.swapaxes(1, 2))
        return outputs


class CrfHead(nn.Module):
    """Scores the moves of a CRF over k-mers."""

    k: int
    rank: int

    @nn.compact
    def __call__(self, frames: Float[Array, "frame batch channel"]) -> MoveScores:
        features = nn.Dense(self.rank, kernel_init=nn.initializers.normal(0.01), name="features")(frames)
        embedding = self.param("embedding", _sum_of_bases, (4,) * self.k + (self.rank,))
        return MoveScores(features, embedding.reshape(-1, self.rank))


def _sum_of_bases(key: Array, shape: tuple[int, ...]) -> Array:
    """Starts each k-mer as a sum of random vectors for its bases and their pairs, so that similar ones score alike."""
    k, rank = len(shape) - 1, shape[-1]
    spans = [(), *((at,) for at in range(k)), *((at, at + 1) for at in range(k - 1))]
    parts = (
        jax.random.normal(span_key, [*(4 if at in span else 1 for at in range(k)), rank])
        for span_key, span in zip(jax.random.split(key, len(spans)), spans, strict=True)
    )
    return sum(parts, jnp.zeros(shape)) * 0.5 / len(spans) ** 0.5


class Encoded(NamedTuple):
    """The encoder's output, in the form that each decoder reads."""

    ctc: Float[Array, "batch slot 5"] | MoveScores  # Logits, unless the head is a CRF.
    memory: Float[Array, "batch frame width"]  # Its last frame marks the end of the signal.
    crf: MoveScores | None


class Decoder(nn.Module):
    """One step of the attention decoder, for several hypotheses that share a memory."""

    config: HalcyonConfig

    @nn.compact
    def __call__(
        self, state: DecoderState, token: Integer[Array, "batch hypothesis"], memory: Float[Array, "batch frame width"]
    ) -> tuple[DecoderState, Float[Array, "batch hypothesis 5"]]:
        width, layers = self.config.decoder_width, []
        x = jnp.concatenate([2 * jax.nn.one_hot(token, TOKENS), state.attended], axis=-1)
        for number, (cell, output) in enumerate(state.layers):
            layers.append(
                lstm_update(nn.Dense(4 * width, name=f"layer_{number}")(jnp.concatenate([x, output], -1)), cell)
            )
            _, new_output = layers[-1]
            x = x + new_output if number else new_output
        # Luong's general score, with a learnt offset.
        scores = jnp.einsum("bhw,bfw->bhf", nn.Dense(width, name="query")(x), memory) * width**-0.25
        attention = monotonic_attention(
            nn.sigmoid(scores + self.param("offset", nn.initializers.zeros, ())), state.attention
        )
        context = jnp.einsum("bhf,bfw->bhw", attention, memory)
        attended = jnp.tanh(nn.Dense(width, name="attended")(jnp.concatenate([context, x], axis=-1)))
        return DecoderState(layers, attended, attention), nn.Dense(TOKENS, name="logits")(attended)


def first_state(config: HalcyonConfig, memory: Float[Array, "batch frame width"], hypotheses: int) -> DecoderState:
    """Returns the decoder's state before its first step, with all attention on the first frame."""
    zeros = jnp.zeros((len(memory), hypotheses, config.decoder_width), memory.dtype)
    attention = jnp.zeros((len(memory), hypotheses, memory.shape[1]), memory.dtype).at[..., 0].set(1)
    return DecoderState([(zeros, zeros)] * config.decoder_layers, zeros, attention)


class Halcyon(nn.Module):
    """The basecalling network: an encoder of signal, its CTC and CRF heads, and an attention decoder."""

    config: HalcyonConfig
    products: Any = jnp.float32  # The type in which the encoder's LSTMs multiply.

    def setup(self) -> None:
        """Creates the layers that the config asks for."""
        config = self.config
        self.encoder, self.decoder = Encoder(config, self.products), Decoder(config)
        self.head = CrfHead(config.crf_k - 1, config.crf_rank // 2) if config.crf_k else nn.Dense(CTC_SLOTS * TOKENS)
        self.crf = CrfHead(config.crf_k, config.crf_rank) if config.crf_k else None
        self.projection = nn.Dense(config.decoder_width)
        self.end_frame = self.param("end_frame", nn.initializers.normal(1), (config.decoder_width,))

    def encode(self, signal: Float[Array, "batch sample"], train: bool = False) -> Encoded:
        """Runs the encoder and the heads. Where there is a CRF, the attention decoder does not train the encoder."""
        layers = self.encoder(signal, train)
        frames, ctc = layers[-1], self.head(layers[self.config.ctc_layer - 1])
        end = jnp.broadcast_to(self.end_frame, (1, len(signal), len(self.end_frame)))
        projected = self.projection(jax.lax.stop_gradient(frames) if self.crf else frames)
        memory = jnp.concatenate([projected, end]).swapaxes(0, 1)
        if isinstance(ctc, MoveScores):
            return Encoded(ctc, memory, self.crf(frames) if self.crf else None)
        return Encoded(ctc.swapaxes(0, 1).reshape(len(signal), -1, TOKENS), memory, None)

    def step(
        self, state: DecoderState, token: Integer[Array, "batch hypothesis"], memory: Float[Array, "batch frame width"]
    ) -> tuple[DecoderState, Float[Array, "batch hypothesis 5"]]:
        """Takes one step of the attention decoder, and returns its new state and the next token's logits."""
        return self.decoder(state, token, memory)

    def teach(
        self,
        memory: Float[Array, "batch frame width"],
        labels: Integer[Array, "batch label"],
        sampling: float = 0.0,
        keys: Array | None = None,
    ) -> tuple[Float[Array, "batch label 5"], Float[Array, "batch label frame"]]:
        """Returns the decoder's logits for each label given those before it, and its attention.

        With scheduled `sampling`, that share of the steps read a token drawn from the step before, by a key for each
        example.
        """
        noise: Any = None
        if sampling and keys is not None:
            noise = jax.vmap(lambda key: jax.random.uniform(key, (labels.shape[1], TOKENS + 1)), out_axes=1)(keys)

        def advance(decoder: Decoder, carry: tuple[DecoderState, Array], at_step: tuple[Array, Any]) -> Any:
            (token, draws), (state, logits) = at_step, decoder(*carry, memory)
            if draws is not None:
                drawn = (logits[:, 0] - jnp.log(-jnp.log(draws[:, 1:]))).argmax(-1)
                token = jnp.where(draws[:, 0] < sampling, drawn.astype(token.dtype), token)
            return (state, token[:, None]), (logits[:, 0], state.attention[:, 0])

        start = first_state(self.config, memory, 1), jnp.zeros_like(labels[:, :1])
        scan = nn.scan(advance, variable_broadcast="params", split_rngs={"params": False})
        logits, attention = scan(self.decoder, start, (labels.T, noise))[1]
        return logits.swapaxes(0, 1), attention.swapaxes(0, 1)

    def __call__(
        self, signal: Float[Array, "batch sample"], labels: Integer[Array, "batch label"], train: bool = False
    ) -> tuple[Float[Array, "batch slot 5"] | MoveScores, Float[Array, "batch label 5"]]:
        """Returns the CTC head's output and the decoder's logits. Labels end with a 0, and 0 pads them."""
        encoded = self.encode(signal, train)
        return encoded.ctc, self.teach(encoded.memory, labels)[0]
