"""Trains Halcyon by the paper's schedule, on all devices of all hosts. Run the same command on every host, and again
after a pre-emption:

    python experiments/halcyon_tpu.py --data gs://BUCKET/data --workdir gs://BUCKET/run

It trains on chunks of 1,000 samples in WORKDIR/short. From the best of that, it goes on with chunks of 3,000 and
scheduled sampling at 0.3 in WORKDIR/long, which is the run to export. It has run only on CPUs.

It takes the options of `gatejax train`, which hold for both stages; the preset is `paper` unless you say otherwise.
On a Cloud TPU the hosts find each other. Elsewhere, tell each one `--coordinator ADDRESS:PORT --hosts N --host I`.
"""

from functools import wraps
from typing import Any, NamedTuple

from gatejax.cli.pod import run_on_pod
from gatejax.cli.train import train
from gatejax.errors import GatejaxError


class Stage(NamedTuple):
    """One stage of the paper's schedule: the samples in a chunk, and the rate of scheduled sampling."""

    samples: int
    sampling: float


STAGES = {"short": Stage(1000, 0.0), "long": Stage(3000, 0.3)}


@wraps(train)
def in_two_stages(**options: Any) -> None:
    """Trains each stage in its own work directory, from the best of the stage before."""
    if options["samples"] is not None or options["sampling"] is not None:
        raise GatejaxError("the paper's schedule sets --samples and --sampling; for your own, use `gatejax train`")
    options["preset"] = options["preset"] or (None if options["init_from"] else "paper")
    for name, stage in STAGES.items():
        workdir = f"{options['workdir'].rstrip('/')}/{name}"
        of_stage: dict[str, Any] = stage._asdict() | {"workdir": workdir}
        train(**options | of_stage)
        options["init_from"] = workdir


if __name__ == "__main__":
    run_on_pod(in_two_stages, __doc__)
