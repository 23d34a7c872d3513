"""The names that a statement of C or C++ declares. A declaration is a type, and then a name."""

from collections.abc import Iterator, Sequence

from upfix.code.brackets import outside_brackets, parenthesised, split_at_commas
from upfix.code.lang.base import Language, words
from upfix.code.statements import Kind, Statement

_TYPE_WORDS = words("struct union enum class namespace")
_NOT_TYPES = words("return goto else case delete new throw sizeof using")
_AFTER_DECLARED_NAME = words("= [ ( : { ;")
_IN_TYPES = words("* & && ::")


def declared_names(statement: Statement, language: Language, *, in_function: bool) -> Iterator[tuple[bytes, str]]:
    """Each with its kind, as `Language.declaration_query` would name it."""
    code, holder = statement.words, statement.continues or statement.parent
    holder_words = set(holder.words) if holder and b"(" not in holder.words else set()
    if statement.kind is Kind.DIRECTIVE:
        yield from ((name, "macro") for name in code[2:3] if code[1] == b"define")
    elif statement.is_brace or not code or statement.kind in (Kind.EXIT, Kind.LABEL):
        return
    elif statement.continues and holder_words & _TYPE_WORDS:
        kind = "type" if b"typedef" in holder_words else "variable"
        yield from ((name, kind) for name in code if language.is_name(name))
    elif b"enum" in holder_words:
        yield code[0], "enumerator"
    elif statement.opener and b"=" not in code and b"(" not in code and _TYPE_WORDS.intersection(code):
        head = code[: code.index(b":")] if b":" in code else code
        yield from ((name, "type") for name in head[-1:] if language.is_name(name))
    elif code[0] == b"using" and code[2:3] == (b"=",):
        yield code[1], "type"
    elif statement.kind.is_head and b"=" not in outside_brackets(code):
        for group in parenthesised(code):
            pieces = [group] if code[0] in (b"for", b"if", b"while") else split_at_commas(group)
            is_test = code[0] != b"for" and statement.kind is Kind.CONDITION and b"=" not in group
            names = (name for piece in pieces for name, _ in _declarators(piece, language) if not is_test)
            yield from ((name, "variable") for name in names)
    else:
        for name, is_call in _declarators(code, language):
            if b"typedef" in code or (is_call and not in_function):
                yield name, "type" if b"typedef" in code else "function"
            else:
                yield name, "field" if holder_words & (_TYPE_WORDS - {b"namespace"}) else "variable"


def _declarators(code: Sequence[bytes], language: Language) -> Iterator[tuple[bytes, bool]]:
    """Each name, and whether parentheses follow it."""
    first, *others = split_at_commas(_without_template_arguments(code, language))
    if first[:1] and first[0].isupper() and first[1:2] == [b"("] and first[-1] == b")" and first.count(b"(") > 1:
        first = [first[0], *first[first.index(b")") + 1 :]]  # EXPORT(type) name(...)
    size = next((at for at, word in enumerate(first) if not _in_type(word)), len(first))
    head, rest = first[:size], first[size:]
    if not head or head[0] in _NOT_TYPES or head[0] in _IN_TYPES - {b"::"}:
        return
    if rest[:2] == [b"(", b"*"] and rest[3:5] == [b")", b"("]:
        yield rest[2], False
    elif len(head) > 1 and head[-1].isupper() and rest[:1] == [b"("] and rest[2:3] == [b")"]:  # type PRIVATE(name)
        yield rest[1], False
    elif len(head) > 1 and language.is_name(head[-1]) and (not rest or rest[0] in _AFTER_DECLARED_NAME):
        if head[-2] in _TYPE_WORDS | {b"::"} or b"&&" in head[:-2]:
            return
        yield head[-1], rest[:1] == [b"("]
        for piece in others:
            yield from ((name, False) for name in [word for word in piece if language.is_name(word)][:1])


def _in_type(word: bytes) -> bool:
    return word in _IN_TYPES or word[:1].isalpha() or word[:1] == b"_"


def _without_template_arguments(code: Sequence[bytes], language: Language) -> list[bytes]:
    kept: list[bytes] = []
    opened: list[int] = []
    for word in code:
        if word == b"<" and kept and language.is_name(kept[-1]) and b"=" not in kept:
            opened.append(len(kept))
        if word in (b">", b">>") and len(opened) >= len(word):
            del kept[opened[-len(word)] :], opened[-len(word) :]
        else:
            kept.append(word)
    return kept
