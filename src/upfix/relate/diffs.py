"""What a commit does to shipped code, in forms that can be compared: the paper's analysis of each patch."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from upfix.code.changed import line_diff
from upfix.code.expressions import COMPARISONS
from upfix.code.hunks import FunctionDiff, Row, diff_units
from upfix.code.languages import Language, is_binary, language_of
from upfix.code.tokens import LAYOUT, Tokens, differ_only_in_comments
from upfix.code.unit import Unit, unit_of
from upfix.git.repository import Repository
from upfix.model import FileChange

_CONTEXT = 3
_LONGEST_LINE = 1000
"""A longer line is generated, and says nothing about what a person changed."""
_COMMENT_LINE = re.compile(rb"\s*(?:/\*(?!.*\*/\s*\S)|\*(?:\s|/|$)|//|#\s|$)")
_WORD = re.compile(rb"[A-Za-z_]")

Delta = Counter[tuple[bytes, bytes]]
"""How many times a change adds (or, negative, removes) each pair of adjacent tokens.

It ignores layout and position. The delta of a series is the sum of its commits', and that of a revert the negative.
"""


class Line(NamedTuple):
    """A line of code in a hunk. `old` and `new` are its numbers, or -1 on the side that lacks it."""

    old: int
    new: int
    text: bytes


class FileDiff:
    """Lines are cheap, and rule out most pairs of commits. Functions and statements are read only for the rest."""

    def __init__(self, repository: Repository, file: FileChange) -> None:
        self.file = file
        self.language = language_of(file.path)
        self._repository = repository

    def content(self, blob: str | None) -> bytes:
        """Of one side. Where either cannot be read, the file counts as unchanged: see `Index.unread`."""
        content = self._repository.read_blob(blob, self.file.path) if blob and self._is_readable else b""
        return b"" if is_binary(content) else content

    @cached_property
    def _is_readable(self) -> bool:
        blobs = [blob for blob in (self.file.old_blob, self.file.new_blob) if blob]
        self._repository.prefetch(blobs)
        return all(map(self._repository.has_blob, blobs))

    @cached_property
    def hunks(self) -> list[list[Line]]:
        diff = line_diff(self.content(self.file.old_blob), self.content(self.file.new_blob), _CONTEXT)
        return [
            [
                Line(line.old_lineno, line.new_lineno, text.strip())
                for line in hunk.lines
                if line.origin in " +-"
                and len(text := line.raw_content) < _LONGEST_LINE
                and not _COMMENT_LINE.match(text)
            ]
            for hunk in diff.hunks
        ]

    @cached_property
    def added(self) -> list[Line]:
        return self._worded(lambda line: line.old < 0)

    @cached_property
    def removed(self) -> list[Line]:
        return self._worded(lambda line: line.new < 0)

    @cached_property
    def before(self) -> set[bytes]:
        """The text of the lines that it removes or stands next to."""
        return {line.text for line in self._worded(lambda line: line.old >= 0)}

    @cached_property
    def delta(self) -> Delta:
        delta = Delta()
        for hunk in self.hunks:
            delta.update(pairwise(_tokens((line for line in hunk if line.new >= 0), self.language)))
            delta.subtract(pairwise(_tokens((line for line in hunk if line.old >= 0), self.language)))
        return total([delta])

    @cached_property
    def names_added(self) -> set[bytes]:
        return set(filter(self.language.is_name, _tokens(self.added, self.language)))

    @cached_property
    def new_names(self) -> set[bytes]:
        """Those that the file did not have."""
        old = self.content(self.file.old_blob)
        return {name for name in self.names_added if name not in old}

    @cached_property
    def after(self) -> Unit:
        return unit_of(self.content(self.file.new_blob), self.language)

    @cached_property
    def functions(self) -> list[FunctionDiff]:
        """Those whose code changes, and the top level if its own does. A generated file has none."""
        if not any(self.hunks):
            return []
        before = unit_of(self.content(self.file.old_blob), self.language)
        return [function for function in diff_units(before, self.after) if function.hunks]

    @cached_property
    def only_comments(self) -> bool:
        # Reading both files whole is slow, and a statement's end is seldom in a comment.
        if any(line.text.endswith((b";", b"{", b"}")) for line in self.added + self.removed):
            return False
        return differ_only_in_comments(
            self.content(self.file.old_blob), self.content(self.file.new_blob), self.language
        )

    @property
    def swaps_a_comparison(self) -> bool:
        """Such a change alters behaviour, whatever its message says."""
        rows = [row for function in self.functions for row in changed_rows(function)]
        old = sorted(word for row in rows if row.old for word in row.old.words if word in COMPARISONS)
        new = sorted(word for row in rows if row.new for word in row.new.words if word in COMPARISONS)
        return len(old) == len(new) and old != new

    def _worded(self, wanted: Callable[[Line], bool]) -> list[Line]:
        return [line for hunk in self.hunks for line in hunk if wanted(line) and _WORD.search(line.text)]


class Diff:
    """A commit's shipped files. Each is read only when it is asked about."""

    def __init__(self, repository: Repository, files: Iterable[FileChange]) -> None:
        self.files = {file.path: FileDiff(repository, file) for file in files if not file.ancillary}
        self.file_names = {file_name(path) for path in self.files}
        """Without their folders, which differ between branches."""

    @cached_property
    def delta(self) -> Delta:
        return total(file.delta for file in self.files.values())

    @cached_property
    def lines(self) -> tuple[list[bytes], list[bytes]]:
        """The text of the lines that it removes, and of those that it adds, sorted."""
        changed = [line for file in self.files.values() for hunk in file.hunks for line in hunk]
        removed = sorted(line.text for line in changed if line.new < 0)
        return removed, sorted(line.text for line in changed if line.old < 0)

    @cached_property
    def function_names(self) -> set[bytes]:
        """Of the functions that it changes, in whichever file."""
        return {function.part.bare_name for file in self.files.values() for function in file.functions} - {b""}

    @property
    def only_comments(self) -> bool:
        return all(file.only_comments for file in self.files.values())


def same_files(earlier: Diff, later: Diff) -> Iterator[tuple[FileDiff, FileDiff]]:
    moved = {file_name(path): diff for path, diff in earlier.files.items() if path not in later.files}
    for path, second in later.files.items():
        if first := earlier.files.get(second.file.old_path) or moved.get(file_name(path)):
            yield first, second


def changed_rows(function: FunctionDiff) -> list[Row]:
    return [row for row in function.diff.code if row.changed]


def file_name(path: str) -> str:
    return path.rpartition("/")[2]


def total(deltas: Iterable[Delta]) -> Delta:
    summed = Delta()
    for delta in deltas:
        summed.update(delta)
    return Delta({pair: count for pair, count in summed.items() if count})


def inverse(delta: Delta) -> Delta:
    return Delta({pair: -count for pair, count in delta.items()})


def likeness(one: Delta, other: Delta) -> float:
    """From 0, nothing in common, to 1, the same change."""
    return 2 * _shared(one, other) / max(_size(one) + _size(other), 1)


def share_within(part: Delta, whole: Delta) -> float:
    return _shared(part, whole) / max(_size(part), 1)


def _size(delta: Delta) -> int:
    return sum(map(abs, delta.values()))


def _shared(one: Delta, other: Delta) -> int:
    return sum(
        min(abs(one[pair]), abs(other[pair])) for pair in one.keys() & other.keys() if one[pair] * other[pair] > 0
    )


def _tokens(lines: Iterable[Line], language: Language) -> list[bytes]:
    return [text for text in Tokens(b"\n".join(line.text for line in lines), language).texts if text not in LAYOUT]
