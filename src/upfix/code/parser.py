"""Reads tokens as statements, in any language.

No syntax tree is used: macros and `#if` arms derail a grammar in sound C, and a function is read apart from its file.
Code that makes no sense still gives statements, only flatter ones, about which less is then claimed.
"""

import re
from bisect import bisect_left
from dataclasses import dataclass
from itertools import pairwise, takewhile

from upfix.code.blocks import DIRECTIVE
from upfix.code.lang.base import words
from upfix.code.statements import NESTED_FUNCTION, Kind, Statement
from upfix.code.tokens import CLOSERS, DEDENT, INDENT, NEWLINE, OPENERS, Tokens

_LONGEST_INLINE_LITERAL = 40
"""Tokens. A longer literal is a block of items, so that the rows of a table are matched one by one."""

_CONDITIONS = words("if elif elseif elsif else unless switch catch except rescue when")
_LOOPS = words("for foreach while until do loop")
_CONTROL = _CONDITIONS | _LOOPS | words("try finally with using synchronized lock")
_CONTINUATIONS = words("else elif elseif elsif catch except finally rescue ensure when")
_ALWAYS_FIRST = words("if else for while do switch case return goto break")
_TERMINATORS = words("; , :") | {NEWLINE}
_BEFORE_VALUES = words("= := ( , [ : ? || && return")
_CONTINUES_LINE = words(". -> = + - / % & | && || ? : , < > == != === !== <= >= << >> += => ) ] {")
_STRUCTURE = OPENERS | CLOSERS | _TERMINATORS | {b"#"}
_CFG = [b"#", b"[", b"cfg"]
_VALUE_END = re.compile(rb"[\w$\x80-\xff)\]}]|\+\+|--|[\"'`/].")
_DIRECTIVE = re.compile(DIRECTIVE, re.DOTALL)


def read_statements(tokens: Tokens) -> list[Statement]:
    parser = _Parser(tokens)
    return parser.parse_lines() if tokens.language.blocks == "lines" else parser.parse()


@dataclass(frozen=True, slots=True)
class _Block:
    head: Statement
    closer: bytes
    """Empty for the single statement of a head with no braces."""
    is_list: bool
    outer: "_Block | None"


