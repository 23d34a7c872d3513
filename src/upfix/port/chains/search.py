"""The smallest chain of upstream commits, or parts of them, after which a refused patch will port.

Each refusal is blamed on the commits that made upstream's code differ from the tree's there. The parts of those are
ported first, and may be refused in turn. Once all fit, the code that keeps their variables right is added, and then
each commit is dropped that the others can do without.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from upfix.code.align import changes
from upfix.code.hunks import diff_units
from upfix.code.languages import language_of
from upfix.code.match import counterpart
from upfix.code.merge import split_lines
from upfix.code.paths import is_ancillary
from upfix.code.resolve import declarations, declared_in
from upfix.code.unit import Unit, unit_of
from upfix.model import FileChange, Patch
from upfix.port.chains.blame import Blame, Cause, has_statement, with_histories
from upfix.port.chains.parts import Commit, Subject
from upfix.port.chains.state import changers, holds_state
from upfix.port.draft import Draft, LackingError, RefusedError
from upfix.port.edited import edited_files
from upfix.port.ladder import port_patch
from upfix.port.needs.pieces import files_with
from upfix.port.needs.uses import holders
from upfix.results import Chain, FileEdit, PortedPatch
from upfix.scan.judge import Judge, judged_files

SMALL_COMMITS, SMALL_LINES = 5, 150
"""A chain within both can be read in one sitting, and is brought unasked. A larger fix may bring its own size."""
_MOST_COMMITS, _MOST_LINES = 12, 1500
"""The search ends at either. Beyond them it is easier to upgrade."""

_Plan = Mapping[str, frozenset[Subject]]
"""What is wanted of each commit."""


def find_chain(judge: Judge, patch: Patch, later: Sequence[Patch], refusal: RefusedError) -> tuple[Chain, Draft] | None:
    """The prerequisites of a refused patch, and its port after them."""
    return _Search(judge, patch, later, refusal).run() if patch.parents else None


def comes_unasked(chain: Chain, fix: PortedPatch) -> bool:
    is_small = len(chain.patches) <= SMALL_COMMITS and chain.lines <= max(SMALL_LINES, _size([fix]))
    return is_small and chain.is_self_contained


class _BlockedError(Exception):
    def __init__(self, causes: Iterable[list[Cause]]) -> None:
        self.causes = causes
        """The likeliest group first."""


class _Search:
    def __init__(self, judge: Judge, patch: Patch, later: Sequence[Patch], refusal: RefusedError) -> None:
        self._judge, self._patch, self._later = judge, patch, later
        self._commits: dict[str, Commit | None] = {}
        self._parts: dict[tuple[str, frozenset[Subject]], Patch] = {}
        self._ports: dict[tuple[Patch, ...], Draft | RefusedError] = {(patch,): refusal}
        self._fix_of = {
            step.patch.commit: fix.id
            for fix in judge.archive.fixes(patch.upstream)
            for step in fix.steps(patch.upstream)
        }

    def run(self) -> tuple[Chain, Draft] | None:
        plan: _Plan = {}
        while True:
            try:
                drafts = self._follow(plan)
                break
            except _BlockedError as blocked:
                wider = (self._widened(plan, causes) for causes in blocked.causes)
                plan = next((other for other in wider if other != plan), {})
            if not 0 < len(plan) <= _MOST_COMMITS or sum(map(self._upstream_size, self._patches(plan))) > _MOST_LINES:
                return None
        for commit in list(plan):
            try:
                drafts = self._follow(shorter := {other: plan[other] for other in plan if other != commit})
                plan = shorter
            except _BlockedError:
                continue
        patches = tuple(self._as_prerequisite(draft) for draft in drafts[:-1] if draft.edits)
        return Chain(patches, _size(patches), self._is_self_contained(patches, drafts[-1])), drafts[-1]

    def _is_self_contained(self, patches: Sequence[PortedPatch], fix: Draft) -> bool:
        """A file that comes or goes is a feature, and a piece of a sweep leaves a migration half made.

        Only for a name that the fix lacks may a chain reach into other files. Else a maintainer would adapt the fix.
        """
        edits = list(_shipped(patches))
        commits = (self._commit(ported.patch.commit) for ported in patches)
        if any(commit and commit.is_sweep for commit in commits) or not all(e.before and e.after for e in edits):
            return False
        lacks_name = isinstance(self._ports[self._patch,], LackingError)
        return lacks_name or {edit.path for edit in edits} <= {edit.path for edit in fix.edits}

    def _follow(self, plan: _Plan) -> list[Draft]:
        """Port the parts, and then the patch."""
        judge, drafts = self._judge, []
        patches = (*self._patches(plan), self._patch)
        for count, patch in enumerate(patches, 1):
            judge = with_histories(judge, self._patch, [file.path for file in judged_files(patch)])
            later = self._later if patch is self._patch else ()
            if patches[:count] not in self._ports:
                try:
                    self._ports[patches[:count]] = port_patch(judge, patch, later)
                except RefusedError as refusal:
                    self._ports[patches[:count]] = refusal
            outcome = self._ports[patches[:count]]
            if isinstance(outcome, RefusedError):
                raise _BlockedError(_causes(judge, patch, later, outcome))
            drafts.append(outcome)
            judge = judge.after(outcome.edits)
        if lacking := list(_lacking_upkeep(judge, drafts)):
            raise _BlockedError([[cause for causes in lacking for cause in causes]])
        return drafts

    def _widened(self, plan: _Plan, causes: Iterable[Cause]) -> _Plan:
        wider = dict(plan)
        for version, name in causes:
            if version.commit != self._patch.commit and (commit := self._commit(version.commit)):
                subjects = {(file.path, name) for file in commit.patch.files if file.new_blob == version.blob}
                wider[version.commit] = wider.get(version.commit, frozenset()) | subjects
        return wider

    def _commit(self, name: str) -> Commit | None:
        if name not in self._commits:
            patch = self._judge.archive.patch(self._patch.upstream, name)
            self._commits[name] = Commit(self._judge, patch) if patch else None
        return self._commits[name]

    def _patches(self, plan: _Plan) -> Iterator[Patch]:
        """Another fix's commit is taken whole, as half of it would leave that fix half made."""
        for name in self._judge.archive.in_order(self._patch.upstream, plan):
            if (key := (name, plan[name])) not in self._parts and (commit := self._commit(name)):
                self._parts[key] = commit.patch if name in self._fix_of else commit.part(plan[name])
            yield self._parts[key]

    def _upstream_size(self, patch: Patch) -> int:
        content = self._judge.archive.content
        files = (file for file in judged_files(patch) if file.old_blob is None or self._judge.path_of(file))
        return sum(_lines(content(file.old_blob or ""), content(file.new_blob or "")) for file in files)

    def _as_prerequisite(self, draft: Draft) -> PortedPatch:
        name, ported = draft.patch.commit, draft.ported
        commit = self._commit(name)
        assert commit
        is_part = not commit.is_whole(draft.patch)
        mark = f"prerequisite of {self._patch.commit[:10]}" + "; only the part that it needs" * is_part
        mark += f"; it is a patch of {self._fix_of[name]}" if name in self._fix_of else ""
        return replace(ported, notes=(mark, *ported.notes), prerequisite_of=self._patch.commit, is_part=is_part)


