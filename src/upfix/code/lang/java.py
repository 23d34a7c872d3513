"""Java."""

from upfix.code.lang.base import COMMON_KEYWORDS, QUOTED, TRIPLE_QUOTED, ImportRules, Language, leading_result, words

JAVA = Language(
    "Java",
    ".java",
    strings=TRIPLE_QUOTED + QUOTED,
    keywords=COMMON_KEYWORDS
    | words(
        """abstract assert boolean byte catch char class default double enum extends final finally float implements
        import instanceof int interface long new null package private protected public short static super synchronized
        throw throws try var void volatile"""
    ),
    function_words=words("->"),
    grammar="tree_sitter_java:language",
    function_nodes="method_declaration constructor_declaration compact_constructor_declaration",
    declaration_query="""
        (local_variable_declaration (variable_declarator name: (identifier) @variable))
        (formal_parameter name: (identifier) @variable) (catch_formal_parameter name: (identifier) @variable)
        (spread_parameter (variable_declarator name: (identifier) @variable)) (resource name: (identifier) @variable)
        (enhanced_for_statement name: (identifier) @variable) (instanceof_expression name: (identifier) @variable)
        (lambda_expression parameters: (identifier) @variable) (inferred_parameters (identifier) @variable)
        (field_declaration (variable_declarator name: (identifier) @field))
        (constant_declaration (variable_declarator name: (identifier) @constant))
        (enum_constant name: (identifier) @enumerator) (method_declaration name: (identifier) @function !body)
        (class_declaration name: (identifier) @type) (interface_declaration name: (identifier) @type)
        (enum_declaration name: (identifier) @type) (record_declaration name: (identifier) @type)
    """,
    visibility="folder",
    implicit_this=True,
    result=leading_result,
    imports=ImportRules(
        forms=(rb"import (?:static )?(?P<module>[\w.*]+);",),
        bound_name=lambda module: module.rpartition(b".")[2],
        own_module=rb"(?m)^package ([\w.]+);",
    ),
)
