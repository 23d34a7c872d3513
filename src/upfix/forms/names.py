"""Tells from a name alone which project something may be."""

import posixpath
import re


def source_stem(path: str) -> str:
    """`Parser` for `Parser.java`, `Parser$1.class` and `Parser.cpython-311.pyc`."""
    return posixpath.basename(path).partition(".")[0].partition("$")[0]


def is_named_for(upstream: str, *texts: str) -> bool:
    """Does one of them have the project's name in it, as the name of a fork or a mirror does?"""
    project = _words(posixpath.basename(upstream).removesuffix(".js"))
    return any(project in _words(text) for text in texts)


def _words(text: str) -> str:
    return "".join(f" {word.removeprefix('lib')} " for word in re.findall("[a-z]+", text.lower())) or text
