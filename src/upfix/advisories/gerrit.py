"""Links to changes on a Gerrit server, as advisories and `Reviewed-on` trailers give them."""

import re
from typing import NamedTuple

_CHANGE = r"(?P<change>\d+|I[0-9a-f]{40})(?!\w)"
_SERVER = r"(?P<host>[\w.-]+)(?P<base>/r|/gerrit)?"
_WITH_PROJECT = re.compile(rf"{_SERVER}/(?:#/)?c/(?P<project>[\w./-]+)/\+/{_CHANGE}")
_WITHOUT_PROJECT = re.compile(
    rf"(?=[^/]*(?:review\b|gerrit)|[^/]+/gerrit/){_SERVER}/(?:#/?)?(?:[cq]/|change,)?{_CHANGE}"
)
_SHORT_LINKS = (
    (re.compile(r"^(go\.dev|golang\.org)/cl/"), "go-review.googlesource.com/c/"),
    (re.compile(r"^crrev\.com/c/"), "chromium-review.googlesource.com/c/"),
    (re.compile(r"^([\w-]+-review)\.git\.corp\.google\.com/"), r"\1.googlesource.com/"),
)


class Change(NamedTuple):
    name: str
    """Its Change-Id, or `HOST/NUMBER`: each server counts for itself, through all of its projects."""
    repository: str
    """Empty where the link does not say."""


def read_change(address: str) -> Change | None:
    """The change at a URL that is given without its scheme."""
    for short, full in _SHORT_LINKS:
        address = short.sub(full, address)
    if not (found := _WITH_PROJECT.match(address) or _WITHOUT_PROJECT.match(address)):
        return None
    host, change = found["host"], found["change"]
    name = f"{host}/{change}" if change.isdigit() else change
    if not (project := found.groupdict().get("project")):
        return Change(name, "")
    git_host = host.replace("-review.googlesource.com", ".googlesource.com")
    return Change(name, f"https://{git_host}{found['base'] or ''}/{project}")
