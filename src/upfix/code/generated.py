"""Files that a program makes from another file of the tree, as bison makes a parser from a grammar."""

import posixpath
import re
from collections.abc import Callable, Iterable

_HEAD = 2500
"""The bytes in which a generator signs its output. A licence may come first."""
_SIGNATURE = re.compile(
    rb"""^[ \t]*(?:/\*|//|\*|\#|<!--|dnl)[^\n]*?
    (?: @generated | \bdo[ ]not[ ](?:edit|modify)\b | \b(?:generated|made)[ ](?:automatically[ ])?(?:by|from|with)\b
      | \b(?:auto-?|automatically[ ])generated\b )""",
    re.VERBOSE | re.IGNORECASE | re.MULTILINE,
)
_SKELETON_WRITER = re.compile(rb"(?i)\b(bison|yacc|flex|cython|protocol buffer|javacc|antlr|peg\.?js|peggy|jison)\b")
_GENERATORS = {
    ".y": "bison",
    ".yy": "bison",
    ".l": "flex",
    ".ll": "flex",
    ".re": "re2c",
    ".rl": "ragel",
    ".gperf": "gperf",
    ".pyx": "cython",
    ".proto": "protoc",
    ".jj": "javacc",
    ".g4": "antlr",
    ".pegjs": "peggy",
    ".jison": "jison",
    ".coffee": "coffee",
    ".ts": "tsc",
    ".ac": "autoreconf",
    ".am": "autoreconf",
    ".in": "",
}
"""By the suffix of their input."""


def generator_of(source: str) -> str:
    """The program that usually reads such a file; empty where that is not known."""
    return _GENERATORS.get(posixpath.splitext(source)[1], "")


def is_generated(content: bytes | None) -> bool:
    return _SIGNATURE.search((content or b"")[:_HEAD]) is not None


def has_skeleton(content: bytes | None) -> bool:
    """Is it from a generator that writes much the same code around any input, as bison does?"""
    return _SKELETON_WRITER.search((content or b"")[:_HEAD]) is not None and is_generated(content)


def source_among(path: str, read: Callable[[str], bytes | None], others: Iterable[str]) -> str:
    """Which of `others` a file is generated from. Empty where it is not generated, or from none of them."""
    head = (read(path) or b"")[:_HEAD]
    if not is_generated(head):
        return ""
    sources = (other for other in others if other != path and not _is_output_too(other, read))
    return next((other for other in sources if _is_named_after(path, other) or _names(head, other)), "")


def _is_output_too(path: str, read: Callable[[str], bytes | None]) -> bool:
    """A source may hold the signature that its output gets."""
    return posixpath.splitext(path)[1] not in _GENERATORS and is_generated(read(path))


def _is_named_after(path: str, source: str) -> bool:
    """As `parser.c`, `parser.tab.h` and `parser_pb2.py` are, in the folder of their source."""
    stem, suffix = posixpath.splitext(source)
    if suffix == ".in":
        return path == stem
    return suffix in _GENERATORS and re.fullmatch(rf"{re.escape(stem)}(_pb2)?(\.\w+)*", path) is not None


def _names(head: bytes, source: str) -> bool:
    name = re.escape(posixpath.basename(source).encode(errors="surrogateescape"))
    return (
        re.search(rb"(?i:\b(?:from|by|source:?|edit))\s[^\n]{0,80}?(?<![\w.-])%b(?![\w-]|\.\w)" % name, head)
        is not None
    )
