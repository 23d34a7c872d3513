"""Ways in which the code that a fix adds can be in a file and still not do its job."""

import re

from upfix.code.align import Change
from upfix.code.tokens import STATEMENT_ENDS, is_name
from upfix.scan.place import Alignment, Comparison, Place
from upfix.scan.signature import HUNK_GAP, Hunk

_NEVER = re.compile(
    rb"(\b(if|(?<!\} )while) (\( )?|(&&|and) (\( )?)(0|false|False) (\) )?(\)|:|\{|&&|and\b)|\bif \( (0|false) \)"
    rb"|\bif false\b|# if 1 # else"
)
_CONDITIONAL = re.compile(rb"# if(?:def)? (?:defined )?(?:\( )?([A-Za-z_]\w*)")
_LOOK_AHEAD = 150


def flaw_in(comparison: Comparison, hunk: Hunk, place: Place, renames: dict[str, str]) -> str:
    """What is wrong with the added code, or nothing."""
    after = _renamed(comparison.signature.after, place.after, renames)
    expected = after[max(hunk.new_start - HUNK_GAP, 0) : hunk.new_end + HUNK_GAP]
    found = comparison.tree[place.start : place.end]

    def words(text: str) -> bytes:
        return b" ".join(comparison.words[character] for character in text)

    if len(_NEVER.findall(words(found))) > len(_NEVER.findall(words(expected))):
        return "the fix is there, but under a condition that never holds"
    if hunk.function or not comparison.source.language.grammar:
        before = _renamed(comparison.signature.before, place.before, renames)
        for change in hunk.changes:
            if change.a_start == change.a_end and _out_of_order(comparison, change, before, after, place):
                return "the fix is there, but not in its place among the statements around it"
    return ""


def unknown_switch(comparison: Comparison, place: Place) -> str:
    """An `#if` around the added code, on a macro that nothing else in either file knows."""
    tokens = comparison.source.texts[place.start : place.end]
    for macro in _CONDITIONAL.findall(b" ".join(tokens)) if b"endif" in tokens else ():
        if macro not in comparison.signature.alphabet and comparison.source.counts[macro] == 1:
            return f"the fix is there, but only where {macro.decode()} is defined"
    return ""


def _out_of_order(comparison: Comparison, change: Change, before: str, after: str, place: Place) -> bool:
    """Has the inserted code changed sides with a statement next to it that uses one of its names?"""
    inserted = after[change.b_start : change.b_end]
    offset = place.before.tree_start
    tree = comparison.tree[offset : place.before.tree_end]
    own = [
        s
        for s in _statements(comparison, inserted)
        if tree.count(s) == 1 and s not in before[place.before.start : place.before.end]
    ]
    if not own:
        return False
    at = tree.find(max(own, key=len))
    first, last = place.after.start, place.after.end
    preceding = _statements(comparison, after[max(change.b_start - _LOOK_AHEAD, first) : change.b_start])[-2:]
    following = _statements(comparison, after[change.b_end : min(change.b_end + _LOOK_AHEAD, last)])[:2]
    names = {character for character in inserted if is_name(comparison.words[character])}
    return any(
        tree.count(statement) == 1 == after.count(statement, first, last)
        and (tree.find(statement) > at) != follows
        and not names.isdisjoint(statement)
        for statements, follows in ((preceding, False), (following, True))
        for statement in statements
    )


def _statements(comparison: Comparison, text: str) -> list[str]:
    ends = "".join(comparison.alphabet[token] for token in STATEMENT_ENDS if token in comparison.alphabet)
    return [piece for piece in (re.split(f"[{ends}]", text) if ends else [text]) if len(piece) >= 3]


def _renamed(side: str, window: Alignment, renames: dict[str, str]) -> str:
    if not renames:
        return side
    return side[: window.start] + side[window.start : window.end].translate(str.maketrans(renames)) + side[window.end :]
