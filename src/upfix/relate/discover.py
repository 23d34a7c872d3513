"""From the known commits of a fix to those that the advisory left out, on upstream's branches and tags alone."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from upfix.git.graph import Commit
from upfix.model import Advisory, Patch, Role, Suggestion
from upfix.relate import wording
from upfix.relate.dependence import Tie, tie
from upfix.relate.diffs import file_name, share_within
from upfix.relate.follow_ups import closeness, judge, replaces
from upfix.relate.index import LARGEST_TOPIC, Index
from upfix.relate.merges import code_members, is_topic_merge
from upfix.relate.mirrors import compare
from upfix.relate.wording import cues, names, pull_numbers, said

_DAYS_BEFORE, _DAYS_AFTER, _DAYS_FOR_REGRESSIONS = 30, 90, 365
_MOST_NEIGHBOURS = 30
"""The commits to the same files that are compared with each patch, nearest in time first."""
_MOST_NAMESAKES = 25
"""A subject or a ticket that more commits share than this identifies nothing."""
_MOST_FOLLOWED = 40
_LARGEST_NEIGHBOUR = 60
"""In files, beyond twice the patch's own. A larger commit is a sweep."""
_MOST_FORWARD_MERGES = 3
_SMALL_TOPIC = 5
_WORTH_SUGGESTING = 2.5


