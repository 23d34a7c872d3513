"""Ways in which the code that a fix adds can be in a function and still not do its job.

Control must take the ways past it that it takes upstream, and the value that it tests or sets must be the one used.
"""

from collections.abc import Iterator

from upfix.code.statements import Kind
from upfix.scan.facts import SURE_CONTEXT, Facts
from upfix.scan.flaws import elsewhere, paths, values
from upfix.scan.flaws.added import Added, Flaw
from upfix.scan.lineage import HunkLineage

CHECKS = (
    paths.never_runs,
    paths.out_of_order,
    paths.decorates_in_another_order,
    paths.under_a_further_condition,
    paths.passed_by,
    paths.follows_the_call_it_stops,
    paths.governs_less,
    paths.unchanged_copy,
    paths.half_of_a_pair,
    values.changed_before_use,
    values.unguarded_use,
    values.unguarded_copy,
    values.result_unused,
    values.declared_otherwise,
)
CHECKS_ELSEWHERE = (elsewhere.helper_weakened, elsewhere.changed_by_a_callee)


def find_flaws(facts: Facts) -> Iterator[Flaw]:
    """In the hunk's own function."""
    for added in _added(facts) if facts.part.body is not facts.placement.diff.after else ():
        for check in CHECKS if _runs(added) else (paths.never_runs,):  # declarations have no order or paths
            yield from check(added)


def find_flaws_elsewhere(facts: Facts, lineage: HunkLineage) -> Iterator[Flaw]:
    """In the functions that it calls."""
    for added in filter(_runs, _added(facts)) if facts.part.unit is not facts.hunk.function.units[1] else ():
        for check in CHECKS_ELSEWHERE:
            yield from check(added, lineage)


def _added(facts: Facts) -> Iterator[Added]:
    """The statements that the tree has much as upstream does. What a rewritten one should govern is not known."""
    for row in facts.hunk.rows:
        own, (there, size) = facts.placement.anywhere(row), facts.gain(row)
        if row.new and own and there >= SURE_CONTEXT * size and row.new.kind is not Kind.DIRECTIVE:
            yield Added(facts, row, row.new, own)


def _runs(added: Added) -> bool:
    language = added.body.language
    all_runs = bool(added.facts.part.name) or language.blocks == "lines" or not language.grammar
    return all_runs or any(head.kind is Kind.FUNCTION for head in added.own.ancestors())
