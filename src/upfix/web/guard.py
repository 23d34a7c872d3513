"""Who may ask what of the server, and the headers that every answer carries."""

from dataclasses import dataclass
from ipaddress import ip_address
from re import fullmatch

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException

from upfix.web.rendering import POLICY

HEADERS = {
    "Content-Security-Policy": f"{POLICY}; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    # With `no-referrer`, a browser would hide the Origin of the site's own forms.
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}
_LARGEST_BODY = 512 << 10


@dataclass(frozen=True, slots=True)
class Access:
    loopback: bool = True
    """Does the server listen on a loopback address alone?"""
    names: frozenset[str] = frozenset()
    """Further host names that it answers to, in lower case."""
    read_only: bool = False

    @property
    def is_private(self) -> bool:
        """Can only this machine reach the site?"""
        return self.loopback and not self.names

    @property
    def editable(self) -> bool:
        """The site has no accounts, so nothing may change once others can reach it."""
        return self.is_private and not self.read_only

    def check(self, method: str, headers: Headers) -> None:
        host = headers.get("host", "").lower()
        if not self._answers_to(host):
            raise HTTPException(400, "this site does not answer to that host name; see --allow-host")
        if headers.get("origin", f"http://{host}").lower() not in (f"http://{host}", f"https://{host}"):
            raise HTTPException(403, "requests from other sites are refused")
        if method in ("GET", "HEAD"):
            return
        if not self.editable:
            raise HTTPException(403, "this site is read-only")
        if headers.get("sec-fetch-site", "none") not in ("same-origin", "none"):
            raise HTTPException(403, "requests from other sites are refused")
        if "transfer-encoding" in headers:
            raise HTTPException(411, "a request must state its Content-Length")
        if int(headers.get("content-length", 0)) > _LARGEST_BODY:
            raise HTTPException(413, f"a request may hold up to {_LARGEST_BODY >> 10} KiB")

    def _answers_to(self, host: str) -> bool:
        """Another site can point a name of its own at this machine, but it cannot own an address."""
        if not (match := fullmatch(r"(?:\[([\da-f:.]+)\]|([\w.-]+))(?::\d+)?", host)):
            return False
        name = match[1] or match[2]
        try:
            return name in ("localhost", *self.names) or ip_address(name).is_loopback or not self.loopback
        except ValueError:
            return False
