"""Ruby."""

from upfix.code.lang.base import HASH_COMMENTS, ImportRules, Language, words

RUBY = Language(
    "Ruby",
    ".rb .rake",
    # In a heredoc or a string of several lines, `#{` opens code.
    comments=rb"(?!\#\{)" + HASH_COMMENTS + rb"|=(?<![^\n]=)begin\b.*?\n=end",
    statements_end_at="line",
    blocks="lines",
    keywords=words(
        """and begin break case class def do else elsif end ensure false for if in module next nil not or raise rescue
        return super then true unless until when while yield"""
    ),
    exits=words("return break next raise"),
    function_words=words("def lambda"),
    own_object=b"self",
    grammar="tree_sitter_ruby:language",
    function_nodes="method singleton_method",
    declaration_query="""
        (assignment left: (identifier) @variable) (operator_assignment left: (identifier) @variable)
        (left_assignment_list (identifier) @variable) (exception_variable (identifier) @variable)
        (method_parameters (identifier) @variable) (block_parameters (identifier) @variable)
        (optional_parameter name: (identifier) @variable) (keyword_parameter name: (identifier) @variable)
        (splat_parameter name: (identifier) @variable) (block_parameter name: (identifier) @variable)
        (assignment left: (constant) @constant) (class name: (constant) @type) (module name: (constant) @type)
    """,
    block_scoped=False,
    imports=ImportRules(forms=(rb"""require(?:_relative)? ['"](?P<module>[^'"\n]+)['"]""",)),
)
