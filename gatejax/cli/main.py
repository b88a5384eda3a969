"""The `gatejax` command. Subcommands import the library only when they run, so that `--help` is quick."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

import gatejax
from gatejax.cli import basecall, demo, evaluate, export, polish, prepare, simulate, train
from gatejax.errors import GatejaxError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(polish.polish)
app.command()(basecall.basecall)
app.command()(basecall.plot_attention)
app.command()(evaluate.evaluate)
app.add_typer(prepare.app, name="prepare")
app.command()(train.train)
app.command()(export.export)
app.add_typer(simulate.app, name="simulate")
app.command()(demo.demo)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"gatejax {gatejax.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Make long sequencing reads accurate."""


@contextmanager
def exit_cleanly() -> Iterator[None]:
    """Ends with one line on a user's error."""
    # Schedulers stop a job with SIGTERM. Unwinding, as for Ctrl-C, removes the partial output.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    except GatejaxError as error:
        sys.exit("gatejax: " + " ".join(str(error).splitlines()))


def main() -> None:
    with exit_cleanly():
        app(prog_name="gatejax")
