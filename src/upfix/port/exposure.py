"""Other vulnerabilities that a port lays a tree open to: it brings in their bug, or undoes their fix."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from enum import IntEnum

from upfix.code.changed import changed_functions
from upfix.code.languages import language_of
from upfix.model import Fix
from upfix.results import PortedPatch, Status
from upfix.scan.judge import Judge, judged_files
from upfix.scan.tally import fix_status, judge_steps


class _Exposure(IntEnum):
    NONE = 0
    LIKELY = 1
    """The tree lacks a fix, but has other code where it belongs."""
    SURE = 2
    """It has the very code that the fix changes."""


def exposed_fixes(
    judge: Judge, upstream: str, others: Sequence[Fix], patches: Sequence[PortedPatch]
) -> Iterator[tuple[Fix, PortedPatch]]:
    """Those of `others` that a copy needs only after `patches`, each with the patch that does it."""
    edits = [edit for ported in patches for edit in ported.edits] if others else []
    after = judge.after(edits)
    paths = {edit.path for edit in edits}
    functions: dict[str, set[str]] = {}

    def edited_in(path: str) -> set[str]:
        if path not in functions:
            old, new = (side.tree.read(path) or b"" for side in (judge, after))
            functions[path] = {function.name for function in changed_functions(old, new, language_of(path))}
        return functions[path]

    def is_near(fix: Fix) -> bool:
        files = ((file, after.path_of(file)) for step in fix.steps(upstream) for file in judged_files(step.patch))
        return any(
            not file.functions or edited_in(path).intersection(file.functions)
            for file, path in files
            if path and path in paths
        )

    def first_to_expose(fix: Fix) -> PortedPatch:
        def exposes(last: int) -> bool:
            so_far = judge.after(edit for ported in patches[: last + 1] for edit in ported.edits)
            return _exposure(so_far, fix, upstream) > _exposure(judge, fix, upstream)

        return patches[bisect_left(range(len(patches)), True, key=exposes)]

    by_commit = {ported.patch.commit: ported for ported in patches}
    for fix in others:
        blamed = [by_commit[origin.commit] for origin in fix.introduced if origin.commit in by_commit]
        if not (blamed or is_near(fix)) or (exposure := _exposure(after, fix, upstream)) is _Exposure.NONE:
            continue
        if blamed:
            yield fix, blamed[0]
        elif exposure > _exposure(judge, fix, upstream):
            yield fix, first_to_expose(fix)


def _exposure(judge: Judge, fix: Fix, upstream: str) -> _Exposure:
    steps = judge_steps(judge, fix, upstream)
    if fix_status(steps) not in (Status.MISSING, Status.PARTIAL):
        return _Exposure.NONE
    has_the_bug = any(hunk.facts and hunk.facts.as_before for step in steps for hunk in step.hunks)
    return _Exposure.SURE if has_the_bug else _Exposure.LIKELY
