"""Go."""

import re
from itertools import accumulate

from upfix.code.lang.base import COMMON_KEYWORDS, QUOTED, ImportRules, Language, Result, shared_suffix, words

_PACKAGE = re.compile(rb"(\w+)([./]v\d+)?\Z")
_MAJOR_VERSION = re.compile(rb"(.+)/v\d+/")
_LISTED_MODULE = re.compile(rb"[\w-]+\.[\w.-]+/[\w./-]+|(?<=module )\S+|\b[\w.-]+\.[a-z]+(?= v)")
_NEVER_NIL = words("string bool byte rune int int32 int64 uint uint32 uint64 float64")


def _package_name(path: bytes) -> bytes:
    return package[1] if (package := _PACKAGE.search(path)) else path


def _is_standard(path: bytes) -> bool:
    return b"." not in path.partition(b"/")[0]


def _moved_root(theirs: bytes, own: bytes) -> tuple[bytes, bytes] | None:
    """Another major version of a module, or a fork of it on the same host."""
    their_major, own_major = _MAJOR_VERSION.match(theirs), _MAJOR_VERSION.match(own)
    if their_major and own_major and their_major[1] == own_major[1] and their_major[0] != own_major[0]:
        return their_major[0], own_major[0]
    their_parts, own_parts = theirs.split(b"/"), own.split(b"/")
    shared = shared_suffix(their_parts[1:], own_parts[1:])
    if not shared or _is_standard(theirs) or their_parts[0] != own_parts[0]:
        return None
    return b"/".join([*their_parts[:-shared], b""]), b"/".join([*own_parts[:-shared], b""])


def _is_listed(go_mod: bytes, path: bytes) -> bool:
    modules = b"|".join(map(re.escape, _LISTED_MODULE.findall(go_mod)))
    return _is_standard(path) or re.match(rb"(%b)(/(?!v\d+\b)|\Z)" % modules, path) is not None


def _result(head: tuple[bytes, ...], name: int) -> Result:
    depths = accumulate((word == b"(") - (word == b")") for word in head[name:])
    end = next((at for at, depth in enumerate(depths, name) if head[at] == b")" and not depth), len(head))
    results = [word for word in head[end + 1 :] if word != b"("]
    return Result(results.count(b",") + 1, results[0] not in _NEVER_NIL) if results else Result(0)


GO = Language(
    "Go",
    ".go",
    strings=rb"`[^`]*+`|" + QUOTED,
    statements_end_at="line",
    bare_conditions=True,
    keywords=(COMMON_KEYWORDS - words("do while"))
    | words(
        """_ bool byte chan const default defer error fallthrough func go goto import int interface map nil package
        range select string struct type var"""
    ),
    exits=words("return break continue goto panic"),
    function_words=words("func"),
    list_words=frozenset(),
    group_words=words("import const var type"),
    grammar="tree_sitter_go:language",
    function_nodes="function_declaration method_declaration",
    declaration_query="""
        (short_var_declaration left: (expression_list (identifier) @variable)) (var_spec name: (identifier) @variable)
        (range_clause left: (expression_list (identifier) @variable))
        (receive_statement left: (expression_list (identifier) @variable))
        (type_switch_statement alias: (expression_list (identifier) @variable))
        (parameter_declaration name: (identifier) @variable)
        (variadic_parameter_declaration name: (identifier) @variable)
        (const_spec name: (identifier) @constant value: (_)) (const_spec name: (identifier) @enumerator !value)
        (field_declaration name: (field_identifier) @field) (method_elem name: (field_identifier) @function)
        (type_spec name: (type_identifier) @type) (type_alias name: (type_identifier) @type)
    """,
    visibility="folder",
    fixed_arity=True,
    result=_result,
    imports=ImportRules(
        forms=(rb"""(?:import |\t)(?:(?P<alias>[\w.]+) )?"(?P<module>[^"\n]+)["]""",),
        bound_name=_package_name,
        header_end=rb"(?m)^(func|type|var|const)\b|\Z",
        moved_root=_moved_root,
        unused_is_error=True,
        manifest="go.mod",
        is_listed=_is_listed,
    ),
)
