"""Words for any face, with untrusted text made safe for a terminal."""

import re

# Control characters, bidirectional overrides, and the surrogates that stand for bytes that are not UTF-8.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """`text` with all that a terminal would obey written as escapes. Tabs and line ends stay."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return printable(" ".join(text.split()))


def count(number: int, one: str, many: str = "") -> str:
    return f"{number} {one if number == 1 else many or one + 's'}"


def short(name: str) -> str:
    """An id, or an upstream, as people write it."""
    return one_line(name[:12] if len(name) >= 40 and name.isalnum() else name.removeprefix("https://"))
