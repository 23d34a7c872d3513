"""Edits that only move a version number or a copyright notice."""

import re

from upfix.code.changed import line_diff

_NUMBER = re.compile(rb"0x[0-9a-f]+|\d+(?:[._]\d+)*(?:[-.+]?(?:dev|alpha|beta|rc|pre|snapshot|post|[ab])\.?\d*)*", re.I)
_DIGITS = re.compile(rb"\d+")
_RELEASE_NUMBER = re.compile(rb"\d\.\d+\.\d")
_VERSION_WORD = re.compile(rb"version|_ver\b|release|AC_INIT|\bproject\(", re.I)
_VERSION_STEM = re.compile(rb"(.*?)(?<![a-z])ver(?:sion)?(?![a-z])", re.I)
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
    edits = list(zip(old, new, strict=True))
    stated = {move for edit in edits if _states_version(edit[1]) for move in _moves(*edit)}
    return all(_states_version(edit[1]) or not stated.isdisjoint(_moves(*edit)) for edit in edits)


def _moves(old: bytes, new: bytes) -> set[tuple[bytes, bytes, bytes]]:
    """Each number that changes, with the name's stem: `X_VER_TINY` goes from 0 to 1 as `X_VERSION "2.7.0"` does."""
    stem, numbers = _VERSION_STEM.match(new), zip(_DIGITS.findall(old), _DIGITS.findall(new), strict=False)
    return {(stem[1], before, after) for before, after in numbers if stem and before != after}


def _states_version(line: bytes) -> bool:
    if _COMMENT.match(line) and not line.rstrip().endswith(b";"):
        return bool(_RELEASE_NUMBER.search(line))
    named = _VERSION_PART.search(line) or (_VERSION_WORD.search(line) and _RELEASE_NUMBER.search(line))
    return bool(named) and not _BEHAVIOUR.search(line)
