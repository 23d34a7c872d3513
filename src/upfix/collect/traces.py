"""Commits that are known only by their traces: a code review's address, or the header of a distribution's patch."""

import re
from collections import defaultdict
from functools import cached_property
from weakref import WeakKeyDictionary

from upfix.advisories.ids import ID
from upfix.advisories.links import Kind, read_link
from upfix.advisories.patch_files import PatchHeader
from upfix.git.graph import Commit, Graph, graph_of
from upfix.git.repository import Repository
from upfix.model import Link

_REVIEW_TRAILER = re.compile(r"^(?:Reviewed-on: *(\S+)|Change-Id: *(I[0-9a-f]{40}))", re.MULTILINE | re.IGNORECASE)
_PULL_NUMBER = re.compile(r"\(#\d+\)\s*$")
_SQUASHED_SUBJECT = re.compile(r"^\* (.+)", re.MULTILINE)
_FEWEST_WORDS = 5
"""A shorter subject, such as "Fix a memory leak", is found in many projects."""
SURE_ABBREVIATION = 10
"""A shorter id may be that of an unrelated commit in another project."""


class _Traces:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph

    def commits(self, link: Link) -> list[str]:
        if link.kind == Kind.REVIEW:
            return self._by_review.get(link.ref, [])
        return [link.ref] if link.ref in self._graph.commits else self._like(PatchHeader.of(link))

    def _like(self, header: PatchHeader) -> list[str]:
        """A patch is often taken from a pull request, which upstream then rebases or squashes."""
        words = _words(header.subject)
        namesakes = self._by_subject.get(words, []) if words else []
        if same := [commit.id for commit in namesakes if commit.authored == header.authored]:
            return same
        later = [commit for commit in namesakes if commit.committed >= header.authored]
        is_one_change = len({(commit.author, commit.authored) for commit in later}) == 1
        return [commit.id for commit in later] if is_one_change and len(words) >= _FEWEST_WORDS else []

    @cached_property
    def _by_review(self) -> dict[str, list[str]]:
        commits = defaultdict(list)
        for commit in reversed(self._graph.commits.values()):
            # A backport repeats the trailers of its original, above its own.
            for url, change_id in _REVIEW_TRAILER.findall(commit.message):
                commits[change_id or read_link(url).ref].append(commit.id)
        return dict(commits)

    @cached_property
    def _by_subject(self) -> dict[tuple[str, ...], list[Commit]]:
        """Also by those of the commits that a forge squashed into it, which it lists."""
        commits = defaultdict(list)
        for commit in reversed(self._graph.commits.values()):
            title = " ".join(commit.message.strip().partition("\n\n")[0].split())
            squashed = _SQUASHED_SUBJECT.findall(commit.message) if _PULL_NUMBER.search(title) else []
            for words in set(map(_words, (title, commit.subject, *squashed))) if len(commit.parents) == 1 else ():
                commits[words].append(commit)
        return dict(commits)


_TRACES: WeakKeyDictionary[Repository, _Traces] = WeakKeyDictionary()


def traced_commits(repository: Repository, link: Link) -> list[str]:
    """The commits that a link of the `TRACED_KINDS` stands for: the published ones, or else one that the clone has."""
    if repository not in _TRACES:
        _TRACES[repository] = _Traces(graph_of(repository))
    if published := _TRACES[repository].commits(link):
        return published
    is_sure = link.kind == Kind.PATCH and len(link.ref) >= SURE_ABBREVIATION
    return [commit] if is_sure and (commit := repository.find(link.ref)) else []


def _words(subject: str) -> tuple[str, ...]:
    """Without what a packager or a forge adds: the advisory's id, and the pull request's number."""
    return tuple(re.findall(r"\w+", ID.sub("", _PULL_NUMBER.sub("", subject)).lower()))
