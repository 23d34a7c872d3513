"""An upstream's published commits, read once and then searched in memory."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

from upfix.git.repository import PUBLISHED, Repository

DAY = 86_400
"""In seconds, as the times of commits are."""
_PRERELEASE = re.compile(r"(?<![a-z])(alpha|beta|rc|pre|dev|snapshot|nightly)|\d[._-]?[abm]\d", re.IGNORECASE)
_RELEASE_LINE = re.compile(
    r"(\w+/)?(main|master|trunk|dev|devel|develop|next|beta|(stable|maint|release|lts|ltm|support)\w*([-_/.][\w.-]+)?"
    r"|([a-z]+[-_/]?)?\d+([._-](\d+|x))+([-_][a-z]+)?|v?\d+)",
    re.IGNORECASE,
)


def is_release_line(branch: str) -> bool:
    """Is this branch named like one that releases are cut from, rather than like a topic?"""
    return _RELEASE_LINE.fullmatch(branch) is not None


def subject_of(message: str) -> str:
    return message.strip().partition("\n")[0].strip()


class Commit(NamedTuple):
    id: str
    parents: tuple[str, ...]
    committed: int
    authored: int
    author: str
    message: str

    @property
    def subject(self) -> str:
        return subject_of(self.message)


class Graph:
    def __init__(self, repository: Repository) -> None:
        log = repository.run("log", *PUBLISHED, "--topo-order", "-z", "--format=%H%n%P%n%ct%n%at%n%ae%n%B")
        self.commits: dict[str, Commit] = {}
        """Every commit on a branch or tag, children before parents."""
        for record in log.decode(errors="replace").split("\0")[:-1]:
            name, parents, committed, authored, author, message = record.split("\n", 5)
            times = int(committed or 0), int(authored or 0)
            self.commits[name] = Commit(name, tuple(parents.split()), *times, author, message)
        self.branches: dict[str, str] = {}
        """The tip of each branch: the default branch, then those named like a line of releases, then the rest."""
        self.tags: dict[str, str] = {}
        """The commit of each tag."""
        self._read_refs(repository)

    def _read_refs(self, repository: Repository) -> None:
        fields = "--format=%(HEAD)%00%(refname)%00%(objectname)%00%(*objectname)%00%(symref)"
        listing = repository.run("for-each-ref", fields, "refs/heads", "refs/remotes", "refs/tags")
        rows = [line.split("\0") for line in listing.decode(errors="replace").split("\n")[:-1]]
        # A working clone may have any branch checked out; its remote's HEAD says which is upstream's default.
        defaults = {target for *_, target in rows if target} or {ref for head, ref, *_ in rows if head == "*"}
        rows.sort(key=lambda row: (row[1] not in defaults, not is_release_line(row[1].split("/", 2)[2])))
        for _, ref, direct, peeled, target in rows:
            _, kind, name = ref.split("/", 2)
            if not target and (commit := peeled or direct) in self.commits:
                names = self.tags if kind == "tags" else self.branches
                names.setdefault(name.removeprefix("origin/") if kind == "remotes" else name, commit)

    @cached_property
    def rank(self) -> dict[str, int]:
        """Each commit's place in an order where parents come first."""
        return {commit: place for place, commit in enumerate(reversed(self.commits))}

    @cached_property
    def children(self) -> dict[str, list[str]]:
        children = defaultdict(list)
        for commit in self.commits.values():
            for parent in commit.parents:
                children[parent].append(commit.id)
        return dict(children)

    @cached_property
    def merged_by(self) -> dict[str, str | None]:
        """For each commit on a branch, the merge that first brought it towards that branch, if any."""
        merged_by: dict[str, str | None] = {}
        pending: list[tuple[str, str | None]] = [(tip, None) for tip in reversed(self.branches.values())]
        while pending:
            name, merge = pending.pop()
            while name in self.commits and name not in merged_by:
                merged_by[name] = merge
                first, *others = self.commits[name].parents or ("",)
                pending += [(other, name) for other in others]
                name = first
        return merged_by

    def branches_of(self, commit: str) -> tuple[str, ...]:
        """The branches that hold the commit, the default branch first."""
        bits = reversed(f"{self._held_by.get(commit, 0):b}")
        return tuple(name for name, bit in zip(self.branches, bits, strict=False) if bit == "1")

    def share_a_branch(self, one: str, other: str) -> bool:
        return bool(self._held_by.get(one, 0) & self._held_by.get(other, 0))

    def on_default_branch(self, commit: str) -> bool:
        return bool(self._held_by.get(commit, 0) & 1)

    def release_of(self, commit: str) -> str:
        """The first version tag that holds the commit; a pre-release only where no other does."""
        return self._first_release[commit][-1] if commit in self._first_release else ""

    def is_ancestor(self, earlier: str, later: str) -> bool:
        """Does `later` hold `earlier`? A commit holds itself; an unpublished one holds nothing."""
        if earlier not in self.commits or later not in self.commits:
            return False
        if self._held_by.get(later, 0) & ~self._held_by.get(earlier, 0):
            return False
        return earlier in self.ancestors(later, self.rank[earlier])

    def ancestors(self, commit: str, lowest_rank: int = 0) -> Iterator[str]:
        """The commit and all that it holds, down to a rank."""
        return self._walk(commit, lambda name: self.commits[name].parents, range(lowest_rank, len(self.commits)))

    def descendants(self, commit: str, highest_rank: int) -> Iterator[str]:
        """The commit and all that hold it, up to a rank."""
        return self._walk(commit, lambda name: self.children.get(name, ()), range(highest_rank + 1))

    def _walk(self, commit: str, onward: Callable[[str], Iterable[str]], ranks: range) -> Iterator[str]:
        rank, pending, seen = self.rank, [commit], set()
        while pending:
            if (commit := pending.pop()) not in seen and rank[commit] in ranks:
                seen.add(commit)
                yield commit
                pending += onward(commit)

    @cached_property
    def _held_by(self) -> dict[str, int]:
        """For each commit, a bit for each branch that holds it."""
        held: dict[str, int] = defaultdict(int)
        for bit, tip in enumerate(self.branches.values()):
            held[tip] |= 1 << bit
        for commit in self.commits.values():
            bits = held[commit.id]
            for parent in commit.parents:
                held[parent] = held[parent] | bits if parent in held else bits
        return dict(held)

    @cached_property
    def _first_release(self) -> dict[str, tuple[bool, int, str]]:
        first: dict[str, tuple[bool, int, str]] = {}
        for name, tagged in self.tags.items():
            if any(map(str.isdigit, name)):
                release = bool(_PRERELEASE.search(name)), self.commits[tagged].committed, name
                first[tagged] = min(first.get(tagged, release), release)
        for commit in self.commits.values():
            if known := first.get(commit.id):
                for parent in commit.parents:
                    first[parent] = min(first.get(parent, known), known)
        return first


_GRAPHS: WeakKeyDictionary[Repository, Graph] = WeakKeyDictionary()


def graph_of(repository: Repository) -> Graph:
    """The repository's graph, shared by all who hold the same `Repository`."""
    if repository not in _GRAPHS:
        _GRAPHS[repository] = Graph(repository)
    return _GRAPHS[repository]
