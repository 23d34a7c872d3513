"""A patch's change to one file, as tokens: made once, then compared with any tree."""

import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import count

from upfix.code.align import Change, changes
from upfix.code.languages import Language
from upfix.code.tokens import Tokens, is_name
from upfix.scan.source import Source, Span, source_of

SIGNATURE_FORMAT = 8
"""Part of the key under which the store keeps a signature. Raise it with any change to how one is made."""

HUNK_GAP = 8
"""Changes with fewer tokens between them are one hunk."""
_CONTEXT_LINES = 3
_NEAR = 70
_GUARDED = 16
_IMPORTS = re.compile(
    rb"(?:\s*+(?:#\s*include\b|import\b|from\b|using [\w.]+;|(?:const|let|var) .*\brequire\(|//).*+)*+\s*"
)
_FIRST_CODE = 0x100
_SURROGATES = range(0xD800, 0xE000)


@dataclass(frozen=True, slots=True)
class Hunk:
    """`before[start:end]` became `after[new_start:new_end]`."""

    start: int
    end: int
    new_start: int
    new_end: int
    changes: tuple[Change, ...]
    function: str
    """The function that it lies in; empty for declarations and for whole functions that come or go."""
    function_start: int
    function_end: int
    """The function's tokens in `before`, or the whole file's."""
    imports: bool
    supporting: bool
    """It only imports, or declares what another hunk uses."""
    needs: str
    """Names in the added code that the file already had."""
    line: int
    core: frozenset[bytes]
    """The fingerprint of the statements that it changes or, if it only adds, of those that follow."""
    added: frozenset[bytes]
    """The fingerprint of the statements that it leaves in their place."""
    near: frozenset[bytes]
    """The fingerprint of the code around it, within its function."""
    text: str
    """As the lines of a unified diff."""


@dataclass(frozen=True, slots=True)
class Signature:
    """`before` and `after` are spelled with one character a token, by `alphabet`."""

    alphabet: dict[bytes, str]
    before: str
    after: str
    hunks: tuple[Hunk, ...]


def open_alphabet(known: dict[bytes, str]) -> defaultdict[bytes, str]:
    """An alphabet that gives each further token a character of its own."""
    start = max(map(ord, known.values()), default=_FIRST_CODE) + 1
    return defaultdict((chr(code) for code in count(start) if code not in _SURROGATES).__next__, known)


def sign(before: bytes, after: bytes, language: Language) -> Signature:
    old, new = source_of(before, language), source_of(after, language)
    alphabet = open_alphabet({})
    spelled_old, spelled_new = ("".join(map(alphabet.__getitem__, side.texts)) for side in (old, new))
    found = settled(changes(spelled_old, spelled_new), old, new)
    groups: list[list[Change]] = []
    for change in found:
        if groups and change.a_start - groups[-1][-1].a_end < HUNK_GAP:
            groups[-1].append(change)
        else:
            groups.append([change])
    edges = [
        (old.starts[max(g[0].a_start - 1, 0)], old.starts[min(g[-1].a_end, len(old) - 1)] + 1) for g in groups if old
    ]
    functions = old.functions_within(edges)
    hunks = tuple(_hunk(group, functions, old, new, alphabet) for group in groups)
    return Signature(dict(alphabet), spelled_old, spelled_new, hunks)


def unchanged(source: Source) -> Signature:
    """The signature of no change, by which to align a file with another version of it."""
    alphabet = open_alphabet({})
    spelled = "".join(map(alphabet.__getitem__, source.texts))
    return Signature(dict(alphabet), spelled, spelled, ())


def settled(found: list[Change], old: Tokens, new: Tokens) -> list[Change]:
    """Slide each insertion or deletion, where repeated tokens let it, to where it starts and ends with a line."""
    result: list[Change] = []
    for index, change in enumerate(found):
        floor = result[-1].a_end if result else 0
        ceiling = found[index + 1].a_start if index + 1 < len(found) else len(old)
        if change.a_start == change.a_end:
            side, start, end = new, change.b_start, change.b_end
        elif change.b_start == change.b_end:
            side, start, end = old, change.a_start, change.a_end
        else:
            result.append(change)
            continue
        texts, back, ahead = side.texts, 0, 0
        while change.a_start - back > floor and texts[start - back - 1] == texts[end - back - 1]:
            back += 1
        while change.a_end + ahead < ceiling and texts[start + ahead] == texts[end + ahead]:
            ahead += 1
        shift = max(
            range(ahead, -back - 1, -1), key=lambda s: side.break_before(start + s) + side.break_before(end + s)
        )
        result.append(Change(*(bound + shift for bound in change)))
    return result


