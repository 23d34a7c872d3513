"""Finds the functions of a file that a hunk concerns: its own, another that has its code, and copies of its own."""

from functools import lru_cache

from upfix.code.fingerprint import fingerprint
from upfix.code.hunks import FunctionDiff, Hunk
from upfix.code.match import counterpart, function_likeness, is_same_code
from upfix.code.unit import Part, Unit
from upfix.scan.facts import FAIR_CONTEXT, SURE_CONTEXT, Facts, facts_of
from upfix.scan.hunks import has_verbatim_side, landmarks

_TWIN = 0.9
"""A function with this much of another's shape was made by copying it."""
_FUNCTIONS_TRIED = 3

_fingerprint = lru_cache(maxsize=4096)(fingerprint)


@lru_cache(maxsize=1024)
def find_place(hunk: Hunk, unit: Unit, *, in_other_file: bool = False) -> Facts | None:
    """None where the file has neither the hunk's function nor its code."""
    part = hunk.function.counterpart_in(unit) if hunk.name or not in_other_file else None
    facts = facts_of(hunk, part) if part else None
    if hunk.function.before is None or (facts and _evidence(facts) >= FAIR_CONTEXT):
        return facts
    others = [facts_of(hunk, other, same_function=False) for other in _holders(hunk, unit) if other is not part]
    best = max(others, key=_evidence, default=None)
    if best and _evidence(best) >= (SURE_CONTEXT if facts or in_other_file else FAIR_CONTEXT):
        return best
    return facts or (None if in_other_file else _before_extraction(hunk, unit))


@lru_cache(maxsize=256)
def twins(function: FunctionDiff, own: Part, base: Unit | None) -> list[Part]:
    """The tree's further copies of a function. Upstream has them neither at the patch nor in the version `base`."""
    theirs, before = function.before, function.units[0]
    if theirs is None or not theirs.name or not function.after:
        return []
    strangers = own.unit.by_name.keys() - before.by_name.keys() - (base.by_name.keys() if base else set())
    if len(own.unit.by_name[own.name]) > len(before.by_name[theirs.name]):
        strangers.add(own.name)
    parts = (part for name in sorted(strangers) for part in own.unit.by_name[name] if part is not own)
    return [part for part in parts if _is_copy(part, theirs) and counterpart(part, before) in (None, theirs)]


def _is_copy(part: Part, original: Part) -> bool:
    """An overload has another signature, which is much of a short function's shape but few of its words."""
    is_like_overload = part.name == original.name and function_likeness(original, part) >= _TWIN
    return is_like_overload or is_same_code(original, part, _TWIN)


def _before_extraction(hunk: Hunk, unit: Unit) -> Facts | None:
    """Upstream may have cut the hunk's function out of a larger one, and changed all but the hunk's own statements."""
    upstreams = hunk.function.units[0].by_name
    holders = [part for part in unit.parts if hunk.name and part.name and has_verbatim_side(part, hunk)]
    holders = [part for part in holders if not any(has_verbatim_side(p, hunk) for p in upstreams.get(part.name, ()))]
    return facts_of(hunk, holders[0], same_function=False) if len(holders) == 1 else None


def _evidence(facts: Facts) -> float:
    """That the place is the hunk's. What it removes shows that as well as what is around it."""
    removed = sum(len(statement.words) for statement in facts.hunk.old)
    return max(facts.context, (facts.context + (facts.kept or 0)) / 2 if removed else 0)


def _holders(hunk: Hunk, unit: Unit) -> list[Part]:
    """The functions with most of the code around a hunk, unless upstream has it there too and leaves it alone."""
    near, before = landmarks(hunk).near, hunk.function.units[0]

    def shared(part: Part) -> int:
        return len(near & _fingerprint(part.text, unit.language))

    def is_look_alike(part: Part) -> bool:
        namesakes = (other for other in before.by_name.get(part.name, ()) if other is not hunk.function.before)
        return any(2 * shared(other) > shared(part) for other in namesakes)

    holders = sorted(filter(shared, unit.parts), key=shared, reverse=True)
    return [part for part in holders if not is_look_alike(part)][:_FUNCTIONS_TRIED]