def _causes(judge: Judge, patch: Patch, later: Sequence[Patch], refusal: RefusedError) -> Iterator[list[Cause]]:
    if isinstance(refusal, LackingError):
        yield Blame(judge, patch, refusal.path, refusal.unit).of_name(refusal.name)
        return
    if refusal.draft and not refusal.stuck:
        yield list(_outdated_users(refusal.draft))
    hunks = [stuck.judged for stuck in refusal.stuck]
    hunks = hunks or [judged for judged in judge.hunks(patch, later) if judged.facts and not judged.status.clean]
    rounds = [
        Blame(judge, patch, judged.change.path, judged.hunk.function.units[0]).of_hunk(judged)
        for judged in hunks
        if judged.hunk
    ]
    while groups := [causes for remaining in rounds if (causes := next(remaining, None)) is not None]:
        yield [cause for causes in groups for cause in causes]


def _outdated_users(draft: Draft) -> Iterator[Cause]:
    """For each use that upstream no longer had, of a function or a macro that a port removes or gives another head."""
    for file in edited_files(draft):
        old = (row.old for function in file.functions for hunk in function.hunks for row in hunk.rows if row.old)
        for name in {word for statement in old for word in statement.words if file.own.language.is_name(word)}:
            heads = [{item.head for item in declarations(unit, name)} for unit in (file.own, file.merged)]
            for own, unit in holders(draft, name, file.path) if heads[0] - heads[1] else ():
                path = draft.judge.copy.upstream_path(own)
                theirs = _before(draft, path)
                for part, at in unit.occurrences(name):
                    if theirs and not has_statement(theirs, part, statement := part.body.statement_at(at)):
                        blame = Blame(draft.judge, draft.patch, path, theirs)
                        yield from blame.of_statement(part, statement, removed=True)


