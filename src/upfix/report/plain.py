"""Words for any face, with untrusted text made safe for a terminal."""

import re

from upfix.model import Advisory, VersionRange

_MOST_VERSIONS = 8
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


def affected_versions(advisory: Advisory) -> list[str]:
    """A line for each package, such as `lib (PyPI): from 1.2 before 1.4`."""
    lines = []
    for package in advisory.affected:
        listed = [*package.versions[:_MOST_VERSIONS], *(["…"] if package.versions[_MOST_VERSIONS:] else [])]
        if versions := ", ".join([_range(span) for span in package.ranges] or listed):
            name = f"{package.name} ({package.ecosystem})" if package.ecosystem else package.name
            lines.append(one_line(f"{name}: {versions}" if package.name else versions))
    return list(dict.fromkeys(lines))


def _range(span: VersionRange) -> str:
    ends = ("from", span.introduced), ("before", span.fixed or span.limit), ("through", span.last_affected)
    return " ".join(f"{word} {version}" for word, version in ends if version) or "all versions"
