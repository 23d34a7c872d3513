"""The expression around some tokens of a statement, and how tightly its operators bind."""

from collections.abc import Sequence
from itertools import groupby, pairwise

from upfix.code.brackets import depths, outside_brackets
from upfix.code.flow import ASSIGNMENTS
from upfix.code.lang.base import words
from upfix.code.tokens import CLOSERS, NEWLINE, OPENERS

LOGICAL = words("&& || and or")
COMPARISONS = words("< <= > >= == != === !==")

_CHOICE = b"?:"
"""Stands for each sign of `a ? b : c`, `b if a else c` and `a ?? b`."""
_CHOICE_STARTS = {b":": b"?", b"else": b"if"}
# Binary operators, the loosest first. Languages differ in the middle, where the verdict is a refusal either way.
_LEVELS = ("?:", "|| or", "&& and", "|", "^", "&", "== != === !==", "< > <= >=", "<< >>", "+ -", "* / %")
PRECEDENCE = {operator: level for level, operators in enumerate(_LEVELS) for operator in words(operators)}
_SEPARATORS = ASSIGNMENTS | words(", ; : if unless while until elif elsif return") | {NEWLINE}
_AROUND_OPERANDS = words("( ) if else elif elsif")

Bounds = tuple[int, int]


def expressions_around(
    added: Sequence[bytes], theirs: Sequence[bytes], their_tokens: Bounds, own: Sequence[bytes], own_tokens: Bounds
) -> tuple[slice, slice]:
    """What `added` becomes part of, in two versions of one statement.

    Arithmetic concerns one operand of a condition. Where the first version has a choice, each arm stands alone.
    """
    theirs, own = with_choices_marked(theirs), with_choices_marked(own)
    separators = _SEPARATORS | LOGICAL if _loosest(added) > PRECEDENCE[b"&&"] else _SEPARATORS
    if _CHOICE in theirs[_expression(theirs, *their_tokens, _SEPARATORS)]:
        separators |= {_CHOICE}
    return _expression(theirs, *their_tokens, separators), _expression(own, *own_tokens, separators)


def binds_only_part(added: Sequence[bytes], theirs: Sequence[bytes], own: Sequence[bytes]) -> bool:
    """Does an added operator take less of `own` than of `theirs`, as `&&` does in `a || b && bound`?"""
    return _loosest(own) < min(_loosest(added), _loosest(theirs)) and _loosest(added) < len(_LEVELS)


def operands(condition: Sequence[bytes]) -> set[tuple[bytes, ...]]:
    """What a condition's `&&` and `||` join, without parentheses."""
    code = (word for word in condition if word not in _AROUND_OPERANDS)
    return {tuple(operand) for is_operator, operand in groupby(code, LOGICAL.__contains__) if not is_operator}


def with_choices_marked(code: Sequence[bytes]) -> list[bytes]:
    """A `?` with no `:` after it is part of a name in Ruby, and a suffix in other languages."""
    marked = list(code)
    starts: dict[tuple[bytes, int], int] = {}
    for at, (word, depth) in enumerate(depths(code)):
        if word == b"?" and starts.get((word, depth)) == at - 1:
            marked[at - 1] = marked[at] = _CHOICE
        elif word in _CHOICE_STARTS.values():
            starts[word, depth] = at
        elif (start := starts.get((_CHOICE_STARTS.get(word, b""), depth))) is not None:
            marked[start] = marked[at] = _CHOICE
    return marked


def _expression(code: Sequence[bytes], start: int, end: int, separators: frozenset[bytes]) -> slice:
    depth = 0
    while start and (depth or (code[start - 1] not in separators and code[start - 1] not in OPENERS)):
        start -= 1
        depth += (code[start] in CLOSERS) - (code[start] in OPENERS)
    for word, depth in depths(code[end:]):
        if depth < 0 or (not depth and word in separators):
            break
        end += 1
    return slice(start, end)


def _loosest(code: Sequence[bytes]) -> int:
    """The level of the loosest operator outside brackets. One that follows another is unary, as in `a * -b`."""
    outside = outside_brackets(with_choices_marked(code))
    if outside[:1] in ([b"*"], [b"&"]):
        outside = outside[1:]
    binary = (word for before, word in pairwise([b"", *outside]) if before not in PRECEDENCE)
    return min((PRECEDENCE.get(word, len(_LEVELS)) for word in binary), default=len(_LEVELS))