def _before(draft: Draft, path: str) -> Unit | None:
    """Upstream's file just before a patch."""
    content = draft.judge.archive.file_at(draft.patch.upstream, draft.patch.parents[0], path)
    return unit_of(content, language_of(path)) if content else None


def _lacking_upkeep(judge: Judge, drafts: Sequence[Draft]) -> Iterator[list[Cause]]:
    """For each statement that changes a variable of the prerequisites upstream, and that the tree would still lack."""
    *prerequisites, last = drafts
    brought = {variable for draft in prerequisites for variable in _new_variables(draft)}
    shared = {name for name, function in brought if not function}
    edited = (change.path for draft in prerequisites for change in draft.origins.values())
    for path in dict.fromkeys([*edited, *files_with(last, shared)]):
        own = judge.path_of(FileChange(path, path, None, None))
        if not (own and (theirs := _before(last, path))):
            continue
        before = last.original(own)
        for name, function in sorted(brought):
            is_namesake = not function and prerequisites[0].original(own).has(name)
            for part, statement in () if is_namesake else changers(theirs, name):
                is_needed = function in ("", part.name) and counterpart(part, before)
                if is_needed and not has_statement(before, part, statement):
                    yield Blame(judge, last.patch, path, theirs).of_statement(part, statement)


def _new_variables(draft: Draft) -> Iterator[tuple[bytes, str]]:
    """Each with the function that it is local to, if any."""
    for path in (edit.path for edit in draft.edits if edit.after and not is_ancillary(edit.path)):
        before, after = draft.original(path), draft.unit(path)
        for function in diff_units(before, after):
            if (part := function.after) is None:
                continue
            for name in filter(after.language.is_name, part.body.vocabulary - function.diff.before.vocabulary):
                found = [*declared_in(part, name), *declarations(after, name)]
                if found and holds_state(found[0]) and (found[0].is_local or not before.has(name)):
                    yield name, part.name if found[0].is_local else ""


def _size(patches: Iterable[PortedPatch]) -> int:
    return sum(_lines(edit.before, edit.after) for edit in _shipped(patches))


def _shipped(patches: Iterable[PortedPatch]) -> Iterator[FileEdit]:
    return (edit for ported in patches for edit in ported.edits if not is_ancillary(edit.path))


def _lines(before: bytes | None, after: bytes | None) -> int:
    runs = changes(split_lines(before or b""), split_lines(after or b""))
    return sum(run.a_end - run.a_start + run.b_end - run.b_start for run in runs)
