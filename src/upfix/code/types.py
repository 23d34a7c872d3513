"""The type that a declaration of C or C++ gives its name, as far as its own tokens say."""

from itertools import takewhile
from typing import NamedTuple

from upfix.code.brackets import depths
from upfix.code.lang.base import words
from upfix.code.resolve import Declaration, Declared

_QUALIFIERS = words("const volatile static extern inline register restrict typedef virtual mutable constexpr &")
_AFTER_NAME = words("= , ; [ ( ) : {")


class Type(NamedTuple):
    base: tuple[bytes, ...] = ()
    """Without qualifiers, as in `unsigned long` or `struct item`. Empty where it is not known."""
    pointers: int = 0
    length: bytes | None = None
    """Of an array, as it is written; None for any other type."""

    @property
    def element(self) -> "Type":
        """What a pointer points to, or an array holds."""
        if self.length is not None:
            return Type(self.base, self.pointers)
        return Type(self.base, self.pointers - 1) if self.pointers else Type()


def declared_type(declaration: Declaration) -> Type:
    """For a function, the type of its result. A parameter that is written as an array is a pointer."""
    code, holder = declaration.head, declaration.statement.continues
    places = (at for at, word in enumerate(code) if word == declaration.name)
    at = next((at for at in places if at + 1 == len(code) or code[at + 1] in _AFTER_NAME), None)
    if at is None or not declaration.part.unit.language.preprocessed:
        return Type()
    marks = list(takewhile(lambda word: word == b"*" or word in _QUALIFIERS, reversed(code[:at])))
    before, pointers = code[: at - len(marks)], marks.count(b"*")
    if before[-1:] == (b"(",):
        return Type((b"function",), pointers) if pointers else Type()
    is_parameter = declaration.statement.kind.is_head and b"(" in before and code[0] != b"for"
    if holder and declaration.kind is not Declared.FUNCTION and b"(" not in holder.words:
        before = holder.words  # as in `struct { ... } name`
    elif before[-1:] == (b",",) and not is_parameter:
        before = _first_type(before[2:] if code[0] == b"for" else before)
    elif before[-1:] == (b")",) and b"(" in before:  # EXPORT(type) name
        inner = before[before.index(b"(") + 1 : -1]
        before, pointers = tuple(word for word in inner if word != b"*"), pointers + inner.count(b"*")
    while before[-1:] == (b"::",):  # the class of a method
        before = before[:-2]
        while before[-1:] == (b"*",):
            before, pointers = before[:-1], pointers + 1
    spelled = list(takewhile(lambda word: _is_word(word) or word in (b"::", b"&"), reversed(before)))
    base = tuple(word for word in reversed(spelled) if word not in _QUALIFIERS)
    if code[at + 1 : at + 2] != (b"[",):
        return Type(base, pointers)
    if is_parameter:
        return Type(base, pointers + 1)
    inside = takewhile(lambda item: item[1] >= 0, depths(code[at + 2 :]))
    return Type(base, pointers, b" ".join(word for word, _ in inside))


def _first_type(code: tuple[bytes, ...]) -> tuple[bytes, ...]:
    """That of the first name in a declaration of several."""
    leading = tuple(takewhile(_is_word, code))
    return leading if code[len(leading) : len(leading) + 1] == (b"*",) else leading[:-1]


def _is_word(token: bytes) -> bool:
    return token[:1].isalpha() or token[:1] == b"_"
