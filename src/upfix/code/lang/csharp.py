"""C#."""

from upfix.code.lang.base import COMMON_KEYWORDS, QUOTED, ImportRules, Language, leading_result, words

CSHARP = Language(
    "C#",
    ".cs",
    strings=rb'@"(?:[^"]|"")*+"|' + QUOTED,
    preprocessed=True,
    keywords=COMMON_KEYWORDS
    | words(
        """abstract as async await base bool byte catch char class const default double elif endif enum finally float
        foreach goto in int interface internal is lock long namespace new null object out override private protected
        public readonly ref sealed short static string struct throw try typeof uint ulong using var virtual void"""
    ),
    exits=words("return break continue goto throw"),
    function_words=words("=> delegate"),
    grammar="tree_sitter_c_sharp:language",
    function_nodes="method_declaration constructor_declaration destructor_declaration operator_declaration "
    "local_function_statement",
    declaration_query="""
        (variable_declarator name: (identifier) @variable) (parameter name: (identifier) @variable)
        (foreach_statement left: (identifier) @variable) (catch_declaration name: (identifier) @variable)
        (declaration_expression name: (identifier) @variable) (declaration_pattern name: (identifier) @variable)
        (implicit_parameter) @variable (property_declaration name: (identifier) @field)
        (enum_member_declaration name: (identifier) @enumerator) (enum_declaration name: (identifier) @type)
        (class_declaration name: (identifier) @type) (struct_declaration name: (identifier) @type)
        (interface_declaration name: (identifier) @type)
    """,
    implicit_this=True,
    result=leading_result,
    imports=ImportRules(forms=(rb"using (?:static )?(?P<module>[\w.]+);",), standard_namespace=b"System"),
)
