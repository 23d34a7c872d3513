"""JavaScript and TypeScript."""

from dataclasses import replace

from upfix.code.lang.base import COMMON_KEYWORDS, QUOTED, ImportRules, Language, words

# A slash starts a regular expression only where no value can precede it.
_TEMPLATES_AND_PATTERNS = (
    rb"`(?:[^`\\]|\\.)*+`|"
    rb"(?:(?<=[(,=:\[!&|?{;])|(?<=[(,=:\[!&|?{;\s>]\s)|(?<=return\s))"
    rb"/(?:[^/\\\[\n]|\\.|\[(?:[^\]\\\n]|\\.)*+\])++/|"
)
_MODULE = rb"""['"](?P<module>[^'"\n]+)['"]"""
_DECLARATIONS = """
    (variable_declarator name: (identifier) @variable) (shorthand_property_identifier_pattern) @variable
    (array_pattern (identifier) @variable) (pair_pattern value: (identifier) @variable)
    (rest_pattern (identifier) @variable) (assignment_pattern left: (identifier) @variable)
    (arrow_function parameter: (identifier) @variable) (catch_clause parameter: (identifier) @variable)
    (for_in_statement kind: _ left: (identifier) @variable) (class_declaration name: (_) @type)
    (assignment_expression left: (member_expression object: (this) property: (_) @field))
"""

JAVASCRIPT = Language(
    "JavaScript",
    ".js .mjs .cjs .jsx",
    strings=_TEMPLATES_AND_PATTERNS + QUOTED,
    quotes_are_alike=True,
    statements_end_at="line",
    keywords=COMMON_KEYWORDS
    | words(
        """async await catch class const default delete export extends finally function import in instanceof let new
        null of static super throw try typeof undefined var void yield"""
    ),
    function_words=words("function =>"),
    grammar="tree_sitter_javascript:language",
    function_nodes="function_declaration function_expression generator_function generator_function_declaration "
    "arrow_function method_definition",
    declaration_query=_DECLARATIONS
    + "(formal_parameters (identifier) @variable) (field_definition property: (_) @field)",
    visibility="file",
    imports=ImportRules(
        forms=(
            rb"""import (?:type )?(?P<items>[^'";]+?)\s+from\s+%b;?""" % _MODULE,
            rb"(?:const|let|var) (?P<items>\{[^{}]*\}|[\w$]+)\s*=\s*require\(%b\)[.\w]*;?(?![(,.\w])" % _MODULE,
        ),
        bound_name=bytes,
    ),
)
TYPESCRIPT = replace(
    JAVASCRIPT,
    name="TypeScript",
    suffixes=".ts .mts .cts",
    keywords=JAVASCRIPT.keywords | words("as enum implements interface private protected public readonly"),
    grammar="tree_sitter_typescript:language_typescript",
    declaration_query=_DECLARATIONS
    + """
        (required_parameter pattern: (identifier) @variable) (optional_parameter pattern: (identifier) @variable)
        (public_field_definition name: (_) @field) (property_signature name: (_) @field)
        (interface_declaration name: (_) @type) (type_alias_declaration name: (_) @type)
        (enum_declaration name: (_) @type)
    """,
)
TSX = replace(TYPESCRIPT, suffixes=".tsx", grammar="tree_sitter_typescript:language_tsx")
