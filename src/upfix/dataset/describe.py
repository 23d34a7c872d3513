"""A fix's cause, impact and remedy, from its advisory and the structure of its changes. It needs no model."""

from collections.abc import Iterator
from functools import cached_property

from upfix.code.changed import is_minified
from upfix.code.hunks import diff_units
from upfix.code.paths import is_generated_path, is_program_text
from upfix.dataset.calls import callees
from upfix.dataset.edits import FunctionEdit, edits_of
from upfix.dataset.harm import impact_of, summary_of, weakness_of
from upfix.dataset.parts import Confidence, FunctionPart
from upfix.dataset.records import Contents, code_files, own_patches
from upfix.dataset.remedies import Remedy
from upfix.dataset.untangle import MOST_READ, untangle
from upfix.dataset.wording import MOST_LISTED, counted, listed
from upfix.model import Fix, Patch, RelationType, Role

_MOST_COMMITS = 5
"""That a fix's explanation goes through. The row of each commit has its own."""
_OTHER_PARTS = {
    FunctionPart.CALLER: "Adapted to a new signature",
    FunctionPart.REFACTORING: "Only tidied",
    FunctionPart.LOGGING: "Only messages change in",
}


class Description:
    def __init__(self, fix: Fix, contents: Contents) -> None:
        self._fix, self._contents = fix, contents
        self._edits = {patch: edits_of(patch, contents) for patch in own_patches(fix)}
        self._labels = untangle(fix, self._edits)

    @cached_property
    def text(self) -> str:
        patches = [*self._edits] or [patch for patch in self._fix.patches if patch.role is not Role.ANCILLARY]
        facts = {"Cause": self._cause(), "Impact": impact_of(self._fix)}
        sentences = [f"{title}: {fact}." for title, fact in facts.items() if fact]
        if not patches:
            return " ".join([*sentences, "No patch of its code is known."])
        if len(patches) == 1:
            return " ".join([*sentences, f"Remedy: {self.of_commit(patches[0])}"])
        shown = sorted(patches, key=lambda patch: not self._likely_flaws(patch))[:_MOST_COMMITS]
        sentences.append(
            f"Remedy, in {len(patches)} commits{f', of which {len(shown)}' * (len(shown) < len(patches))}:"
        )
        sentences += [f"[{patch.commit[:10]}] {self.of_commit(patch)}" for patch in patches if patch in shown]
        return " ".join(sentences)

    def of_commit(self, patch: Patch) -> str:
        """What this commit adds to the fix."""
        if patch not in self._edits:
            return self._side_commit(patch)
        return " ".join(dict.fromkeys(self._changes(patch))) or _files_changed(patch)

    def _cause(self) -> str:
        """Empty where nothing is known of it."""
        weakness = weakness_of(self._fix)
        flaws = [edit for patch in self._edits for edit in self._likely_flaws(patch)]
        sure = [edit for edit in flaws if self._labels[edit.key].confidence is Confidence.HIGH]
        place = f"{listed(map(_name, sure or flaws))} ({listed(edit.file.change.path for edit in sure or flaws)})"
        check = Remedy(sure[0].structure.diff).missing_check() if len(sure) == 1 else ""
        if check:
            return (
                f"{weakness} in {place}, which lacked the check {check}"
                if weakness
                else f"{place} lacked the check {check}"
            )
        where = f"in {place}" if sure else f"probably in {place}" if flaws else ""
        if weakness:
            return f"{weakness}{', ' if flaws and not sure else ' '}{where}".rstrip()
        return "; ".join(filter(None, [where and f"the flaw is {where}", summary_of(self._fix)]))

    def _likely_flaws(self, patch: Patch) -> list[FunctionEdit]:
        return [edit for edit in self._edits.get(patch, ()) if self._labels[edit.key].is_likely_flaw]

    def _changes(self, patch: Patch) -> Iterator[str]:
        edits = [edit for edit in self._edits[patch] if edit.kind == "code"]
        if len(edits) > MOST_READ:
            return
        part = {edit: self._labels[edit.key].part for edit in edits}
        own = [edit for edit in edits if part[edit] not in (FunctionPart.VENDORED, FunctionPart.GENERATED)]
        altered = [edit for edit in own if edit.function.before and edit.function.after]
        mending = [edit for edit in altered if part[edit] not in _OTHER_PARTS]
        mending.sort(key=lambda edit: (not self._labels[edit.key].is_flaw, -self._labels[edit.key].confidence.rank))
        if mending:
            relocated = {name for edit in own for name in _newly_called(edit)}
            for edit in mending[:MOST_LISTED]:
                yield _sentence(_name(edit), Remedy(edit.structure.diff, relocated))
        else:
            yield from self._top_level_changes(patch)
        groups = {
            "Also changed": mending[MOST_LISTED:],
            "Added": [edit for edit in own if not edit.function.before],
            "Removed": [edit for edit in own if not edit.function.after],
            **{title: [edit for edit in altered if part[edit] is kind] for kind, title in _OTHER_PARTS.items()},
        }
        yield from (f"{title}: {listed(map(_name, group))}." for title, group in groups.items() if group)
        if len(own) < len(edits):
            yield f"Vendored or generated code changes in {counted(len(edits) - len(own), 'function')}."

    def _top_level_changes(self, patch: Patch) -> Iterator[str]:
        changes = [
            file for file in code_files(patch) if is_program_text(file.path) and not is_generated_path(file.path)
        ]
        for file in self._contents.of(changes) if len(changes) <= MOST_LISTED else ():
            if file.before and file.after and file.language.grammar and not is_minified(file.after):
                for function in diff_units(*file.units):
                    if not function.part.name and function.hunks:
                        yield _sentence(file.change.path, Remedy(function.diff))

    def _side_commit(self, patch: Patch) -> str:
        for relation in self._fix.relations:
            if relation.type is RelationType.MERGE and relation.subject == patch.commit:
                return f"It merges {listed(commit[:10] for commit in relation.objects)}."
        for mirrors in self._fix.mirror_sets if patch.role is Role.ALTERNATIVE else ():
            if patch.commit in mirrors and (own := [other for other in self._edits if other.commit in mirrors]):
                branch = f", on {patch.branches[0]}" if patch.branches else ""
                return f"It mirrors {own[0].commit[:10]}{branch}."
        return f"{_files_changed(patch)} Its role is {patch.role}."


def _sentence(subject: str, remedy: Remedy) -> str:
    if not (clauses := remedy.clauses()):
        return f"{subject} changes."
    now = "" if clauses[0].startswith("no longer") else "now "
    if len(clauses) > MOST_LISTED:
        clauses[MOST_LISTED:] = ["and has further changes"]
    return f"{subject} {now}{'; '.join(clauses)}."


def _newly_called(edit: FunctionEdit) -> set[bytes]:
    before, after = edit.structure.before, edit.structure.after
    called = set(callees(after.name, after.body)) if after else set()
    return called - before.body.vocabulary if before else called


def _files_changed(patch: Patch) -> str:
    paths = listed(file.path for file in code_files(patch) or patch.files)
    return f"It changes {paths or 'no file'}."


def _name(edit: FunctionEdit) -> str:
    return f"`{edit.function.name}`"
