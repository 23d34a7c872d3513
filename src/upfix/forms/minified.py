"""Tells what a minifier or a bundler made from what people wrote."""

import re

from upfix.code.languages import PLAIN, language_of

SCRIPTS = ("JavaScript", "TypeScript")

_LONG_LINE = 200
"""People and formatters break lines before this length."""
_JSON = re.compile(rb'[\s\[]*\{\s*"')
_BLOCK_STARTS = (b"){", b") {", b"=>")
_BUNDLER_MARKS = (b"__webpack_require__", b"(require,module,exports)", b"__commonJS(", b"define.amd")
"""Of webpack, browserify and esbuild, and of the wrapper that rollup and others put around a library."""


def is_minified(path: str, content: bytes) -> bool:
    """Is most of a script in long lines, and most of its blocks too? A source file may have a long line of data."""
    if language_of(path).name not in SCRIPTS or 2 * len(long_lines := _long_lines(content)) <= len(content):
        return False
    return 2 * sum(map(long_lines.count, _BLOCK_STARTS)) > sum(map(content.count, _BLOCK_STARTS))


def is_packed(path: str, content: bytes) -> bool:
    """Is it certain that a minifier or a bundler made this script?"""
    return is_minified(path, content) or _has_bundlers_mark(content)


def _has_bundlers_mark(content: bytes) -> bool:
    return any(mark in content for mark in _BUNDLER_MARKS)


def built_code(path: str, content: bytes) -> bytes:
    """All of a script that may have been minified or bundled, or the minified lines of a page. Otherwise nothing."""
    language = language_of(path)
    if language.name in SCRIPTS:
        return content if _has_bundlers_mark(content) or _long_lines(content) else b""
    return _long_lines(content) if language is PLAIN else b""


def _long_lines(content: bytes) -> bytes:
    """Those that may be code. JSON, such as a source map, is never run."""
    if _JSON.match(content) or max(map(len, lines := content.split(b"\n"))) < _LONG_LINE:
        return b""
    return b"\n".join(line for line in lines if len(line) >= _LONG_LINE and b"(" in line)
