"""The languages that upfix reads, and which of them a file is in."""

from upfix.code.lang.base import Language
from upfix.code.lang.c import CPP, OBJECTIVE_C, C
from upfix.code.lang.csharp import CSHARP
from upfix.code.lang.go import GO
from upfix.code.lang.java import JAVA
from upfix.code.lang.javascript import JAVASCRIPT, TSX, TYPESCRIPT
from upfix.code.lang.others import OTHERS, PLAIN
from upfix.code.lang.php import PHP
from upfix.code.lang.python import CYTHON, PYTHON
from upfix.code.lang.ruby import RUBY
from upfix.code.lang.rust import RUST

__all__ = ["CPP", "LANGUAGES", "PLAIN", "PYTHON", "C", "Language", "is_binary", "language_named", "language_of"]

LANGUAGES = (
    *(C, CPP, OBJECTIVE_C, PYTHON, CYTHON, JAVA, JAVASCRIPT, TYPESCRIPT, TSX, GO, CSHARP, RUST, PHP, RUBY),
    *OTHERS,
)

_PHP_TAG_WITHIN = 10
"""Bytes, which leaves room for a BOM and an empty line."""
_BY_SUFFIX = {suffix: language for language in LANGUAGES for suffix in language.suffixes.split()}


def language_of(path: str) -> Language:
    """The language of a file, by its name. A template such as `config.h.in` counts as what it produces."""
    return _BY_SUFFIX.get("." + path.lower().removesuffix(".in").rpartition(".")[2], PLAIN)


def language_in(source: bytes, by_name: Language) -> Language:
    """C and PHP share the suffix `.inc`."""
    return PHP if by_name is C and b"<?php" in source[:_PHP_TAG_WITHIN] else by_name


def language_named(name: str) -> Language:
    """The language with this name or file suffix, in any letter case."""
    return next((row for row in LANGUAGES if row.name.lower() == name.lower()), None) or language_of(f".{name}")


def is_binary(content: bytes) -> bool:
    """Git's own test."""
    return b"\0" in content[:8000]
