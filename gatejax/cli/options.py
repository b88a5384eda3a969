"""Options that several subcommands take."""

from typing import Annotated

from typer import Option

Threads = Annotated[int | None, Option("--threads", "-j", min=1, help="Molecules at once.", show_default="all cores")]
