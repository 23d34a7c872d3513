"""An upstream's changelogs, on all of its branches, and the commits that wrote each CVE into them."""

import os
import re
from collections import Counter, defaultdict
from functools import cached_property

from upfix.advisories.links import read_link
from upfix.collect.changelog import Entry, entries, is_changelog
from upfix.collect.mentions import Meaning, cves_in, meanings
from upfix.collect.references import URL
from upfix.errors import GitError
from upfix.git.graph import graph_of
from upfix.git.repository import PUBLISHED, Repository
from upfix.git.urls import upstream_name

_MOST_BRANCHES = 40
_OPENING_WORDS = 10
_HINT = re.compile(rb"(?im)^\d+ blob (\w+)\t((?:[^/\n]*/){0,3}[\d_-]*(?:change|news|history|release|whatsnew).*)$")


class Notes:
    def __init__(self, repository: Repository, upstream: str) -> None:
        self._repository = repository
        self._upstream = upstream

    @cached_property
    def by_cve(self) -> dict[str, list[tuple[Entry, Meaning]]]:
        self._repository.prefetch(self._changelogs)
        found: dict[Entry, None] = {}
        for blob, path in self._changelogs.items():
            if (content := self._repository.blob(blob)) is None:
                raise GitError(f"{self._repository.path} lacks the content of {path}: is it a partial clone?")
            if b"cve" in content.lower():
                found |= dict.fromkeys(entries(content.decode("utf-8-sig", errors="replace")))
        by_cve = defaultdict(list)
        for entry in found:
            for cve, meaning in meanings(entry.text).items():
                by_cve[cve].append((entry, meaning))
        return dict(by_cve)

    @cached_property
    def own_names(self) -> set[str]:
        """The upstream's name, and the one that its changelog links most: it may have been renamed, or be a path."""
        urls = (url for listed in self.by_cve.values() for entry, _ in listed for url in URL.findall(entry.text))
        linked = Counter(upstream_name(link.upstream) for link in map(read_link, urls) if link.upstream)
        project = self._upstream.rpartition("/")[2].lower()
        is_path = "://" not in self._upstream
        return {self._upstream, *(name for name, _ in linked.most_common(1) if is_path or name.endswith(f"/{project}"))}

    @cached_property
    def written_by(self) -> dict[str, list[tuple[str, int]]]:
        """For each CVE, oldest first: the commits that added it to a changelog, and how many CVEs each added."""
        written = defaultdict(list)
        for commit, patch in self._patches(self._places, "-SCVE-"):
            added, removed = ("\n".join(re.findall(rf"(?m)^[{sign}].*CVE-.*", patch)) for sign in "+-")
            new = set(cves_in(added)) - set(cves_in(removed))
            for cve in new:
                written[cve].append((commit, len(new)))
        return dict(written)

    def fragment_author(self, entry: Entry) -> str | None:
        """The commit that added the entry as a file of its own, which a release later joined into the changelog."""
        opening = " ".join(entry.text.split()[:_OPENING_WORDS])
        return next((commit for commit, text in self._fragments if opening in text and len(opening) > 30), None)

    @cached_property
    def _fragments(self) -> list[tuple[str, str]]:
        folders = [place for place in self._places if place not in self._changelogs.values()]
        added = (
            (commit, patch) for commit, patch in self._patches(folders, "--diff-filter=A") if patch.count("\n+++ ") == 1
        )
        return [(commit, " ".join(patch.replace("\n+", " ").split())) for commit, patch in added]

    @cached_property
    def _places(self) -> list[str]:
        """The changelogs, and the folders of their fragments."""
        return sorted({re.sub(r"(?i)((?:change|news)[^/]*)/.*", r"\1", path) for path in self._changelogs.values()})

    def _patches(self, paths: list[str], selection: str) -> list[tuple[str, str]]:
        """Each selected commit's change of these paths, oldest first."""
        if not paths:
            return []
        log = ("log", *PUBLISHED, "--no-merges", "--no-renames", "--reverse", "--format=%x00%H")
        try:
            if self._repository.is_partial:
                raw = self._repository.run(*log, "--raw", "--no-abbrev", "--", *paths).decode(errors="replace")
                self._repository.prefetch(set(re.findall(r"(?<= )[0-9a-f]{40}(?= )", raw)) - {"0" * 40})
            patches = self._repository.run(*log, "-U0", "--no-ext-diff", "--no-textconv", selection, "--", *paths)
        except GitError:
            return []  # a partial clone, offline: the CVEs that only this would place stay gaps
        found = ((patch[:40], patch[40:]) for patch in patches.decode(errors="replace").split("\0")[1:])
        return [(commit, patch) for commit, patch in found if commit in graph_of(self._repository).commits]

    @cached_property
    def _changelogs(self) -> dict[str, str]:
        """The path of each distinct changelog on the default branch and the newest others, by blob."""
        graph = graph_of(self._repository)
        tips = list(graph.branches.values()) or list(graph.commits)[:1]
        newest = sorted(tips[1:], key=lambda tip: -graph.commits[tip].committed)[:_MOST_BRANCHES]
        found: dict[str, str] = {}
        for tip in dict.fromkeys([*tips[:1], *newest]):
            listing = self._repository.run("ls-tree", "-r", "-z", tip).replace(b"\0", b"\n")
            paths = {blob.decode(): os.fsdecode(path) for blob, path in _HINT.findall(listing)}
            found |= {blob: path for blob, path in paths.items() if is_changelog(path)}
        return found
