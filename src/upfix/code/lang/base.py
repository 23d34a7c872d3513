"""What upfix needs to know of a language. The defaults suit one with C's braces and comments, and no grammar."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

SLASH_COMMENTS = rb"/(?:/[^\n]*+|\*[^*]*+(?:\*(?!/)[^*]*+)*+(?:\*/)?)"
HASH_COMMENTS = rb"\#(?<![^\s;]\#)[^\n]*+"
QUOTED = rb""""(?:[^"\\\n]|\\\r?.)*+"|'(?:[^'\\\n]|\\\r?.)*+'"""
TRIPLE_QUOTED = rb'''"""(?:[^"\\]|\\.|"(?!""))*+"""|''' + rb"""'''(?:[^'\\]|\\.|'(?!''))*+'''|"""

_NAME = re.compile(rb"[A-Za-z_$\x80-\xfe][\w$\x80-\xff]*")


def words(text: str) -> frozenset[bytes]:
    return frozenset(text.encode().split())


COMMON_KEYWORDS = words("break case continue do else false for if return switch true while")


def dotted_root(theirs: bytes, own: bytes) -> tuple[bytes, bytes] | None:
    """How two spellings of one module begin. One shared name could be a class that has moved, so it takes two."""
    their_parts, own_parts = theirs.split(b"."), own.split(b".")
    shared = shared_suffix(their_parts, own_parts)
    if not (their_parts[0] and own_parts[0]) or shared < min(len(their_parts), 2) or shared == len(own_parts):
        return None
    kept = min(shared, len(their_parts) - 1)
    old, new = (b".".join([*parts[: len(parts) - kept], b""]) for parts in (their_parts, own_parts))
    return old, new


def shared_suffix(one: list[bytes], other: list[bytes]) -> int:
    pairs = zip(reversed(one), reversed(other), strict=False)
    return next((count for count, (left, right) in enumerate(pairs) if left != right), min(len(one), len(other)))


class Result(NamedTuple):
    """What a function gives back, as far as its `return` statements must agree with it."""

    values: int = 1
    may_be_null: bool = False


def leading_result(head: tuple[bytes, ...], name: int) -> Result:
    """Where the result's type stands before the function's name, as in C."""
    is_pointer = b"*" in head[:name]
    return Result(int(is_pointer or words("void VOID").isdisjoint(head[:name])), is_pointer)


@dataclass(frozen=True, slots=True)
class ImportRules:
    forms: tuple[bytes, ...] = ()
    """Patterns for a statement at the start of a line, with the groups `module`, and `items` or `alias`."""
    bound_name: Callable[[bytes], bytes] | None = None
    """The name by which code refers to a module. None where an import opens a namespace, as `#include` does."""
    header_end: bytes = rb"\Z"
    """A pattern after which no import can stand."""
    own_module: bytes = b""
    """A pattern whose group is the module that the file says it belongs to."""
    moved_root: Callable[[bytes, bytes], tuple[bytes, bytes] | None] = dotted_root
    unused_is_error: bool = False
    manifest: str = ""
    """The file that must list each module that is imported."""
    is_listed: Callable[[bytes, bytes], bool] = lambda manifest, module: True
    standard_import: Callable[[bytes, bytes], bytes] = lambda owner, name: b""
    """The standard module that provides a name, where imports do not list the names that they provide."""
    standard_namespace: bytes = b""
    """The start of the standard library's namespaces, where an import opens one."""


@dataclass(frozen=True, slots=True)
class Language:
    name: str
    suffixes: str
    comments: bytes = SLASH_COMMENTS
    strings: bytes = QUOTED
    statements_end_at: Literal["semicolon", "line"] = "semicolon"
    blocks: Literal["braces", "indentation", "lines"] = "braces"
    """With "lines", indentation shows the blocks but is no syntax, as in Ruby or a template."""
    quotes_are_alike: bool = False
    """A string means the same in single quotes as in double ones."""
    preprocessed: bool = False
    bare_conditions: bool = False
    """A condition has no parentheses, and ends at its block's brace."""
    keywords: frozenset[bytes] = COMMON_KEYWORDS
    exits: frozenset[bytes] = words("return break continue throw")
    function_words: frozenset[bytes] = words("function func fun def sub")
    """One of these in a block's head makes the block a function."""
    list_words: frozenset[bytes] = words("enum")
    """One of these in a block's head makes the block a list, with commas between its items."""
    group_words: frozenset[bytes] = frozenset()
    """These open a block with a parenthesis."""
    grammar: str = ""
    """`module:function` of its tree-sitter grammar."""
    function_nodes: str = ""
    declaration_query: str = ""
    """A tree-sitter query that captures each declared name as its kind: see `code.resolve.Declared`."""
    block_scoped: bool = True
    """If not, an assignment declares a variable for the whole function."""
    visibility: Literal["file", "folder", "tree"] = "tree"
    """Where a file's top-level names can be used without an import."""
    fixed_arity: bool = False
    """A function has neither overloads nor default arguments."""
    result: Callable[[tuple[bytes, ...], int], Result] = lambda head, name: Result()
    """From a function's head, and the position of its name there."""
    own_object: bytes = b"this"
    implicit_this: bool = False
    """A method uses its object's fields by their bare names."""
    imports: ImportRules = ImportRules()

    def __hash__(self) -> int:
        return hash(self.suffixes)

    @property
    def indented(self) -> bool:
        return self.blocks == "indentation"

    def is_name(self, token: bytes) -> bool:
        """Is this an identifier that a programmer chose?"""
        return token not in self.keywords and _NAME.fullmatch(token) is not None
