"""Run the site."""

import socket
from collections.abc import Sequence
from contextlib import suppress
from ipaddress import ip_address

import uvicorn

from upfix.errors import InputError
from upfix.web.app import create_app
from upfix.web.guard import Access
from upfix.web.state import Site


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


def serve(listener: socket.socket, site: Site) -> None:
    """Scan the trees, and answer until the process is interrupted."""
    for tree in site.trees:
        tree.scanning.start()
    settings = uvicorn.Config(
        create_app(site),
        lifespan="off",
        ws="none",
        log_level="warning",
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=2,
    )
    with suppress(KeyboardInterrupt):
        uvicorn.Server(settings).run([listener])
