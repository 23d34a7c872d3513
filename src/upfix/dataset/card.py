"""The README.md of a folder of splits, in the form of a Hugging Face dataset card."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from upfix.dataset.rows import Row

CARD_NAME = "README.md"

_SEAL = re.compile(rb"(.*)<!-- Written by upfix: (\w+) -->\n", re.DOTALL)
_MARKUP = re.compile(r"[\\`*_\[\]<>|&!~$]")
_LIMITS = """\
- Labels are made by rules, and nobody has checked them one by one. A function's `confidence` and `reason` say what its
  label rests on.
- A function that is not marked `vulnerable` is not proved safe. Nor is the text after a fix: see `mended_again_by`.
- Fixes that share a commit, a change or a near-duplicate function are never on two sides.
- The code is its projects' own, under their licences. Those above were read from the files at the top of each
  repository, and single files may have others.
"""


class Card:
    """Gathers the figures as the rows are written."""

    def __init__(self) -> None:
        self._rows: Counter[str | None] = Counter()
        self._days: defaultdict[str | None, dict[str, str]] = defaultdict(dict)
        self._projects: defaultdict[str, set[str]] = defaultdict(set)
        self._licenses: defaultdict[str, set[str]] = defaultdict(set)
        self._fields: tuple[str, ...] = ()

    def add(self, row: Row) -> None:
        self._rows[row.split] += 1
        self._days[row.split][row.cve_id] = row.date
        self._projects[row.project].add(row.cve_id)
        self._licenses[row.project].update(row.licenses)
        self._fields = row.__struct_fields__

    def text(self, files: Mapping[str, Path], settings: Mapping[str, object], notes: Sequence[str]) -> bytes:
        """`files` are by side, and `settings` say how the export was made."""
        names = {side: path.name for side, path in files.items() if self._rows[side]}
        sides = ((side, len(self._days[side]), self._rows[side], self._period(side)) for side in names)
        projects = (
            (project, len(fixes), ", ".join(sorted(self._licenses[project])) or "not known")
            for project, fixes in sorted(self._projects.items())
        )
        data_files = "".join(f"  - split: {side}\n    path: {name}\n" for side, name in names.items())
        sections = [
            f"---\nlicense: other\ntags:\n- code\nconfigs:\n- config_name: default\n  data_files:\n{data_files}---\n",
            "# Fixes of vulnerabilities\n\nMade by `upfix export` from advisories and their upstreams' commits.\n",
            _table(("Side", "Fixes", "Rows", "Dates"), sides),
            *(f"Note: {note}.\n" for note in notes),
            "## Settings\n",
            _table(("Setting", "Value"), settings.items()),
            f"## Fields\n\n{', '.join(f'`{name}`' for name in self._fields)}. upfix's manual describes each.\n",
            "## Projects\n",
            _table(("Project", "Fixes", "Licences"), projects),
            f"## Limits\n\n{_LIMITS}\n",
        ]
        body = "\n".join(sections).encode()
        return body + b"<!-- Written by upfix: %b -->\n" % _digest(body)

    def _period(self, side: str) -> str:
        days = sorted(filter(None, self._days[side].values()))
        return f"{days[0]} to {days[-1]}" if days else "not known"


def may_replace(path: Path) -> bool:
    """Is there no such file, or a card that nobody has edited?"""
    if not path.is_file():
        return not (path.exists() or path.is_symlink())
    sealed = _SEAL.fullmatch(path.read_bytes())
    return sealed is not None and sealed[2] == _digest(sealed[1])


def _digest(body: bytes) -> bytes:
    return hashlib.sha256(body).hexdigest()[:16].encode()


def _table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [headers, ["---"] * len(headers), *([_cell(value) for value in row] for row in rows)]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _cell(value: object) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(str(value).split()))
