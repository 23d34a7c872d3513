"""Where statements start and how deep they lie, read from tokens and line breaks, in any language."""

from itertools import pairwise

from upfix.code.tokens import CLOSERS, DEDENT, INDENT, LAYOUT, LINE_END, NEWLINE, OPENERS, STATEMENT_ENDS
from upfix.scan.source import Source

_ITEM_ENDS = STATEMENT_ENDS | {b":", b","}
_CONTINUES = frozenset(b". -> = + - / % & | && || ? < > == != <= >= << >> += => else".split())
_LONGEST_STATEMENT = 60


def starts_statement(source: Source, index: int) -> bool:
    """Also true of an item that has its own line in a list, and of the end of a block."""
    if not 0 < index < len(source):
        return True
    token, previous = source.texts[index], source.texts[index - 1]
    if previous in LAYOUT or token in LAYOUT:
        return previous in LAYOUT and token not in (INDENT, NEWLINE)
    if b"\n" not in source.gap(index):
        in_for = b"for" in source.texts[max(index - 30, 0) : index]
        return not source.language.indented and token != b")" and previous == b";" and not in_for
    if token == b"#" or _ends_directive(source, index - 1):
        return True
    if (token == b"{" and previous not in (b",", b"{")) or token in _CONTINUES:
        return False
    by_line = source.language.statements_end_at == "line"
    return previous in _ITEM_ENDS or (by_line and (previous not in _CONTINUES or previous == b">"))


def statement(source: Source, point: int, step: int) -> list[bytes]:
    """The one that ends (`step` -1) or starts (1) at a point. Braces alone say too little, so it reaches past them."""
    other = point
    while 0 <= other + step <= len(source) and abs(other - point) < _LONGEST_STATEMENT:
        other += step
        if abs(other - point) >= 3 and starts_statement(source, other):
            break
    return source.texts[min(point, other) : max(point, other)]


def whole_statements(source: Source, start: int, end: int) -> tuple[int, int]:
    """Some tokens, widened to the statements that they are part of."""
    while not starts_statement(source, start):
        start -= 1
    while not starts_statement(source, end):
        end += 1
    return start, end


def declaration_start(source: Source, index: int) -> int:
    """Unlike `starts_statement`, this reaches over the items of a list and the lines of a long head."""
    by_line = source.language.statements_end_at == "line" and not source.language.indented
    while index and source.texts[index - 1] not in STATEMENT_ENDS:
        if b"\n" in source.gap(index):
            line = source.line(index - 1)
            if by_line or source.lines(line, line).lstrip().startswith(b"#") or source.texts[index - 1] == b":":
                break
        index -= 1
    return index


def declaration_end(source: Source, index: int) -> int:
    by_line = source.language.statements_end_at == "line" and not source.language.indented
    depth = 0
    for at in range(index, len(source)):
        token = source.texts[at]
        depth += (token in OPENERS) - (token in CLOSERS)
        if token == NEWLINE or (depth <= 0 and (token == b";" or (by_line and b"\n" in source.gap(at + 1)))):
            return at + 1
    return len(source)


def directive_end(source: Source, index: int) -> int:
    while index + 1 < len(source) and not LINE_END.search(source.gap(index + 1)):
        index += 1
    return index + 1


def depth(tokens: list[bytes]) -> tuple[int, int]:
    """How many more blocks, and how many more `#if`s, these tokens open than they close."""
    blocks = sum(map(tokens.count, (*OPENERS, INDENT))) - sum(map(tokens.count, (*CLOSERS, DEDENT)))
    directives = [tokens[index + 1] for index in range(len(tokens) - 1) if tokens[index] == b"#"]
    return blocks, sum(map(directives.count, (b"if", b"ifdef", b"ifndef"))) - directives.count(b"endif")


def depth_between(source: Source, start: int, end: int) -> tuple[int, int]:
    blocks, conditionals = depth(source.texts[min(start, end) : max(start, end)])
    return (blocks, conditionals) if start <= end else (-blocks, -conditionals)


def crosses_else(source: Source, one: int, other: int) -> bool:
    """Two tokens at one depth may still lie in different arms of an `#if`."""
    between = source.texts[min(one, other) : max(one, other)]
    return any(first == b"#" and second in (b"else", b"elif") for first, second in pairwise(between))


def _ends_directive(source: Source, index: int) -> bool:
    if not source.language.preprocessed or b"\\" in source.gap(index + 1).partition(b"\n")[0][-2:]:
        return False
    line = source.line(index)
    while line > 1 and source.lines(line - 1, line - 1).rstrip().endswith(b"\\"):
        line -= 1
    return source.lines(line, line).lstrip().startswith(b"#")
