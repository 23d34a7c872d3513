"""Which files are shipped source, and when two versions of one are the same.

Nothing here comes from upfix, so that a fault in its lexer cannot hide in its own score.
"""

import io
import re
import tokenize
from pathlib import PurePosixPath

HEADER_SUFFIXES = (".h", ".hh", ".hpp")
_PYTHON_SUFFIXES = (".py", ".pyx")
_SUFFIXES = (
    *HEADER_SUFFIXES,
    *_PYTHON_SUFFIXES,
    *(".c", ".cc", ".cci", ".cpp", ".cxx", ".cjs", ".js", ".mjs", ".go", ".java", ".php", ".rb", ".rs"),
)
_UNSHIPPED_FOLDER = re.compile(
    r"tests?|testing|testdata|test-?suite|unit_?[tT]ests?|\w+Test|spec|integration|fuzz\w*|bench(es|marks?)"
    r"|docs?|examples?|samples|website|dist|vendor"
)
_TEST_FILE = re.compile(r"(t_|test[_A-Z]).*|.*(_test\.\w+|Tests?\.java|\.(spec|test)\.js)|conftest\.py")

_SLASH_COMMENT = r"/\*[\s\S]*?\*/|//.*"
_COMMENTS = {".rb": r"#.*", ".php": _SLASH_COMMENT + r"|#(?!\[).*"}
_QUOTED = r"""(?P<quote>["'])(?:\\[\s\S]|(?!(?P=quote))[^\\\n])*(?P=quote)"""


def is_shipped(path: str) -> bool:
    """Is it source code, and no test, example, document or vendored file?"""
    *folders, name = path.split("/")
    if not name.endswith(_SUFFIXES) or _TEST_FILE.fullmatch(name):
        return False
    return not any(map(_UNSHIPPED_FOLDER.fullmatch, folders))


def same_code(path: str, one: bytes | None, other: bytes | None) -> bool:
    """Are the tokens equal, spacing and comments aside? None stands for no file."""
    if one is None or other is None or one == other:
        return one == other
    return _tokens(path, one) == _tokens(path, other)


def _tokens(path: str, content: bytes) -> list[str]:
    text, suffix = content.decode("latin-1"), PurePosixPath(path).suffix
    if suffix in _PYTHON_SUFFIXES:
        try:
            return _python_tokens(text)
        except (SyntaxError, tokenize.TokenError):
            return text.splitlines()
    comment = _COMMENTS.get(suffix, _SLASH_COMMENT)
    found = re.findall(rf"{comment}|(\w+|{_QUOTED}|[^\s\\])", text)
    return [token for token, _ in found if token]


def _python_tokens(text: str) -> list[str]:
    """Each statement with its indentation, which has meaning here. Docstrings count as comments."""
    tokens: list[str] = []
    statement: list[tokenize.TokenInfo] = []
    for token in tokenize.generate_tokens(io.StringIO(text).readline):
        if token.type == tokenize.NEWLINE and statement:
            first = statement[0]
            if len(statement) > 1 or not first.string.startswith(('"""', "'''")):
                tokens.append("\n" + " " * first.start[1])
                tokens += [part.string for part in statement]
            statement = []
        elif token.string.strip() and token.type != tokenize.COMMENT:
            statement.append(token)
    return tokens
