"""The history of single files, followed through renames."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from functools import lru_cache
from pathlib import PurePosixPath
from typing import NamedTuple

import pygit2

from upfix.code.fingerprint import RunningFingerprint, fingerprint, pieces_of, telling
from upfix.code.languages import Language, is_binary, language_of
from upfix.code.paths import is_ancillary
from upfix.errors import GitError, MissingContentError
from upfix.git.repository import PUBLISHED, Repository, printable
from upfix.git.trees import Entry
from upfix.history import FileHistory, Version, pack_statements

_RAW = ("--raw", "--no-abbrev", "--no-renames", "-z", "--format=%x01%H %s")
_UNWALKABLE = re.compile(r"\n|^/|(^|/)\.\.(/|$)")
_FILE_ENTRY = re.compile(rb"100(\d+) blob (\w+)\t([^\0]+)\0")
_FEW_PATHS = 8
_RENAME_ROUNDS = 6
_RENAME_CANDIDATES = 40
_RENAME_SIMILARITY = 0.4


class _Row(NamedTuple):
    """What one commit did to one path. `blob` is None where it deleted the file."""

    commit: str
    subject: str
    path: str
    blob: str | None
    parents: tuple[str, ...]

    @property
    def name(self) -> str:
        return posixpath.basename(self.path)

    @property
    def content(self) -> str:
        """The blob that was written or deleted."""
        return self.blob or self.parents[0]


def paths_at(repository: Repository, commit: str) -> list[bytes]:
    return repository.run("ls-tree", "-rz", "--name-only", commit).split(b"\0")[:-1]


def files_at(repository: Repository, commit: str) -> dict[str, Entry]:
    """The regular files, by path."""
    entries = _FILE_ENTRY.findall(repository.run("ls-tree", "-rz", commit))
    return {os.fsdecode(name): Entry(blob.decode(), mode == b"755") for mode, blob, name in entries}


def blob_at(repository: Repository, commit: str, path: str) -> str | None:
    return _entry(repository.commit(commit).tree, path)


def files_with_words(repository: Repository, commit: str, words: Collection[bytes]) -> list[str]:
    """The commit's shipped text files that hold one of `words`, and those that cannot be read, since they may."""
    blobs = {path: entry.blob for path, entry in files_at(repository, commit).items() if not is_ancillary(path)}
    repository.prefetch(blobs.values())
    whole_word = re.compile(rb"(?<!\w)(?:%b)(?!\w)" % b"|".join(map(re.escape, words)))
    found = []
    for path, blob in blobs.items():
        if (content := repository.blob(blob)) is None:
            if language_of(path).grammar:
                found.append(path)
        elif any(word in content for word in words) and not is_binary(content) and whole_word.search(content):
            found.append(path)
    return found


def releases(repository: Repository) -> dict[str, pygit2.Tree]:
    """The tags that have a number in their name, oldest first."""
    commits = {}
    for name in repository.objects.raw_listall_references():
        if name.startswith(b"refs/tags/") and re.search(rb"\d", name) and name.isascii():
            target = repository.objects.references[name.decode()].peel()
            if isinstance(target, pygit2.Commit):
                commits[name.decode().removeprefix("refs/tags/")] = target
    return {name: commit.tree for name, commit in sorted(commits.items(), key=lambda item: item[1].commit_time)}


