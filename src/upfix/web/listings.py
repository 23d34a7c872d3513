"""Code and diffs as coloured lines."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import count, islice
from typing import NamedTuple

from markupsafe import Markup, escape

from upfix.code.changed import line_diff
from upfix.code.languages import PLAIN, Language, language_of
from upfix.dataset.records import Contents
from upfix.model import FileChange
from upfix.report.plain import printable
from upfix.results import FileEdit

_LONGEST_LINE = 1000
_MOST_EDIT_LINES = 2000
_KINDS = {"+": "add", "-": "del", "@": "hunk"}
# A hunk may start inside a comment.
_COMMENT_TAIL = r"\A(?:[^/*\"]|/(?![/*])|\*(?!/))*+\*/|"


class Line(NamedTuple):
    kind: str
    """`add`, `del`, `hunk` (a header), `here` (the line that a finding points at), or empty."""
    old: int | str
    new: int | str
    html: Markup


@dataclass(frozen=True, slots=True)
class FileDiff:
    path: str
    added: int = 0
    removed: int = 0
    lines: Sequence[Line] = ()
    unshown: int = 0
    """Changed lines beyond those in `lines`."""
    note: str = ""
    """Why there are no lines."""


def change_diffs(changes: Iterable[FileChange], contents: Contents, most_lines: int) -> list[FileDiff]:
    """The diffs of a patch's files, with at most `most_lines` in all."""
    diffs = []
    for change in changes:
        name = change.path if change.old_path in ("", change.path) else f"{change.old_path} → {change.path}"
        if file := next(contents.of([change]), None):
            diffs.append(_diff(name, file.before, file.after, most_lines))
            most_lines -= len(diffs[-1].lines)
        else:
            same = change.old_blob == change.new_blob
            diffs.append(FileDiff(name, note="Its content is the same." if same else "The store holds no text of it."))
    return diffs


def edit_diff(edit: FileEdit) -> FileDiff:
    return _diff(edit.path, edit.before or b"", edit.after or b"", _MOST_EDIT_LINES)


def hunk_lines(hunk: str, path: str) -> list[Line]:
    """Lines that each start with a diff's sign."""
    rows = hunk.removesuffix("\n").split("\n")
    coloured = _coloured([row[1:] for row in rows], path)
    return [Line(_KINDS.get(row[:1], ""), "", "", html) for row, html in zip(rows, coloured, strict=True)]


def source_lines(text: str, path: str, first: int = 0, marked: int = 0) -> list[Line]:
    """Numbered from `first`, where that is known."""
    rows = zip(count(first), _coloured(text.removesuffix("\n").split("\n"), path))
    return [Line("here" * (0 < first <= n == marked), "", n if first else "", html) for n, html in rows]


def _diff(path: str, before: bytes, after: bytes, most_lines: int) -> FileDiff:
    patch = line_diff(before, after, context=3)
    lines: list[Line] = []
    for hunk in patch.hunks:
        if (room := most_lines - len(lines) - 1) <= 0:
            break
        rows = list(islice((row for row in hunk.lines if row.origin in " +-"), room))
        texts = [row.raw_content.decode(errors="replace").removesuffix("\n") for row in rows]
        header = f"@@ -{hunk.old_start},{hunk.old_lines} +{hunk.new_start},{hunk.new_lines} @@"
        lines.append(Line("hunk", "", "", escape(header)))
        for row, html in zip(rows, _coloured(texts, path), strict=True):
            old, new = (number if number > 0 else "" for number in (row.old_lineno, row.new_lineno))
            lines.append(Line(_KINDS.get(row.origin, ""), old, new, html))
    _, added, removed = patch.line_stats
    return FileDiff(path, added, removed, lines, added + removed - sum(line.kind in ("add", "del") for line in lines))


def _coloured(rows: Sequence[str], path: str) -> Iterator[Markup]:
    clipped = (row[:_LONGEST_LINE].rstrip("\r") + "…" * (len(row) > _LONGEST_LINE) for row in rows)
    text = printable("\n".join(clipped))
    pieces, done = [], 0
    language = language_of(path)
    for match in _lexer(language).finditer(text) if language is not PLAIN else ():
        if match.lastgroup:
            opening = f'<span class="{match.lastgroup}">'
            inside = str(escape(match[0])).replace("\n", f"</span>\n{opening}")
            pieces += [escape(text[done : match.start()]), opening, inside, "</span>"]
            done = match.end()
    return map(Markup, "".join([*pieces, escape(text[done:])]).split("\n"))


@cache
def _lexer(language: Language) -> re.Pattern[str]:
    """The tokenizer's own rules. The groups are named for the stylesheet: comment, string, number, keyword."""
    comments = _COMMENT_TAIL * bool(re.fullmatch(language.comments, b"/**/")) + language.comments.decode()
    keywords = b"|".join(sorted(language.keywords)).decode()
    rules = rf"(?P<c>{comments})|(?P<s>{language.strings.decode()})|(?P<n>\d[\w.]*)|(?P<k>(?:{keywords})\b)|\w+"
    return re.compile(rules, re.DOTALL)
