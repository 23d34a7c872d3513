"""The table of languages: a row says how to cut a file into tokens and, where there is a grammar, how to parse it."""

from dataclasses import dataclass
from typing import Literal

_SLASH_COMMENTS = rb"/(?:/[^\n]*+|\*[^*]*+(?:\*(?!/)[^*]*+)*+(?:\*/)?)"
_HASH_COMMENTS = rb"\#(?<![^\s;]\#)[^\n]*+"
_QUOTED = rb""""(?:[^"\\\n]|\\\r?.)*+"|'(?:[^'\\\n]|\\\r?.)*+'"""
_TRIPLE_QUOTED = rb'''"""(?:[^"\\]|\\.|"(?!""))*+"""|''' + rb"""'''(?:[^'\\]|\\.|'(?!''))*+'''|"""
_RAW_CPP = rb'(?<=R)"\w{0,16}\(.*?\)\w{0,16}"|'
_VERBATIM = rb'@"(?:[^"]|"")*+"|'
# A slash starts a regular expression only where no value can precede it.
_SCRIPT = (
    rb"`(?:[^`\\]|\\.)*+`|"
    rb"(?:(?<=[(,=:\[!&|?{;])|(?<=[(,=:\[!&|?{;\s>]\s)|(?<=return\s))"
    rb"/(?:[^/\\\[\n]|\\.|\[(?:[^\]\\\n]|\\.)*+\])++/|"
)


@dataclass(frozen=True, slots=True)
class Language:
    name: str
    suffixes: str
    comments: bytes = _SLASH_COMMENTS
    strings: bytes = _QUOTED
    statements_end_at: Literal["semicolon", "line"] = "semicolon"
    indented: bool = False
    """Blocks are made by indentation."""
    preprocessed: bool = False
    grammar: str = ""
    """`module:function` of its tree-sitter grammar."""
    function_nodes: str = ""


_SCRIPT_FUNCTIONS = (
    "function_declaration function_expression generator_function generator_function_declaration "
    "arrow_function method_definition"
)

C = Language("C", ".c .h .inc", preprocessed=True, grammar="tree_sitter_c:language")
CPP = Language(
    "C++",
    ".cc .cpp .cxx .c++ .hh .hpp .hxx .h++ .cci .inl .ipp .tcc .cu .cuh .ino",
    strings=_RAW_CPP + _QUOTED,
    preprocessed=True,
    grammar="tree_sitter_cpp:language",
)
PYTHON = Language(
    "Python",
    ".py .pyi .pyw",
    comments=rb"\#[^\r\n]*+",
    strings=_TRIPLE_QUOTED + _QUOTED,
    statements_end_at="line",
    indented=True,
    grammar="tree_sitter_python:language",
    function_nodes="function_definition",
)
PLAIN = Language(
    "Text", "", comments=rb"<!--.*?(?:-->|\Z)|\{\#\s.*?\#\}|<%--.*?--%>", strings=rb"(?!)", statements_end_at="line"
)

LANGUAGES = (
    C,
    CPP,
    PYTHON,
    Language(
        "Java",
        ".java",
        strings=_TRIPLE_QUOTED + _QUOTED,
        grammar="tree_sitter_java:language",
        function_nodes="method_declaration constructor_declaration compact_constructor_declaration",
    ),
    Language(
        "JavaScript",
        ".js .mjs .cjs .jsx",
        strings=_SCRIPT + _QUOTED,
        statements_end_at="line",
        grammar="tree_sitter_javascript:language",
        function_nodes=_SCRIPT_FUNCTIONS,
    ),
    Language(
        "TypeScript",
        ".ts .mts .cts",
        strings=_SCRIPT + _QUOTED,
        statements_end_at="line",
        grammar="tree_sitter_typescript:language_typescript",
        function_nodes=_SCRIPT_FUNCTIONS,
    ),
    Language(
        "TypeScript",
        ".tsx",
        strings=_SCRIPT + _QUOTED,
        statements_end_at="line",
        grammar="tree_sitter_typescript:language_tsx",
        function_nodes=_SCRIPT_FUNCTIONS,
    ),
    Language(
        "Go",
        ".go",
        strings=rb"`[^`]*+`|" + _QUOTED,
        statements_end_at="line",
        grammar="tree_sitter_go:language",
        function_nodes="function_declaration method_declaration",
    ),
    Language(
        "C#",
        ".cs",
        strings=_VERBATIM + _QUOTED,
        preprocessed=True,
        grammar="tree_sitter_c_sharp:language",
        function_nodes="method_declaration constructor_declaration destructor_declaration operator_declaration "
        "local_function_statement",
    ),
    Language("Cython", ".pyx .pxd", PYTHON.comments, PYTHON.strings, "line", indented=True),
    Language("PHP", ".php .phtml", comments=_SLASH_COMMENTS + rb"|(?<!\S)\#(?!\[)[^\n]*+"),
    Language("Rust", ".rs", strings=rb""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)'"""),
    Language("Objective-C", ".m .mm", preprocessed=True),
    Language("Kotlin", ".kt .kts", statements_end_at="line"),
    Language("Scala", ".scala", statements_end_at="line"),
    Language("Swift", ".swift", statements_end_at="line"),
    Language("Groovy", ".groovy .gradle", statements_end_at="line"),
    Language("Solidity", ".sol"),
    Language(
        "Ruby", ".rb .rake", comments=_HASH_COMMENTS + rb"|=(?<![^\n]=)begin\b.*?\n=end", statements_end_at="line"
    ),
    Language("Perl", ".pl .pm", comments=_HASH_COMMENTS),
    Language("Shell", ".sh .bash", comments=_HASH_COMMENTS, statements_end_at="line"),
    Language("Lua", ".lua", comments=rb"--\[\[.*?(?:\]\]|\Z)|--[^\n]*+", statements_end_at="line"),
    Language("Settings", ".yml .yaml .toml .cfg .conf .cmake .am .ac .mk", _HASH_COMMENTS, statements_end_at="line"),
    PLAIN,
)

_BY_SUFFIX = {suffix: language for language in LANGUAGES for suffix in language.suffixes.split()}


def language_of(path: str) -> Language:
    """The language of a file, by its name. A template such as `config.h.in` counts as what it produces."""
    return _BY_SUFFIX.get("." + path.lower().removesuffix(".in").rpartition(".")[2], PLAIN)


def language_named(name: str) -> Language:
    """The language with this name or file suffix, in any letter case."""
    return next((row for row in LANGUAGES if row.name.lower() == name.lower()), None) or language_of(f".{name}")


def is_binary(content: bytes) -> bool:
    """Git's own test."""
    return b"\0" in content[:8000]
