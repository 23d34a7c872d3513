"""Run the site."""

import socket
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from ipaddress import ip_address
from pathlib import Path

import uvicorn

from upfix.api.fix import fix
from upfix.errors import InputError
from upfix.model import Progress, no_progress
from upfix.web.app import create_app
from upfix.web.guard import Access
from upfix.web.state import ScannedTree, Site


def listen(host: str, port: int) -> socket.socket:
    """Port 0 is any free one."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host.strip("[]"), port), family=family)
    except (OSError, TypeError) as error:
        raise InputError(f"cannot listen on {host}, port {port} (see --host and --port): {error}") from error
    # Else an answer's second packet waits 40 ms for the first to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"


def access_to(listener: socket.socket, host: str, names: Sequence[str], read_only: bool) -> Access:
    loopback = ip_address(listener.getsockname()[0]).is_loopback
    known = names if loopback else (*names, host, socket.gethostname())
    return Access(loopback, frozenset(name.lower() for name in known), read_only)


def scan_trees(
    trees: Sequence[Path], upstreams: Sequence[str], offline: bool, home: Path | None, progress: Progress = no_progress
) -> list[ScannedTree]:
    """Later scans are asked for by a request, so they never use the network."""
    if upstreams and not trees:
        raise InputError("--upstream needs --tree; to fill the store, run upfix collect --upstream")
    scans = [partial(fix, tree, upstreams=upstreams, home=home) for tree in trees]
    return [ScannedTree(partial(scan, offline=True), scan(offline=offline, progress=progress)) for scan in scans]


def serve(listener: socket.socket, site: Site) -> None:
    """Answer until the process is interrupted."""
    settings = uvicorn.Config(
        create_app(site), lifespan="off", ws="none", log_level="warning", proxy_headers=False, server_header=False
    )
    with suppress(KeyboardInterrupt):
        uvicorn.Server(settings).run([listener])