class HistoryReader:
    """Walks the repository once for all `paths`, and once more for each round of renames.

    A history is read whole or not at all: with a version or a rename left out, it would tell of code that never was.
    """

    def __init__(self, repository: Repository, paths: Collection[str], commits: Collection[str]) -> None:
        self._repository = repository
        self._rows: defaultdict[str, list[_Row]] = defaultdict(list)
        self._renames: defaultdict[str, set[str]] = defaultdict(set)
        self._renamed_from: dict[tuple[str, str], str] = {}
        self._unknown_renames: dict[str, GitError] = {}
        """By path: why it cannot be told whether the file came from, or went to, another."""
        self.releases = releases(repository)
        self._commits = commits
        self._changed: dict[str, list[_Row]] = {}
        self._walked: set[str] = set()
        pending, seen = set(paths), set(paths)
        for _ in range(_RENAME_ROUNDS):
            self._walk(pending, by_folder=len(paths) > _FEW_PATHS)
            self._follow_renames(
                [row for path in sorted(pending) for row in self._rows[path] if not (row.blob and row.parents)]
            )
            if not (pending := set(self._renames) - seen):
                break
            seen |= pending

    def _walk(self, paths: Collection[str], *, by_folder: bool) -> None:
        """Git matches a few folders much faster than many files, and a file's other names are often beside it."""
        unread = [path for path in paths if not self._was_walked(path) and not _UNWALKABLE.search(path)]
        if not (limits := {(by_folder and posixpath.dirname(path)) or path for path in unread}):
            return
        request = os.fsencode("\n".join([*self._commits, "--", *limits, ""]))
        walk = ("--full-history", "-c", "--root", "--topo-order", "--reverse", "--ignore-missing", "--stdin")
        rows: defaultdict[str, list[_Row]] = defaultdict(list)
        for row in _parse(self._repository.run("log", *PUBLISHED, *_RAW, *walk, stdin=request)):
            rows[row.path].append(row)
        self._rows.update(rows)
        self._walked |= limits

    def _was_walked(self, path: str) -> bool:
        return not self._walked.isdisjoint([path, *map(str, PurePosixPath(path).parents)])

    def prefetch(self, paths: Collection[str]) -> None:
        """Get all that `history` reads for these paths in one batch."""
        if self._repository.is_partial:
            lineages = [rows for rows in map(self._lineage, paths) if rows]
            versions = [row.blob for rows in lineages for row in rows]
            sources = [row for rows in lineages for row in self._possible_sources(rows[0])]
            versions += [blob for row in sources for blob in (row.parents[0], row.blob)]
            self._repository.prefetch(filter(None, versions))

    def require_whole(self, path: str) -> None:
        """Raise unless the clone shows every version and every name that the file has had."""
        for name in self._names(path):
            if error := self._unknown_renames.get(name):
                raise error
        if self._repository.shallow_ends:
            rows = [row for name in self._names(path) for row in self._rows[name]]
            if not rows or any(row.commit in self._repository.shallow_ends for row in rows):
                reason = f"a shallow clone lacks the history of {printable(path)} (run git fetch --unshallow there)"
                raise GitError(reason, self._repository.path)

    def blobs(self, path: str) -> list[str]:
        return [row.blob for row in self._lineage(path) if row.blob]

    def history(self, path: str, keep: Callable[[str, bytes], None]) -> FileHistory:
        """`keep` is given the content of each version. Raises where one cannot be had."""
        self.require_whole(path)
        rows = self._lineage(path)
        positions = {row.blob: position for position, row in enumerate(rows) if row.blob}
        self._repository.prefetch(positions)
        language = language_of(path)
        running = RunningFingerprint(language)

        @lru_cache(maxsize=16)
        def pieces(blob: str) -> set[bytes]:
            keep(blob, content := self._repository.read_blob(blob, path))
            return pieces_of(content)

        versions: list[Version] = []
        for (blob, position), row in zip(positions.items(), rows, strict=True):
            parents = tuple(positions[parent] for parent in row.parents if parent in positions)
            base = max((parent for parent in parents if parent < position), default=-1)
            if base != position - 1:
                running.move_to(pieces(versions[base].blob) if base >= 0 else set())
            difference = map(pack_statements, running.move_to(pieces(blob)))
            versions.append(Version(blob, row.commit, row.subject, parents, base, *difference))
        sources = self._sources(rows[0], telling(self._statements(versions[0].blob, path, language))) if rows else []
        names, split_from = (tuple(map(os.fsencode, paths)) for paths in (self._names(path), sources))
        return FileHistory(names, tuple(versions), self.released(path), split_from)

    def released(self, path: str) -> dict[str, int]:
        """The position of the file's version in each release."""
        positions = {blob: position for position, blob in enumerate(self.blobs(path))}
        names = self._names(path)
        found = {tag: next(filter(None, (_entry(t, name) for name in names)), "") for tag, t in self.releases.items()}
        return {tag: positions[blob] for tag, blob in found.items() if blob in positions}

    def _sources(self, birth: _Row, statements: set[bytes]) -> list[str]:
        """The files that lost many of a new file's statements in the commit that made it."""
        language = language_of(birth.path)
        rows = self._possible_sources(birth)
        self._repository.prefetch(blob for row in rows for blob in (row.parents[0], row.blob) if blob)

        def lost(row: _Row) -> set[bytes]:
            try:
                before = statements & self._statements(row.parents[0], row.path, language)
                return before - self._statements(row.blob, row.path, language) if row.blob else before
            except MissingContentError:  # to take it for a source costs only a look into the tree's copy of it
                return statements

        return [row.path for row in rows if len(lost(row)) >= min(3, len(statements))]

    def _possible_sources(self, birth: _Row) -> list[_Row]:
        if birth.commit not in self._changed:
            raw = self._repository.run("diff-tree", "-r", "--diff-filter=MD", *_RAW, birth.commit)
            self._changed[birth.commit] = [row for row in _parse(raw) if row.parents]
        language = language_of(birth.path)
        return [row for row in self._changed[birth.commit] if language_of(row.path) is language][:_RENAME_CANDIDATES]

    def _statements(self, blob: str, path: str, language: Language) -> set[bytes]:
        """Of a file that code may have moved from or to. One that is too large to read is ruled out."""
        if blob in self._repository.objects and not self._repository.has_blob(blob):
            return set()
        return fingerprint(self._repository.read_blob(blob, path), language)

    def _names(self, path: str) -> list[str]:
        names = [path]
        for name in names:
            names += sorted(self._renames.get(name, set()).difference(names))
        return names

    def _lineage(self, path: str) -> list[_Row]:
        """One row for each distinct content, after those that it was first made from."""
        first: dict[str, _Row] = {}
        origins: dict[str, tuple[str, ...]] = {}
        for row in (row for name in self._names(path) for row in self._rows[name]):
            if row.blob:
                source = self._renamed_from.get((row.commit, row.path))
                parents = tuple(p for p in (*row.parents, source) if p and p != row.blob)
                if not origins.get(row.blob) and (row.blob not in first or first[row.blob].path != row.path):
                    origins[row.blob] = parents
                known = first.get(row.blob, row._replace(parents=()))
                first[row.blob] = known._replace(parents=tuple(dict.fromkeys(known.parents + parents)))
        ordered: dict[str, _Row] = {}
        entered: set[str] = set()
        pending = list(reversed(first))
        while pending:
            if (blob := pending[-1]) in entered:
                ordered.setdefault(blob, first[pending.pop()])
            else:
                entered.add(blob)
                pending += [parent for parent in origins[blob] if parent in first and parent not in entered]
        return list(ordered.values())

    def _follow_renames(self, ends: list[_Row]) -> None:
        """Pair each added or deleted file with its like among those that the same commit deleted or added."""
        if not ends:
            return
        request = "".join(f"{commit}\n" for commit in dict.fromkeys(row.commit for row in ends)).encode()
        by_commit: defaultdict[str, list[_Row]] = defaultdict(list)
        for row in _parse(self._repository.run("diff-tree", "--stdin", "-r", "--diff-filter=AD", *_RAW, stdin=request)):
            by_commit[row.commit].append(row)

        def partner(end: _Row) -> _Row | None:
            try:
                return self._most_alike(end, by_commit[end.commit])
            except GitError as error:
                self._unknown_renames[end.path] = error
                return None

        for end, other in zip(ends, self._repository.map(partner, ends), strict=True):
            if other:
                added, deleted = (end, other) if end.blob else (other, end)
                self._renamed_from[added.commit, added.path] = deleted.parents[0]
                self._renames[end.path].add(other.path)
                self._renames[other.path].add(end.path)

    def _most_alike(self, row: _Row, changes: list[_Row]) -> _Row | None:
        """Among the files that a commit added and deleted. Raises where it can only be one that cannot be read."""
        language = language_of(row.path)
        others = [other for other in changes if bool(other.blob) != bool(row.blob)]
        others.sort(key=lambda other: other.name != row.name)
        if same := [other for other in others if other.content == row.content]:
            return same[0]
        others = [other for other in others if language_of(other.path).comments == language.comments]
        others = others[:_RENAME_CANDIDATES]
        namesakes = [other for other in others if other.name == row.name]
        for candidates in filter(None, (namesakes, others)):  # most moves keep the name, and need no other file read
            self._repository.prefetch(one.content for one in (row, *candidates))
            own = self._statements(row.content, row.path, language)
            shares = {}
            for other in (other for other in candidates if other.content in self._repository.objects):
                theirs = self._statements(other.content, other.path, language)
                shares[other] = len(own & theirs) / max(len(own), len(theirs), 5)
            if max(shares.values(), default=0) >= _RENAME_SIMILARITY:
                return max(shares, key=shares.__getitem__)
            for other in candidates:
                if other not in shares and not _has_own_partner(other, changes, besides=row):
                    raise self._repository.missing_content(other.content, other.path)
        return None


def _has_own_partner(row: _Row, changes: list[_Row], *, besides: _Row) -> bool:
    """Did the commit plainly move this file, since it kept its content or its name?"""
    others = (other for other in changes if bool(other.blob) != bool(row.blob) and other != besides)
    return any(other.content == row.content or other.name == row.name != besides.name for other in others)


def _entry(tree: pygit2.Tree, path: str) -> str | None:
    try:
        return str(tree[path].id)
    except KeyError:
        return None


def _parse(raw: bytes) -> Iterator[_Row]:
    """Reads `--raw -z` rows: a colon and a mode for each parent, the new mode, the blobs likewise, then the path."""
    fields = iter(raw.split(b"\0"))
    commit = subject = ""
    for field in fields:
        if (field := field.lstrip(b"\n")).startswith(b"\x01"):
            commit, _, subject = field[1:].decode(errors="replace").partition(" ")
        elif field.startswith(b":"):
            words = field.lstrip(b":").decode().split()
            sides = len(words) // 2
            *parents, blob = (b if m.startswith("100") else None for m, b in zip(words, words[sides:-1], strict=False))
            path = os.fsdecode(next(fields))
            if blob or any(parents):
                yield _Row(commit, subject, path, blob, tuple(filter(None, parents)))
