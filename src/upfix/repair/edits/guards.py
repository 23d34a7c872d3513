"""Checks against each risk, which give up in the way that the function already does."""

import re
from collections.abc import Iterator
from functools import lru_cache

from tree_sitter import Node

from upfix.code.edits import Edit
from upfix.code.flow import children, is_guard, variables, written
from upfix.code.renames import phrases
from upfix.code.statements import Kind
from upfix.code.tokens import Tokens
from upfix.repair.edits.conditions import conditions, edge_tests, joined
from upfix.repair.edits.material import borrowed_checks, borrowed_raises
from upfix.repair.edits.risks import Risk, risks
from upfix.repair.edits.scope import scope_of
from upfix.repair.nodes import LOGICAL, bare, contains, operands, operator_of, text
from upfix.repair.place import Place
from upfix.repair.project import Category
from upfix.repair.site import Site
from upfix.repair.variant import Mutation

_UNREPORTED_COST = 5.0
_OWN_EXITS, _EXITS_FOR_GUESSES = 5, 3
_LONGEST_CLEAN_UP = 4
"""Statements, with the exit."""
_ENDS_PROGRAM = re.compile(rb"(sys\.)?exit\(")
_FAILS = re.compile(rb"-\s*\w|NULL|nullptr|None|[Ff]alse|goto|raise|throw|E[A-Z_]{2}|[Ee]rr")
_IS_ODD = re.compile(rb"^not |^!|is None$|(==|<|<=) 0$")


def missing_guards(place: Place) -> Iterator[Mutation]:
    seen = set()
    for risk in risks(place):
        holders = place.holders(risk.node)
        if not holders or (holders[0], risk.bad) in seen:
            continue
        seen.add((holders[0], risk.bad))
        cost = risk.cost + (0.2 if risk.fault is place.symptoms.fault else _UNREPORTED_COST)
        for extra, edit in _protections(place, risk, holders):
            yield from place.attempt(cost + extra, f"{risk.fault} guard", risk.node, edit)


def missing_checks(place: Place) -> Iterator[Mutation]:
    """An odd value that is not turned away: as the project tests for one elsewhere, or an empty or negative one."""
    scope, symptoms = scope_of(place), place.symptoms
    for site in place.sites if place.is_function else ():
        odd = {test: cost + 0.3 for test, cost in edge_tests(place, site).items() if _IS_ODD.search(test)}
        for name in (variable.name for variable in scope.parameters if place.python):  # None has no order
            if (test := name + b" < 0") in odd and re.search(rb"\b%b\b([^,\n]*= ?| is (not )?)None" % name, place.text):
                odd[b"%b is not None and %b" % (name, test)] = odd.pop(test)
        previous = [other for other in site.siblings if other.index < site.statement.index][-1:]
        fresh = {path[0] for other in previous for path in written(other.words, place.language)}
        if not previous:
            fresh = {v.name for v in scope.at(site) if v.declaration.statement is site.statement.parent}
        crashes = symptoms.fault is not None and site.line in symptoms.lines_in(place.path)
        base = 1.4 if crashes else 2.8 if symptoms.fault else 4.2
        for test, cost in (odd | borrowed_checks(place, site)).items():
            # A value is checked where it arrives, or where it is used.
            names = set(re.findall(rb"\w+", test)) & scope.visible(site).keys()
            cost += 0 if names & fresh else 0.5 if names.intersection(site.words) else 1.2
            ways = {code: base + extra for code, extra in _likeliest_exits(place, site)}
            if symptoms.not_raised:
                ways = {code: 1 + extra for code, extra in borrowed_raises(place, site, test).items()}
            for code, extra in ways.items():
                yield from place.attempt(cost + extra, "check", site, site.before(place.writer.conditional(test, code)))


@lru_cache(maxsize=256)
def error_exits(place: Place, at: Site) -> dict[bytes, float]:
    """Ways to give up before a statement, cheapest first: as the function's own checks do, or as its type suggests."""
    own: dict[bytes, float] = {}
    body, here = place.part.body, at.statement.index
    # The last check before a place is the likeliest to clean up what is held there.
    checks = (statement for statement in body.code if statement.kind is Kind.CONDITION)
    for check in sorted(checks, key=lambda statement: (statement.index >= here, abs(here - statement.index))):
        steps = [place.site(step) for step in children(body, check) if not step.continues]
        if not steps or len(steps) > _LONGEST_CLEAN_UP or steps[-1].words[:1] in ((b"break",), (b"continue",)):
            continue
        if is_guard(body, check) or _ENDS_PROGRAM.match(steps[-1].code):
            whole = b"\n".join(step.code for step in steps)
            cost = 0.1 * len(own) + (0 if _FAILS.search(whole) else 0.5)
            for code, extra in ((whole, 0), (steps[-1].code, 0.4)):
                if scope_of(place).sees(at, set(re.findall(rb"\w+", code)), steps[-1]):
                    own.setdefault(code, cost + extra)
        if len(own) >= _OWN_EXITS:
            break
    usual = {code: (1 if own else 0.2) + rank / 5 for rank, code in enumerate(_usual_exits(place))}
    return dict(sorted((usual | own).items(), key=lambda item: item[1]))


