"""A patch taken apart into files, functions, hunks and lines, from the contents that the store keeps."""

import hashlib
import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Literal

import pygit2

from upfix.code.changed import FunctionChange, changed_functions, line_diff
from upfix.code.languages import CPP, C, Language, is_binary, language_of
from upfix.code.paths import is_build_file
from upfix.code.syntax import Function
from upfix.code.tokens import CLOSERS, LAYOUT, OPENERS, Tokens
from upfix.code.unit import Unit
from upfix.model import FileChange, Fix, Patch, Role

Kind = Literal["code", "comments", "spacing", "tests"]
"""What a change touches. `tests` covers documents, examples and changelogs too."""

_CPP_IN_HEADER = re.compile(rb"\n[ \t]*(?:namespace[ \n]|template ?<|(?:public|private|protected):)")


@dataclass(frozen=True)
class ChangedFile:
    """A text file before and after a patch. A side with no file is empty."""

    change: FileChange
    before: bytes
    after: bytes
    parsed: dict[FileChange, list[FunctionChange]] = field(default_factory=dict)
    """Shared by a run, which may pass over a file twice."""

    @cached_property
    def language(self) -> Language:
        language = language_of(self.change.path)
        is_cpp_header = self.change.path.endswith(".h") and _CPP_IN_HEADER.search(self.after or self.before)
        return CPP if language is C and is_cpp_header else language

    @cached_property
    def units(self) -> tuple[Unit, Unit]:
        return Unit(self.before, self.language), Unit(self.after, self.language)

    @property
    def functions(self) -> list[FunctionChange]:
        if self.change.functions and self.change not in self.parsed:
            self.parsed[self.change] = changed_functions(self.before, self.after, self.language)
        return self.parsed.get(self.change, [])

    @property
    def kind(self) -> Kind:
        # One function whose code differs settles it, and saves reading the whole file.
        if not self.change.ancillary and any(self.kind_of(*self.texts(f)) == "code" for f in self.functions):
            return "code"
        return self.kind_of(self.before, self.after)

    def kind_of(self, before: bytes, after: bytes) -> Kind:
        """The kind of a change to a whole function or file."""
        if self.change.ancillary:
            return "tests"
        return kind_of_change(Tokens(before, self.language).texts == Tokens(after, self.language).texts, before, after)

    def hunks(self, context: int = 3) -> list[pygit2.DiffHunk]:
        return list(line_diff(self.before, self.after, context).hunks)

    def patch(self) -> bytes:
        """The hunks with no file header, as GitHub's API gives them."""
        return b"".join(map(hunk_text, self.hunks())).removesuffix(b"\n")

    def marked_hunks(self, context: int = 3) -> Iterator[tuple[pygit2.DiffHunk, Kind]]:
        """A hunk is judged in its file, up to the next hunk: it may lie in a comment, or open one."""
        hunks = self.hunks(context)
        if self.change.ancillary:
            yield from ((hunk, "tests") for hunk in hunks)
            return
        old, new = self._tokens
        olds = [(hunk.old_start + (not hunk.old_lines), hunk.old_lines) for hunk in hunks]
        news = [(hunk.new_start + (not hunk.new_lines), hunk.new_lines) for hunk in hunks]
        for hunk, before, after in zip(hunks, _stretches(old, olds), _stretches(new, news), strict=True):
            yield hunk, kind_of_change(before[0] == after[0], before[1], after[1])

    def marked_lines(self) -> Iterator[tuple[pygit2.DiffLine, Kind]]:
        for hunk, kind in self.marked_hunks(context=0):
            for line in (line for line in hunk.lines if line.origin in "+-"):
                number = max(line.old_lineno, line.new_lineno)
                if kind == "tests" or _tokens_on(self._tokens[line.origin == "+"], number, number + 1):
                    yield line, kind
                else:
                    yield line, "comments" if line.raw_content.strip() else "spacing"

    def texts(self, function: FunctionChange) -> tuple[bytes, bytes]:
        return function_text(self.before, function.before), function_text(self.after, function.after)

    @cached_property
    def _tokens(self) -> tuple[Tokens, Tokens]:
        return Tokens(self.before, self.language), Tokens(self.after, self.language)


