"""Options that several commands share."""

from typing import Annotated, Literal

import typer

Upstreams = Annotated[
    list[str] | None,
    typer.Option("--upstream", metavar="URL|PATH|URL=PATH", help="An upstream repository. May be repeated."),
]
Offline = Annotated[bool, typer.Option("--offline", help="Use no network (also UPFIX_OFFLINE=1).")]
TextOrJson = Annotated[Literal["text", "json"], typer.Option("--format", help="How to print the result.")]
