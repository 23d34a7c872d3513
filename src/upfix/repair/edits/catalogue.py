"""All edits on the syntax tree."""

from upfix.repair.edits import conditions, guards, memory, operators, statements, strings, values
from upfix.repair.place import Source

SYNTAX_SOURCES: tuple[Source, ...] = (
    operators.wrong_operators,
    operators.wrong_operands,
    operators.misread_conditions,
    values.wrong_literals,
    values.wrong_names,
    values.unknown_names,
    values.wrong_amounts,
    values.wrong_sequences,
    values.missing_initial_values,
    strings.wrong_wording,
    strings.wrong_messages,
    strings.wrong_formats,
    conditions.wrong_conditions,
    conditions.missing_alternatives,
    conditions.wrong_branches,
    statements.moved_statements,
    statements.missing_statements,
    statements.missing_conditions,
    guards.missing_guards,
    memory.narrow_types,
    memory.short_buffers,
    memory.dangling_pointers,
)
