"""The list of Debian's security tracker, `data/CVE/list`, whose notes link the commits behind each CVE."""

import re
from collections.abc import Iterator

from upfix.advisories.links import annotated_links
from upfix.advisories.record import Record, make_record
from upfix.model import Link

_ANNOTATION = r"(NOTE:|NOT-FOR-US:|TODO:|RESERVED|REJECTED|\{[^}\n]*\}|(\[\w+\] )?- [a-z0-9][a-z0-9.+-]+ [\d<])"
_START = re.compile(rf"\s*CVE-\d{{4}}-\w+.*\n[ \t]+{_ANNOTATION}")
_ENTRY = re.compile(r"^(CVE-\d{4}-\d{4,})(.*)((?:\n[ \t].*)*)", re.MULTILINE)
_NOTE = re.compile(r"^[ \t]+NOTE:(.*)", re.MULTILINE)
_REJECTED = re.compile(r"^\s+REJECTED", re.MULTILINE)


def recognises(text: str, address: str) -> bool:
    return _START.match(text) is not None


def read(text: str, address: str) -> list[Record]:
    """The entries that link code. The list has every CVE that there is, and says nothing of use about the rest."""
    records = []
    for entry in _ENTRY.finditer(text):
        name, title, annotations = entry.groups()
        links = list(_links(name, annotations)) if "://" in annotations else []
        if any(link.ref for link in links) and not _REJECTED.search(annotations):
            title = title.strip()[1:-1]
            description = "" if title.endswith("...") else title
            records.append(make_record("debian", name, description=description, links=links))
    return records


def _links(cve: str, annotations: str) -> Iterator[Link]:
    """A note that ends in a colon, such as `Introduced by:`, heads the bare links below it."""
    heading = ""
    for note in map(str.strip, _NOTE.findall(annotations)):
        if not note.startswith("http"):
            heading = note if note.endswith(":") and "://" not in note else ""
        yield from annotated_links(f"{heading} {note}", cve)
