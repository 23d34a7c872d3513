"""Dates a copy by all of its files: by their blob ids, and where those do not tell, by their statements."""

import posixpath
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from os import fsdecode, fsencode

from upfix.advisories.ranges import commits_named
from upfix.advisories.versions import version_of_tag
from upfix.code.paths import is_code, is_third_party
from upfix.history import FileHistory, blob_id
from upfix.model import Fix
from upfix.releases import Releases
from upfix.scan.copies.match import HALF
from upfix.scan.judge import Judge
from upfix.scan.tree import Tree
from upfix.scan.versions import statement_hashes

_MOST_HISTORIES = 8
"""Of the edited files that no fix changes, so many are compared with upstream's versions. Each takes a history."""
_SMALLEST_FILE = 100
"""In bytes. Smaller ones, such as an empty `__init__.py`, are the same in many projects."""


@dataclass(frozen=True, slots=True)
class Dating:
    releases: Releases
    nearest: tuple[str, ...] = ()
    """The releases that the copy fits best, and equally well, lowest first."""
    also: tuple[str, ...] = ()
    """Those that some of its code is from instead. The copy may lie anywhere between these and `nearest`."""
    pristine: frozenset[str] = frozenset()
    """The tree's files that are just as in the nearest releases, line ends aside."""

    @property
    def span(self) -> tuple[str, ...]:
        return (*self.nearest, *self.also)

    @property
    def label(self) -> str:
        return span_label(self.nearest)

    def among(self, tags: Collection[str]) -> "Dating":
        """With only these of the nearest releases, if any is one of them."""
        return replace(self, nearest=tuple(tag for tag in self.nearest if tag in tags) or self.nearest)


def span_label(tags: Sequence[str]) -> str:
    """The first and the last, unless they are one version."""
    ends = {version_of_tag(tag) or tag: tag for tag in (*tags[-1:], *tags[:1])}
    return " to ".join(reversed(ends.values()))


def date_copy(judge: Judge, upstream: str, fixes: Iterable[Fix] = ()) -> Dating:
    """Each file votes for the releases that have it. The edited ones break a tie."""
    releases = judge.archive.release_index(upstream, commits_of(fixes, upstream))
    paths = _upstream_paths(judge, releases)
    votes = {path: releases.with_file(names, blob_ids(judge.tree, path)) for path, names in paths.items()}
    code = [path for path in votes if is_code(path)]
    if whole := _as_part(judge, upstream, releases, [votes[path] for path in code]):
        return replace(whole, pristine=whole.pristine.union(code))
    has_vote = any(votes[path] and is_sizeable(judge.tree, path) for path in code)
    candidates = releases.names(most_voted(votes.values())) if has_vote else list(releases.by_name)
    edited = list(_edited_files(judge, upstream, {path: paths[path] for path in code if not votes[path]}))
    nearest = _nearest(candidates or judge.archive.releases(upstream), edited, is_tie=has_vote)
    ours = releases.bits(nearest)
    others = (votes[path] for path in code if ours and votes[path] and not votes[path] & ours)
    also = [tag for bits in others for tag in releases.names(_closest(bits, ours))]
    also += [tag for file in edited for tag in file.other_release(nearest)]
    pristine = frozenset(path for path, bits in votes.items() if ours and bits & ours == ours)
    return Dating(releases, tuple(nearest), tuple(dict.fromkeys(also)), pristine)


def commits_of(fixes: Iterable[Fix], upstream: str) -> set[str]:
    """Those of which the release witness asks which releases hold them."""
    own = [fix for fix in fixes if upstream in fix.upstreams]
    patches = {patch.commit for fix in own for patch in fix.patches if patch.upstream == upstream}
    return patches.union(*(commits_named(fix.advisory) for fix in own))


def _as_part(judge: Judge, upstream: str, releases: Releases, votes: list[int]) -> Dating | None:
    """The date of a copy around this one, where this is only its bundle or look-alike, as its release has it."""
    for other in judge.copy.others if votes and all(votes) else ():
        if not other.label and other.holds(f"{judge.root}/"):
            whole = date_copy(replace(judge, copy=other), upstream)
            if (bits := releases.bits(whole.nearest)) and all(vote & bits == bits for vote in votes):
                return replace(whole, releases=releases)
    return None


