"""Gives each function that a fix changes its part, so that only those which hold the flaw are called vulnerable.

The functions are set aside whose change has another explanation, and `weigh` judges the rest.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from upfix.code.generated import is_generated
from upfix.code.paths import is_generated_path, is_third_party
from upfix.dataset.calls import bare_name
from upfix.dataset.edits import EditKey, FunctionEdit
from upfix.dataset.mechanical import Commit
from upfix.dataset.parts import Confidence, FunctionPart, Label
from upfix.dataset.weigh import Candidate, advisory_names, weigh
from upfix.model import Fix, Patch, Role

MOST_READ = 100
"""Functions. A commit that changes more is a release or a rewrite, and is not read statement by statement."""

_FLAW_IN_LOGGING = re.compile(r"(?i)\blog(s|ged|ging|file)?\b|format.string|CWE-(117|134|209|532)\b")


def untangle(fix: Fix, edits: Mapping[Patch, Sequence[FunctionEdit]]) -> dict[EditKey, Label]:
    """The label of each of these edits, which are those of the fix's own patches."""
    labels: dict[EditKey, Label] = {}
    candidates = []
    for patch, of_patch in edits.items():
        for edit, outcome in _sorted_out(fix, patch, of_patch):
            if isinstance(outcome, Label):
                labels[edit.key] = outcome
            else:
                candidates.append(outcome)
    # A fork's fix, or a follow-up that upfix inferred, takes nothing from the certainty of the stated patches.
    rivals = defaultdict(list)
    for candidate in candidates:
        rivals[candidate.edit.patch.upstream, candidate.edit.patch.certainty].append(candidate)
    for group in rivals.values():
        labels |= {candidate.edit.key: label for candidate, label in weigh(fix.advisory, group)}
    return labels


def _sorted_out(
    fix: Fix, patch: Patch, edits: Sequence[FunctionEdit]
) -> Iterator[tuple[FunctionEdit, Label | Candidate]]:
    # A fix of nothing but a bundled library mends a flaw of that library.
    has_own_files = any(not (file.ancillary or is_third_party(file.path)) for file in patch.files)
    own = []
    for edit in edits:
        path = edit.file.change.path
        if has_own_files and is_third_party(path):
            yield edit, Label(FunctionPart.VENDORED, Confidence.HIGH, "it is in a copy of another project")
        elif is_generated_path(path) or is_generated(edit.file.after):
            yield edit, Label(FunctionPart.GENERATED, Confidence.HIGH, "its file is generated")
        else:
            own.append(edit)
    commit = Commit(own)
    yield from ((edit, _sort_out(fix, commit, edit)) for edit in own)


def _sort_out(fix: Fix, commit: Commit, edit: FunctionEdit) -> Label | Candidate:
    if not edit.function.before:
        return Label(FunctionPart.HELPER, Confidence.HIGH, "the fix adds it")
    if edit.kind != "code":
        return Label(FunctionPart.REFACTORING, Confidence.HIGH, f"the change only touches {edit.kind}")
    if edit.patch.role is not Role.REQUIRED:
        return Label(FunctionPart.OTHER, Confidence.MEDIUM, f"the patch is {edit.patch.role}")
    if not edit.function.after and bare_name(edit.function.name) in commit.added:
        return Label(FunctionPart.REFACTORING, Confidence.LOW, "it moves to another file")
    if not edit.function.after or len(commit.edits) > MOST_READ:
        return Candidate(edit, list)
    if commit.surely_mends(edit):
        return Candidate(edit, lambda: edit.rows)
    left, mechanical = commit.account_for(edit)
    if left:
        return Candidate(edit, lambda: left)
    about = " ".join([fix.advisory.description, *fix.advisory.cwes])
    if mechanical.part is FunctionPart.LOGGING and _FLAW_IN_LOGGING.search(about):
        return Candidate(edit, lambda: edit.rows)
    if advisory_names(fix.advisory, edit):
        return Label(mechanical.part, Confidence.LOW, f"{mechanical.reason}, but the advisory names it")
    return Label(mechanical.part, Confidence.MEDIUM, mechanical.reason)
