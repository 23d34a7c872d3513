"""A statement as a tree of operators and operands, in a normal form, so that two spellings of one test are equal.

The normal form has no needless parentheses and no casts of pointers. It has `!a` for `a == NULL`, and `b < a` for
`a > b`. No types are known, so a declaration may be read as arithmetic; that does no harm where two are compared.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from upfix.code.brackets import depths, split_at_commas
from upfix.code.expressions import PRECEDENCE, with_choices_marked
from upfix.code.flow import ASSIGNMENTS
from upfix.code.lang.base import Language, words
from upfix.code.renames import Phrase

CALL = b"()"

_LONGEST = 300
"""Tokens. A longer statement is one operand, which bounds the depth of the tree."""
_LEVELS = {b";": -3, b",": -2} | dict.fromkeys(ASSIGNMENTS, -1) | dict.fromkeys(words("if unless"), 0) | PRECEDENCE
_HEADS = words("if elif elsif elseif unless while until for return raise throw assert")
_PREFIXES = words("! not ~ - * &")
_SYNONYMS = {b"and": b"&&", b"or": b"||", b"not": b"!", b"elif": b"if", b"elsif": b"if", b"elseif": b"if"}
_MIRRORED = {b">": b"<", b">=": b"<="}
_ENDS_CALLEE = re.compile(rb"[\w$]+|[)\]]")
_TYPE = re.compile(rb"[A-Za-z_][\w ]*( \*)*")
ZEROS = words("0 NULL nullptr nil null false")


@dataclass(frozen=True)
class Term:
    operator: bytes
    """Empty for a plain operand. That of a cast is its type, in parentheses."""
    operands: tuple["Term", ...]
    """The first of a call's is what it calls."""
    plain: Phrase = ()
    text: Phrase = field(default=(), compare=False)

    def walk(self) -> Iterator["Term"]:
        yield self
        for operand in self.operands:
            yield from operand.walk()


def read_term(code: Phrase, language: Language) -> Term:
    if len(code) > _LONGEST:
        return Term(b"", (), code, code)
    return _read(_with_casts_joined(code, language), language)


def _read(code: Phrase, language: Language) -> Term:
    marked = with_choices_marked(code)
    outside = [at for at, (_, depth) in enumerate(depths(code)) if depth <= 0]

    def term(operator: bytes, *pieces: Phrase) -> Term:
        operands = tuple(_read(piece, language) for piece in pieces)
        return _normal(Term(_SYNONYMS.get(operator, operator), operands, text=code))

    if len(code) < 2:
        return Term(b"", (), code, code)
    if code[0] == b"else" or (code[0] == b"(" and outside == [0, len(code) - 1]):
        return _read(code[1:] if code[0] == b"else" else code[1:-1], language)
    if code[0] in _HEADS:
        return term(code[0], code[1:])
    if binary := [at for at in outside if at and marked[at] in _LEVELS and not _is_unary(code, at, language)]:
        loosest = min(_LEVELS[marked[at]] for at in binary)
        cuts = [at for at in binary if _LEVELS[marked[at]] == loosest]
        signs = [marked[at] for at in cuts]
        pieces = (code[start + 1 : end] for start, end in zip([-1, *cuts], [*cuts, len(code)], strict=True))
        return term(signs[0] if len(set(signs)) == 1 else b" ".join(signs), *pieces)
    if (code[0] in _PREFIXES and code[0] != b"&") or _is_cast(code[0]):  # an address is an operand, as a pointer is
        return term(code[0], code[1:])
    if code[-1] == b")" and len(outside) > 2 and code[opener := outside[-2]] == b"(":
        return term(CALL, code[:opener], *map(tuple, filter(None, split_at_commas(code[opener + 1 : -1]))))
    return Term(b"", (), code, code)


def _normal(term: Term) -> Term:
    operator, operands = term.operator, term.operands
    if operator in _MIRRORED:
        return Term(_MIRRORED[operator], operands[::-1], text=term.text)
    values = [operand for operand in operands if b"".join(operand.plain) not in ZEROS]
    if operator in (b"==", b"!=") and (len(operands), len(values)) == (2, 1):
        return values[0] if operator == b"!=" else Term(b"!", (values[0],), text=term.text)
    if operator in (b"&&", b"||"):
        joined = (operand.operands if operand.operator == operator else (operand,) for operand in operands)
        return Term(operator, sum(joined, ()), text=term.text)
    return term


def _is_unary(code: Phrase, at: int, language: Language) -> bool:
    before = code[at - 1]
    return code[at] in _PREFIXES and (before in _LEVELS or before in _PREFIXES | language.keywords or _is_cast(before))


def _is_cast(token: bytes) -> bool:
    return len(token) > 1 and token.startswith(b"(")


def _with_casts_joined(code: Phrase, language: Language) -> Phrase:
    """Each cast as one token, but for those that change no value."""
    joined: list[bytes] = []
    for word, following in zip(code, [*code[1:], b""], strict=False):
        joined.append(word)
        if word != b")" or b"(" not in joined or language.statements_end_at == "line":
            continue
        opener = len(joined) - 1 - joined[::-1].index(b"(")
        before, kind = b"".join(joined[opener - 1 : opener]), joined[opener + 1 : -1]
        is_call = before != b"return" and _ENDS_CALLEE.fullmatch(before)
        if is_call or not _TYPE.fullmatch(b" ".join(kind)):
            continue
        is_type = kind[-1].endswith((b"*", b"_t")) or kind[-1] in language.keywords - ZEROS
        if is_type or language.is_name(following) or following[:1].isdigit() or following == b"(":
            joined[opener:] = [] if kind[-1] in (b"*", b"void") else [b"(%b)" % b" ".join(kind)]
    return tuple(joined)
