"""The `gatejax` command. Subcommands import the library only when they run, so that `--help` is quick."""

import signal
import sys
from typing import Annotated

import typer

import gatejax
from gatejax.cli import demo, polish, simulate
from gatejax.errors import GatejaxError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(polish.polish)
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


def main() -> None:
    # Schedulers stop a job with SIGTERM. Unwinding, as for Ctrl-C, removes the partial output.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        app(prog_name="gatejax")
    except GatejaxError as error:
        sys.exit("gatejax: " + " ".join(str(error).splitlines()))
