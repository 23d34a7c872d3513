"""Edits that only move a version number or a copyright notice."""

import re

from upfix.code.changed import line_diff

_NUMBER = re.compile(rb"0x[0-9a-f]+|\d+(?:[._]\d+)*(?:[-.+]?(?:dev|alpha|beta|rc|pre|snapshot|post|[ab])\.?\d*)*", re.I)
_DIGITS = re.compile(rb"\d+")
_RELEASE_NUMBER = re.compile(rb"\d\.\d+\.\d")
_VERSION_WORD = re.compile(rb"version|_ver(\b|_)|release|AC_INIT|\bproject\(", re.I)
_VERSION_PART = re.compile(
    rb"(major|minor|micro|patch|build|revision)_?(version|level)|ver(sion)?[_.]?(major|minor|micro|patch|build|num|hex|info)"
    rb"|__version__",
    re.I,
)
# A version that code tests, or that belongs to a protocol or a format, is behaviour.
_BEHAVIOUR = re.compile(rb"\b(if|while|case|assert)\b|[<>=!]=|(?<![a-z])(min|max)|tls_?v|proto|format|schema", re.I)
_COMMENT = re.compile(rb"\s*(/\*|//|\*|#\s|;|--|dnl\b)")
_COPYRIGHT = re.compile(rb"[^\w\"'(=]*(dnl\s+)?(SPDX-File)?copyright(text)?\b[^;{}=]*$", re.I)
_MOST_BYTES = 2000


def is_bump(before: bytes, after: bytes) -> bool:
    """Do the two versions of a file differ in nothing but the project's version and its copyright lines?"""
    if before == after or abs(len(before) - len(after)) > _MOST_BYTES:
        return False
    lines = [line for hunk in line_diff(before, after, 0).hunks for line in hunk.lines]
    kept = [line for line in lines if not _COPYRIGHT.match(line.raw_content)]
    old, new = ([line.raw_content for line in kept if line.origin == sign] for sign in "-+")
    if [_NUMBER.sub(b"0", line) for line in old] != [_NUMBER.sub(b"0", line) for line in new]:
        return False
    parts = {part for line in filter(_states_version, new) for part in _DIGITS.findall(line)}
    return all(_states_version(line) or _repeats_a_part(line, parts) for line in new)


def _repeats_a_part(line: bytes, parts: set[bytes]) -> bool:
    """Such as `VER_REVISION 1` beside `VERSION "0.27.1"`: projects have many names for the parts."""
    numbers = _DIGITS.findall(line)
    return bool(numbers and _VERSION_WORD.search(line)) and numbers[-1] in parts and not _BEHAVIOUR.search(line)


def _states_version(line: bytes) -> bool:
    if _COMMENT.match(line) and not line.rstrip().endswith(b";"):
        return bool(_RELEASE_NUMBER.search(line))
    named = _VERSION_PART.search(line) or (_VERSION_WORD.search(line) and _RELEASE_NUMBER.search(line))
    return bool(named) and not _BEHAVIOUR.search(line)
