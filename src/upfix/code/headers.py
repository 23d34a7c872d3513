"""The standard C and C++ headers that provide what fixes use most, and that older code most often lacks."""

import re

_NAMES = {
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
_LIBRARY_NAMES = {
    b"algorithm": rb"min|max|clamp|find(_if)?|(any|all|none)_of|sort|copy(_n)?|fill(_n)?",
    b"limits": rb"numeric_limits",
    b"memory": rb"(unique|shared|weak)_ptr|make_(unique|shared)",
    b"sstream": rb"[io]?stringstream",
    b"stdexcept": rb"(runtime|logic|overflow|length)_error|out_of_range|invalid_argument",
    b"utility": rb"move|pair|make_pair",
}


def standard_header(name: bytes) -> bytes:
    """Empty for any other name."""
    return next((header for header, names in _NAMES.items() if re.fullmatch(names, name)), b"")


def library_header(name: bytes) -> bytes:
    """For C++'s `std::name`. Most have a header of their own name."""
    return next((header for header, names in _LIBRARY_NAMES.items() if re.fullmatch(names, name)), name)
