"""A file of Ubuntu's CVE tracker, with upstream's patches and the kernel's `break-fix` pairs."""

import re
from collections.abc import Iterator

from upfix.advisories.links import MAINLINE_KERNEL, Kind, annotated_links, commit_link, upstream_links
from upfix.advisories.record import Record, Score, is_commit_id, make_record
from upfix.model import Link

_START = re.compile(r"(?:#.*\n|(?:PublicDateAtUSN|CRD):.*\n|\n)*Candidate: *(CVE-\d{4}-\d{4,})[ \t]*\n", re.IGNORECASE)
_FIELD = re.compile(r"^(Description|References|PublicDate|CVSS|Patches_\S+):(.*(?:\n .*)*)", re.MULTILINE)
_PATCH = re.compile(r"^ +(upstream|break-fix): *(.*)", re.MULTILINE)


def recognises(text: str, address: str) -> bool:
    return _START.match(text) is not None


def read(text: str, address: str) -> list[Record]:
    name = next(_START.finditer(text))[1].upper()
    fields = dict(_FIELD.findall(text))
    patches = [link for field, value in fields.items() for link in _patches(name, field, value)]
    # The references are MITRE's, and do not say what each commit is.
    references = [] if patches else upstream_links(fields.get("References", ""))
    record = make_record(
        "ubuntu",
        name,
        description=" ".join(fields.get("Description", "").split()),
        scores=map(Score, re.findall(r"CVSS:\S+", fields.get("CVSS", ""))),
        links=[*patches, *references],
        published=fields.get("PublicDate", "").replace(" UTC", ""),
    )
    return [record]


def _patches(cve: str, field: str, lines: str) -> Iterator[Link]:
    for kind, value in _PATCH.findall(lines) if field.startswith("Patches_") else ():
        if kind == "upstream":
            yield from annotated_links(value, cve)
        else:
            is_kernel = field == "Patches_linux" or field.startswith("Patches_linux-")
            for role, commits in zip((Kind.INTRODUCED, Kind.COMMIT), value.split(), strict=False):
                yield from _break_or_fix(role, commits, is_kernel=is_kernel)


def _break_or_fix(kind: Kind, commits: str, *, is_kernel: bool) -> Iterator[Link]:
    """`A|B` are the same change on two branches. `-` is unknown, and `local-…` one of Ubuntu's own commits."""
    for commit in commits.split("|"):
        if is_kernel and is_commit_id(commit):
            yield commit_link(MAINLINE_KERNEL, commit, kind)
        else:
            yield from upstream_links(commit, ["introduced"] if kind is Kind.INTRODUCED else [])
