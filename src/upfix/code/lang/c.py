"""C, C++ and Objective-C. Macros derail a grammar, so their functions and declarations are read from tokens."""

import re
from dataclasses import replace

from upfix.code.lang.base import COMMON_KEYWORDS, QUOTED, ImportRules, Language, leading_result, words

# The standard headers that provide what fixes use most, and that older code most often lacks.
_C_HEADERS = {
    b"limits.h": rb"(U?(INT|LONG|LLONG|SHRT|CHAR)|SCHAR|SSIZE)_(MAX|MIN)|CHAR_BIT",
    b"stdint.h": rb"(SIZE|PTRDIFF|U?INT(8|16|32|64|PTR|MAX))_(MAX|MIN)|u?int(8|16|32|64|ptr|max)_t",
    b"stdbool.h": rb"bool|true|false",
    b"assert.h": rb"assert",
    b"errno.h": rb"errno|ERANGE|EINVAL|EOVERFLOW",
    b"ctype.h": rb"is(alnum|alpha|digit|space|xdigit|print|cntrl)|to(lower|upper)",
    b"string.h": rb"mem(chr|cmp|cpy|move|set)|str(n?(cmp|cpy|cat|len)|r?chr|str)",
    b"stdlib.h": rb"l?abs|[cm]alloc|realloc|strtou?ll?",
    b"stdio.h": rb"v?snprintf",
}
_CPP_HEADERS = {
    b"algorithm": rb"min|max|clamp|find(_if)?|(any|all|none)_of|sort|copy(_n)?|fill(_n)?",
    b"limits": rb"numeric_limits",
    b"memory": rb"(unique|shared|weak)_ptr|make_(unique|shared)",
    b"sstream": rb"[io]?stringstream",
    b"stdexcept": rb"(runtime|logic|overflow|length)_error|out_of_range|invalid_argument",
    b"utility": rb"move|pair|make_pair",
}
COMPILED_ALONE = (".c", ".cc", ".cpp", ".cxx")
"""No other file sees the macros and the `static` names of such a file."""


def standard_header(owner: bytes, name: bytes) -> bytes:
    """The header for `name`, or for `owner::name`; empty if it is no standard one. Most of `std` has its own."""
    if owner not in (b"", b"std"):
        return b""
    headers, otherwise = (_CPP_HEADERS, name) if owner else (_C_HEADERS, b"")
    return next((header for header, names in headers.items() if re.fullmatch(names, name)), otherwise)


C = Language(
    "C",
    ".c .h .inc",
    preprocessed=True,
    keywords=(COMMON_KEYWORDS - words("true false"))
    | words(
        """auto char const default define defined double elif endif enum extern float goto ifdef ifndef include inline
        int long NULL register restrict short signed sizeof static struct typedef undef union unsigned void volatile"""
    ),
    exits=words("return break continue goto throw"),
    function_words=frozenset(),
    grammar="tree_sitter_c:language",
    fixed_arity=True,
    result=leading_result,
    imports=ImportRules(
        forms=(rb'[ \t]*#\s*include\s*[<"](?P<module>[^>"\n]+)[>"]',),
        moved_root=lambda theirs, own: None,
        standard_import=standard_header,
    ),
)
CPP = replace(
    C,
    name="C++",
    suffixes=".cc .cpp .cxx .c++ .hh .hpp .hxx .h++ .cci .inl .ipp .tcc .cu .cuh .ino",
    strings=rb'(?<=R)"\w{0,16}\(.*?\)\w{0,16}"|' + QUOTED,
    keywords=C.keywords
    | words(
        """and bool catch class constexpr delete false namespace new not nullptr or private protected public template
        throw true try typename using virtual"""
    ),
    grammar="tree_sitter_cpp:language",
    fixed_arity=False,
    implicit_this=True,
)
OBJECTIVE_C = replace(C, name="Objective-C", suffixes=".m .mm", grammar="", fixed_arity=False)
