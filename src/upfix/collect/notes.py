"""An upstream's changelogs, on all of its branches, and the commits that wrote each id into them."""

import math
import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache, cached_property, partial
from typing import NamedTuple, Self

from upfix.advisories.ids import ID, ID_HINT, database_of, ids_in, may_name_id
from upfix.advisories.links import read_link
from upfix.collect.changelog import Entry, entries, is_changelog
from upfix.collect.mentions import Meaning, meanings
from upfix.collect.references import URL, References, references
from upfix.git.graph import DAY, Commit, graph_of
from upfix.git.releases import new_in, release_range, tag_of
from upfix.git.repository import PUBLISHED, Repository
from upfix.git.urls import upstream_name

_MOST_BRANCHES = 40
_OPENING_WORDS = 10
_SHORTEST_OPENING = 30
_ROOM_FOR_HEADINGS = 100
_LONGEST_RELEASE_CYCLE = 550 * DAY
_UNIQUE_NUMBER_DIGITS = 6
_HINT = re.compile(rb"(?im)^\d+ blob (\w+)\t((?:[^/\n]*/){0,3}[\d_-]*(?:change|news|history|release|whatsnew).*)$")


class _Edit(NamedTuple):
    """What one commit did to the changelogs, with all spacing made single."""

    commit: str
    added: str
    removed: str

    @classmethod
    def of(cls, patch: str) -> Self:
        sides = (re.findall(rf"(?m)^[{sign}](?![{sign}]{{2}} )(.*)", patch) for sign in "+-")
        return cls(patch[:40], *(" ".join(" ".join(lines).split()) for lines in sides))

    @property
    def new_ids(self) -> set[str]:
        return set(ids_in(self.added)) - set(ids_in(self.removed))


def _adds_only(edit: _Edit, name: str) -> bool:
    return {other for other in edit.new_ids if database_of(other) == database_of(name)} == {name}


