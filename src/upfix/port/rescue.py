"""A second chance for fixes whose port fails the check: the port, plus an edit of upfix's own that makes it pass."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from upfix.code.merge import merge_lines
from upfix.errors import InputError
from upfix.model import Patch
from upfix.port.check import Fault
from upfix.port.porter import Porter
from upfix.results import FileEdit, Finding, Port, PortedPatch, Rung, net_edits
from upfix.worktree.files import read

Search = Callable[[Sequence[FileEdit], Callable[[Sequence[FileEdit]], bool]], tuple[FileEdit, ...]]
"""From edits that fail the check, and a test of further edits, to further edits that pass both; none if not found."""

_MESSAGE = """Make the ported fixes pass this tree's check

upfix found this edit by search. It is not upstream's. With it, the check
passes and the fixes still scan as present, which does not make it correct.
"""


def rescued(tree: Path, porter: Porter, port: Port, fault: Fault, search: Search) -> Port:
    """`port`, with each refused fix that a repair makes pass. All repairs are one last patch."""
    own: tuple[FileEdit, ...] = ()
    helped: list[Finding] = []
    best, refusals = port, []
    for refusal in port.refusals:
        finding = refusal.finding
        trial = None if refusal.conflicts else porter.port([*best.mended, finding])
        if trial is None or trial.refusals or (earlier := _rebased(tree, own, trial)) is None:
            refusals.append(refusal)
            continue
        add = partial(_with_own, trial, [*helped, finding], earlier)
        try:
            more = search(add(()).edits, partial(_still_fixed, porter, add)) if fault(add(()).edits) else ()
            failure = "a search found no repair" if fault(add(more).edits) else ""
        except InputError as error:
            failure = f"no repair could be searched for: {error}"
        if failure:
            cause, _, output = refusal.reason.partition("\n")
            refusals.append(replace(refusal, reason=f"{cause}, and {failure}\n{output}"))
        else:
            best = add(more)
            own = Port(port.scan, best.patches[len(trial.patches) :]).edits
            helped.append(finding)
    return replace(best, refusals=tuple(refusals))


def _rebased(tree: Path, own: Sequence[FileEdit], port: Port) -> list[FileEdit] | None:
    """Earlier repairs, as edits that follow `port`; None where they clash with it."""
    ported = {edit.path: edit.after for edit in port.edits}
    edits = []
    for edit in own:
        before = ported.get(edit.path, read(tree, edit.path))
        if not (before and edit.before and edit.after and (after := merge_lines(edit.before, edit.after, before))):
            return None
        edits.append(FileEdit(edit.path, before, after))
    return edits


def _with_own(port: Port, findings: Sequence[Finding], earlier: Sequence[FileEdit], more: Sequence[FileEdit]) -> Port:
    patch = Patch("", "", (), "", "", 0, _MESSAGE, ())
    own = PortedPatch(patch, tuple(dict.fromkeys(f.id for f in findings)), ".", Rung.REPAIR, (*earlier, *more))
    net = net_edits(own.edits)
    return replace(port, patches=(*port.patches, replace(own, edits=net))) if net else port


def _still_fixed(porter: Porter, add: Callable[[Sequence[FileEdit]], Port], more: Sequence[FileEdit]) -> bool:
    """Does every fix that the tree had, or that the port brought, stay as it is?"""

    def clean(port: Port) -> set[tuple[str, str | None, str]]:
        return {(f.id, f.root, f.status) for f in porter.rescan(port.edits).findings if f.status.clean}

    return clean(add(())) <= clean(add(more))
