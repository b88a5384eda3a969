"""Trains GATE on all devices of all hosts. Run the same command on every host, and again after a pre-emption:

    python experiments/gate_tpu.py --data gs://BUCKET/data --workdir gs://BUCKET/run --preset paper

`paper` is the published run: 128 TPU v3 cores, 256 windows a core, 50 epochs. It has run only as several processes on
CPUs, and been lowered for TPU; docs/pods.md says how to launch it and what to expect.

It takes the options of `gatejax train`. On a Cloud TPU the hosts find each other. Elsewhere, tell each one
`--coordinator ADDRESS:PORT --hosts N --host I`, or none of them for a run on one machine.
"""

import argparse

import typer

from gatejax.cli.main import exit_cleanly
from gatejax.cli.train import train
from gatejax.training.cluster import join_cluster


def main() -> None:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--coordinator")
    parser.add_argument("--hosts", type=int)
    parser.add_argument("--host", type=int)
    cluster, options = parser.parse_known_args()

    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
    app.command(help=__doc__)(train)
    with exit_cleanly():
        if "--help" not in options:
            join_cluster(cluster.coordinator, cluster.hosts, cluster.host)
        app(options)


if __name__ == "__main__":
    main()