def _hunk(group: list[Change], functions: list[Span], old: Source, new: Source, alphabet: dict[bytes, str]) -> Hunk:
    start, end, new_start, new_end = group[0].a_start, group[-1].a_end, group[0].b_start, group[-1].b_end
    around = [
        span
        for span in functions
        if any(
            span.start < c.a_end and c.a_start < span.end and (span.start < c.a_start or c.a_end < span.end)
            for c in group
        )
    ]
    name, first, last = around[-1] if around else ("", 0, len(old))
    text = _diff_text(old, start, end, new, new_start, new_end)
    added = {token for change in group for token in new.texts[change.b_start : change.b_end]}
    needs = "".join(alphabet[token] for token in sorted(added & old.vocabulary) if is_name(token))
    imports = not name and _only_imports(group, old, new)
    supporting = imports or (not name and _is_supporting(group, old, new))
    near = old.distinctive(max(start - _NEAR, min(first, start)), max(min(end + _NEAR, last), end))
    core = old.distinctive(start, end if end > start else min(end + _GUARDED, last))
    left = frozenset(new.statements(new_start, new_end))
    bounds = start, end, new_start, new_end
    return Hunk(
        *bounds, tuple(group), name, first, last, imports, supporting, needs, old.line(start), core, left, near, text
    )


def _only_imports(group: list[Change], old: Source, new: Source) -> bool:
    lines = (
        side.lines(side.line(start), side.line(end - 1))
        for c in group
        for side, start, end in ((old, c.a_start, c.a_end), (new, c.b_start, c.b_end))
        if end > start
    )
    first = group[0].a_start
    in_list = old.texts[max(first - 200, 0) : first][::-1]
    opener = next((n for n, token in enumerate(in_list) if token in (b"(", b")", b"{", b"}", b"[", b"]")), None)
    listed = opener is not None and in_list[opener : opener + 2] in ([b"(", b"import"], [b"{", b"import"])
    return (listed and b")" not in old.texts[first : group[-1].a_end - 1]) or all(map(_IMPORTS.fullmatch, lines))


def _is_supporting(group: list[Change], old: Source, new: Source) -> bool:
    """Outside functions, a fix lies in a changed value or a new override. The rest is there for other hunks' sake."""
    if not new.language.grammar:
        return False
    if all(change.b_start == change.b_end for change in group):
        return not new.vocabulary.issuperset(filter(is_name, old.texts[group[0].a_start : group[-1].a_end]))
    if any(c.a_start != c.a_end or min(map(new.break_before, (c.b_start, c.b_end))) < 1 for c in group):
        return False
    start, end = group[0].b_start, group[-1].b_end
    added = new.texts[start:end]
    if b"Override" in added or b"override" in added or old.vocabulary.issuperset(filter(is_name, added)):
        return False
    return new.language.preprocessed or not _adds_unused_function(new, start, end)


def _adds_unused_function(new: Source, start: int, end: int) -> bool:
    added = [span for span in new.functions if start <= span.start < end]
    return any(new.texts.count(span.name.encode()) == 1 for span in added)


def _diff_text(old: Tokens, start: int, end: int, new: Tokens, new_start: int, new_end: int) -> str:
    before, after = (
        side.lines(side.line(max(first - 1, 0)) - _CONTEXT_LINES + 1, side.line(last) + _CONTEXT_LINES - 1).splitlines()
        for side, first, last in ((old, start, end), (new, new_start, new_end))
    )
    rows, done = [], 0
    for change in changes(before, after):
        rows += [b" " + line for line in before[done : change.a_start]]
        rows += [b"-" + line for line in before[change.a_start : change.a_end]]
        rows += [b"+" + line for line in after[change.b_start : change.b_end]]
        done = change.a_end
    return b"\n".join([*rows, *(b" " + line for line in before[done:])]).decode(errors="replace")
