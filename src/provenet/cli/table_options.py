"""The options of every command that reads a table."""

from typing import Annotated

import typer

DecimalOption = Annotated[
    str | None,
    typer.Option("--decimal", metavar="MARK", help="The decimal mark, '.' or ',', where the table leaves it open."),
]
HeaderOption = Annotated[
    bool | None,
    typer.Option("--header/--no-header", help="Whether the table's first row names its columns, where that is open."),
]
