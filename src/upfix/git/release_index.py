"""Reads a clone's releases. Which file each has is read from trees alone, so that a clone without blobs will do."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise

import pygit2

from upfix.advisories.versions import parse_version, version_of_tag
from upfix.git.manifests import packages_of
from upfix.git.releases import makes_release
from upfix.git.repository import EMPTY_TREE, PUBLISHED, Repository
from upfix.releases import CHANGE, Releases, Tag

_DIFFERENCE = re.compile(rb"\w{40} \w{40}\n|:\d+ \d+ \w+ (\w{16})\w+ \w\0([^\0]+)\0")
_CHANGELOG = re.compile(rb"(change(s|log)|history|news|release[-_]?notes)(\.\w+)?", re.IGNORECASE)
_VERSION = r"(?<![\w.])v?(\d+\.\d+(?:[.-]?\w+)*)"
_HEADING = re.compile(rf"(?im)^[#=* \t\[]*(?:version |release )?{_VERSION}")


def read_releases(repository: Repository, commits: Collection[str], known: Releases) -> Releases:
    """With the holders of `commits`. What is `known` of the same state of the clone is not read again."""
    if known.refs != repository.state:
        tags = tags_of(repository)
        commits = {*commits, *known.holders}
        files = known.files if known.tags == tags else _files(repository, tags)
        untagged = _untagged(repository, tags)
        known = Releases(tags, packages_of(repository), {}, untagged, files, repository.state)
    if not (wanted := set(commits).difference(known.holders)):
        return known
    listing = repository.run("rev-list", "--parents", "--topo-order", "--tags").decode().splitlines()
    return replace(known, holders=known.holders | holders_of(repository, known.tags, wanted, map(str.split, listing)))


def tags_of(repository: Repository) -> tuple[Tag, ...]:
    """Those that name a version, the lowest first."""
    return _tags_at(repository.objects, repository.state)


@lru_cache(maxsize=4)
def _tags_at(objects: pygit2.Repository, state: str) -> tuple[Tag, ...]:
    found = []
    for ref in objects.raw_listall_references():
        name = ref.decode(errors="replace").removeprefix("refs/tags/")
        if ref.startswith(b"refs/tags/") and ref.isascii() and (version := version_of_tag(name)):
            target = objects.references[ref.decode()].peel()
            if isinstance(target, pygit2.Commit):
                found.append((version, len(name), Tag(name, str(target.id), target.commit_time)))
    return tuple(tag for *_, tag in sorted(found))


def holders_of(
    repository: Repository, tags: Sequence[Tag], commits: Collection[str], parents: Iterable[Sequence[str]]
) -> dict[str, bytes | None]:
    """In the form of `Releases.holders`. `parents` has each commit with its parents, children first."""
    held: defaultdict[str, int] = defaultdict(int)
    for position, tag in enumerate(tags):
        held[tag.commit] |= 1 << position
    for commit, *others in parents if commits else ():
        for parent in others:
            held[parent] = held[parent] | held[commit] if parent in held else held[commit]
    found = {name: repository.find(name) for name in commits}
    return {name: held[commit].to_bytes(len(tags) // 8 + 1) if commit else None for name, commit in found.items()}


def _files(repository: Repository, tags: Sequence[Tag]) -> dict[bytes, bytes]:
    trees = [EMPTY_TREE, *(str(repository.commit(tag.commit).tree_id) for tag in tags)]
    pairs = "".join(f"{before} {after}\n" for before, after in pairwise(trees))
    listing = repository.run("diff-tree", "--stdin", "-r", "-z", "--no-renames", stdin=pairs.encode())
    files: defaultdict[bytes, bytearray] = defaultdict(bytearray)
    position = -1
    for blob, path in map(re.Match.groups, _DIFFERENCE.finditer(listing)):
        if path:
            files[path] += CHANGE.pack(position, bytes.fromhex(blob.decode()))
        else:  # git repeats each pair of trees before its differences
            position += 1
    return {path: bytes(changes) for path, changes in files.items()}


def _untagged(repository: Repository, tags: Sequence[Tag]) -> tuple[str, ...]:
    subjects = repository.run("log", *PUBLISHED, "--format=%s").decode(errors="replace").splitlines()
    of_dependencies = re.compile(r"\b(deps|from|dependenc\w+)\b")
    own = (subject for subject in filter(makes_release, subjects) if not of_dependencies.search(subject))
    names = {name for subject in own for name in re.findall(_VERSION, subject)}
    names.update(name for text in _changelogs(repository) for name in _HEADING.findall(text))
    tagged = {None, *(version_of_tag(tag.name) for tag in tags)}
    return tuple(sorted(name for name in names if parse_version(name) not in tagged))


def _changelogs(repository: Repository) -> Iterator[str]:
    tip = repository.find(repository.default_branch)
    entries = repository.commit(tip).tree if tip else ()
    blobs = [str(entry.id) for entry in entries if _CHANGELOG.fullmatch(entry.raw_name or b"")]
    repository.prefetch(blobs)
    return ((repository.blob(blob) or b"").decode(errors="replace") for blob in blobs)
