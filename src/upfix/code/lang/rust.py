"""Rust."""

from upfix.code.lang.base import ImportRules, Language, words

RUST = Language(
    "Rust",
    ".rs",
    strings=rb""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)'""",
    bare_conditions=True,
    keywords=words(
        """_ as async await break const continue crate dyn else enum false fn for if impl in let loop match mod move
        mut pub ref return Self static struct super trait true type unsafe use where while"""
    ),
    exits=words("return break continue panic"),
    function_words=words("fn |"),
    list_words=words("enum struct match"),
    own_object=b"self",
    grammar="tree_sitter_rust:language",
    function_nodes="function_item",
    declaration_query="""
        (let_declaration pattern: (identifier) @variable) (parameter pattern: (identifier) @variable)
        (for_expression pattern: (identifier) @variable) (closure_parameters (identifier) @variable)
        (tuple_pattern (identifier) @variable) (tuple_struct_pattern type: (_) (identifier) @variable)
        (mut_pattern (identifier) @variable) (ref_pattern (identifier) @variable)
        (reference_pattern (identifier) @variable) (shorthand_field_identifier) @variable
        (field_declaration name: (_) @field) (enum_variant name: (_) @enumerator)
        (const_item name: (_) @constant) (static_item name: (_) @variable) (macro_definition name: (_) @macro)
        (struct_item name: (_) @type) (enum_item name: (_) @type) (trait_item name: (_) @type)
        (type_item name: (_) @type) (function_signature_item name: (_) @function)
    """,
    visibility="file",
    imports=ImportRules(
        forms=(rb"(?:pub )?use (?P<module>[\w:]+)::(?P<items>\{[^{}]*\}|[\w* ]+);",),
        bound_name=bytes,
    ),
)
