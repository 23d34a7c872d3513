"""Syntax that is newer than the oldest interpreter that a package declares. The installed one would accept it."""

from collections.abc import Iterator

from upfix.checks.declared import declared_level, is_transpiled
from upfix.checks.interface import Diagnosis, Diagnostic, Job, Version, dotted
from upfix.checks.workbench import NotRunError
from upfix.code.languages import language_of
from upfix.code.syntax import captured_lines

_Feature = tuple[Version, str, str]
"""The first version that has it, its name, and a tree-sitter pattern that captures it as `@it`."""

FEATURES: dict[str, tuple[_Feature, ...]] = {
    "Python": (
        ((3, 0), "`nonlocal`", "(nonlocal_statement) @it"),
        ((3, 0), "`raise ... from`", "(raise_statement cause: (_)) @it"),
        (
            (3, 0),
            "an annotation",
            "[(typed_parameter) (typed_default_parameter) (function_definition return_type: (_))] @it",
        ),
        ((3, 0), "a keyword-only parameter", "(keyword_separator) @it"),
        ((3, 0), "`super()` with no arguments", '((call) @it (#eq? @it "super()"))'),
        ((3, 0), "a starred target", "(pattern_list (list_splat_pattern) @it)"),
        ((3, 3), "`yield from`", '(yield "from") @it'),
        ((3, 5), "`async`", '["async" (await)] @it'),
        ((3, 5), "unpacking in a literal", "[(list (list_splat)) (dictionary (dictionary_splat))] @it"),
        ((3, 6), "an f-string", '((string_start) @it (#match? @it "[fF]"))'),
        ((3, 6), "a variable's annotation", "(assignment type: (_)) @it"),
        ((3, 6), "an underscore in a number", '((integer) @it (#match? @it "_"))'),
        ((3, 8), "`:=`", "(named_expression) @it"),
        ((3, 8), "a positional-only parameter", "(positional_separator) @it"),
        ((3, 8), "`=` in an f-string", '(interpolation "=") @it'),
        ((3, 10), "`match`", "(match_statement) @it"),
        ((3, 11), "`except*`", '((except_clause) @it (#match? @it "^except *[*]"))'),
        ((3, 12), "a type parameter", "(function_definition type_parameters: (_) @it)"),
    ),
    "JavaScript": (
        ((4, 0), "an arrow function", "(arrow_function) @it"),
        ((4, 0), "a template literal", "(template_string) @it"),
        ((4, 0), "a class", "(class_declaration) @it"),
        ((4, 0), "`let` or `const`", "(lexical_declaration) @it"),
        ((5, 0), "a spread argument", "(arguments (spread_element) @it)"),
        ((6, 0), "destructuring", "[(object_pattern) (array_pattern)] @it"),
        ((6, 0), "a default or rest parameter", "(formal_parameters [(assignment_pattern) (rest_pattern)] @it)"),
        ((7, 0), "`**`", '"**" @it'),
        ((7, 6), "`async`", '"async" @it'),
        ((8, 3), "a spread in an object", "(object (spread_element) @it)"),
        ((10, 0), "`catch` with no parameter", "(catch_clause !parameter) @it"),
        ((12, 0), "a class field", "(field_definition) @it"),
        ((14, 0), "`?.`", "(optional_chain) @it"),
        ((14, 0), "`??`", '"??" @it'),
        ((15, 0), "a logical assignment", '["??=" "||=" "&&="] @it'),
    ),
    "PHP": (
        ((5, 4), "an array in brackets", '(array_creation_expression . "[") @it'),
        ((5, 5), "`finally`", "(finally_clause) @it"),
        ((5, 6), "`...`", "[(variadic_parameter) (variadic_unpacking)] @it"),
        ((7, 0), "`??` or `<=>`", '["??" "<=>"] @it'),
        ((7, 0), "a return type", "(_ return_type: (_) @it)"),
        ((7, 1), "a nullable type", "(optional_type) @it"),
        ((7, 4), "an arrow function", "(arrow_function) @it"),
        ((7, 4), "`??=`", '"??=" @it'),
        ((7, 4), "a typed property", "(property_declaration type: (_) @it)"),
        ((8, 0), "`match`", "(match_expression) @it"),
        ((8, 0), "`?->`", '"?->" @it'),
        ((8, 0), "a named argument", "(argument name: (_) @it)"),
        ((8, 0), "a promoted property", "(property_promotion_parameter) @it"),
        ((8, 0), "`catch` with no variable", "(catch_clause !name) @it"),
        ((8, 1), "`enum` or `readonly`", "[(enum_declaration) (readonly_modifier)] @it"),
    ),
    "Ruby": (
        ((2, 0), "a keyword parameter", "(keyword_parameter) @it"),
        ((2, 3), "`&.`", '"&." @it'),
        ((2, 3), "`<<~`", '((heredoc_beginning) @it (#match? @it "^<<~"))'),
        ((2, 5), "`rescue` in a block", "(do_block (body_statement (rescue) @it))"),
        ((2, 6), "an endless range", "(range !end) @it"),
        ((2, 7), "pattern matching", "(case_match) @it"),
        ((2, 7), "`...` as parameters", "(forward_parameter) @it"),
        ((3, 0), "an endless method", '(method "=") @it'),
        ((3, 1), "a key with no value", "(pair !value) @it"),
    ),
}
_INTERPRETERS = {"JavaScript": "Node"}


def diagnose(job: Job) -> Diagnosis:
    (path,) = job.paths
    declared, manifest = declared_level(job.tree, path)
    if not declared:
        raise NotRunError("the package declares none")
    name = language_of(path).name
    if name == "JavaScript" and is_transpiled(job.tree, path):
        raise NotRunError("the package is built with a transpiler")
    used = list(_newer(job.tree.read(path), path, declared))
    # A file that needs a later version already is not for the oldest one.
    own = _newer(job.change.before.read(path), path, declared) if used else ()
    level = max((version for version, _, _ in own), default=declared)
    allowed = f"{manifest} allows {dotted(declared)}"
    return Diagnosis(
        [
            Diagnostic(
                path, line, f"{what} needs {_INTERPRETERS.get(name, name)} {dotted(version)}, and {allowed}", True
            )
            for version, what, line in used
            if version > level
        ]
    )


def _newer(source: bytes, path: str, level: Version) -> Iterator[tuple[Version, str, int]]:
    language = language_of(path)
    features = [feature for feature in FEATURES[language.name] if feature[0] > level]
    query = " ".join(pattern.replace("@it", f"@f{number}") for number, (_, _, pattern) in enumerate(features))
    lines = captured_lines(source, language, query) if features else {}
    for number, (version, what, _) in enumerate(features):
        yield from ((version, what, line) for line in lines.get(f"f{number}", ()))
