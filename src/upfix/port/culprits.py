"""Leaves out of a port the fixes that make a compiler or the user's command fail."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cache, partial

from upfix.port.check import Errors, Fault
from upfix.port.porter import Porter
from upfix.port.refusals import after_failed_check
from upfix.results import FileEdit, Finding, Port, Refusal


def port_without_fault(porter: Porter, findings: Sequence[Finding], fault: Fault, errors: Errors) -> Port:
    """Port `findings`, but refuse each that brings in a fault. The untouched tree must have none.

    A compiler's errors can be told apart, so the patch with which one appears is to blame for it. A command only fails:
    the fix with which it first does so may just have lacked a later one, and is tried again at the end.
    """
    port_of = cache(porter.port)
    kept, suspects, refusals = tuple(findings), list[Finding](), []

    def refuse(finding: Finding, trial: Port, its_fault: Fault) -> None:
        refusal = after_failed_check(Refusal(finding, its_fault(trial.edits)), trial, its_fault)
        refusals.append(replace(refusal, commit=porter.commit_to_finish(finding, refusal.commit)))

    while fault((trial := port_of(kept)).edits):
        keys: defaultdict[Finding, list[str]] = defaultdict(list)
        for key in errors(trial.edits):
            for finding in _first_to_bring(trial, partial(_errors_among, [key], errors)):
                keys[finding].append(key)
        for finding, own in keys.items():
            refuse(finding, trial, partial(_errors_among, own, errors))
        suspects += () if keys else _first_to_bring(trial, fault)
        kept = tuple(finding for finding in kept if finding not in keys and finding not in suspects)
    for finding in suspects:
        if fault((trial := port_of((*kept, finding))).edits):
            refuse(finding, trial, fault)
        else:
            kept += (finding,)
    passing = port_of(kept)
    return replace(passing, refusals=(*passing.refusals, *refusals))


def _first_to_bring(port: Port, fault: Fault) -> Sequence[Finding]:
    """The fixes of the patch with which a fault appears. That takes no second port."""

    def has_it(last: int) -> bool:
        return bool(fault(replace(port, patches=port.patches[: last + 1]).edits))

    culprit = port.patches[bisect_left(range(len(port.patches) - 1), True, key=has_it)]
    return [finding for finding in port.mended if culprit in port.patches_of(finding)] or port.mended


def _errors_among(keys: Collection[str], errors: Errors, edits: tuple[FileEdit, ...]) -> str:
    return "\n".join(error for key, error in errors(edits).items() if key in keys)
