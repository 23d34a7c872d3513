"""One upstream's history, indexed once for all of its fixes. Each table is made on first use."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable
from functools import cached_property

from upfix.git.graph import DAY, Commit, graph_of
from upfix.git.repository import Repository
from upfix.git.walks import changed_files, commits_between
from upfix.model import FileChange, Patch
from upfix.relate.diffs import Diff, file_name
from upfix.relate.wording import MENDS, plain_subject, said

LARGEST_TOPIC = 40
"""A merge of more commits than this joins two lines of development."""
_MOST_NEIGHBOURS = 1500
_MOST_DIFFS_KEPT = 2000
ABBREVIATION = 7
_REFERENCE = re.compile(r"\b(?:[0-9a-f]{7}(?=[0-9a-f]*\b)|[1-9][0-9]{0,5}\b)|(?<=\br)[0-9]{4,7}")


class Index:
    def __init__(self, repository: Repository) -> None:
        self.repository = repository
        self.graph = graph_of(repository)
        self.unread: dict[str, str] = {}
        """The path of each blob that `prefetch` could not get. Its file's changes are not compared."""
        self._files: dict[str, list[FileChange]] = {}
        self._diffs: dict[str, Diff] = {}
        self._names: dict[str, frozenset[str]] = {}
        self._mends: dict[str, bool] = {}
        self._brought_in: dict[str, list[str]] = {}
        self._ancestry: dict[tuple[str, str], bool] = {}

    def is_published(self, commit: str) -> bool:
        return commit in self.graph.commits

    def commit(self, name: str) -> Commit:
        if found := self.graph.commits.get(name):
            return found
        raw = self.repository.commit(name)
        email, message = (text.decode(errors="replace") for text in (raw.author.raw_email, raw.raw_message))
        return Commit(name, tuple(map(str, raw.parent_ids)), raw.commit_time, raw.author.time, email, message)

    def learn(self, patches: Iterable[Patch]) -> None:
        """Take these commits' files from their patches, which know of renames and of changes to comments alone."""
        if len(self._diffs) > _MOST_DIFFS_KEPT:
            self._diffs.clear()
            self._ancestry.clear()
        for patch in patches:
            if self._files.get(patch.commit) != (files := list(patch.files)):
                self._files[patch.commit] = files
                self._diffs.pop(patch.commit, None)

    def files(self, commits: Iterable[str]) -> dict[str, list[FileChange]]:
        wanted = list(commits)
        if unread := {name: self.commit(name).parents for name in wanted if name not in self._files}:
            self._files |= changed_files(self.repository, unread)
        return {name: self._files[name] for name in wanted}

    def file_names(self, commit: str) -> frozenset[str]:
        """Of a commit that `files` has read."""
        if commit not in self._names:
            self._names[commit] = frozenset(file_name(file.path) for file in self._files[commit])
        return self._names[commit]

    def says_it_mends(self, commit: Commit) -> bool:
        if commit.id not in self._mends:
            self._mends[commit.id] = bool(said(MENDS, commit.subject))
        return self._mends[commit.id]

    def diff(self, commit: str) -> Diff:
        if commit not in self._diffs:
            self._diffs[commit] = Diff(self.repository, self.files([commit])[commit])
        return self._diffs[commit]

    def prefetch(self, commits: Iterable[str]) -> None:
        files = [file for files in self.files(commits).values() for file in files if not file.ancillary]
        paths = {blob: file.path for file in files for blob in (file.old_blob, file.new_blob) if blob}
        self.repository.prefetch(paths)
        self.unread |= {blob: path for blob, path in paths.items() if blob not in self.repository.objects}

    def precedes(self, earlier: str, later: str) -> bool:
        """Is `earlier` an ancestor of `later`, other than itself?"""
        if (earlier, later) not in self._ancestry:
            if self.is_published(later):
                held = earlier != later and self.graph.is_ancestor(earlier, later)
            else:
                held = self.repository.objects.descendant_of(later, earlier)
            self._ancestry[earlier, later] = held
        return self._ancestry[earlier, later]

    def place(self, commit: str, others: Collection[str]) -> None:
        """Answer `precedes` for a commit and many published ones, in two walks."""
        if self.is_published(commit) and (ranks := [self.graph.rank[other] for other in others]):
            before = set(self.graph.ancestors(commit, min(ranks))) - {commit}
            after = set(self.graph.descendants(commit, max(ranks))) - {commit}
            for other in others:
                self._ancestry[other, commit], self._ancestry[commit, other] = other in before, other in after

    def in_line(self, one: str, other: str) -> bool:
        return self.precedes(one, other) or self.precedes(other, one)

    def brought_in(self, merge: str) -> list[str]:
        """The commits that a merge added to its first parent, cut off just past `LARGEST_TOPIC`."""
        if merge not in self._brought_in:
            first = self.commit(merge).parents[:1]
            self._brought_in[merge] = commits_between(self.repository, merge, first, LARGEST_TOPIC + 2)[1:]
        return self._brought_in[merge]

    def around(self, time: int, days_before: int, days_after: int) -> list[Commit]:
        """The commits, merges aside, of this stretch of time; in a very busy one, those nearest to `time`."""
        start, middle, end = (
            bisect_left(self._by_time, moment, key=lambda commit: commit.committed)
            for moment in (time - days_before * DAY, time, time + days_after * DAY)
        )
        return self._by_time[max(start, middle - _MOST_NEIGHBOURS // 3) : min(end, middle + _MOST_NEIGHBOURS)]

    def mentioning(self, reference: str) -> list[Commit]:
        """The commits whose message may hold this commit id or ticket number."""
        return self._by_reference.get(reference.rpartition("-")[2][:ABBREVIATION], [])

    def starting_with(self, abbreviation: str) -> list[Commit]:
        return [c for c in self._by_abbreviation.get(abbreviation[:ABBREVIATION], []) if c.id.startswith(abbreviation)]

    def with_subject(self, subject: str) -> list[Commit]:
        return self._by_subject.get(plain_subject(subject), [])

    def authored_with(self, commit: Commit) -> list[Commit]:
        """The commits with the same author and author time, both of which a cherry-pick keeps."""
        return self._by_authorship.get((commit.author, commit.authored), [])

    @cached_property
    def _by_time(self) -> list[Commit]:
        return sorted((c for c in self.graph.commits.values() if len(c.parents) == 1), key=lambda c: c.committed)

    @cached_property
    def _by_reference(self) -> dict[Hashable, list[Commit]]:
        return self._table(lambda commit: set(_REFERENCE.findall(commit.message)))

    @cached_property
    def _by_abbreviation(self) -> dict[Hashable, list[Commit]]:
        return self._table(lambda commit: [commit.id[:ABBREVIATION]])

    @cached_property
    def _by_subject(self) -> dict[Hashable, list[Commit]]:
        return self._table(lambda commit: [plain_subject(commit.subject)])

    @cached_property
    def _by_authorship(self) -> dict[Hashable, list[Commit]]:
        return self._table(lambda commit: [(commit.author, commit.authored)])

    def _table(self, keys: Callable[[Commit], Iterable[Hashable]]) -> dict[Hashable, list[Commit]]:
        table = defaultdict(list)
        for commit in self.graph.commits.values():
            for key in keys(commit):
                table[key].append(commit)
        return dict(table)
