"""A minified or generated script is judged by its words and structure, and by the release that these point to.

The release decides unless the script differs from it just where the fix does, and shows the other side there.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from upfix.code.languages import language_of
from upfix.forms.minified import SCRIPTS, built_code
from upfix.forms.scripts import Script
from upfix.model import FileChange, Fix, Patch, Step
from upfix.releases import Releases
from upfix.results import Basis, Evidence, Finding, Status
from upfix.scan.built.judge import BuiltJudge, changes_of, required_steps
from upfix.scan.built.script_dating import PhraseReader, nearest_releases
from upfix.scan.built.script_hunks import Place, ScriptHunk, structure_hunk, word_hunks
from upfix.scan.copies.match import MANY, MOST, TRACE
from upfix.scan.dating import Dating
from upfix.scan.judge import judged_files

_NOTES = {
    Status.MISSING: "the script has the code from before the fix",
    Status.FIXED: "the script has the code from after the fix",
    Status.UNKNOWN: "the script has only some words of the fix, or the code from before it too",
}
_MOST_EVIDENCE = 5
_SHOWN_BYTES = 200


class _Baseline(NamedTuple):
    """The script's release, and a fix's status in it."""

    tag: str
    status: Status


@dataclass(frozen=True, kw_only=True)
class ScriptJudge(BuiltJudge):
    script_of: Callable[[str | None], Script]
    """Reads one of upstream's blobs."""
    phrases_of: PhraseReader

    @cached_property
    def _script(self) -> Script:
        content = self.tree.read_again(self.root)
        return Script(content if is_script(self.root) else built_code(self.root, content))

    def date(self, releases: Releases) -> Dating:
        histories = (history for path, history in self.histories.items() if is_script(path))
        return Dating(releases, nearest_releases(self._script, histories, releases, self.phrases_of))

    def finding(self, fix: Fix, dating: Dating) -> Finding:
        released, steps = self.by_release(fix, dating), required_steps(fix, self.upstream)
        baseline = None if released.status is Status.UNKNOWN else _Baseline(dating.nearest[-1], released.status)
        shown = [self._step_evidence(step, steps[number:], baseline) for number, step in enumerate(steps, 1)]
        status = _status(shown)
        evidence = sorted((place for places in shown for place in places), key=lambda p: [*Status].index(p.status))
        if status is None or (baseline and status is not Status.UNKNOWN and status.clean == released.status.clean):
            found = self._unless_left_out(released, steps, dating)
            agreeing = (place for place in evidence if place.status is found.status)
            return replace(found, evidence=(next(agreeing, Evidence(self.root, 1, found.status, found.reason)),))
        lacking = [step.patch.commit for step, places in zip(steps, shown, strict=True) if _lacks(places)]
        reason = "the script has only a part of the fix" if status is Status.PARTIAL else _NOTES[status]
        found = replace(released, status=status, reason=reason, basis=Basis.CODE)
        if status.clean:
            found = self.weighed(fix, Dating(dating.releases), status, reason)
        return replace(found, evidence=tuple(evidence[:_MOST_EVIDENCE]), lacking=tuple(lacking))

    def _step_evidence(self, step: Step, later: Sequence[Step], baseline: _Baseline | None) -> list[Evidence]:
        """Of the first of its mirrors that the script has, or else of the patch itself."""
        follow_ups = changes_of(list(later))
        shown = [self._patch_evidence(patch, follow_ups, baseline) for patch in (step.patch, *step.mirrors)]
        return next((places for places in shown if _status([places]) is Status.FIXED), shown[0])

    def _patch_evidence(
        self, patch: Patch, follow_ups: Sequence[FileChange], baseline: _Baseline | None
    ) -> list[Evidence]:
        places: list[Evidence] = []
        for change in filter(lambda change: is_script(change.path), judged_files(patch)):
            later = [self.script_of(other.new_blob) for other in follow_ups if other.old_path == change.path]
            places += self._file_evidence(patch, change, later, baseline)
        return places

    def _file_evidence(
        self, patch: Patch, change: FileChange, later: Sequence[Script], baseline: _Baseline | None
    ) -> Iterator[Evidence]:
        before, after = self.script_of(change.old_blob), self.script_of(change.new_blob)
        hunks = [hunk for hunk in word_hunks(before, after) if hunk.old or hunk.new]
        if not hunks or (baseline and baseline.status.clean):  # parsing is slow, but an all-clear is worth it
            hunks.append(structure_hunk(before, after))
        for hunk in (hunk.kept_by(later) for hunk in hunks):
            place = hunk.place_in(self._script)
            if baseline:
                release = self.script_of(self.released_blob(change, baseline.tag))
                place = self._beside_release(hunk, place, release, baseline.status)
            if place:
                yield self._evidence(*place, patch.commit, hunk.rule)

    def _beside_release(self, hunk: ScriptHunk, place: Place | None, release: Script, status: Status) -> Place | None:
        """What speaks against a release's status counts only where the script differs from that release."""
        if place and place.status is (Status.FIXED if status.clean else Status.MISSING):
            return place
        if place and hunk.shows_edit(self._script, release, place.status):
            return place
        if status.clean and hunk.is_dropped(self._script, release) and self._share_of(release) >= MOST:
            return Place(Status.UNKNOWN, 0)
        return None

    def _share_of(self, file: Script) -> float:
        return len(file.phrases.keys() & self._script.phrases.keys()) / max(len(file.phrases), 1)

    def _evidence(self, status: Status, offset: int, commit: str, rule: str) -> Evidence:
        code = self._script.code
        line = code.count(b"\n", 0, offset) + 1 if is_script(self.root) else 1
        text = code[offset : offset + _SHOWN_BYTES].decode(errors="replace")
        return Evidence(self.root, line, status, _NOTES[status], commit, text, line, rule=rule, weight="firm")

    def _unless_left_out(self, found: Finding, steps: list[Step], dating: Dating) -> Finding:
        """A build may hold only some files of its release, as one without a library's compiler does."""
        changes = [change for change in changes_of(steps) if change.old_blob]
        if found.status is not Status.MISSING or not changes or not all(is_script(change.path) for change in changes):
            return found
        for change in changes:
            file = self.script_of(self.released_blob(change, dating.nearest[-1]))
            if len(file.phrases) < MANY or self._share_of(file) >= TRACE:
                return found
        reason = f"{found.reason}, but the files that the fix changes were not found in the script"
        return replace(found, status=Status.UNKNOWN, reason=reason, lacking=(), basis=Basis.CODE)


def is_script(path: str) -> bool:
    return language_of(path).name in SCRIPTS


def _lacks(places: Sequence[Evidence]) -> bool:
    return any(place.status is Status.MISSING for place in places)


def _status(steps: Sequence[Sequence[Evidence]]) -> Status | None:
    """None where the script shows nothing that decides. The last patch must show, as it may rewrite the others."""
    statuses = {place.status for places in steps for place in places}
    if Status.MISSING in statuses:
        return Status.PARTIAL if Status.FIXED in statuses else Status.MISSING
    if Status.UNKNOWN in statuses:
        return Status.UNKNOWN
    return Status.FIXED if steps and steps[-1] else None