class Discovery:
    def __init__(
        self, index: Index, advisory: Advisory, listed: Mapping[str, Patch], read_patch: Callable[[str], Patch]
    ) -> None:
        self.patches = dict(listed)
        self._index = index
        self._ids = frozenset(name.upper() for name in (advisory.id, *advisory.aliases))
        self._read_patch = read_patch
        self._doubtful: dict[str, tuple[float, str]] = {}
        self._pending = [patch.commit for patch in listed.values() if patch.role is not Role.ANCILLARY]
        self._explored: set[str] = set()
        self._reverts: set[str] = set()
        for patch in listed.values():
            self._find_merges(patch, listed)
        for commit in self._pending:
            if commit not in self._explored and len(self._explored) < _MOST_FOLLOWED:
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

    def _add(self, commit: str, role: Role, reason: str) -> None:
        if commit not in self.patches:
            patch = self._read_patch(commit)
            role = Role.ANCILLARY if patch.role is Role.ANCILLARY else role
            self.patches[commit] = replace(patch, source="discovered", role=role, reason=reason)
            if role in (Role.REQUIRED, Role.OPTIONAL):
                self._pending.append(commit)

    def _suggest(self, commit: str, score: float, reason: str) -> None:
        if score >= _WORTH_SUGGESTING:
            self._doubtful[commit] = max(self._doubtful.get(commit, (0, "")), (score, reason))

    def _find_merges(self, patch: Patch, listed: Mapping[str, Patch]) -> None:
        index, commit = self._index, patch.commit
        if len(patch.parents) > 1 and index.is_published(commit) and is_topic_merge(index, commit):
            for member in code_members(index, commit):
                self._add(member, Role.ALTERNATIVE, f"part of the merge {commit[:8]}")
        merge = index.graph.merged_by.get(commit)
        if merge and merge not in self.patches and patch.role is not Role.ANCILLARY and is_topic_merge(index, merge):
            self._find_siblings(commit, merge)
        for _ in range(_MOST_FORWARD_MERGES * (len(listed) <= _SMALL_TOPIC) or 1):
            if not merge or patch.role is Role.ANCILLARY or len(index.brought_in(merge)) > LARGEST_TOPIC:
                break
            if index.diff(merge).file_names & index.diff(commit).file_names:
                self._add(merge, Role.ALTERNATIVE, f"merges {commit[:8]}")
            merge = index.graph.merged_by.get(merge)

    def _find_siblings(self, commit: str, merge: str) -> None:
        """The other commits of a pull request. Only one that was made for this advisory is all fix."""
        index = self._index
        members = [member for member in code_members(index, merge) if member not in self.patches]
        index.prefetch([commit, *members])
        for member in members:
            own = cues(index.commit(member).message).advisories
            if cues(index.commit(merge).subject).advisories & self._ids and not own - self._ids:
                self._add(member, Role.REQUIRED, f"merged with {commit[:8]} by {merge[:8]}, which names the advisory")
            else:
                score = closeness(index, commit, member, self._tie_either_way(commit, member))
                self._suggest(member, score + 2 * (len(members) <= _SMALL_TOPIC), f"merged together with {commit[:8]}")

    def _explore(self, commit: str) -> None:
        index = self._index
        if not index.diff(commit).files:
            return
        near = self._neighbours(index.commit(commit))
        copies = self._find_mirrors(commit, near)
        self._explored.update(copies)
        published = [copy for copy in copies if index.is_published(copy)]
        merges = [merge for copy in published if (merge := index.graph.merged_by.get(copy)) in self.patches]
        aliases = (*copies, *filter(None, merges))
        others = {c.id: c for c in (*near, *self._referring(aliases)) if c.id not in aliases and len(c.parents) == 1}
        index.prefetch(others)
        reverted: dict[str, str] = {}
        for other in sorted(filter(lambda c: index.diff(c).files, others), key=index.graph.rank.__getitem__):
            if base := next((copy for copy in published if index.precedes(copy, other)), None):
                self._judge_later(base, other, tie(index, base, other, aliases), reverted)
            elif base := next((copy for copy in copies if index.precedes(other, copy)), None):
                self._judge_earlier(base, other)

    def _find_mirrors(self, commit: str, near: list[Commit]) -> list[str]:
        """The commit and its copies. A commit that holds more than its change is added, but is no copy."""
        index, own = self._index, self._index.commit(commit)
        namesakes = index.with_subject(own.subject)
        sources = [source for named in cues(own.message).copied for source in index.starting_with(named)]
        picked = [
            c for name in (own, *sources) for c in index.mentioning(name.id) if names(cues(c.message).copied, name.id)
        ]
        twins = index.authored_with(own)[:_MOST_NAMESAKES]
        likely = [*sources, *picked, *twins, *(namesakes if len(namesakes) <= _MOST_NAMESAKES else ()), *near]
        likely += [c for n in pull_numbers(own.subject) for c in self._citing(n)]
        candidates = [c for c in dict.fromkeys(c.id for c in likely if len(c.parents) == 1) if c != commit]
        index.prefetch([commit, *candidates])
        matches = [(match, c) for c in candidates if (match := compare(index, commit, c, listed=False))]
        copies = [commit]
        for match, other in sorted(matches, key=lambda row: -row[0].strength):
            if not any(index.in_line(copy, other) for copy in copies):
                copies.append(other)
                self._add(other, Role.ALTERNATIVE, match.evidence)
        delta = index.diff(commit).delta
        for other in candidates:
            holds = index.diff(other).file_names & index.diff(commit).file_names and other not in copies
            if (
                holds
                and share_within(delta, index.diff(other).delta) >= 0.8
                and not any(index.in_line(c, other) for c in copies)
            ):
                self._add(other, Role.ALTERNATIVE, f"holds most of the change of {commit[:8]}, and more")
        return copies

    def _judge_later(self, base: str, later: str, found: Tie, reverted: dict[str, str]) -> None:
        index = self._index
        if base in reverted and index.precedes(reverted[base], later):
            if why := replaces(index, base, later, found):
                self._add(later, Role.REQUIRED, f"takes the place of the reverted {base[:8]}: {why}")
                del reverted[base]
            else:
                self._suggest(later, closeness(index, base, later, found) + 2, f"follows the revert of {base[:8]}")
            return
        if found.ticket and not self._citing(found.ticket):
            found = replace(found, ticket="")
        reason = f"follows {base[:8]}: {str(found) or 'changes the same file'}"
        if verdict := judge(index, base, later, found, self._ids):
            role, words = verdict
            role = Role.OPTIONAL if self._is_optional(base) and not found.reverts else role
            self._add(later, role, reason + f'; says "{words}"' * bool(words))
            if found.reverts and base not in self._reverts:
                reverted[base] = later
                self._reverts.add(later)
        else:
            self._suggest(later, closeness(index, base, later, found), reason)

    def _judge_earlier(self, base: str, earlier: str) -> None:
        index = self._index
        found = tie(index, earlier, base)
        if not found.reverts and not names(cues(index.commit(base).message).blamed, earlier):  # else it is the bug
            reason = f"precedes {base[:8]}, which {str(found) or 'changes the same file'}"
            self._suggest(earlier, closeness(index, base, earlier, found) - 1, reason)

    def _is_optional(self, commit: str) -> bool:
        return self.patches[commit].role is Role.OPTIONAL

    def _tie_either_way(self, one: str, other: str) -> Tie:
        return tie(self._index, one, other) if self._index.precedes(one, other) else tie(self._index, other, one)

    def _neighbours(self, own: Commit) -> list[Commit]:
        """Commits to the same files: those near in time, and later ones that speak of a fault in earlier work."""
        index = self._index
        near = self._touching(own, index.around(own.committed, _DAYS_BEFORE, _DAYS_AFTER))
        later = index.around(own.committed, 0, _DAYS_FOR_REGRESSIONS)
        mending = self._touching(own, (commit for commit in later if said(wording.MENDS, commit.subject)))
        return list(dict.fromkeys(near + mending))

    def _touching(self, own: Commit, commits: Iterable[Commit]) -> list[Commit]:
        index = self._index
        wanted = index.diff(own.id).file_names
        changed = index.files(commit.id for commit in commits if commit.id != own.id)
        touching = [
            index.commit(name)
            for name, files in changed.items()
            if len(files) <= 2 * len(wanted) + _LARGEST_NEIGHBOUR and any(file_name(f.path) in wanted for f in files)
        ]
        # What follows a fix matters more than what precedes it.
        return sorted(touching, key=lambda c: max(c.committed - own.committed, 3 * (own.committed - c.committed)))[
            :_MOST_NEIGHBOURS
        ]

    def _referring(self, aliases: tuple[str, ...]) -> list[Commit]:
        """The commits that name one of these or its ticket, and those that the first of these names."""
        index, own = self._index, self._index.commit(aliases[0])
        found = [c for alias in aliases for c in index.mentioning(alias) if names(cues(c.message).commits, alias)]
        found += [c for ticket in sorted(cues(own.message).tickets)[:_SMALL_TOPIC] for c in self._citing(ticket)]
        found += [c for named in cues(own.message).commits[:_SMALL_TOPIC] for c in index.starting_with(named)]
        found += index.with_subject(f'Revert "{own.subject}"') + index.with_subject(f'Reapply "{own.subject}"')
        return found + index.with_subject(own.subject)[:_SMALL_TOPIC]

    def _citing(self, ticket: str) -> list[Commit]:
        citing = [commit for commit in self._index.mentioning(ticket) if ticket in cues(commit.message).tickets]
        return citing if len(citing) <= _MOST_NAMESAKES else []
