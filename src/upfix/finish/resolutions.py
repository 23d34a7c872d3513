"""Puts resolutions in the place of upfix's own ports, and holds them to the same checks."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from upfix.finish.memory import Memory, Resolution
from upfix.finish.related import related_edits
from upfix.model import Patch
from upfix.port.draft import Draft, RefusedError
from upfix.port.ladder import port_patch
from upfix.port.porter import Outcome
from upfix.port.shipping.extras import port_extras
from upfix.results import FileEdit, Finding, Port, Rung, Scan
from upfix.scan.judge import Judge, judged_files
from upfix.worktree.recovery import rebased


class Resolutions:
    """An `upfix.port.porter.ByHand`."""

    def __init__(self, memory: Memory, made: Iterable[Resolution] = ()) -> None:
        self._memory = memory
        self.made = {(resolution.root, resolution.commit): resolution for resolution in made}
        """By root and commit: those of this port."""
        self.used: dict[tuple[str, str], Resolution] = {}
        """Likewise, the one that was last taken, which may be a remembered one."""
        self._is_vouched: dict[Finding, bool] = {}
        self._judges: dict[str, Judge] = {}
        self._outcomes: dict[object, Draft | RefusedError] = {}

    def port(self, judge: Judge, patch: Patch, later: Sequence[Patch], automatic: Callable[[], Outcome]) -> Outcome:
        """A remembered resolution comes before upfix's own port only where the files are the very same."""
        self._judges[judge.root] = judge
        self.used.pop((judge.root, patch.commit), None)
        attempt = partial(self._outcome, judge, patch, later)
        if resolution := self.made.get((judge.root, patch.commit)):
            return attempt(resolution)
        remembered = list(self._memory.recall(patch.commit, judge.root, judge.copy))
        for resolution in remembered:
            is_exact = all(judge.tree.read(edit.path) == edit.before for edit in resolution.edits)
            if is_exact and isinstance(draft := attempt(resolution), Draft):
                return draft
        outcome = automatic()
        for resolution in remembered if isinstance(outcome, RefusedError) else ():
            if isinstance(draft := attempt(replace(resolution, accepted=False)), Draft):
                return draft
        return outcome

    def for_upgrade(self, root: str, commit: str) -> Resolution | None:
        """This run's resolution of an upgrade, which has checks of its own."""
        if resolution := self.made.get((root, commit)):
            self.used[root, commit] = resolution
        return resolution

    def vouches_for(self, finding: Finding, commits: Iterable[str]) -> bool:
        taken = (self.used.get((finding.root or "", commit)) for commit in commits)
        self._is_vouched[finding] = any(resolution and resolution.accepted for resolution in taken)
        return self._is_vouched[finding]

    def accepted_contents(self) -> dict[str, bytes | None]:
        """By path, each file as the user last vouched for it."""
        return {edit.path: edit.after for taken in self.used.values() if taken.accepted for edit in taken.edits}

    def unrecognised(self, port: Port, rescan: Callable[[Sequence[FileEdit]], Scan]) -> list[Finding]:
        """The mended fixes that only the user's word clears."""
        if not (vouched := [finding for finding in port.mended if self._is_vouched.get(finding)]):
            return []
        left = {(found.id, found.root) for found in rescan(port.edits).findings if not found.status.clean}
        return [finding for finding in vouched if (finding.id, finding.root) in left]

    def remember(self, port: Port) -> None:
        """Keep this run's resolutions that have passed every check, without the user's other edits."""
        for ported in port.patches:
            resolution = self.used.get((ported.root, ported.patch.commit))
            if ported.rung is Rung.RESOLVED and resolution and resolution.edits and not resolution.remembered:
                judge = self._judges[ported.root]
                if edits := related_edits(resolution.edits, _upstreams_edits(judge, ported.patch)):
                    accepted = resolution.accepted and edits == resolution.edits  # they vouched for the whole
                    self._memory.keep(replace(resolution, edits=edits, accepted=accepted), judge.copy)

    def _outcome(
        self, judge: Judge, patch: Patch, later: Sequence[Patch], resolution: Resolution
    ) -> Draft | RefusedError:
        key = resolution, frozenset(judge.tree.edited.items())
        if key not in self._outcomes:
            try:
                self._outcomes[key] = _checked(judge, patch, later, resolution)
            except RefusedError as error:
                self._outcomes[key] = RefusedError(f"as resolved, {error}", draft=error.draft)
        if isinstance(outcome := self._outcomes[key], Draft):
            self.used[judge.root, patch.commit] = resolution
        return outcome


def note_of(resolution: Resolution) -> str:
    who = "resolved by a resolver command; review it" if resolution.by_resolver else "resolved by hand"
    vouched = ", and accepted without upfix's checks of the code" if resolution.accepted else ""
    return f"{'in an earlier run, ' if resolution.remembered else ''}{who}{vouched}"


def _upstreams_edits(judge: Judge, patch: Patch) -> Iterator[FileEdit]:
    for change in judged_files(patch):
        before, after = (judge.archive.content(blob) if blob else None for blob in (change.old_blob, change.new_blob))
        yield FileEdit(judge.path_of(change) or change.path, before, after)


def _checked(judge: Judge, patch: Patch, later: Sequence[Patch], resolution: Resolution) -> Draft:
    if not resolution.accepted:
        return port_patch(judge, patch, later, [partial(_apply, resolution)])
    draft = Draft(judge, patch, later, [])
    _apply(resolution, draft)
    with suppress(RefusedError):
        if resolution.edits:
            port_extras(draft)
    return draft


def _apply(resolution: Resolution, draft: Draft) -> None:
    judge = draft.judge
    origins = {judge.copy.expected(change.path): change for change in judged_files(draft.patch)}
    origins |= {judged.path: judged.change for judged in draft.hunks}
    for edit in resolution.edits:
        if (onto := rebased(edit, draft.read(edit.path))) is None:
            raise RefusedError(f"it no longer fits {edit.path}, which has changed since")
        draft.contents[edit.path] = onto.after
        if edit.path in origins:
            draft.origins[edit.path] = origins[edit.path]
    draft.notes.append(note_of(resolution))
    draft.reach(Rung.RESOLVED)
