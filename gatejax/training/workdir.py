"""Reads and claims a run's work directory. docs/formats.md defines the format."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import jax

from gatejax.errors import GatejaxError
from gatejax.io.descriptions import differences
from gatejax.io.storage import held, locate, naming, read_description, write_description
from gatejax.nn.replication import from_every_host
from gatejax.training.checkpoints import numbers_in
from gatejax.training.datasets.prepared import upgraded

FORMAT_VERSION = 1


class Workdir:
    """The folder of one training run: its settings, its checkpoints and its best states."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.folder = locate(path)
        self.checkpoints, self.best = self.folder / "checkpoints", self.folder / "best"
        self._description = self.folder / "run.json"

    def read(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Returns the settings and the details in `run.json`."""
        with naming(self.folder, "read"):
            if not self._description.exists():
                raise GatejaxError(f"{self.folder}: is not the work directory of a training run: it has no run.json")
        description = read_description(self._description, FORMAT_VERSION, ["settings", "details"])
        return description["settings"], description["details"]

    def begun_with(self) -> dict[str, Any] | None:
        """Returns the settings of the run that is here, or None if no run got anywhere.

        A run that failed before its first checkpoint, for want of memory perhaps, left only its step 0.
        """
        with naming(self.folder, "read"):
            is_begun = bool(numbers_in(self.checkpoints)) or numbers_in(self.best) not in ([], [1])
        return self.read()[0] if is_begun else None

    @contextmanager
    def claimed(self, settings: dict[str, Any], details: dict[str, Any]) -> Iterator[None]:
        """Locks the folder for a run, and records its settings and details.

        `settings` decide the result, and must be those of any run that is here. `details` may change.
        """
        with held(self.folder / ".lock", self.folder) if jax.process_index() == 0 else nullcontext():
            with naming(self.folder, "read"):
                if begun := self.begun_with():
                    self._check(begun, settings)
                from_every_host(True)
                if jax.process_index() == 0:
                    if not begun and self._description.exists():
                        (self.best / "1").rmtree(missing_ok=True)
                    write_description(self._description, {"settings": settings, "details": details}, FORMAT_VERSION)
                from_every_host(True)
                if not from_every_host(self._description.exists()).all():
                    raise GatejaxError(f"{self.folder}: is not shared by all hosts; use a gs:// path or a shared disk")
            yield

    def _check(self, stored: dict[str, Any], settings: dict[str, Any]) -> None:
        """Raises GatejaxError if the stored settings, brought up to this release, differ from those asked for."""
        wanted = json.loads(json.dumps(settings))
        if "features" in stored and stored["task"] == wanted["task"]:
            # A part that an architecture gained later is off in a run that does not name it.
            architecture = {name: value for name, value in wanted["architecture"].items() if value in (False, 0)}
            stored = stored | {
                "features": upgraded(stored["features"], wanted["features"]),
                "architecture": architecture | stored["architecture"],
            }
        if found := differences(stored, wanted):
            raise GatejaxError(
                f"{self.folder}: was made with {'; '.join(found)}. Give those settings, or another --workdir"
            )
