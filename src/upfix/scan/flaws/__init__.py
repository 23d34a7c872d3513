"""Ways in which the code that a fix adds can be in a function and still not do its job.

Control must take the ways past it that it takes upstream, and the value that it tests or sets must be the one used.
"""

from collections.abc import Iterator

from upfix.code.statements import Kind
from upfix.scan.facts import SURE_CONTEXT, Facts
from upfix.scan.flaws import paths, values
from upfix.scan.flaws.added import Added, Flaw

CHECKS = (
    paths.never_runs,
    paths.out_of_order,
    paths.under_a_further_condition,
    paths.passed_by,
    paths.governs_less,
    paths.unchanged_copy,
    paths.half_of_a_pair,
    values.changed_before_use,
    values.unguarded_use,
    values.unguarded_copy,
    values.result_unused,
    values.declared_otherwise,
)


def find_flaws(facts: Facts) -> Iterator[Flaw]:
    """Of the statements that the tree has much as upstream does. What a rewritten one should govern is not known."""
    language = facts.part.unit.language
    all_runs = bool(facts.part.name) or language.blocks == "lines" or not language.grammar
    for row in facts.hunk.rows if facts.part.body is not facts.placement.diff.after else ():
        own, (there, size) = facts.placement.anywhere(row), facts.gain(row)
        if row.new and own and there >= SURE_CONTEXT * size and row.new.kind is not Kind.DIRECTIVE:
            added = Added(facts, row, row.new, own)
            runs = all_runs or any(head.kind is Kind.FUNCTION for head in own.ancestors())
            for check in CHECKS if runs else (paths.never_runs,):  # declarations have no order or paths
                yield from check(added)
