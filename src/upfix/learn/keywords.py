"""The words that every model reads as keywords, in any language. Saved models depend on this very list."""

import re

KEYWORDS = frozenset(
    b"""abstract and as assert async auto await bool boolean break byte case catch chan char class const constexpr
    continue def default defer define defined del delete do double elif else endif enum except export extends extern
    false False final finally float for from func function go goto if ifdef ifndef implements import in include inline
    instanceof int interface is lambda let long namespace new nil None not null NULL nullptr or package pass private
    protected public raise range register return self short signed sizeof static struct super switch synchronized
    template this throw throws true True try typedef typename typeof undef union unsigned using var virtual void
    volatile while with yield""".split()
)
_NAME = re.compile(rb"[A-Za-z_$\x80-\xff][\w$\x80-\xff]*")


def is_name(token: bytes) -> bool:
    return token not in KEYWORDS and _NAME.fullmatch(token) is not None
