"""A statement, with the conditions and `#if` arms that govern it.

A compound statement is a head, such as `if (a)`, and the statements whose parent it is. Braces are statements of their
own kind, so that the statements cover every token, and code reads alike with and without optional braces.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto

NESTED_FUNCTION = re.compile(rb"\xff[0-9a-f]{8}")
"""The token that stands for a function in the code around it. No UTF-8 text has its first byte."""


class Kind(Enum):
    SIMPLE = auto()
    EXIT = auto()
    CONDITION = auto()
    LOOP = auto()
    FUNCTION = auto()
    """The head of a function literal."""
    BLOCK = auto()
    """Any other head: of a `try`, a type, a table or a named function."""
    LABEL = auto()
    DIRECTIVE = auto()
    OPEN = auto()
    CLOSE = auto()

    @property
    def is_head(self) -> bool:
        return self in (Kind.CONDITION, Kind.LOOP, Kind.FUNCTION, Kind.BLOCK)


@dataclass(eq=False, slots=True)
class Statement:
    index: int
    start: int
    end: int
    """Tokens."""
    kind: Kind
    words: tuple[bytes, ...]
    """Its tokens without a final `;`, `,` or `:`."""
    parent: "Statement | None"
    """The head that it is under. For a brace, the head that the brace belongs to."""
    arms: "tuple[Statement, ...]"
    """The `#if`, `#elif` or `#else` of each arm that it is in."""
    depth: int
    """How many heads it is under."""
    in_list: bool
    """It is an item of a table or an enum, and no statement of its language."""
    continues: "Statement | None" = None
    """The `if` of an `else`, the `#if` of an `#endif`, or the head whose expression goes on after its block."""
    opener: "Statement | None" = None
    closer: "Statement | None" = None
    is_brace: bool = field(init=False)
    is_nested_function: bool = field(init=False)
    key: int = field(init=False)
    """Equal for equal statements under equal heads."""

    def __post_init__(self) -> None:
        self.is_brace = self.kind is Kind.OPEN or self.kind is Kind.CLOSE
        self.is_nested_function = len(self.words) == 1 and NESTED_FUNCTION.fullmatch(self.words[0]) is not None
        self.key = hash((self.words, self.parent.words if self.parent else (), self.depth))

    @property
    def is_decorator(self) -> bool:
        return self.kind is Kind.SIMPLE and self.words[:1] == (b"@",) and self.parent is None

    def ancestors(self) -> Iterator["Statement"]:
        """Innermost first."""
        head = self.parent
        while head:
            yield head
            head = head.parent

    def governors(self) -> list["Statement"]:
        """The conditions, loops, function literals and `#if` arms that decide whether it runs."""
        kinds = Kind.CONDITION, Kind.LOOP, Kind.FUNCTION
        return [*(head for head in self.ancestors() if head.kind in kinds), *self.arms]
