"""Ways in which the code that a fix adds can be in a function and still not do its job.

A fix is there only if its statements govern what they govern upstream, on every path and in every `#if` arm.
"""

from collections.abc import Iterator

from upfix.code.statements import Kind
from upfix.scan.facts import SURE_CONTEXT, Facts
from upfix.scan.flaws import paths, values
from upfix.scan.flaws.added import Added, Flaw

CHECKS = (
    paths.never_runs,
    paths.after_an_exit,
    values.binds_less,
    paths.out_of_order,
    paths.not_on_every_path,
    paths.passed_by,
    paths.unguarded_copy,
    paths.unchanged_copy,
    paths.governs_less,
    paths.undone_before_use,
    values.overwritten_before_use,
    values.used_before_null_test,
    values.raw_value_gets_past,
    values.result_unused,
    paths.half_of_a_pair,
    values.sign_test_defeated,
    values.bound_of_another_size,
)


def find_flaws(facts: Facts) -> Iterator[Flaw]:
    """Of the statements that the tree has much as upstream does. What a rewritten one should govern is not known."""
    language = facts.part.unit.language
    all_runs = bool(facts.part.name) or language.blocks == "lines" or not language.grammar
    for row in facts.hunk.rows:
        own, (there, size) = facts.placement.anywhere(row), facts.gain(row)
        if row.new and own and there >= SURE_CONTEXT * size and row.new.kind is not Kind.DIRECTIVE:
            added = Added(facts, row, row.new, own)
            runs = all_runs or any(head.kind is Kind.FUNCTION for head in own.ancestors())
            for check in CHECKS if runs else (paths.never_runs,):  # declarations have no order or paths
                yield from check(added)
