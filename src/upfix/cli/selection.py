"""The options that choose the fixes of a dataset."""

from typing import Annotated

import typer

FixIds = Annotated[
    list[str] | None, typer.Argument(metavar="[ID]...", help="Advisory ids. By default, every fix that has a patch.")
]
MinCvss = Annotated[float | None, typer.Option(metavar="SCORE", help="Leave out fixes with a lower score, or none.")]
MinFixScore = Annotated[
    float, typer.Option(metavar="SCORE", help="From 0 to 1, which is a fix of one file in one commit.")
]
Languages = Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this language. May be repeated.")]
Cwes = Annotated[list[str] | None, typer.Option(metavar="ID", help="Only this weakness. May be repeated.")]
Since = Annotated[str, typer.Option(metavar="DATE", help="Published in or after this year, month or day.")]
Until = Annotated[str, typer.Option(metavar="DATE", help="Published in or before this year, month or day.")]