def _likeliest_exits(place: Place, site: Site) -> list[tuple[bytes, float]]:
    skips = [(word + place.writer.end, 0.4) for word in (b"continue", b"break") if site.in_loop]
    return [*list(error_exits(place, site).items())[: _EXITS_FOR_GUESSES + 3 * place.python], *skips]


def _usual_exits(place: Place) -> list[bytes]:
    if not place.is_function:
        return []
    if place.python:
        returned = [statement.words for statement in place.part.body.code if statement.words[:1] == (b"return",)]
        if b"yield" in place.part.body.vocabulary or all(len(words) == 1 for words in returned):
            return [b"return"]
        given = [variable.name for variable in scope_of(place).parameters if variable.name != b"self"][:1]
        return [b"return " + value for value in (b"None", b"False", *given, b"[]", b'""', b"0", b"-1")]
    result = scope_of(place).result
    if place.project.category(place.path, result) is Category.POINTER:
        return [b"return NULL;"]
    if result.base[-1:] in ((b"void",), ()):
        return [b"return;"]
    if b"bool" in result.base[-1].lower() and b"false" in place.words:
        return [b"return false;"]
    values = [b"1", b"0"] if place.part.name == "main" else [b"-1", b"0", b"1"]
    codes = dict.fromkeys(re.findall(rb"return (-?\w*E[A-Z_]+);", place.source))
    return [b"return %b;" % value for value in (*values, *codes)][:6]


def _protections(place: Place, risk: Risk, holders: list[Site]) -> Iterator[tuple[float, Edit | None]]:
    site, writer = holders[0], place.writer
    skips = {b"break" + writer.end: 1.6, b"continue" + writer.end: 1.7} if site.in_loop else {}
    # Before the statement itself and before all that holds it, where what the guard reads is ready.
    for anchor, extra in {holders[-1]: 0.3, site: 0}.items():
        if _is_ready(place, risk, anchor):
            for code, cost in (error_exits(place, anchor) | (skips if anchor is site else {})).items():
                yield extra + cost, anchor.before(writer.conditional(risk.bad, code))
    if risk.clamp:
        yield 1.5, site.before(writer.conditional(risk.bad, risk.clamp))
    if risk.good and site.is_plain and _is_ready(place, risk, site):
        yield 1.8, site.rewrite(writer.conditional(risk.good, site.code))
    for condition in conditions(place) if risk.good else ():
        holder = place.site_of(condition)
        if contains(condition, risk.node):
            yield from _within(place, risk, condition)
        elif holder.kind is Kind.LOOP and holder in holders and scope_of(place).sees(holder, _names(risk), risk.node):
            yield 0.9, _edit(condition, joined(place, condition, risk.good, both=True))


def _within(place: Place, risk: Risk, condition: Node) -> Iterator[tuple[float, Edit]]:
    """Just before the clause that is at risk, and so after those that it relies on."""
    clause, outer = condition, b""
    while (operator := text(operator_of(bare(clause)))) in LOGICAL:
        clause, outer = next(side for side in operands(bare(clause)) if contains(side, risk.node)), operator
    for guard, both in ((risk.good, True), (risk.bad, False)):
        is_mixed = outer in ((b"||", b"or") if both else (b"&&", b"and"))
        if clause.type == "parenthesized_expression":
            guard = b"(%b)" % guard
        new = joined(place, clause, guard, both=both, in_front=True)
        yield 0.9 + 0.1 * is_mixed, _edit(clause, b"(%b)" % new if is_mixed else new)


def _is_ready(place: Place, risk: Risk, anchor: Site) -> bool:
    """Between the anchor and the risk, nothing may set what the guard reads, or test a pointer that it follows."""
    language, body = place.language, place.part.body
    guard = tuple(Tokens(risk.bad, language).texts)
    read = variables(guard, language)
    followed = {path[:size] for path in read for size in range(1, len(path), 2)}
    followed |= {path for path in read if b"".join(path) + b"[" in risk.bad or b"*" + b"".join(path) in risk.bad}
    at = place.part.position(risk.node.start_byte)
    last = anchor.last if anchor.kind is Kind.LOOP else place.site_of(risk.node).statement
    for statement in body.statements[anchor.statement.index : last.index + 1]:
        earlier = tuple(body.texts[n] for n in range(statement.start, statement.end) if body.starts[n] < at)
        is_asked = statement.kind.is_head or not {*LOGICAL, b"?"}.isdisjoint(earlier)
        if is_asked and followed.intersection(phrases(earlier, language)):
            return False
        is_done = body.ends[statement.end - 1] <= at or anchor.kind is Kind.LOOP
        if is_done and written(statement.words, language) & (read | followed):
            return False
    return scope_of(place).sees(anchor, _names(risk), risk.node)


def _names(risk: Risk) -> set[bytes]:
    return set(re.findall(rb"\w+", risk.bad))


def _edit(node: Node, new: bytes) -> Edit:
    return Edit(node.start_byte, node.end_byte, new)