class Notes:
    def __init__(self, repository: Repository, upstream: str) -> None:
        self._repository = repository
        self._upstream = upstream
        self._graph = graph_of(repository)
        self._new_in = cache(partial(new_in, repository))
        self._edits_for = cache(self._read_edits_for)

    @cached_property
    def by_id(self) -> dict[str, list[tuple[Entry, Meaning]]]:
        self._repository.prefetch(self._changelogs)
        found: dict[Entry, None] = {}
        for blob, path in self._changelogs.items():
            text = self._repository.read_blob(blob, path).decode("utf-8-sig", errors="replace")
            if may_name_id(text):
                found |= dict.fromkeys(entries(text, path))
        by_id = defaultdict(list)
        for entry in found:
            for name, meaning in meanings(entry.text).items():
                by_id[name].append((entry, meaning))
        return dict(by_id)

    @cached_property
    def _own_names(self) -> set[str]:
        """The upstream's name, and the one that its changelog links most: it may have been renamed, or be a path."""
        urls = (url for listed in self.by_id.values() for entry, _ in listed for url in URL.findall(entry.text))
        linked = Counter(upstream_name(link.upstream) for link in map(read_link, urls) if link.upstream)
        project = self._upstream.rpartition("/")[2].lower()
        is_path = "://" not in self._upstream
        return {self._upstream, *(name for name, _ in linked.most_common(1) if is_path or name.endswith(f"/{project}"))}

    @cached_property
    def written_by(self) -> dict[str, list[_Edit]]:
        """For each id, the edits that added it to a changelog, oldest first."""
        written = defaultdict(list)
        for edit in self._edits(self._places, [*PUBLISHED, f"-G{ID_HINT}"]):
            for name in edit.new_ids:
                written[name].append(edit)
        return dict(written)

    def fixing(self, name: str) -> list[Entry]:
        return [entry for entry, meaning in self.by_id.get(name, ()) if meaning is Meaning.FIXES]

    def references(self, entry: Entry) -> References:
        return references(f"{entry.numbers} {entry.text}", self._own_names)

    def tag(self, entry: Entry) -> str | None:
        return tag_of(self._graph, entry.version)

    def released(self, entry: Entry) -> int | None:
        return self._graph.commits[self._graph.tags[tag]].committed if (tag := self.tag(entry)) else None

    def new_in(self, entry: Entry) -> list[str]:
        """The commits that the entry's release added to the one before."""
        return self._new_in(tag) if (tag := self.tag(entry)) else []

    def is_timely(self, name: str, entry: Entry, number: str, commit: Commit) -> bool:
        """A number from an older tracker may equal that of an unrelated pull request, years before or after."""
        if released := self.released(entry):
            times, slack = [released], DAY
        else:
            times = [self._graph.commits[edit.commit].committed for edit in self.written_by.get(name, ())]
            slack = 90 * DAY
        lead = math.inf if len(number) >= _UNIQUE_NUMBER_DIGITS else _LONGEST_RELEASE_CYCLE
        return not times or any(time - lead <= commit.committed <= time + slack for time in times)

    def author_of(self, name: str, entry: Entry) -> str | None:
        """The commit that first wrote the entry, and little else: perhaps without its id, or as a file of its own."""
        between_ids = ID.sub("\0", entry.text).split("\0")
        pieces = (" ".join(piece.split()[:_OPENING_WORDS]).strip(" .,:-()[]") for piece in between_ids)
        opening = next((piece for piece in pieces if len(piece) >= _SHORTEST_OPENING), "")
        edits = self._edits_for(self.tag(entry)) if opening else ()
        first = next((edit for edit in edits if opening in edit.added), None)
        if first is None:
            first = next((edit for edit in self.written_by.get(name, [])[:1] if _adds_only(edit, name)), None)
        return first.commit if first and len(first.added) <= 2 * len(entry.text) + _ROOM_FOR_HEADINGS else None

    def _read_edits_for(self, tag: str | None) -> list[_Edit]:
        """Those of a release. Where that is unknown, every new fragment."""
        if tag:
            return self._edits(self._places, release_range(self._graph, tag))
        folders = [place for place in self._places if place not in self._changelogs.values()]
        return self._edits(folders, [*PUBLISHED, "--diff-filter=A"])

    @cached_property
    def _places(self) -> list[str]:
        """The changelogs, and the folders of their fragments."""
        return sorted({re.sub(r"(?i)((?:change|news)[^/]*)/.*", r"\1", path) for path in self._changelogs.values()})

    def _edits(self, paths: list[str], selection: Sequence[str]) -> list[_Edit]:
        """Each selected commit's change of these paths, oldest first."""
        if not paths:
            return []
        log = ("log", "--no-merges", "--no-renames", "--reverse", "--format=%x00%H")
        if self._repository.is_partial:
            revisions = (option for option in selection if not option.startswith("-G"))  # which would read the blobs
            raw = self._repository.run(*log, *revisions, "--raw", "--no-abbrev", "--", *paths).decode(errors="replace")
            blobs = set(re.findall(r"(?<= )[0-9a-f]{40}(?= )", raw)) - {"0" * 40}
            self._repository.prefetch(blobs)
            if lacking := sorted(blob for blob in blobs if blob not in self._repository.objects):
                raise self._repository.missing_content(lacking[0], "an earlier version of the changelog")
        patches = self._repository.run(*log, "-U0", "--no-ext-diff", "--no-textconv", *selection, "--", *paths)
        found = patches.decode(errors="replace").split("\0")[1:]
        return [_Edit.of(patch) for patch in found if patch[:40] in self._graph.commits]

    @cached_property
    def _changelogs(self) -> dict[str, str]:
        """The path of each distinct changelog on the default branch and the newest others, by blob."""
        graph = self._graph
        tips = list(graph.branches.values()) or list(graph.commits)[:1]
        newest = sorted(tips[1:], key=lambda tip: -graph.commits[tip].committed)[:_MOST_BRANCHES]
        found: dict[str, str] = {}
        for tip in dict.fromkeys([*tips[:1], *newest]):
            listing = self._repository.run("ls-tree", "-r", "-z", tip).replace(b"\0", b"\n")
            paths = {blob.decode(): os.fsdecode(path) for blob, path in _HINT.findall(listing)}
            found |= {blob: path for blob, path in paths.items() if is_changelog(path)}
        return found