def _upstream_paths(judge: Judge, releases: Releases) -> dict[str, list[bytes]]:
    """For each of the copy's files, the paths at which a release may have it."""
    copy = judge.copy
    paths = {}
    for path in () if copy.label else _without_neighbours(judge, releases):
        if (names := releases.paths_by_name.get(fsencode(posixpath.basename(path)))) and copy.may_own(path):
            paths[path] = names
    for name, path in copy.files.items():
        former = judge.histories[name].paths if name in judge.histories else ()
        paths[path] = [fsencode(name), *former, *releases.paths_by_name.get(fsencode(posixpath.basename(path)), ())]
    return paths


def _without_neighbours(judge: Judge, releases: Releases) -> list[str]:
    """The copy's files. A root that is a vendor folder has other libraries too, which upstream may once have had."""
    copy = judge.copy
    if not is_third_party(f"{posixpath.basename(copy.root)}/"):
        return judge.files

    def entry(path: str, folder: str) -> str:
        return path.removeprefix(f"{folder}/").partition("/")[0]

    own = {entry(path, copy.root) for path in copy.files.values()}
    own.update(entry(path, copy.strip) for path in map(fsdecode, releases.files))
    # A copy may also have been flattened into the folder.
    is_flat = any(posixpath.dirname(path) == copy.root for path in copy.files.values())
    return [p for p in judge.files if entry(p, copy.root) in own or (is_flat and posixpath.dirname(p) == copy.root)]


@dataclass(frozen=True, slots=True)
class _EditedFile:
    history: FileHistory
    distances: list[int]
    """To each of upstream's versions, in statements."""
    size: int

    def other_release(self, nearest: Iterable[str]) -> list[str]:
        """If it is nearest to an older or newer version than these releases have: the release just beyond, or ""."""
        least = min(self.distances, default=0)
        own = [self.history.releases[tag] for tag in nearest if tag in self.history.releases]
        if not own or least > HALF * self.size or any(self.distances[position] == least for position in own):
            return []
        position = max(at for at, distance in enumerate(self.distances) if distance == least)
        # Positions do not tell older from newer: an old stable branch's versions may stand last.
        history, blob = self.history, self.history.versions[position].blob
        before, after = history.ancestors(blob), history.descendants(blob)
        later = [tag for tag, at in history.releases.items() if at in after]
        if before.issuperset(own) or (later and after.isdisjoint(own)):
            return later[:1]
        earlier = [tag for tag, at in history.releases.items() if at in before]
        return (earlier or [""])[-1:] if before.isdisjoint(own) else []


def _edited_files(judge: Judge, upstream: str, edited: dict[str, list[bytes]]) -> Iterator[_EditedFile]:
    """Those whose history is at hand, and a few more."""
    names = {path: name for name, path in judge.copy.files.items() if path in edited and name in judge.histories}
    in_place = {path: judge.copy.upstream_path(path) for path in sorted(edited) if path not in names}
    further = [path for path, name in in_place.items() if fsencode(name) in edited[path]][:_MOST_HISTORIES]
    histories = {**judge.archive.histories(upstream, {in_place[path]: () for path in further}), **judge.histories}
    names |= {path: in_place[path] for path in further if in_place[path] in histories}
    for path, name in names.items():
        statements = statement_hashes(judge.tree.read(path) or b"", name)
        yield _EditedFile(histories[name], histories[name].distances(statements), len(statements))


def _nearest(candidates: Sequence[str], edited: Iterable[_EditedFile], *, is_tie: bool) -> list[str]:
    """Where no blob speaks for them, the files must have most of a release's statements."""
    shared: Counter[str] = Counter()
    for file in edited:
        shared.update({tag: file.size - file.distances[at] for tag, at in file.history.releases.items()})
    most = max((shared[tag] for tag in candidates), default=0)
    return [tag for tag in candidates if shared[tag] == most] if is_tie or most > 0 else []


def most_voted(votes: Iterable[int]) -> int:
    counts: Counter[int] = Counter()
    for bits, files in Counter(votes).items():
        counts.update({position: files for position in range(bits.bit_length()) if bits >> position & 1})
    most = max(counts.values(), default=0)
    return sum(1 << position for position, count in counts.items() if count == most)


def _closest(bits: int, to: int) -> int:
    """The last of some releases that is below `to` or, failing that, the first."""
    below = bits & ((1 << to.bit_length()) - 1)
    return 1 << below.bit_length() - 1 if below else bits & -bits


def blob_ids(tree: Tree, path: str) -> set[str]:
    content = tree.read(path) or b""
    plain = content.replace(b"\r\n", b"\n")
    return set(map(blob_id, {content, plain, plain.replace(b"\n", b"\r\n")}))


def is_sizeable(tree: Tree, path: str) -> bool:
    return len(tree.read(path) or b"") >= _SMALLEST_FILE
