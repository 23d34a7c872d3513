"""The functions of C and C++, read from what stands before each block.

A grammar cannot see through macros and `#if` arms, and one error there swallows the functions that follow. Braces and
the few tokens before them are enough, and much quicker. The same rules serve both languages, so `.h` needs no guess.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from upfix.code.blocks import DIRECTIVE, MARGIN_CLOSER, Braces, Span, Wanted, margin_windows, match_braces
from upfix.code.lang.c import CPP
from upfix.code.tokens import CLOSERS, OPENERS, Tokens, blank_disabled, blanked

_DIRECTIVES = re.compile(rb"%b|%b|(%b)" % (CPP.comments, CPP.strings, DIRECTIVE), re.DOTALL)
_DECLARATION_GOES_ON = re.compile(rb"(?:\s|%b|%b)*+[,){]" % (CPP.comments, DIRECTIVE), re.DOTALL)
_CAPITALS = re.compile(rb"[A-Z_][A-Z0-9_]+")
_NEEDLESS_SPACE = re.compile(rb"(?<!\w) | (?!\w)")
_PLAIN_NAMES = re.compile(rb"\(\w+(,\w+)*\)")
_MACRO_ARGUMENTS = re.compile(rb"\((?!void\))([\w\"-]+(?:,\w+(?=\)))?)[,)]")
_QUALIFIERS = frozenset(b"const volatile noexcept throw override final try & && [ requires".split())
_NOT_FUNCTIONS = frozenset(b"__attribute__ __attribute __declspec alignas decltype noexcept throw __asm__".split())
_STATEMENTS = frozenset(b"if for while switch catch return sizeof constexpr".split())
_TYPE_WORDS = frozenset(b"class struct union enum".split())
_LABELS = frozenset(b"public protected private slots signals Q_SLOTS Q_SIGNALS".split())


class _Item(NamedTuple):
    """A token, or a whole bracketed group, which goes by its opening bracket."""

    text: bytes
    start: int
    end: int
    inner: tuple[bytes, ...] = ()


def definitions(source: bytes, spans: Sequence[Span], wanted: Wanted) -> list[tuple[str, int, int]]:
    """The name, start and end of at least those functions that are `wanted`, since they overlap `spans`."""
    source = blank_disabled(source)
    found = []
    for window in margin_windows(source, spans):
        braces = match_braces(source, CPP, window)
        inside = list(_definitions(source, window, braces, wanted))
        ends_well = window[1] == len(source) or (inside and inside[-1][2] == window[1])
        if window != (0, len(source)) and not (braces.balanced and ends_well):
            return list(_definitions(source, (0, len(source)), match_braces(source, CPP), wanted))
        found += inside
    return found


def all_definitions(source: bytes) -> list[tuple[str, int, int]]:
    """Read from one closing brace at the margin to the next where that is sound, as versions share most of those."""
    source = blank_disabled(source)
    found: list[tuple[str, int, int]] = []
    start = 0
    for end in (*(closer.end() for closer in MARGIN_CLOSER.finditer(source)), len(source)):
        inside = _definitions_in(source[start:end])
        if inside is None or (end < len(source) and not (inside and inside[-1][2] == end - start)):
            whole = start, len(source)
            return found + list(_definitions(source, whole, match_braces(source, CPP, whole), lambda *_: True))
        found += [(name, start + first, start + last) for name, first, last in inside]
        start = end
    return found


@lru_cache(maxsize=1 << 13)
def _definitions_in(piece: bytes) -> list[tuple[str, int, int]] | None:
    """None where the piece is not whole."""
    braces = match_braces(piece, CPP)
    return list(_definitions(piece, (0, len(piece)), braces, lambda *_: True)) if braces.balanced else None


def _definitions(source: bytes, window: Span, braces: Braces, wanted: Wanted) -> Iterator[tuple[str, int, int]]:
    blocks, conditionals, _ = braces
    lead = done = window[0]
    scopes: list[int] = []  # the ends of the namespaces and classes that we are in
    for opener, end in blocks:
        if opener < done:
            continue
        while scopes and scopes[-1] <= opener:
            lead = scopes.pop()
        if _DECLARATION_GOES_ON.match(source, end):  # a default argument, a member's initialiser, a row of a table
            done = end
        elif end != window[1] and not wanted(lead, end):
            lead = done = end
        elif head := _head(source[lead:opener]):
            start = lead + head[1]
            start = min([start, *(first for first, last in conditionals if lead <= first < start < last < end)])
            yield head[0].decode(errors="replace"), start, end
            lead = done = end
        else:
            scopes.append(end)
            lead = opener + 1


@lru_cache(maxsize=1 << 14)  # the versions of a file share nearly all of their heads
def _head(lead: bytes) -> tuple[bytes, int] | None:
    """The name and start of the function whose body follows `lead`, if one does."""
    if b")" not in lead or lead.rstrip().endswith((b",", b"=")):
        return None
    code = blanked(lead, [match.span(1) for match in _DIRECTIVES.finditer(lead) if match[1]]) if b"#" in lead else lead
    items = _declarator(_last_declaration(_items(Tokens(code, CPP))))
    if (parameters := _parameters(items, code)) is None or not (named := _name(items, parameters)):
        return None
    name, first = named
    if first and items[first - 1].text in _TYPE_WORDS:
        return None
    while first and not _stands_apart(items, first, code):
        first -= 1
    if any(item.text in (b"=", b"namespace") for item in items[first : named[1]]):
        return None
    return name, items[first].start


def _items(tokens: Tokens) -> list[_Item]:
    items: list[_Item] = []
    texts, starts = tokens.texts, tokens.starts
    opened: list[tuple[int, int]] = []  # the item and the token of each open bracket
    for index, (text, start) in enumerate(zip(texts, starts, strict=True)):
        angled = bool(opened) and texts[opened[-1][1]] == b"<"
        if opened and (text in CLOSERS or (angled and text in (b">", b">>"))):
            for _ in text[: len(opened)]:
                item, token = opened.pop()
            items[item:] = [_Item(texts[token], starts[token], start + len(text), tuple(texts[token : index + 1]))]
            continue
        if text in OPENERS or (text == b"<" and (angled or not opened) and texts[index - 1] != b"operator"):
            opened.append((len(items), index))
        elif text == b";" and angled:
            opened.clear()
        items.append(_Item(text, start, start + len(text)))
    return items


def _last_declaration(items: list[_Item]) -> list[_Item]:
    """What follows the last `;` or access label. The parameter declarations of a K&R definition are left out."""
    if items and items[-1].text == b";":
        lists = (i for i in range(len(items) - 2, 0, -1) if _PLAIN_NAMES.fullmatch(_spelled([items[i]])))
        items = items[: next((i + 1 for i in lists if items[i + 1].text[:1].isalpha()), 0)]
    for index in range(len(items) - 1, -1, -1):
        if items[index].text == b";" or (items[index].text == b":" and items[index - 1].text in _LABELS):
            return items[index + 1 :]
    return items


def _declarator(items: list[_Item]) -> list[_Item]:
    """Without a constructor's initialisers, a trailing return type or a constraint."""
    for index, item in enumerate(items[1:], 1):
        before = items[index - 1].text
        if item.text in (b":", b"->", b"requires") and (before == b"(" or before in _QUALIFIERS):
            return items[:index]
    return items


