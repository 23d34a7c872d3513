"""Python and Cython."""

from dataclasses import replace

from upfix.code.lang.base import QUOTED, TRIPLE_QUOTED, ImportRules, Language, words

PYTHON = Language(
    "Python",
    ".py .pyi .pyw",
    comments=rb"\#[^\r\n]*+",
    strings=TRIPLE_QUOTED + QUOTED,
    quotes_are_alike=True,
    statements_end_at="line",
    blocks="indentation",
    keywords=words(
        """and as assert async await break class continue def del elif else except False finally for from global if
        import in is lambda None nonlocal not or pass raise return True try while with yield"""
    ),
    exits=words("return break continue raise"),
    function_words=words("def"),
    own_object=b"self",
    grammar="tree_sitter_python:language",
    function_nodes="function_definition",
    declaration_query="""
        (assignment left: (identifier) @variable) (named_expression name: (identifier) @variable)
        (pattern_list (identifier) @variable) (tuple_pattern (identifier) @variable)
        (for_statement left: (identifier) @variable) (for_in_clause left: (identifier) @variable)
        (as_pattern_target (identifier) @variable) (lambda_parameters (identifier) @variable)
        (parameters (identifier) @variable) (typed_parameter . (identifier) @variable)
        (default_parameter name: (identifier) @variable) (typed_default_parameter name: (identifier) @variable)
        (list_splat_pattern (identifier) @variable) (dictionary_splat_pattern (identifier) @variable)
        (assignment left: (attribute object: (identifier) @_self attribute: (identifier) @field) (#eq? @_self "self"))
        (class_definition name: (identifier) @type)
    """,
    block_scoped=False,
    visibility="file",
    imports=ImportRules(
        forms=(
            rb"[ \t]*from (?P<module>[\w.]+) import (?P<items>\((?:#.*+|[^)])*+\)|(?:\\\r?\n|[^\r\n#;])*)",
            rb"[ \t]*import (?P<items>[\w., ]+)",
        ),
        bound_name=lambda module: module.partition(b".")[0],
    ),
)
CYTHON = replace(PYTHON, name="Cython", suffixes=".pyx .pxd", grammar="", function_nodes="", declaration_query="")
