"""A statement of the structural model, and edits around it that look as its author would have typed them."""

import re
from dataclasses import dataclass
from functools import cached_property

from upfix.code.edits import Edit
from upfix.code.flow import children
from upfix.code.lang.c_declarations import declared_names
from upfix.code.layout import line_end_of, style_of
from upfix.code.statements import Kind, Statement
from upfix.code.unit import Part

_REST_OF_LINE = re.compile(rb"[ \t]*\r?\n")
_TRAILING_COMMENT = re.compile(rb"[ \t]*(?://[^\r\n]*|/\*[^\r\n]*?\*/|#[^\r\n]*)(?=\r?\n)")


class Writer:
    """Spells new statements for one file. Code is passed around as if it stood at the margin, with plain line ends."""

    def __init__(self, source: bytes, *, python: bool) -> None:
        self.python = python
        self.eol = line_end_of(source)
        style = style_of(source)
        self.step = style.indent(style.step or 4)
        self.end = b"" if python else b";"
        # As the file's own conditions mostly open their blocks.
        own_line, same_line = (len(re.findall(rb"\bif\b.*\)%b\{" % gap, source)) for gap in (rb"\r?\n\s*", rb" ?"))
        braceless = len(re.findall(rb"\bif\b.*\)(?:\r?\n)?\s*\w", source))
        self._opener = b"\n{" if own_line > same_line else b" {"
        self._always_braces = own_line + same_line > 2 * braceless

    def conditional(self, condition: bytes, body: bytes) -> bytes:
        """An `if` statement."""
        return (b"if %b" if self.python else b"if (%b)") % condition + self.suite(body)

    def suite(self, body: bytes) -> bytes:
        """What follows the head of an `if` or an `else`."""
        if self.python:
            return b":" + self.deeper(body)
        if body.startswith(b"{"):
            return b" " + body
        needs_braces = b"\n" in body or self._always_braces
        return b"%b%b\n}" % (self._opener, self.deeper(body)) if needs_braces else self.deeper(body)

    def deeper(self, code: bytes) -> bytes:
        """On new lines, one level further in."""
        return (b"\n" + code).replace(b"\n", b"\n" + self.step)


@dataclass(frozen=True, eq=False)
class Site:
    """A statement with all that it heads. An `if` has its `else` branches."""

    part: Part
    statement: Statement
    writer: Writer

    @property
    def kind(self) -> Kind:
        return self.statement.kind

    @property
    def words(self) -> tuple[bytes, ...]:
        """Of a compound statement, those of its head."""
        return self.statement.words

    @cached_property
    def last(self) -> Statement:
        return self.part.body.last_of(self.statement)

    @cached_property
    def start_byte(self) -> int:
        return self.part.span(self.statement, self.statement)[0]

    @cached_property
    def end_byte(self) -> int:
        return self.part.span(self.statement, self.last)[1]

    @cached_property
    def line(self) -> int:
        return self.part.line(self.statement)

    @cached_property
    def code(self) -> bytes:
        written = self.part.unit.source[self.start_byte : self.end_byte]
        return written.replace(b"\r\n", b"\n").replace(b"\n" + self.indent, b"\n")

    @cached_property
    def indent(self) -> bytes:
        """That of the line on which it starts."""
        return self._line_before[: len(self._line_before) - len(self._line_before.lstrip(b" \t"))]

    @property
    def starts_line(self) -> bool:
        return self._line_before == self.indent

    @cached_property
    def declares(self) -> list[bytes]:
        """The variables of a C declaration."""
        if self.writer.python or (self.kind.is_head and self.kind is not Kind.BLOCK):
            return []
        return [name for name, _ in declared_names(self.statement, self.part.unit.language, in_function=True)]

    @property
    def is_plain(self) -> bool:
        """An assignment, a call or the like."""
        return self.kind is Kind.SIMPLE and not self.declares

    @cached_property
    def siblings(self) -> list[Statement]:
        """The statements of its block, with itself."""
        body, head = self.part.body, self.statement.parent
        return children(body, head) if head else [other for other in body.code if other.parent is None]

    @property
    def is_last(self) -> bool:
        """In its block."""
        return not self.siblings or self.siblings[-1].index <= self.last.index

    @property
    def in_loop(self) -> bool:
        return any(head.kind is Kind.LOOP for head in self.statement.ancestors())

    @property
    def in_switch(self) -> bool:
        return any(head.words[:1] == (b"switch",) for head in self.statement.ancestors())

    def holds(self, other: "Site") -> bool:
        return self.statement.index <= other.statement.index <= self.last.index

    def placed(self, code: bytes) -> bytes:
        """`code`, with this statement's indentation after each line end."""
        return code.replace(b"\n", self.writer.eol + self.indent)

    def rewrite(self, code: bytes) -> Edit | None:
        """Replace it with one or more statements. None where they cannot stand there."""
        if self.writer.python and not self.starts_line:
            return None
        if not self._in_block:
            code = b"{%b\n}" % self.writer.deeper(code)
        return Edit(self.start_byte, self.end_byte, self.placed(code))

    def before(self, code: bytes) -> Edit | None:
        if not self._has_room:
            return self.rewrite(code + b"\n" + self.code)
        return Edit(self.start_byte, self.start_byte, self.placed(code + b"\n"))

    def after(self, code: bytes) -> Edit | None:
        if not self._has_room:
            return self.rewrite(self.code + b"\n" + code)
        return self.continuation(code)

    def continuation(self, code: bytes) -> Edit:
        """Add lines at its end that need no room of their own, such as an `else`."""
        comment = _TRAILING_COMMENT.match(self.part.unit.source, self.end_byte)
        end = comment.end() if comment else self.end_byte
        return Edit(end, end, self.placed(b"\n" + code))

    def removal(self) -> Edit:
        start, end = self.start_byte, self.end_byte
        is_only = self.is_last and self.siblings[:1] == [self.statement]
        if not self._has_room or (self.writer.python and is_only):
            return Edit(start, end, b"pass" if self.writer.python else b"{}")
        if self.is_last and self.part.body.statements[self.statement.index - 1].kind is Kind.LABEL:
            return Edit(start, end, b";")
        if self.starts_line and (rest := _REST_OF_LINE.match(self.part.unit.source, end)):
            return Edit(start - len(self.indent), rest.end(), b"")
        return Edit(start, end, b"")

    @property
    def _in_block(self) -> bool:
        return self.statement.parent is None or self.statement.parent.opener is not None

    @property
    def _has_room(self) -> bool:
        return self._in_block and (self.starts_line or not self.writer.python)

    @cached_property
    def _line_before(self) -> bytes:
        source = self.part.unit.source
        return source[source.rfind(b"\n", 0, self.start_byte) + 1 : self.start_byte]


def first_of_chain(statement: Statement) -> Statement:
    """The `if` of an `else`, or the `try` of an `except`."""
    while statement.continues and statement.kind is not Kind.DIRECTIVE:
        statement = statement.continues
    return statement