def _parameters(items: list[_Item], code: bytes) -> int | None:
    """Where the parameter list is. Only qualifiers and macros, which may have lists of their own, can follow it."""
    lists: list[int] = []
    for index in range(len(items) - 1, 0, -1):
        text, before = items[index].text, items[index - 1].text
        if lists and _stands_apart(items, index + 1, code):
            break
        if text == b"(" and before not in _NOT_FUNCTIONS:
            lists.append(index)
            if not _is_macro(before):
                break
        elif not (text == b"(" or text in _QUALIFIERS or _is_macro(text)):
            break
    named = [index for index in lists if not _CAPITALS.fullmatch(items[index - 1].text)]
    return named[-1] if named else next(iter(lists), None)


def _name(items: list[_Item], parameters: int) -> tuple[bytes, int] | None:
    """The name before a parameter list, with its qualifiers, and the item at which it starts."""
    texts = [item.text for item in items[:parameters]]
    first = parameters - 1
    if b"operator" in texts:
        first = texts.index(b"operator")
    elif texts[first] == b"(" and first and _CAPITALS.fullmatch(texts[first - 1]) and len(items[first].inner) <= 5:
        first -= 1  # PREFIX(name)(...)
    elif texts[first] == b"(":  # (name)(...), (*name(...))(...)
        inner = items[first].inner
        names = [text for text in inner[: (*inner, b"(", b"(").index(b"(", 1)] if CPP.is_name(text)]
        return (names[-1], first) if names else None
    elif texts[first] == b"<" and first:
        first -= 1
    elif _CAPITALS.fullmatch(texts[first]) and (made := _MACRO_ARGUMENTS.match(_spelled([items[parameters]]))):
        return b"%b(%b)" % (texts[first], made[1].replace(b",", b", ")), first
    elif texts[first] in _STATEMENTS or not (CPP.is_name(texts[first]) or texts[first].isalpha()):
        return None
    first -= first > 0 and texts[first - 1] == b"~"
    while first > 1 and texts[first - 1] == b"::":
        first -= 3 if first > 2 and texts[first - 2] == b"<" else 2
    return _spelled(items[first:parameters]), first


def _spelled(items: list[_Item]) -> bytes:
    """The items' tokens, with a space only between two words."""
    return _NEEDLESS_SPACE.sub(b"", b" ".join(text for item in items for text in item.inner or (item.text,)))


def _stands_apart(items: list[_Item], index: int, code: bytes) -> bool:
    """Is the item before this one a macro with no semicolon, or a stray brace, and no part of the declaration?"""
    before = items[index - 1]
    spaced = code.count(b"\n", before.end, items[index].start) > 1
    return before.text in (b"{", b"}") or (spaced and (before.text == b"(" or _is_macro(before.text)))


def _is_macro(text: bytes) -> bool:
    return text.startswith(b"_") or _CAPITALS.fullmatch(text) is not None
