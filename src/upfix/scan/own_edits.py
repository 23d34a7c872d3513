"""Has a tree edited the code that a fix changes? If so, its release says nothing of that fix."""

from collections.abc import Sequence
from dataclasses import replace
from os import fsencode

from upfix.model import FileChange
from upfix.results import Status
from upfix.scan.built_from import built_from_missing_file
from upfix.scan.dating import Dating
from upfix.scan.judge import Judge, Judged, judged_files
from upfix.scan.places import find_place
from upfix.scan.rules import Case, decide, has_the_old_code
from upfix.scan.tally import JudgedPatch


def is_edited(judge: Judge, steps: Sequence[JudgedPatch], dating: Dating) -> bool:
    """Does the copy differ from its release in the code that a fix changes, or leave all of that out?"""
    places = [(hunk.change, hunk.path, hunk.case) for step in steps for hunk in step.hunks]
    unjudged = (change for step in steps if not step.hunks for change in judged_files(step.patch))
    places += [(change, judge.path_of(change), None) for change in unjudged]
    present = [(change, path, case) for change, path, case in places if path and judge.tree.read(path) is not None]
    if present:
        return not all(_is_as_released(judge, *place, dating) for place in present)
    if built_from_missing_file(judge, steps, dating):
        return False
    histories = (judge.histories[change.path] for change, *_ in places if change.path in judge.histories)
    paths = {fsencode(change.path) for change, *_ in places}.union(*(history.paths for history in histories))
    return bool(dating.releases.with_file(paths) & dating.releases.bits(dating.nearest))


def lacks_by_own_edit(judge: Judge, steps: Sequence[JudgedPatch], dating: Dating) -> bool:
    """As `is_edited`, for only the parts of a fix that the copy does not have and its release may."""

    def counts(hunk: Judged) -> bool:
        is_left_out = hunk.path is None and hunk.status is Status.ABSENT
        return not (hunk.status is Status.FIXED or is_left_out or _is_old_in_release_too(judge, hunk, dating))

    lacking = []
    for step in steps:
        hunks = tuple(filter(counts, step.hunks))
        if hunks or not (step.hunks or step.status is Status.FIXED):
            lacking.append(replace(step, hunks=hunks))
    if not lacking and not any(hunk.status is Status.MISSING for step in steps for hunk in step.hunks):
        return is_edited(judge, steps, dating)
    return bool(lacking) and is_edited(judge, lacking, dating)


def _is_old_in_release_too(judge: Judge, judged: Judged, dating: Dating) -> bool:
    """Do the copy and its release both have the code from before a hunk, in the same function?"""
    case, history = judged.case, judge.histories.get(judged.change.path)
    if not (case and case.facts and history) or judged.rule != has_the_old_code.__name__:
        return False
    position = history.releases.get(dating.nearest[-1])
    released = None if position is None else judge.upstream_unit(judged.change.path, history.versions[position].blob)
    theirs = find_place(case.hunk, released) if released else None
    if theirs is None or theirs.part.name != case.facts.part.name:
        return False
    is_alike = theirs.progress <= case.facts.progress and theirs.kept == case.facts.kept
    return is_alike and decide(replace(case, facts=theirs))[0] is has_the_old_code


def _is_as_released(judge: Judge, change: FileChange, path: str, case: Case | None, dating: Dating) -> bool:
    """An edited file must be nearest to its release's version, and have the hunk's function just as that has."""
    if path in dating.pristine:
        return True
    history = judge.histories.get(change.path)
    if history is None or (position := history.releases.get(dating.nearest[-1])) is None:
        return False
    distances = judge.versions.distances(change.path, judge.tree.read(path) or b"")
    released = judge.upstream_unit(change.path, history.versions[position].blob)
    if released is None or distances[position] > min(distances):
        return False
    if case is None:
        return True
    theirs = find_place(case.hunk, released)
    if theirs is None or case.facts is None:
        return theirs is case.facts
    if case.flaws and not _flaws(case) <= _flaws(replace(case, facts=theirs)):
        return False
    if theirs.part is released.top:  # outside functions, only the code around the hunk concerns it
        return case.facts.outline == theirs.outline
    ours, upstreams = ([(s.words, s.depth) for s in facts.part.body.code] for facts in (case.facts, theirs))
    return ours == upstreams


def _flaws(case: Case) -> set[str]:
    return {flaw.reason for flaw in case.flaws}
