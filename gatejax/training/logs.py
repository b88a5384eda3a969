"""Logs a run's metrics as JSON lines and, where tensorboardX is installed, for TensorBoard. Only host 0 writes."""

import json
import math
import time
from contextlib import suppress
from importlib.util import find_spec

import jax
from etils import epath

from gatejax.errors import GatejaxError
from gatejax.io.storage import naming, write_whole
from gatejax.training.messages import say

_SECONDS_BETWEEN_WRITES = 30


class Log:
    """A run's log of metrics. It forgets what came after `start_step`, since a resumed run takes those steps again."""

    def __init__(self, folder: epath.Path, start_step: int) -> None:
        self._path, self._written = folder / "metrics.jsonl", time.monotonic()
        self._lines: list[str] = []
        self._writes, self._board = jax.process_index() == 0, None
        if self._writes:
            with naming(self._path, "write"):
                for line in self._path.read_bytes().splitlines() if self._path.exists() else []:
                    with suppress(ValueError, KeyError, TypeError):  # A damaged log is no reason to stop training.
                        if json.loads(line)["step"] <= start_step:
                            self._lines.append(line.decode())
                if find_spec("tensorboardX"):  # A portable file trains without the train extra.
                    from tensorboardX import SummaryWriter

                    self._board = SummaryWriter(str(folder / "tensorboard"), purge_step=start_step + 1)

    def add(self, step: int, split: str, metrics: dict[str, float]) -> None:
        """Records the metrics of one step on one split."""
        if self._writes:
            finite = {name: value if math.isfinite(value) else None for name, value in metrics.items()}
            self._lines.append(json.dumps({"step": step, "split": split} | finite))
            if self._board:
                for name, value in metrics.items():
                    self._board.add_scalar(f"{split}/{name}", value, step)
            if time.monotonic() - self._written > _SECONDS_BETWEEN_WRITES:
                self.flush()

    def flush(self) -> None:
        """Writes the whole file, since an object in a bucket cannot be appended to."""
        if self._writes:
            self._written = time.monotonic()
            try:
                write_whole(self._path, "".join(f"{line}\n" for line in self._lines).encode())
                if self._board:
                    with naming(self._path.parent, "write for TensorBoard"):
                        self._board.flush()
            except GatejaxError as error:
                say(f"{error}; training goes on")

    def close(self) -> None:
        """Writes what is left, and closes TensorBoard's file."""
        self.flush()
        if self._board:
            self._board.close()
