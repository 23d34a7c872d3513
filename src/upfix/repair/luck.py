"""Did a patch pass by luck? A project's suite has few tests of any one behaviour, so many a wrong edit passes it.

Three things speak against a patch: it throws away code that has mostly worked, the tests pass as well with its
statement switched off, or unrelated edits pass as easily.
"""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import reduce

from tree_sitter import Node

from upfix.code.edits import Edit
from upfix.code.languages import Language, language_of
from upfix.code.syntax import parse
from upfix.code.unit import unit_of
from upfix.repair.ngrams import code_words
from upfix.repair.nodes import LOOPS, ancestors, bare, condition_of, contains, field
from upfix.repair.variant import Mutation, Variant, inverse

PROJECT_TOKENS = 1000
"""A smaller program is an exercise or a sample: its tests are for all that it does, and its fault may be anything."""
PLAUSIBLE_COST = 6.0
"""An edit that is less likely than this, wherever it is, passes by luck more often than by right."""
_RESULT = re.compile(rb"\breturn (\S[^\r\n]*)")
_LOSS_COST = 1.2
"""Code that has been in use mostly lacks a case, and is seldom wrong outright."""
_EDGE_KINDS = ("boundary", "truth test", "class")
"""These change what happens for one value only, or for subclasses."""
_EVIDENT_COST = 1.5
"""Edits that answer a report cost no more: a name that a compiler does not know, a wider type for an overflow."""
_LEAST_SHARE = 0.4
"""Of the likelihood of all that pass. This lets a patch have one rival that is as likely, but not two."""


def weighed(source: bytes, mutation: Mutation) -> Mutation:
    """An edit as it counts in a project. A model's proposal, or what a report asks for, has a reason of its own."""
    if mutation.divisible or mutation.kind in _EDGE_KINDS or mutation.cost - mutation.place_cost <= _EVIDENT_COST:
        return mutation._replace(has_reason=True)
    return mutation if _only_adds(source, mutation) else mutation._replace(cost=mutation.cost + _LOSS_COST)


def switched_off(variant: Variant, *, crashed: bool) -> list[Mutation]:
    """Mutations that disable the last edit's code: its condition or statement, its branch, or a result that it made up.

    An edit with a reason of its own, such as a guard against a crash, needs no test of its other side.
    """
    *earlier, step = variant.steps
    before = reduce(Variant.mutated, earlier, Variant(variant.start)).source(step.path)
    after, language = variant.source(step.path), language_of(step.path)
    made = inverse(before, step.edits)[-1]
    written = after[made.start : made.end]
    start, tree = made.end - len(written.lstrip()), parse(after, language)
    node = tree.root_node.named_descendant_for_byte_range(start, start + len(written.strip())) if tree else None
    if not node or step.divisible:
        return []
    has_reason = step.has_reason or (crashed and _only_adds(before, step))
    edits = [] if has_reason else [*_own_code(node, language), *_own_branch(node)]
    # A function of C gives up with one of few values, but one of Python may return anything.
    for result in _RESULT.finditer(after, made.start, made.end) if language.indented else ():
        if result[0] not in unit_of(before, language).part_at(step.edits[-1].start).text:
            edits.append(Edit(*result.span(1), b"..."))
    return [Mutation(0, "switched off", step.path, (edit,)) for edit in edits]


def is_outweighed(best: Variant, passing: Sequence[Variant]) -> bool:
    """Are the unrelated edits that pass, taken together, much likelier than this one?"""
    weights = [(_is_same_idea(best, other), math.exp(-other.cost)) for other in passing]
    return sum(weight for same, weight in weights if same) < _LEAST_SHARE * sum(weight for _, weight in weights)


def _is_same_idea(one: Variant, other: Variant) -> bool:
    """A guard can mostly stand in several places to the same effect, and a value be converted in several ways."""
    a, b = one.steps[0], other.steps[0]
    if all(step.kind.endswith(("guard", "check")) for step in (a, b)) or (a.has_reason and a.kind == b.kind):
        return True
    spans = {(step.path, step.edits[0].start, step.edits[0].end) for step in (a, b)}
    is_same_value = a.kind == b.kind == "conversion" and len(spans) == 1
    return is_same_value or _difference(one.start[a.path], a) == _difference(other.start[b.path], b)


def _difference(source: bytes, mutation: Mutation) -> tuple[set[bytes], set[bytes]]:
    """The tokens that it takes away, and those that it adds."""
    edit, language = mutation.edits[0], language_of(mutation.path)
    old, new = (Counter(code_words(code, language)) for code in (source[edit.start : edit.end], edit.text))
    return set(old - new), set(new - old)


def _only_adds(source: bytes, mutation: Mutation) -> bool:
    language = language_of(mutation.path)
    for edit in mutation.edits:
        new = iter(code_words(edit.text, language))
        if not all(token in new for token in code_words(source[edit.start : edit.end], language)):
            return False
    return True


def _own_code(node: Node, language: Language) -> Iterator[Edit]:
    for outer in (node, *ancestors(node)):
        condition = condition_of(outer)
        if condition and (outer == node or contains(condition, node)):
            # A loop that never ends passes no test.
            yield from (_constant(condition, value) for value in ((b"0",) if outer.type in LOOPS else (b"0", b"1")))
            return
        if outer.type == "expression_statement":
            yield Edit(outer.start_byte, outer.end_byte, b"pass" if language.indented else b";")
        if outer.type.endswith(("_statement", "block")):
            return


def _own_branch(node: Node) -> Iterator[Edit]:
    """The innermost, which is then never taken."""
    for outer in ancestors(node):
        condition, taken = field(outer, "condition"), field(outer, "consequence")
        if condition and taken and not contains(condition, node):
            yield _constant(condition, b"0" if contains(taken, node) else b"1")
            return


def _constant(condition: Node, value: bytes) -> Edit:
    return Edit(bare(condition).start_byte, bare(condition).end_byte, value)
