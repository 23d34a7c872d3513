"""From the known commits of a fix to those that the advisory left out, on upstream's branches and tags alone."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from upfix.model import Advisory, Patch, Role, Suggestion
from upfix.relate import neighbours
from upfix.relate.dependence import Tie, tie
from upfix.relate.diffs import likeness, share_within
from upfix.relate.follow_ups import closeness, is_tied_by_words, judge, only_mends_build, replaces
from upfix.relate.index import LARGEST_TOPIC, Index
from upfix.relate.merges import code_members, is_topic_merge, squashed_from, stands
from upfix.relate.mirrors import compare
from upfix.relate.wording import MENDS, REVERTS, cues, names, said

_MOST_EXPLORED = 60
_MOST_FORWARD_MERGES = 3
_MOST_SILENT = 30
"""The commits that are read for a fix's first patch only to be suggested. It halves with each further patch."""
_SMALL_TOPIC = 5
_WORTH_SUGGESTING = 2.5


class Discovery:
    """`patches` are the listed ones and those found on strong evidence, each with the role that the evidence claims."""

    def __init__(
        self, index: Index, advisory: Advisory, listed: Mapping[str, Patch], read_patch: Callable[[str], Patch]
    ) -> None:
        self.patches = dict(listed)
        self._listed = listed
        self._index = index
        self._ids = frozenset(name.upper() for name in (advisory.id, *advisory.aliases))
        self._read_patch = read_patch
        self._doubtful: dict[str, tuple[float, str]] = {}
        self._pending = [patch.commit for patch in listed.values() if patch.role is not Role.ANCILLARY]
        self._explored: set[str] = set()
        self._reverts: dict[str, str] = {}
        """The revert of each reverted patch."""
        for commit in tuple(self._pending):
            self._find_merges(commit)
            is_merge = len(listed[commit].parents) > 1
            if is_merge and not stands(index, commit, index.brought_in(commit), set(listed)):
                self._pending.remove(commit)
        for commit in self._pending:
            if commit not in self._explored and len(self._explored) < _MOST_EXPLORED and index.diff(commit).files:
                self._explore(commit)

    def suggestions(self, upstream: str) -> list[Suggestion]:
        """Best first, and each change once."""
        graph = self._index.graph
        ranked = sorted(self._doubtful, key=lambda c: (-self._doubtful[c][0], not graph.on_default_branch(c)))
        distinct: dict[object, Suggestion] = {}
        for commit in (graph.commits[name] for name in ranked if name not in self.patches):
            suggestion = Suggestion(commit.id, self._doubtful[commit.id][1], upstream, commit.subject)
            distinct.setdefault((commit.author, commit.authored, commit.subject), suggestion)
        return list(distinct.values())

    def _add(self, commit: str, role: Role, reason: str, base: Patch) -> None:
        """A commit that is found from `base` is no more certain than that, and has no more say."""
        known = self.patches.get(commit)
        patch = known or self._read_patch(commit)
        role = Role.ANCILLARY if patch.role is Role.ANCILLARY else role
        is_stronger = patch.role is Role.OPTIONAL or (patch.role is role and patch.incidental and not base.incidental)
        if known is None or (commit not in self._listed and role is Role.REQUIRED and is_stronger):
            patch = replace(patch, source="discovered", role=role, reason=reason)
            self.patches[commit] = replace(patch, certainty=base.certainty, incidental=base.incidental)
            if role in (Role.REQUIRED, Role.OPTIONAL):
                self._pending.append(commit)

    def _add_follow_up(self, later: str, role: Role, reason: str, base: Patch, *, is_tied: bool) -> None:
        """One that upstream's words do not tie to the fix, or that only mends the build, is just ported with it."""
        if role is Role.OPTIONAL or (base.role is Role.OPTIONAL and not base.incidental):  # a refinement is not ported
            role, base = Role.OPTIONAL, replace(base, incidental=False)
        elif only_mends_build(self._index.commit(later).message):
            role, base = Role.OPTIONAL, replace(base, incidental=True)
        elif not is_tied:
            base = replace(base, incidental=True)
        self._add(later, role, reason, base if is_tied else replace(base, certainty="inferred"))

    def _suggest(self, commit: str, base: str, score: float, reason: str) -> None:
        score -= 1.5 * (base not in self._listed)
        if score >= _WORTH_SUGGESTING:
            self._doubtful[commit] = max(self._doubtful.get(commit, (0, "")), (score, reason))

    def _find_merges(self, commit: str) -> None:
        """The members of a listed merge, and the merges that carried a listed commit onward."""
        index = self._index
        if len(self.patches[commit].parents) > 1 and index.is_published(commit) and is_topic_merge(index, commit):
            for member in code_members(index, commit):
                self._add(member, Role.ALTERNATIVE, f"part of the merge {commit[:8]}", self.patches[commit])
        if (merge := index.graph.merged_by.get(commit)) and is_topic_merge(index, merge):
            self._find_siblings(commit, merge)
        self._add_merges_of(commit, _MOST_FORWARD_MERGES)

    def _add_merges_of(self, commit: str, most: int) -> None:
        index, carried = self._index, commit
        for _ in range(most):
            merge = index.graph.merged_by.get(carried)
            if not merge or len(index.brought_in(merge)) > LARGEST_TOPIC:
                return
            if index.diff(merge).file_names & index.diff(commit).file_names:
                self._add(merge, Role.ALTERNATIVE, f"merges {commit[:8]}", self.patches[commit])
            carried = merge

    def _find_siblings(self, commit: str, merge: str) -> None:
        """The other commits of a pull request. Only one that was made for this advisory is all fix."""
        index = self._index
        members = [member for member in code_members(index, merge) if member not in self.patches]
        named = cues(index.commit(merge).subject).advisories
        for_advisory = named and named <= self._ids and merge not in self._listed
        index.prefetch([commit, *members])
        for member in members:
            if for_advisory and cues(index.commit(member).message).advisories <= self._ids:
                reason = f"merged with {commit[:8]} by {merge[:8]}, which names the advisory"
                self._add(member, Role.REQUIRED, reason, self.patches[commit])
                continue
            found = tie(index, commit, member) if index.precedes(commit, member) else tie(index, member, commit)
            score = closeness(index, commit, member, found) + 2 * (len(members) <= _SMALL_TOPIC)
            self._suggest(member, commit, score, f"merged together with {commit[:8]}")

    def _explore(self, commit: str) -> None:
        index, own = self._index, self._index.commit(commit)
        sources = [source.id for named in cues(own.message).copied for source in index.starting_with(named)]
        near = list(dict.fromkeys([*neighbours.around(index, own), *neighbours.naming(index, [commit, *sources])]))
        index.place(commit, near)
        copies = self._find_mirrors(
            commit, [other for other in near if other != commit and not index.in_line(commit, other)]
        )
        self._explored.update(copies)
        for companion in neighbours.companions(index, own):
            self._add(companion, Role.ANCILLARY, f"accompanies {commit[:8]}", self.patches[commit])
        aliases = (*copies, *filter(None, map(index.graph.merged_by.get, copies)))
        aliases = tuple(alias for alias in aliases if alias in self.patches)
        others = {*neighbours.naming(index, aliases), *self._worth_reading(commit, near)}.difference(aliases)
        index.prefetch(others)
        for other in sorted(filter(lambda c: index.diff(c).files, others), key=index.graph.rank.__getitem__):
            if base := next((copy for copy in copies if index.precedes(copy, other)), None):
                self._judge_later(base, other, tie(index, base, other, aliases))
            elif base := next((copy for copy in copies if index.precedes(other, copy)), None):
                self._judge_earlier(base, other)
            else:
                self._judge_parallel(commit, other)

    def _worth_reading(self, commit: str, near: list[str]) -> list[str]:
        """Those that may join the plan and, for a fix's first few patches, the nearest of the rest, to suggest."""
        index, own = self._index, cues(self._index.commit(commit).message)

        def speaks(other: str) -> bool:
            says = cues(index.commit(other).message)
            mends = index.precedes(commit, other) and said(MENDS, says.prose)
            return bool(
                mends or says.tickets & own.tickets or names(own.commits, other) or not index.in_line(commit, other)
            )

        later = [other for other in near if index.precedes(commit, other)]
        if any(said(REVERTS, index.commit(other).subject) for other in later):
            return near  # the fix that replaces a reverted one need not say so
        silent = [other for other in near if other not in self.patches and not speaks(other)]
        return [*filter(speaks, near), *silent[: _MOST_SILENT >> self._pending.index(commit)]]

    def _find_mirrors(self, commit: str, candidates: list[str]) -> list[str]:
        """The commit and its copies."""
        index, copies = self._index, [commit]
        index.prefetch([commit, *candidates])
        matches = [(match, c) for c in candidates if (match := compare(index, commit, c, listed=False))]
        for match, other in sorted(matches, key=lambda row: -row[0].strength):
            if not any(index.in_line(copy, other) for copy in copies):
                copies.append(other)
                self._add(other, Role.ALTERNATIVE, match.evidence, self.patches[commit])
                self._add_merges_of(other, 1 if len(self.patches[commit].parents) > 1 else 0)
        return copies

    def _judge_later(self, base: str, later: str, found: Tie) -> None:
        index = self._index
        if found.ticket and not neighbours.citing(index, found.ticket):
            found = replace(found, ticket="")
        score = closeness(index, base, later, found)
        reason = f"follows {base[:8]}: {str(found) or 'changes the same file'}"
        if base in self._reverts and index.precedes(self._reverts[base], later):
            if why := replaces(index, base, later, found):
                reason = f"takes the place of the reverted {base[:8]}: {why}"
                self._add(later, Role.REQUIRED, reason, self.patches[base])
            else:
                self._suggest(later, base, score + 2, f"follows the revert of {base[:8]}")
        elif verdict := judge(index, base, later, found, self._ids):
            role, words = verdict
            reason += f'; says "{words}"' if words else ""
            is_tied = is_tied_by_words(index, base, later, found, self._ids)
            self._add_follow_up(later, role, reason, self.patches[base], is_tied=is_tied)
            if found.reverts and base not in self._reverts.values():
                self._reverts[base] = later
        else:
            self._suggest(later, base, score, reason)

    def _judge_earlier(self, base: str, earlier: str) -> None:
        index = self._index
        found = tie(index, earlier, base)
        if not found.reverts and not names(cues(index.commit(base).message).blamed, earlier):  # else it is the bug
            reason = f"precedes {base[:8]}, which {str(found) or 'changes the same file'}"
            self._suggest(earlier, base, closeness(index, base, earlier, found) - 1, reason)

    def _judge_parallel(self, commit: str, other: str) -> None:
        """A commit on another line of history, and no mirror. It may hold this change among others."""
        index = self._index
        own, theirs = index.diff(commit), index.diff(other)
        if not index.is_published(commit) and commit in squashed_from(index, other):
            self._add(other, Role.ALTERNATIVE, f"the pull request of {commit[:8]}, squashed", self.patches[commit])
        elif own.file_names & theirs.file_names:
            if share_within(own.delta, theirs.delta) >= 0.7 and likeness(own.delta, theirs.delta) >= 0.15:
                reason = f"holds most of the change of {commit[:8]}, and more"
                self._add(other, Role.ALTERNATIVE, reason, self.patches[commit])
            elif (alike := likeness(own.delta, theirs.delta)) >= 0.3 or not index.is_published(commit):
                score = closeness(index, commit, other, tie(index, commit, other)) + 3 * alike
                self._suggest(
                    other, commit, score, f"on another branch than {commit[:8]}; {alike:.0%} of its change is the same"
                )