class Contents:
    """Gives patches their files. `read` takes a blob id, and returns None for one that was not kept."""

    def __init__(self, read: Callable[[str], bytes | None]) -> None:
        self.read = lru_cache(maxsize=64)(read)
        self.parsed: dict[FileChange, list[FunctionChange]] = {}
        self.lacking: set[FileChange] = set()
        """The shipped files that could not be given."""

    def of(self, changes: Iterable[FileChange]) -> Iterator[ChangedFile]:
        """Those of them that are text."""
        for change in changes:
            before, after = (self.read(blob) if blob else b"" for blob in (change.old_blob, change.new_blob))
            if before is None or after is None:
                self.lacking.update(() if change.ancillary else [change])
            elif before != after and not (is_binary(before) or is_binary(after)):
                yield ChangedFile(change, before, after, self.parsed)

    def shipped(self, patches: Iterable[Patch]) -> Iterator[ChangedFile]:
        return self.of(change for patch in patches for change in code_files(patch))


def change_digest(files: Sequence[ChangedFile]) -> bytes:
    """The same for a commit and its copy on another branch or in a fork."""
    lines = [line for file in files for hunk in file.hunks(context=0) for line in hunk.lines]
    changed = sorted(line.origin.encode() + b"".join(line.raw_content.split()) for line in lines)
    names = sorted(name.encode(errors="replace") for file in files for name in file.change.functions)
    return hashlib.sha256(b"\n".join(changed + names)).digest()


def code_files(patch: Patch) -> list[FileChange]:
    """Its shipped files. Build files count only where there is nothing else."""
    shipped = [file for file in patch.files if not file.ancillary]
    return [file for file in shipped if not is_build_file(file.path)] or shipped


def own_patches(fix: Fix) -> list[Patch]:
    """The patches that make up the fix itself: no mirrors, merges or tests, and nothing that upstream turned down."""
    return [patch for patch in fix.patches if patch.role in (Role.REQUIRED, Role.OPTIONAL)]


def is_merge_of_fix(patch: Patch) -> bool:
    """Such a commit only brings the fix's patches in, and with them whatever else its branch had."""
    return patch.role is Role.ALTERNATIVE and len(patch.parents) > 1


def function_text(source: bytes, function: Function | None) -> bytes:
    """With its first line's indentation, so that its lines agree."""
    if function is None:
        return b""
    line_start = source.rfind(b"\n", 0, function.start) + 1
    return source[function.start if source[line_start : function.start].strip() else line_start : function.end]


def signature_of(function: Tokens) -> bytes:
    """A function's text up to its body."""
    if (length := signature_length(function)) < len(function):
        return function.source[: function.starts[length]].strip()
    return function.source.strip().partition(b"\n")[0]


def signature_length(function: Tokens) -> int:
    """How many of a function's tokens come before its body; all, where none is found."""
    depth, listed = 0, False
    body_starts = (b":",) if function.language.indented else (b"{", b"=>")
    for index, text in enumerate(function.texts):
        is_go_type = text == b"{" and function.texts[index - 1] in (b"interface", b"struct")
        if not depth and text in body_starts and (listed or text == b"=>") and not is_go_type:
            return index
        depth += (text in OPENERS) - (text in CLOSERS)
        listed |= text == b")"
    return len(function)


def hunk_text(hunk: pygit2.DiffHunk) -> bytes:
    # libgit2 gives "\ No newline at end of file" as a line with an origin of its own.
    lines = (line.origin.encode() * (line.origin in " +-") + line.raw_content for line in hunk.lines)
    header = b"@@ -%d,%d +%d,%d @@\n" % (hunk.old_start, hunk.old_lines, hunk.new_start, hunk.new_lines)
    return header + b"".join(lines)


def _stretches(tokens: Tokens, hunks: list[tuple[int, int]]) -> Iterator[tuple[list[bytes], bytes]]:
    """For each (first line, count): the tokens from there to the next, and the text of its own lines."""
    stops = [*(first for first, _ in hunks[1:]), len(tokens.line_starts)]
    for (first, count), stop in zip(hunks, stops, strict=True):
        yield _tokens_on(tokens, first, stop), tokens.lines(first, first + count - 1)


def _tokens_on(tokens: Tokens, first: int, stop: int) -> list[bytes]:
    """The tokens that reach into these lines. Layout tokens lie at a line's end, but tell of the next line."""
    start, end = (tokens.line_starts[min(line, len(tokens.line_starts)) - 1] for line in (first, stop))
    low, high = bisect_left(tokens.ends, start + 1), bisect_left(tokens.starts, end)
    while low < high and tokens.texts[high - 1] in LAYOUT:
        high -= 1
    while 0 < low < high and tokens.texts[low - 1] in LAYOUT:
        low -= 1
    return tokens.texts[low:high]


def kind_of_change(same_tokens: bool, before: bytes, after: bytes) -> Kind:
    if not same_tokens:
        return "code"
    return "spacing" if b"".join(before.split()) == b"".join(after.split()) else "comments"
