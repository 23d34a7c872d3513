"""Which names in code are members, and which are a function's own variables."""

from upfix.code.tokens import NEWLINE, is_name
from upfix.port.brackets import enclosing_opener
from upfix.port.renames import CONNECTORS
from upfix.port.statements import declaration_start
from upfix.scan.source import Source, Span

_DECLARING_WORDS = frozenset(
    b"""bool boolean byte char const double float int let long short signed unsigned var auto final
    * & > ] for as""".split()
)
_AFTER_DECLARED = frozenset(b"= ; , ) [ := : in of {".split())


def is_member(source: Source, index: int) -> bool:
    return index > 0 and source.texts[index - 1] in CONNECTORS


def is_local(name: bytes, source: Source, function: Span) -> bool:
    """Is this a parameter or a local variable of the function?"""
    uses = plain_uses(name, source, function)
    return bool(uses) and not name.isupper() and declares(source, uses[0], function)


def plain_uses(name: bytes, source: Source, function: Span) -> list[int]:
    """Where a function has a name, other than as a member."""
    inside = range(function.start + 1, function.end - 1)
    return [at for at in inside if source.texts[at] == name and not is_member(source, at)]


def declares(source: Source, index: int, function: Span) -> bool:
    texts = source.texts
    previous, following = texts[index - 1], texts[index + 1]
    opener = enclosing_opener(source, index, function.start)
    in_parentheses = opener is not None and texts[opener] == b"("
    if in_parentheses and not {b"{", NEWLINE}.intersection(texts[function.start : opener]):
        by_line = source.language.statements_end_at == "line"
        return previous in (b"(", b",") if by_line else following in (b",", b")", b"[")
    in_call = opener is not None and texts[opener] != b"{" and texts[opener - 1] != b"for"
    if following == b":=" or in_call:
        return following == b":="
    if source.language.indented and following == b"=":
        return True
    after_type = previous in _DECLARING_WORDS or (is_name(previous) and b"\n" not in source.gap(index))
    is_operand = previous in (b"*", b"&", b">") and _after_equals(source, index)
    return (after_type or previous == b",") and following in _AFTER_DECLARED and not is_operand


def _after_equals(source: Source, index: int) -> bool:
    start = declaration_start(source, index)
    return not {b"=", b"return", b"+=", b"-=", b"|="}.isdisjoint(source.texts[start:index])
