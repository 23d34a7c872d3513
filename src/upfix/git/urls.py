"""Addresses of repositories: one name for all spellings, and which of them an advisory may lead upfix to."""

import ipaddress
import re

FORGES = frozenset({"github.com", "gitlab.com", "bitbucket.org", "codeberg.org", "gitee.com"})
"""Hosts that ignore letter case in a repository's name, and redirect one that was renamed."""

_ADDRESS = re.compile(
    r"(?P<scheme>git|(?:git\+)?(?:https?|ssh))://(?:[^/]*@)?(?P<host>[\w.-]+|\[[\w:.]+\])(?P<port>:\d+)?"
    r"(?P<path>/[^?#]*|)(?:[?#].*)?"
    r"|\w[\w.-]*@(?P<scp_host>\w[\w.-]*):(?P<scp_path>.*)",
    re.IGNORECASE,
)
_PRIVATE_DOMAINS = ("arpa", "corp", "home", "internal", "intranet", "lan", "local", "localdomain", "localhost")
"""Top-level domains that are reserved for private networks, or much used in them."""


def is_url(text: str) -> bool:
    return _ADDRESS.fullmatch(text) is not None


def upstream_name(address: str) -> str:
    """The same name for every spelling of a URL. It holds no credentials. What is no URL is its own name."""
    if not (url := _ADDRESS.fullmatch(address)):
        return address
    host = (url["host"] or url["scp_host"]).lower().removeprefix("www.")
    path = (url["path"] or url["scp_path"] or "").strip("/").removesuffix(".git").rstrip("/")
    scheme = (url["scheme"] or "ssh").lower().removeprefix("git+")
    if url["port"] and "ssh" not in scheme:
        return f"{scheme}://{host}{url['port']}/{path}"
    return f"https://{host}/{path.lower() if host in FORGES else path}"


def public_name(upstream: str) -> str:
    """For what others read. An upstream with no address is named by its path, of which only the last part is told."""
    return upstream.rpartition("/")[2] if upstream.startswith("/") else upstream


def without_credentials(text: str) -> str:
    """`text` without the user names, passwords and tokens of the http URLs in it."""
    return re.sub(r"(?i)(https?://)[^/\s]*@", r"\1", text)


def refusal(url: str) -> str:
    """Why a link in an advisory may not be cloned, as far as its text shows; empty where it may."""
    if not is_url(url) or not url.startswith(("https://", "git://")):
        return "an advisory's link is cloned only over https or git"
    return "an advisory's link may not hold credentials" if re.match(r"\w+://[^/]*@", url) else ""


def is_public_name(host: str) -> bool:
    """May this be a name on the open internet, as far as its text shows? An IP address in any spelling is not."""
    name = re.fullmatch(r"(?:[a-z0-9-]+\.)+([a-z][a-z0-9-]+)\.?", host.lower())
    return name is not None and name[1] not in _PRIVATE_DOMAINS


def is_public(address: str) -> bool:
    """Is this IP address one of the open internet?"""
    parsed = ipaddress.ip_address(address)
    if isinstance(parsed, ipaddress.IPv6Address):
        translated = parsed in ipaddress.ip_network("64:ff9b::/96") or parsed in ipaddress.ip_network("::/96")
        parsed = (
            parsed.ipv4_mapped
            or parsed.sixtofour
            or (ipaddress.IPv4Address(parsed.packed[-4:]) if translated else parsed)
        )
    return parsed.is_global and not parsed.is_multicast
