"""The three kinds of case, and their JSON Lines files. A case holds only names and commit ids."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal

import msgspec

FOLDER = Path(__file__).parent / "cases"
PARTS = ("tune", "held-out")


class Backport(msgspec.Struct, frozen=True):
    """A maintainer made the commit `backport` on top of `target`, from the main branch's commit `upstream`."""

    id: str
    repo: str
    upstream: str
    target: str
    backport: str
    merge: Literal["clean", "conflict"] = msgspec.field(name="class")
    """What a line merge of `upstream` into `target` does."""


class Fix(msgspec.Struct, frozen=True):
    """A fix, with releases from before and after it."""

    id: str
    repo: str
    advisory: str
    commits: tuple[str, ...]
    older: str | None
    """A release that lacks the commits, and into which they merge cleanly."""
    later: tuple[str, ...]
    """Releases that hold the commits."""


class Label(msgspec.Struct, frozen=True):
    id: str
    commits: tuple[str, ...]
    truth: Literal["vulnerable", "fixed", "earlier"]
    """`earlier`: the release came before the flaw."""


class Release(msgspec.Struct, frozen=True):
    """A release, with the truth about each of many CVEs."""

    id: str
    repo: str
    release: str
    fixes: tuple[Label, ...]


Case = Backport | Fix | Release
_KIND_BY_KEY: dict[str, type[Case]] = {"backport": Backport, "later": Fix, "release": Release}


def read_cases(path: Path) -> list[Case]:
    cases = []
    for number, line in enumerate(path.read_bytes().splitlines(), start=1):
        try:
            if line.strip():
                cases.append(_decode(line))
        except msgspec.DecodeError as error:
            raise SystemExit(f"{path}:{number}: {error}") from None
    return cases


def write_cases(path: Path, cases: Iterable[Case]) -> None:
    path.write_bytes(msgspec.json.Encoder().encode_lines(cases))


def _decode(line: bytes) -> Case:
    row = msgspec.json.decode(line, type=dict)
    for key, kind in _KIND_BY_KEY.items():
        if key in row:
            return msgspec.convert(row, kind)
    raise msgspec.DecodeError(f"a case needs one of the keys {', '.join(_KIND_BY_KEY)}")
