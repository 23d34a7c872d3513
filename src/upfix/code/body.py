"""The tokens and statements of one function."""

import re
from bisect import bisect_left
from functools import cached_property, lru_cache
from itertools import islice

from upfix.code.fingerprint import fingerprint
from upfix.code.languages import Language
from upfix.code.parser import read_statements
from upfix.code.statements import NESTED_FUNCTION, Kind, Statement
from upfix.code.tokens import Tokens

_SINGLE_QUOTED = re.compile(rb"""'[^'"]*'""")
_CASE_WORDS = b"case", b"default"


class Body(Tokens):
    """The code of a function or of a file's top level, with each function inside it as one token."""

    def __init__(self, source: bytes, language: Language) -> None:
        super().__init__(source, language)
        if language.quotes_are_alike and b"'" in source:  # formatters turn one kind into the other
            self.texts = [b'"%b"' % text[1:-1] if _SINGLE_QUOTED.fullmatch(text) else text for text in self.texts]

    @cached_property
    def statements(self) -> list[Statement]:
        return read_statements(self)

    @cached_property
    def code(self) -> list[Statement]:
        """The statements that are no braces."""
        return [statement for statement in self.statements if not statement.is_brace]

    @cached_property
    def vocabulary(self) -> set[bytes]:
        return set(self.texts)

    @cached_property
    def cases(self) -> dict[Statement, list[Statement]]:
        """For each statement in a switch, the run of labels that opens its innermost case."""
        cases: dict[Statement, list[Statement]] = {}
        latest: dict[Statement | None, list[Statement]] = {}
        for statement in self.statements:
            head = statement.parent
            if statement.kind is Kind.LABEL and statement.words[0] in _CASE_WORDS:
                run = latest.get(head, [])
                latest[head] = [*run, statement] if run and run[-1].index == statement.index - 1 else [statement]
            elif labels := latest.get(head) or (head and cases.get(head)):
                cases[statement] = labels
        return cases

    def statement_at(self, token: int) -> Statement:
        return self.statements[bisect_left(self.statements, token + 1, key=lambda statement: statement.start) - 1]

    def last_of(self, statement: Statement) -> Statement:
        """The end of all that a statement heads, with what continues it."""
        last = statement.closer or statement
        chain = {statement}
        for following in islice(self.statements, last.index + 1, None):
            if following.continues not in chain and chain.isdisjoint(following.ancestors()):
                break
            chain.add(last := following)
        return last

    def fingerprint(self, first: Statement, last: Statement) -> set[bytes]:
        """The statements from `first` to `last` as upstream's history records them, cut at semicolons and braces."""
        if self.language.statements_end_at == "line":
            return fingerprint(self.lines(self.line(first.start), self.line(last.end - 1)), self.language) - {b""}
        start, end = first.start, last.end
        while start and self.texts[start - 1] not in (b";", b"{", b"}"):
            start -= 1
        while end < len(self) and self.texts[end - 1] not in (b";", b"{", b"}"):
            end += 1
        return fingerprint(self.source[self.starts[start] : self.ends[end - 1]], self.language) - {b""}

    def quote(self, statement: Statement, width: int = 70) -> str:
        """A statement for a message."""
        text = NESTED_FUNCTION.sub(
            b"(a function)", self.source[self.starts[statement.start] : self.ends[statement.end - 1]]
        )
        line = " ".join(text.decode(errors="replace").split())
        return f"`{line}`" if len(line) <= width else f"`{line[:width]}...`"


@lru_cache(maxsize=4096)  # the versions of a file share most of their functions
def body_of(text: bytes, language: Language) -> Body:
    return Body(text, language)
