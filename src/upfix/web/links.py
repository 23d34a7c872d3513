"""Where the pages are, on the server and in a static copy."""

import re
from dataclasses import dataclass
from urllib.parse import quote, urlencode

from upfix.advisories.links import Kind
from upfix.advisories.record import is_cve
from upfix.api.show import branches_of
from upfix.model import Advisory, Fix, Patch


@dataclass(frozen=True)
class Links:
    """The server's addresses."""

    root: str = "/"

    def page(self, name: str) -> str:
        return self.root + name

    def search(self, **filters: object) -> str:
        query = urlencode({name: value for name, value in filters.items() if value}, errors="replace")
        return self.page("") + f"?{query}" * bool(query)

    def fix(self, name: str) -> str:
        return f"{self.root}fixes/{quote(name, safe='', errors='replace')}"

    def plan(self, name: str, branch: str) -> str:
        query = urlencode({"branch": branch}, errors="surrogateescape")
        return f"{self.fix(name)}?{query}" if branch else self.fix(name)

    def branch(self, fix: Fix, branch: str) -> str:
        return self.plan(fix.id, branch)

    def patch(self, fix: Fix, patch: Patch) -> str:
        return f"{self.fix(fix.id)}/patches/{patch.commit}"


class FileLinks(Links):
    """Relative addresses of files, so that a copy works in any folder of any host, and with no host at all."""

    def page(self, name: str) -> str:
        return f"{self.root}{name or 'index'}.html"

    def search(self, **filters: object) -> str:
        if (number := filters.pop("page", 1)) not in (1, None):
            return self.page(f"pages/{number}")
        return super().search(**filters)

    def fix(self, name: str) -> str:
        return self._in_folder(name, "index")

    def branch(self, fix: Fix, branch: str) -> str:
        return self._in_folder(fix.id, f"branch-{branches_of(fix).index(branch) + 1}")

    def patch(self, fix: Fix, patch: Patch) -> str:
        return self._in_folder(fix.id, file_name(patch.commit))

    def _in_folder(self, name: str, page: str) -> str:
        return self.page(f"fixes/{file_name(name)}/{page}")


def file_name(name: str) -> str:
    """A name of its own for each text, that means nothing to a file system or in an address."""
    return re.sub(r"[^A-Za-z0-9-]", lambda match: f"_{ord(match[0]):x}_", name)


def advisory_page(advisory: Advisory) -> str:
    """Where it is published. Empty where that is not known."""
    if is_cve(advisory.id):
        return f"https://www.cve.org/CVERecord?id={advisory.id}"
    own = (link.url for link in advisory.links if link.kind == Kind.ADVISORY or advisory.id in link.url)
    in_database = f"https://github.com/advisories/{quote(advisory.id)}" if advisory.id.startswith("GHSA-") else ""
    return next(filter(web_address, own), in_database)


def weakness_page(cwe: str) -> str:
    number = re.fullmatch(r"CWE-(\d+)", cwe)
    return f"https://cwe.mitre.org/data/definitions/{number[1]}.html" if number else ""


def web_address(url: str) -> str:
    """`url` if it may become a link; else nothing."""
    return url if re.fullmatch(r"(?i)https?://[^\s/\\]\S*", url) and url.isprintable() else ""
