"""Candidates for a place that the user names, where there are no tests to try them on."""

from collections.abc import Mapping, Sequence

from upfix.code.languages import language_of
from upfix.code.syntax import count_errors
from upfix.errors import InputError
from upfix.repair import locate
from upfix.repair.place import EditSource
from upfix.repair.project import Project
from upfix.repair.result import Candidate, Repair, RepairStatus
from upfix.repair.symptoms import Symptoms
from upfix.repair.variant import Variant

_MOST_LISTED = 10


def list_untested(
    files: Mapping[str, bytes], locations: Sequence[locate.Location], sources: Sequence[EditSource]
) -> Repair:
    """Those that parse, best first."""
    places = locate.places(Project(files), locate.from_locations(locations), files, Symptoms(), confined=True)
    places = [place for place in places if place.is_function and place.least_cost == 0]
    if not places:
        raise InputError("--at names no line of a function")
    candidates: dict[int, Candidate] = {}
    made = (place.confined(mutation) for place in places for source in sources for mutation in source(place))
    for mutation in sorted(filter(None, made)):
        variant, path = Variant(files).mutated(mutation), mutation.path
        errors = [count_errors(code, language_of(path)) for code in (files[path], variant.source(path))]
        if variant.changed and errors[1] <= errors[0]:
            candidates.setdefault(variant.key, Candidate(variant.edits, (mutation.kind,)))
        if len(candidates) == _MOST_LISTED:
            break
    return Repair(RepairStatus.UNTESTED, tuple(candidates.values()))
