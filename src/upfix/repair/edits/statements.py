"""GenProg's moves (delete, insert, replace, swap), and statements that are misplaced, missing or need a condition."""

from collections.abc import Iterator

from upfix.code.statements import Kind
from upfix.repair.edits.conditions import edge_tests, steps_forward, tests
from upfix.repair.edits.material import borrowed_statements, near_copies, usual_neighbours
from upfix.repair.edits.scope import scope_of
from upfix.repair.nodes import field, text
from upfix.repair.place import Place
from upfix.repair.site import Site
from upfix.repair.symptoms import Fault
from upfix.repair.variant import Mutation

_NEIGHBOURS = 10
_LONGEST_MOVED_BYTES = 1000
_ADDERS = (b"append", b"add")


def moved_statements(place: Place) -> Iterator[Mutation]:
    for index, site in enumerate(place.sites):
        if site.declares or len(site.code) > _LONGEST_MOVED_BYTES:
            continue
        code, simple, gone = site.code, not site.kind.is_head, site.removal()
        frees = place.symptoms.fault is Fault.FREED and (b"free" in code or b"delete" in code) and simple
        if simple:
            empties_branch = site.siblings == [site.statement]
            yield place.mutation(6.5 if empties_branch else 4, "deletion", site, gone)
        for other in place.sites[max(0, index - _NEIGHBOURS) : index + 2 * _NEIGHBOURS]:
            if site.holds(other) or not _fits(place, site, other):
                continue
            far = abs(other.line - site.line) / 10
            for edit in (other.before(code), other.after(code) if _has_end(other) or frees else None):
                if edit and (edit.end <= gone.start or edit.start >= gone.end):
                    yield place.mutation((0.6 if frees else 4.4) + far, "move", site, gone, edit)
                if edit and site.is_plain:
                    yield place.mutation(5.2 + far, "insertion", other, edit)
            if simple and other.kind is site.kind and not other.declares and other.code != code:
                yield place.replace(5.8 + far, "replacement", other, other.placed(code))


def missing_statements(place: Place) -> Iterator[Mutation]:
    for site in place.sites:
        for put, after in [(site.before, False), (site.after, True)][: 1 + _has_end(site)]:
            for code, cost in _new_statements(place, site, after=after).items():
                yield from place.attempt(cost, "insertion", site, put(code))


def like_siblings(place: Place) -> Iterator[Mutation]:
    """What other functions have beside the same statement, or in the place of one that is nearly the same."""
    for site in place.sites:
        for code, after, cost in usual_neighbours(place, site):
            yield from place.attempt(
                2.4 + cost, "like a sibling", site, site.after(code) if after else site.before(code)
            )
        for code, cost in near_copies(place, site).items():
            yield place.replace(3.4 + cost, "like a sibling", site, site.placed(code))


def missing_conditions(place: Place) -> Iterator[Mutation]:
    """A statement that should run only sometimes, and a loop that should stop sooner."""
    writer = place.writer
    for site in place.sites:
        if site.declares or len(site.code) > _LONGEST_MOVED_BYTES:
            continue
        edges = edge_tests(place, site)
        for test, cost in (edges if site.kind.is_head else tests(place, site)).items():
            # A statement is most often kept from an odd value that it uses itself.
            is_own = test in edges and test.split()[0] in site.words and not test.endswith((b"== 0", b"is None"))
            wrapped = site.rewrite(writer.conditional(test, site.code))
            yield from place.attempt((3.2 if is_own else 6) + cost + site.kind.is_head, "condition", site, wrapped)
            if site.in_loop and _has_end(site) and not site.kind.is_head:
                stop = writer.conditional(test, b"break" + writer.end)
                yield from place.attempt(6.5 + cost, "condition", site, site.after(stop))


def _new_statements(place: Place, at: Site, *, after: bool) -> dict[bytes, float]:
    nearest = scope_of(place).at(at)[:6]
    numbers = [variable.name for variable in nearest if variable.number]
    found: dict[bytes, float] = {}
    for i, target in enumerate(numbers):
        found |= {b"%b = 0" % target: 5.2 + i / 6, b"%b += 1" % target: 5.6 + i / 6, b"%b -= 1" % target: 6 + i / 6}
        found |= {b"%b = %b" % (target, b): 5.6 + (i + j) / 8 for j, b in enumerate(numbers) if b != target}
    for holder in nearest if place.python else ():
        for method in _methods(place, holder.name):
            found |= {b"%b.%b(%b)" % (holder.name, method, item.name): 4.8 for item in nearest if item != holder}
    if after and (at.in_loop or at.in_switch):
        found[b"break"] = 2.5 if at.in_switch else 4
    if after and at.in_loop:
        found[b"continue"] = 4.4
    borrowed = {code: 5.2 + cost for code, cost in borrowed_statements(place, at).items()}
    steps = steps_forward(place, at) if place.symptoms.fault is Fault.HANG else []
    return borrowed | {code + place.writer.end: cost for code, cost in found.items()} | dict.fromkeys(steps, 2.0)


def _methods(place: Place, name: bytes) -> list[bytes]:
    """How an item is added to this variable, if it starts as a list or a set."""
    starts = [text(field(node, "right")) for node in place.nodes("assignment") if text(field(node, "left")) == name]
    signs = ((b"[", b"list(", b"deque("), (b"set(",))
    return [method for method, sign in zip(_ADDERS, signs, strict=True) if any(s.startswith(sign) for s in starts)]


def _fits(place: Place, site: Site, at: Site) -> bool:
    """Would it compile there?"""
    if site.words[0] in (b"break", b"continue") and not at.in_loop:
        return False
    used = site.part.body.texts[site.statement.start : site.last.end]
    return place.python or scope_of(place).sees(at, set(used), site)


def _has_end(site: Site) -> bool:
    """Is it the last of its block, and does the code go on after it?"""
    return site.is_last and site.kind is not Kind.EXIT