class _Parser:
    def __init__(self, tokens: Tokens) -> None:
        self.tokens, self.texts, self.language = tokens, tokens.texts, tokens.language
        self.first_in_line = {bisect_left(tokens.starts, at) for at in tokens.line_starts}
        self.statements: list[Statement] = []
        self.block: _Block | None = None
        self.finished: Statement | None = None
        """The head whose block has just ended."""
        self.arms: tuple[Statement, ...] = ()
        self.blocks_at_ifs: list[_Block | None] = []

    def parse(self) -> list[Statement]:
        at = 0
        while at < len(self.texts):
            token = self.texts[at]
            if self._starts_directive(at):
                at = self._directive(at)
            elif token in (b"}", DEDENT) or (self.block and token == self.block.closer):
                at = self._close(at)
            elif token == INDENT or (token == b"{" and not self._inline_end(at)):
                at = self._open(at, None, is_list=self._is_literal(at))
            else:
                at = self._statement(at)
        return self.statements

    def parse_lines(self) -> list[Statement]:
        """A line belongs to the nearest one above it that is indented less."""
        firsts = sorted(at for at in self.first_in_line if at < len(self.texts) and not self._continues_line(at))
        above: list[tuple[int, Statement]] = []
        for start, end in zip(firsts, [*firsts[1:], len(self.texts)], strict=False):
            column = self.tokens.starts[start] - self.tokens.line_starts[self.tokens.line(start) - 1]
            sibling = None
            ends_block = self.texts[start] in _CONTINUATIONS or self.texts[start] in (b"end", b"fi", b"}")
            while above and above[-1][0] >= column + (not ends_block and self._awaits_end(above[-1][1])):
                sibling = above.pop()[1]
            statement = self._add(start, end, self._simple_kind(start), above[-1][1] if above else None)
            if statement.parent and statement.parent.index + 1 == statement.index:
                statement.parent.kind = self._head_kind(statement.parent.start, statement.parent.end)
            if sibling and ends_block:
                statement.continues = sibling
            above.append((column, statement))
        return self.statements

    def _awaits_end(self, head: Statement) -> bool:
        """Then the lines after it are its own, also where they are not indented."""
        return b"end" in self.language.keywords and self.texts[head.start] in _CONDITIONS and b"end" not in head.words

    def _continues_line(self, at: int) -> bool:
        """Only a language with a grammar is known to have expressions."""
        in_expression = self.texts[at - 1] in (b",", b"(", b"[", b"&&", b"||", b"=") or self.texts[at] in (b")", b".")
        return at > 0 and bool(self.language.grammar) and in_expression and self.texts[at] != b"end"

    def _add(self, start: int, end: int, kind: Kind, parent: Statement | None) -> Statement:
        last = end
        while last > start and self.texts[last - 1] in _TERMINATORS:
            last -= 1
        text = tuple(self.texts[start:last])
        depth = parent.depth + (not parent.is_brace) if parent else 0
        in_list = self.block is not None and self.block.is_list
        self.statements.append(
            Statement(len(self.statements), start, end, kind, text, parent, self.arms, depth, in_list)
        )
        return self.statements[-1]

    def _starts_directive(self, at: int) -> bool:
        return self.texts[at] == b"#" and self.language.preprocessed and at in self.first_in_line

    def _directive_end(self, at: int) -> int:
        directive = _DIRECTIVE.match(self.tokens.source, self.tokens.starts[at])
        return bisect_left(self.tokens.starts, directive.end()) if directive else at + 1

    def _directive(self, at: int) -> int:
        """Each arm of an `#if` starts from the same open blocks."""
        end, word = self._directive_end(at), b"".join(self.texts[at + 1 : at + 2])
        ended = self.arms[-1] if self.arms and word.startswith((b"el", b"endif")) else None
        if ended:
            self.arms, block = self.arms[:-1], self.blocks_at_ifs.pop()
            self.block = self.block if word == b"endif" else block
        statement = self._add(at, end, Kind.DIRECTIVE, self.block.head if self.block else None)
        statement.continues = ended
        if word.startswith((b"if", b"el")):
            self.arms += (statement,)
            self.blocks_at_ifs.append(self.block)
        return end

    def _open(self, at: int, head: Statement | None, *, is_list: bool) -> int:
        """A block with no head is headed by its brace."""
        brace = self._add(at, at + 1, Kind.OPEN, head or (self.block.head if self.block else None))
        head = head or brace
        head.opener = brace
        closer = {b"{": b"}", b"(": b")", INDENT: DEDENT}.get(self.texts[at])
        if closer is None:  # PHP's `if (a): ... else: ... endif;`
            closer = b"endif" if head.continues else b"end" + head.words[0]
        self.block = _Block(head, closer, is_list, self.block)
        return at + 1

    def _close(self, at: int) -> int:
        while self.block and not self.block.closer:
            self.block = self.block.outer
        end = at + 1
        while end < len(self.texts) and self.texts[end] in (b")", b"]", b",", b";") and end not in self.first_in_line:
            end += 1
        brace = self._add(at, end, Kind.CLOSE, self.block.head if self.block else None)
        if self.block:
            self.block.head.closer = brace
            self.finished, self.block = self.block.head, self.block.outer
        self._end_bare_blocks(end)
        return end

    def _end_bare_blocks(self, at: int) -> None:
        """The statement before `at` ends the heads that have no braces, up to the `if` that an `else` here is for."""
        is_else = self.texts[at : at + 1] == [b"else"]
        while self.block and not self.block.closer:
            if self.finished and (self._ends_do(self.finished, at) or (is_else and b"if" in self.finished.words[:2])):
                return
            self.finished, self.block = self.block.head, self.block.outer

    def _ends_do(self, finished: Statement, at: int) -> bool:
        return finished.words == (b"do",) and self.texts[at : at + 1] == [b"while"]

    def _statement(self, at: int) -> int:
        texts = self.texts
        if self.block and self.block.closer == b"endif" and texts[at] in (b"else", b"elseif") and not self.finished:
            self.finished, self.block = self.block.head, self.block.outer
        parent = self.block.head if self.block else None
        finished, self.finished = self.finished, None
        if label_end := self._label_end(at):
            self._add(at, label_end, Kind.LABEL, parent)
            return label_end
        condition_end = self._condition_end(at)
        end = condition_end or self._end(at)
        following = b"".join(texts[end : end + 1])
        is_group = following == b"(" and end == at + 1 and texts[at] in self.language.group_words
        has_block = following == INDENT or is_group or (following == b"{" and not self._follows_separator(end))
        has_block |= bool(condition_end) and following == b":" and b"endif" in self.language.keywords
        is_head = has_block or bool(condition_end and texts[end - 1] != b";")
        statement = self._add(at, end, self._head_kind(at, end) if is_head else self._simple_kind(at), parent)
        in_same_expression = at not in self.first_in_line and texts[at - 1] not in (b";", NEWLINE, DEDENT)
        if finished and (texts[at] in _CONTINUATIONS or in_same_expression or self._ends_do(finished, at)):
            statement.continues = finished
        if has_block:
            is_list = self._is_literal(end) or not self.language.list_words.isdisjoint(statement.words)
            return self._open(end, statement, is_list=is_list)
        if is_head:
            self.block = _Block(statement, b"", False, self.block)
        else:
            self._end_bare_blocks(end)
        return end

    def _simple_kind(self, at: int) -> Kind:
        return Kind.EXIT if self.texts[at] in self.language.exits else Kind.SIMPLE

    def _head_kind(self, start: int, end: int) -> Kind:
        first = self.texts[start + (self.texts[start] == b"async" and end > start + 1)]
        if first in _CONDITIONS or first in _LOOPS:
            return Kind.CONDITION if first in _CONDITIONS else Kind.LOOP
        if self._is_conditional_attribute(start):
            return Kind.CONDITION
        code = self.texts[start:end]
        # A lambda of C++ has no keyword: its captures stand where a value would.
        is_lambda = self.language.preprocessed and any(a in _BEFORE_VALUES and b == b"[" for a, b in pairwise(code))
        return Kind.FUNCTION if is_lambda or not self.language.function_words.isdisjoint(code) else Kind.BLOCK

    def _label_end(self, at: int) -> int:
        texts = self.texts
        if self.language.indented or texts[at] == b"else" or (self.block and self.block.is_list):
            return 0
        if texts[at] == b"case" and texts[at] in self.language.keywords:
            ends = (end for end in range(at, len(texts)) if texts[end] in (b":", b";", b"{"))
            return next((end + (texts[end] != b"{") for end in ends), 0)
        alone = texts[at] == b"default" or at + 2 in self.first_in_line
        return at + 2 if alone and texts[at + 1 : at + 2] == [b":"] else 0

    def _condition_end(self, at: int) -> int:
        """The end of a head that needs no braces, with the `;` of an empty body; 0 for any other statement."""
        texts = self.texts
        if self._is_conditional_attribute(at):
            return next((end + 1 for end in range(at, len(texts)) if texts[end] == b"]"), 0)
        if texts[at] not in _CONTROL or texts[at] not in self.language.keywords or self.language.bare_conditions:
            return 0
        if self.language.indented:
            end = self._end(at, also_after=b":")
            return end if texts[end - 1] == b":" and texts[end] != NEWLINE else 0
        end = at + 1 + (texts[at : at + 2] == [b"else", b"if"])
        if texts[end - 1] in (b"else", b"do"):
            return end
        end += texts[end : end + 1] in ([b"constexpr"], [b"await"])
        if texts[end : end + 1] != [b"("]:
            return 0
        depth = 0
        for index in range(end, len(texts)):
            if texts[index] == b"{" and not self._inline_end(index):
                return 0
            if (depth := depth + (texts[index] == b"(") - (texts[index] == b")")) == 0:
                return index + 1 + (texts[index + 1 : index + 2] == [b";"])
        return 0

    def _is_conditional_attribute(self, at: int) -> bool:
        """Rust's `#[cfg(...)]` within a function, which governs the next statement as an `#if` would."""
        if self.texts[at : at + 3] != _CFG or self.block is None or self.block.is_list:
            return False
        return any(head.kind is Kind.FUNCTION for head in (self.block.head, *self.block.head.ancestors()))

    def _end(self, start: int, also_after: bytes = b"") -> int:
        texts, depth, at = self.texts, 0, start
        if NESTED_FUNCTION.fullmatch(texts[start]) and not self.language.indented:
            return start + 1 + (texts[start + 1 : start + 2] in ([b";"], [b","]))
        if texts[start] in self.language.group_words and texts[start + 1 : start + 2] == [b"("]:
            return start + 1
        in_condition = self.language.bare_conditions and texts[start] in _CONTROL
        also_after = b"," if self.block and self.block.is_list else also_after
        while at < len(texts):
            token = texts[at]
            if not depth and at in self.first_in_line and at > start and self._line_ends_statement(start, at):
                return at
            if token not in _STRUCTURE:
                at += 1
            elif self._starts_directive(at):
                at = self._directive_end(at)
            elif token == NEWLINE or (token == b";" and not in_condition) or (token == also_after and not depth):
                return at + 1 + (token == b";" and texts[at + 1 : at + 2] == [NEWLINE])
            elif token in (b"{", b"}") and not self.language.indented:
                if token == b"}" or not (literal_end := self._inline_end(at)):
                    return at
                at = literal_end
            elif not depth and self.block and token == self.block.closer:
                return at
            else:
                depth = max(depth + (token in OPENERS) - (token in CLOSERS), 0)
                at += 1
        return at

    def _line_ends_statement(self, start: int, at: int) -> bool:
        """Does a statement end with no semicolon, before the first token of a line?"""
        token, previous = self.texts[at], self.texts[at - 1]
        if self.language.indented or not (_VALUE_END.match(previous) or previous == b">"):
            return False
        if token in _ALWAYS_FIRST or NESTED_FUNCTION.fullmatch(token) or self._starts_directive(at):
            return True
        if self.language.statements_end_at == "line":
            return token not in _CONTINUES_LINE and previous != b">"
        is_macro = self.texts[start].isupper() and self.texts[start + 1] == b"(" and previous == b")"
        return is_macro and token[:1].isalpha() and self.texts[at + 1 : at + 2] != [b"("]

    def _follows_separator(self, brace: int) -> bool:
        return self.texts[brace - 1] in (b";", b",") and not self._follows_where_clause(brace)

    def _follows_where_clause(self, brace: int) -> bool:
        """In Rust, one may end in a comma."""
        if b"where" not in self.language.keywords or self.texts[brace - 1] != b",":
            return False
        head = takewhile(lambda at: self.texts[at] not in (b";", b"{", b"}"), reversed(range(brace)))
        return any(self.texts[at] == b"where" for at in head)

    def _is_literal(self, brace: int) -> bool:
        previous = self.texts[brace - 1] if brace else b""
        if self._follows_where_clause(brace):
            return False
        if self.texts[brace] != b"{" or (self.statements and self.statements[-1].end == brace and previous == b":"):
            return False
        typed = (self.language.is_name(previous) or previous in (b"]", b"}")) and not self.tokens.gap(brace)
        if self.language.bare_conditions and previous[:1].isupper():  # Rust's `Name { field: value }`
            typed |= self.texts[brace + 2 : brace + 3] == [b":"] and self.texts[brace - 2] != b"struct"
        return typed or previous in _BEFORE_VALUES or bool(self.block and self.block.is_list and previous == b"{")

    def _inline_end(self, brace: int) -> int:
        """The end of a small literal that starts here; 0 if the brace opens a block."""
        texts = self.texts
        if texts[brace + 1 : brace + 2] == [b"}"] and not self.tokens.gap(brace) and texts[brace - 1] != b")":
            return brace + 2
        if not (self.language.indented or self._is_literal(brace)):
            return 0
        depth = 0
        for at in range(brace, min(brace + _LONGEST_INLINE_LITERAL, len(texts))):
            token = texts[at]
            if token in (b";", b"#") or token in self.language.function_words or NESTED_FUNCTION.fullmatch(token):
                break
            if (depth := depth + (token == b"{") - (token == b"}")) == 0:
                return at + 1
        return brace + 1 if self.language.indented else 0
