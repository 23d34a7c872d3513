"""`upfix serve`."""

from pathlib import Path
from typing import Annotated

import typer

from upfix.cli.options import Offline, Upstreams
from upfix.errors import InputError


def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="0 takes any free port.")] = 8000,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Where to listen. Off loopback, the site is read-only.")
    ] = "127.0.0.1",
    trees: Annotated[
        list[Path] | None, typer.Option("--tree", metavar="TREE", help="Show this tree's report. May be repeated.")
    ] = None,
    upstreams: Upstreams = None,
    allow_host: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Answer to this host name too, as behind a proxy. Implies --read-only."),
    ] = None,
    read_only: Annotated[bool, typer.Option("--read-only", help="Allow no reviews and no corrections.")] = False,
    offline: Offline = False,
) -> None:
    """Browse the store, review its fixes and read a tree's report in a web browser."""
    from upfix.report.console import console
    from upfix.web import server
    from upfix.web.state import NamedTree, Site

    if upstreams and not trees:
        raise InputError("--upstream needs --tree; to fill the store, run upfix collect --upstream")
    named = [NamedTree(tree, upstreams or (), offline) for tree in trees or ()]
    with server.listen(host, port) as listener:
        site = Site(server.access_to(listener, host, allow_host or (), read_only), named)
        mode = "" if site.access.editable else " (read-only)"
        console(stderr=True).print(f"Serving on {server.address_of(listener)}{mode}. Ctrl+C stops it.")
        server.serve(listener, site)


COMMANDS = {"serve": serve}
