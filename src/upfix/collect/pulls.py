"""From a pull request's number to its commits, with no forge API."""

import re
from collections import defaultdict
from functools import cached_property

from upfix.git.graph import Commit, Graph, graph_of
from upfix.git.releases import makes_release
from upfix.git.repository import PUBLISHED, Repository
from upfix.git.walks import pull_head

_MERGED = re.compile(
    r"Merge (?:pull request|PR|MR)? ?[#!](\d+)|Auto merge of #(\d+)|.*\((?:pull request )?[#!](\d+)\)\W*$"
)
_TRAILER = re.compile(
    r"^(?:See merge request \S*!|(?:PR-URL|Pull-request|Part-of|Merges|\(?Merged from):? <?\S+/|Merges #)(\d+)\b",
    re.MULTILINE | re.IGNORECASE,
)
_OWN_SERIES = re.compile(r"[\w (]![1-9]|/merge_requests/|\(pull request #")
"""How GitLab and Bitbucket write the number of a merge request, which an unrelated issue may have too."""
_CLOSES = re.compile(r"^Closes:? (?:#|gh-|\S+/pull/)(\d+)\b", re.MULTILINE | re.IGNORECASE)
_ONE_PUSH_S = 120
LARGEST_PULL = 250


class Pulls:
    def __init__(self, repository: Repository) -> None:
        self._repository = repository

    @property
    def _graph(self) -> Graph:
        return graph_of(self._repository)

    def merged(self, number: str) -> list[str]:
        """The commits that upstream's messages say came from the pull request, with their merges."""
        return [commit for landed in self._by_message[0].get(number, ()) for commit in self.with_members(landed)]

    def commits(self, number: str) -> list[str]:
        """As `merged`, or else by the pull ref. Where upstream took nothing of it, its own unpublished commits."""
        if merged := self.merged(number):
            return merged
        head = self._repository.pull_heads.get(number)
        if head in self._graph.commits:
            if (merge := self._graph.merged_by.get(head)) and head in self._graph.commits[merge].parents:
                return self.with_members(merge)
            return self._pushed_with(head)
        if closing := self._by_message[1].get(number):
            return closing
        return self._as_applied(head) if (head := pull_head(self._repository, number)) else []

    def sharing_number(self, issue: str) -> list[str]:
        """As `commits`, for a `#N`. That is a pull request only on a forge that counts issues in the same series."""
        landed = self._by_message[0].get(issue, ())
        as_issue = [commit for commit in landed if not _OWN_SERIES.search(self._graph.commits[commit].message)]
        if landed or self._counts_issues_apart:
            return [member for commit in as_issue for member in self.with_members(commit)]
        return self.commits(issue)

    @cached_property
    def _counts_issues_apart(self) -> bool:
        """By the refs and the merges, since the address may be a mirror's."""
        merges = [self._graph.commits[commit] for landed in self._by_message[0].values() for commit in landed]
        is_usual = 2 * sum(bool(_OWN_SERIES.search(merge.message)) for merge in merges) > len(merges)
        return is_usual or bool(self._repository.run("for-each-ref", "--count=1", "refs/merge-requests"))

    def is_release(self, pull: list[str]) -> bool:
        """Does a pull request make a release, mostly of what other pull requests brought?"""
        commits = [self._graph.commits[commit] for commit in pull if commit in self._graph.commits]
        squashed = [commit for commit in commits if len(commit.parents) == 1 and _MERGED.match(commit.subject)]
        return 2 * len(squashed) > len(commits) and any(makes_release(commit.subject) for commit in commits)

    def with_members(self, commit: str) -> list[str]:
        """The commit and, for a merge of no more than a pull request's size, what it brought in."""
        first, *others = self._graph.commits[commit].parents or ("",)
        if not others:
            return [commit]
        listing = self._repository.run(
            "rev-list", "--no-merges", f"--max-count={LARGEST_PULL + 1}", *others, f"^{first}"
        )
        members = listing.decode().split()
        return [*reversed(members), commit] if len(members) <= LARGEST_PULL else []

    @cached_property
    def _by_message(self) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
        """By number: the commits that merge or squash it, and those that close it."""
        landed, closing = defaultdict(list), defaultdict(list)
        for commit in reversed(self._graph.commits.values()):
            if (subject := _MERGED.match(commit.subject)) and not commit.subject.startswith("Revert"):
                landed[subject[subject.lastindex or 0]].append(commit.id)
            for number in dict.fromkeys(_TRAILER.findall(commit.message)):
                landed[number].append(commit.id)
            for number in _CLOSES.findall(commit.message):
                closing[number].append(commit.id)
        return landed, closing

    def _pushed_with(self, head: str) -> list[str]:
        """A fast-forward leaves no mark of where the branch began: take the run of its author's commits."""
        graph = self._graph
        ends = {*self._repository.pull_heads.values(), *graph.tags.values()}
        run = [graph.commits[head]]
        while len(run[-1].parents) == 1 and (parent := graph.commits.get(run[-1].parents[0])):
            together = parent.author == run[0].author and abs(parent.committed - run[-1].committed) <= _ONE_PUSH_S
            if parent.id in ends or len(parent.parents) != 1 or not together or len(run) == LARGEST_PULL:
                break
            run.append(parent)
        return [commit.id for commit in reversed(run)]

    def _as_applied(self, head: str) -> list[str]:
        """A closed pull request may have been rebased or applied by hand."""
        limit = f"--max-count={LARGEST_PULL}"
        log = self._repository.run(
            "log", "--no-merges", "--reverse", limit, "--format=%H %at %s", head, "--not", *PUBLISHED
        )
        own = [line.split(" ", 2) for line in log.decode(errors="replace").split("\n")[:-1]]
        applied = []
        for _, authored, subject in own:
            later = [c for c in self._by_subject.get(subject.rstrip(". "), ()) if c.committed >= int(authored)]
            same = [c for c in later if c.authored == int(authored)]
            applied += [commit.id for commit in same or (later if len(later) == 1 and len(subject) > 20 else ())]
        return applied or [commit for commit, *_ in own]

    @cached_property
    def _by_subject(self) -> dict[str, list[Commit]]:
        commits = defaultdict(list)
        for commit in self._graph.commits.values():
            commits[commit.subject.rstrip(". ")].append(commit)
        return commits
