"""The languages that upfix reads, and which of them a file is in."""

import re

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

_INTERPRETER = re.compile(rb"#![^\n]*?\b(python|node|php|ruby|perl|(?:ba|da|z)?sh)[\d.]*(?:\s|\Z)")
_SUFFIX_OF = {b"python": ".py", b"node": ".js", b"php": ".php", b"ruby": ".rb", b"perl": ".pl"}
_FIRST_MARKUP = re.compile(rb"(?:\xef\xbb\xbf)?\s*<(\?php)?")
_BY_SUFFIX = {suffix: language for language in LANGUAGES for suffix in language.suffixes.split()}


def language_of(path: str) -> Language:
    """The language of a file, by its name. A template such as `config.h.in` counts as what it produces."""
    return _BY_SUFFIX.get("." + path.lower().removesuffix(".in").rpartition(".")[2], PLAIN)


def language_in(source: bytes, by_name: Language) -> Language:
    """Where a file's name leaves it open, its start tells: a script names its interpreter, and PHP has a tag.

    C and PHP share the suffix `.inc`, but no C starts with markup.
    """
    if by_name is PLAIN and (interpreter := _INTERPRETER.match(source)):
        return _BY_SUFFIX[_SUFFIX_OF.get(interpreter[1], ".sh")]
    markup = _FIRST_MARKUP.match(source) if by_name is C or by_name is PLAIN else None
    return PHP if markup and (markup[1] or (by_name is C and b"<?" in source)) else by_name


def language_named(name: str) -> Language:
    """The language with this name or file suffix, in any letter case."""
    return next((row for row in LANGUAGES if row.name.lower() == name.lower()), None) or language_of(f".{name}")


def is_binary(content: bytes) -> bool:
    """Git's own test."""
    return b"\0" in content[:8000]
