"""PHP."""

from upfix.code.lang.base import COMMON_KEYWORDS, SLASH_COMMENTS, ImportRules, Language, words

PHP = Language(
    "PHP",
    ".php .phtml",
    # A line's comment ends at a tag. What looks like one in a page, such as an address, may have code after it.
    comments=rb"(?://|(?<!\S)\#(?!\[))(?:[^\n<?]++|<(?!\?)|\?(?!>))*+|" + SLASH_COMMENTS,
    keywords=COMMON_KEYWORDS
    | words(
        """abstract and array as catch class const default die echo elseif endif exit extends final finally fn
        foreach function global implements instanceof interface namespace new null or private protected public static
        throw trait try use"""
    ),
    exits=words("return break continue throw exit die"),
    function_words=words("function"),
    own_object=b"$this",
    grammar="tree_sitter_php:language_php",
    function_nodes="function_definition method_declaration",
    declaration_query="""
        (assignment_expression left: (variable_name) @variable) (list_literal (variable_name) @variable)
        (simple_parameter name: (variable_name) @variable) (variadic_parameter name: (variable_name) @variable)
        (foreach_statement "as" . (variable_name) @variable) (pair (variable_name) @variable)
        (catch_clause name: (variable_name) @variable) (global_declaration (variable_name) @variable)
        (property_element name: (variable_name (name) @field)) (const_element . (name) @constant)
        (class_declaration name: (name) @type) (interface_declaration name: (name) @type)
        (trait_declaration name: (name) @type)
    """,
    block_scoped=False,
    imports=ImportRules(
        forms=(rb"use (?P<module>[\w\\]+)(?: as (?P<alias>\w+))?;",),
        bound_name=lambda module: module.rpartition(b"\\")[2],
    ),
)
