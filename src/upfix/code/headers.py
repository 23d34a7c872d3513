"""The standard C headers that provide what fixes use most, and that older code most often lacks."""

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


def standard_header(name: bytes) -> bytes:
    """Empty for any other name."""
    return next((header for header, names in _NAMES.items() if re.fullmatch(names, name)), b"")
