"""The records in the Linux kernel's own repository of CVEs, `vulns.git`.

Each CVE has a JSON record as it is sent to the CVE list, its mainline fix in a `.sha1` file, and the commits that
broke and fixed each branch in a `.dyad` file. A rejected one is only moved to the folder `rejected`.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePath

import msgspec

from upfix.advisories import cve5
from upfix.advisories.links import STABLE_KERNEL, Kind, commit_link
from upfix.advisories.record import Record, make_record
from upfix.errors import InputError
from upfix.model import Link

SUFFIXES = (".sha1", ".dyad")

_FILE_NAME = re.compile(r"CVE-\d{4}-\d{4,}\.(json|sha1|dyad)", re.IGNORECASE)
_ID_KEY = '"cveID"'
"""The CVE list spells it `cveId`."""
_COMMIT = re.compile(r"^[0-9a-f]{40}\b", re.MULTILINE)
_PAIR = re.compile(r"^[\w.-]+:([0-9a-f]{40}|0):[\w.-]+:([0-9a-f]{40})\b", re.MULTILINE)


def recognises(text: str, address: str) -> bool:
    is_own = address.lower().endswith(SUFFIXES) or _ID_KEY in text
    return is_own and _FILE_NAME.fullmatch(PurePath(address).name) is not None


def read(text: str, address: str) -> list[Record]:
    path = PurePath(address)
    is_rejected = "rejected" in path.parts[-3:]
    source = f"kernel{path.suffix.lower()}"
    if path.suffix.lower() in SUFFIXES:
        advisory = make_record(source, path.stem, links=_links(text)).advisory
    else:
        try:
            advisory = cve5.read(msgspec.json.decode(text.replace(_ID_KEY, '"cveId"'))).advisory
        except msgspec.DecodeError as error:
            raise InputError(str(error)) from error
    return [Record(source, replace(advisory, withdrawn=advisory.withdrawn or is_rejected))]


def _links(text: str) -> Iterator[Link]:
    """The stable repository holds the mainline too. A branch that was never fixed has 0 for its fix."""
    yield from (commit_link(STABLE_KERNEL, commit, Kind.COMMIT) for commit in _COMMIT.findall(text))
    for broken, fixed in _PAIR.findall(text):
        if broken != "0":
            yield commit_link(STABLE_KERNEL, broken, Kind.INTRODUCED)
        yield commit_link(STABLE_KERNEL, fixed, Kind.COMMIT)
