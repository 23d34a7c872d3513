"""What a statement reads and writes, and which statements always run before which."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

from upfix.code.body import Body
from upfix.code.brackets import depths
from upfix.code.lang.base import Language, words
from upfix.code.renames import CONNECTORS, Phrase, phrases
from upfix.code.statements import Kind, Statement

ASSIGNMENTS = words("= := += -= *= /= %= &= |= ^= <<= >>=")
_STEPS = words("++ --")
_RELEASES = re.compile(
    rb"(?i:unlock|release|free|close|destroy|delete|dispose|unref|decref|leave|(^|_)(put|end)$)|^Exit$"
)


@lru_cache(maxsize=1 << 14)
def variables(code: Phrase, language: Language) -> frozenset[Phrase]:
    """The access paths that some code uses, such as `frame->size`, but for constants and the names of functions."""
    pieces = phrases(code, language)
    found = set()
    for piece, following in zip(pieces, [*pieces[1:], ()], strict=False):
        path = piece[:-2] if following == (b"(",) else piece
        if path and language.is_name(path[0]) and not path[-1].isupper() and path[-1] not in CONNECTORS:
            found.add(path)
    return frozenset(found)


@lru_cache(maxsize=1 << 14)
def written(code: Phrase, language: Language) -> frozenset[Phrase]:
    """Those that it assigns, steps, or hands to a function by their address."""
    pieces = [piece if language.is_name(piece[0]) else piece[0] for piece in phrases(code, language)]
    padded = [b"", b"", *pieces, b""]
    found = set()
    for outer, before, path, after in zip(padded, padded[1:], padded[2:], padded[3:], strict=False):
        is_keyword_argument = after == b"=" and before in (b"(", b",") and language.indented
        by_address = before == b"&" and outer in (b"(", b",")
        is_set = after in ASSIGNMENTS or after in _STEPS or before in _STEPS or by_address
        if isinstance(path, tuple) and is_set and not is_keyword_argument:
            found.add(path)
    # Several at once, as in `a, b = pair()`.
    targets = next((code[:at] for at, word in enumerate(code) if word in (b"=", b":=")), ())
    return frozenset(found) | (variables(targets, language) if b"," in targets and b"(" not in targets else found)


def uses_of(code: Phrase, language: Language) -> Iterator[tuple[Phrase, bytes]]:
    """Each access path in some code, with its use: `.` for a member, `[` as an index, or a function's name."""
    pieces = phrases(code, language)
    enclosing = [b""]
    for before, piece, after in zip([(b"",), *pieces], pieces, [*pieces[1:], (b"",)], strict=False):
        if piece[0] in (b"(", b"["):
            callee = before[-1] if language.is_name(before[-1]) else enclosing[-1]
            enclosing.append(callee if piece[0] == b"(" else b"[")
        elif piece[0] in (b")", b"]") and len(enclosing) > 1:
            enclosing.pop()
        elif language.is_name(piece[0]):
            yield from ((piece[:size], b".") for size in range(1, len(piece), 2))
            if use := b"." if after == (b"[",) else enclosing[-1]:
                yield piece, use


@lru_cache(maxsize=1 << 16)
def split_assignment(code: Phrase) -> tuple[bytes, Phrase]:
    """The name that a statement assigns to, and the rest from its operator on. Both are empty for any other."""
    found = (at for at, (word, depth) in enumerate(depths(code)) if at and word in ASSIGNMENTS and not depth)
    return (code[at - 1], code[at:]) if (at := next(found, 0)) else (b"", ())


def reaches_into(paths: frozenset[Phrase], objects: frozenset[Phrase]) -> bool:
    """Is one of the paths one of the objects, or a member of it?"""
    return any(path[:size] in objects for path in paths for size in range(1, len(path) + 1, 2))


def children(body: Body, head: Statement) -> list[Statement]:
    under = body.statements[head.index + 1 : body.last_of(head).index + 1]
    return [statement for statement in under if statement.parent is head and not statement.is_brace]


def is_guard(body: Body, statement: Statement) -> bool:
    """Does it leave the function or the loop on a condition?"""
    if statement.kind is Kind.CONDITION:
        return any(child.kind is Kind.EXIT for child in children(body, statement))
    return is_conditional_exit(statement) or b"assert" in b"".join(statement.words[:1]).lower()


def is_conditional_exit(statement: Statement) -> bool:
    """As in Ruby's `return if done`."""
    return statement.kind is Kind.EXIT and not {b"if", b"unless"}.isdisjoint(statement.words)


def always_precedes(first: Statement, second: Statement) -> bool:
    """Is there no way to `second` but past `first`? Jumps to labels aside."""
    return first.index < second.index and set(first.governors()) <= set(second.governors())


def unreachable(body: Body) -> list[Statement]:
    """What follows an exit in its own block, where nothing can jump to it."""
    exempt = Kind.LABEL, Kind.DIRECTIVE
    return [
        following
        for statement, following in pairwise(body.statements)
        if statement.kind is Kind.EXIT and not is_conditional_exit(statement) and following.parent is statement.parent
        if not (following.is_brace or following.kind in exempt or following.is_nested_function or following.continues)
    ]


def is_release(statement: Statement) -> bool:
    """Of a lock, memory or a handle, going by the name of what it calls."""
    code = statement.words
    if statement.kind is not Kind.SIMPLE or (b"=" in code and b"(" not in code):
        return False
    callee = code[: code.index(b"(")][-1:] if b"(" in code else code[:1]
    return any(map(_RELEASES.search, callee))


def released(statement: Statement, language: Language) -> frozenset[Phrase]:
    """The variable that is no use after a statement; none where it names several, or takes effect only later."""
    found = variables(statement.words, language)
    is_plain = len(found) == 1 and is_release(statement) and {b"=", b"defer"}.isdisjoint(statement.words)
    return found if is_plain else frozenset()


def is_message(statement: Statement) -> bool:
    """A call that only reports something."""
    has_text = any(word[:1] in (b'"', b"'", b"`") and b" " in word for word in statement.words)
    return statement.kind is Kind.SIMPLE and has_text and b"(" in statement.words and not _assigns(statement.words)


def _assigns(code: Phrase) -> bool:
    return not ASSIGNMENTS.isdisjoint(code[: code.index(b"(")])
