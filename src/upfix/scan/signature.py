"""A patch's change to one file, as tokens: made once, then compared with any tree."""

import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import count

from upfix.code.align import Change, changes
from upfix.code.languages import Language
from upfix.code.tokens import Tokens, is_name
from upfix.scan.source import Source, source_of

SIGNATURE_FORMAT = 1
"""Part of the key under which the store keeps a signature. Raise it with any change to how one is made."""

HUNK_GAP = 8
"""Changes with fewer tokens between them are one hunk."""
_CONTEXT_LINES = 3
_IMPORTS = re.compile(
    rb'(?:\s*+(?:(?:#\s*include|import|from|using|//).*+|(?:\w+ )?"[\w./-]+"|[\w]+,$))*+\s*', re.MULTILINE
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
    supporting: bool
    """It only imports, or declares what another hunk uses."""
    needs: str
    """Names in the added code that the file already had."""
    line: int
    text: str
    """As the lines of a unified diff."""


@dataclass(frozen=True, slots=True)
class Signature:
    """`before` and `after` are spelled with one character a token, by `alphabet`."""

    alphabet: dict[bytes, str]
    before: str
    after: str
    hunks: tuple[Hunk, ...]
    functions: frozenset[str]
    """Those of `before`."""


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
    hunks = tuple(_hunk(group, old, new, alphabet) for group in groups)
    return Signature(dict(alphabet), spelled_old, spelled_new, hunks, frozenset(span.name for span in old.functions))


def unchanged(source: Source) -> Signature:
    """The signature of no change, by which to align a file with another version of it."""
    alphabet = open_alphabet({})
    spelled = "".join(map(alphabet.__getitem__, source.texts))
    return Signature(dict(alphabet), spelled, spelled, (), frozenset())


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


def _hunk(group: list[Change], old: Source, new: Source, alphabet: dict[bytes, str]) -> Hunk:
    start, end, new_start, new_end = group[0].a_start, group[-1].a_end, group[0].b_start, group[-1].b_end
    around = [
        span
        for span in old.functions
        if any(
            span.start < c.a_end and c.a_start < span.end and (span.start < c.a_start or c.a_end < span.end)
            for c in group
        )
    ]
    name, first, last = around[-1] if around else ("", 0, len(old))
    text = _diff_text(old, start, end, new, new_start, new_end)
    added = {token for change in group for token in new.texts[change.b_start : change.b_end]}
    needs = "".join(alphabet[token] for token in sorted(added & old.vocabulary) if is_name(token))
    supporting = not name and _is_supporting(group, old, new)
    bounds = start, end, new_start, new_end
    return Hunk(*bounds, tuple(group), name, first, last, supporting, needs, old.line(start), text)


def _is_supporting(group: list[Change], old: Source, new: Source) -> bool:
    """Outside functions, a fix lies in a changed value or a new override. The rest is there for other hunks' sake."""
    lines = (
        side.lines(side.line(start), side.line(end - 1))
        for c in group
        for side, start, end in ((old, c.a_start, c.a_end), (new, c.b_start, c.b_end))
        if end > start
    )
    if all(map(_IMPORTS.fullmatch, lines)):
        return True
    if not new.language.grammar:
        return False
    start, end = group[0].b_start, group[-1].b_end
    if all(change.b_start == change.b_end for change in group):
        return True
    if any(change.a_start != change.a_end for change in group):
        return False
    overrides = b"Override" in new.texts[start:end] or b"override" in new.texts[start:end]
    return not overrides and (new.language.preprocessed or not _adds_unused_function(new, start, end))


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
