"""Which of a release's files a copy has, where it keeps them, and where it would keep others."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence

from upfix.code.align import similarity
from upfix.code.paths import is_program_text
from upfix.history import blob_id
from upfix.scan.judge import Judge
from upfix.upgrade.release import Release

_LEAST_LIKENESS = 0.5
"""The share of lines that makes one file a version of another, as for a rename in git."""


def kept_files(judge: Judge, old: Release) -> dict[str, str]:
    """The tree's path for each file of the release that the copy has. The tree's own README or Makefile is none."""
    copy, tree = judge.copy, judge.tree
    places = {name: copy.files.get(name) or copy.expected(name) for name in old.files}
    in_place = {name: path for name, path in places.items() if path and tree.read(path) is not None}
    namesakes = defaultdict(list)
    for name in old.files:
        namesakes[posixpath.basename(name)].append(name)
    elsewhere = sorted(path for path in judge.files if copy.may_own(path) and tree.read(path))
    pairs = [*in_place.items(), *((name, path) for path in elsewhere for name in namesakes[posixpath.basename(path)])]
    old.prefetch(name for name, path in pairs if blob_id(tree.read(path) or b"") != old.files[name].blob)

    def fit(pair: tuple[str, str]) -> float:
        name, own = pair[0], tree.read(pair[1]) or b""
        return 1 if blob_id(own) == old.files[name].blob else _likeness(own, old.read(name))

    kept: dict[str, str] = {}
    taken: set[str] = set()
    for candidates in (in_place.items(), pairs):
        free = [pair for pair in candidates if pair[0] not in kept and pair[1] not in taken]
        for share, name, path in sorted(((fit(pair), *pair) for pair in free), reverse=True):
            if share >= _LEAST_LIKENESS and name not in kept and path not in taken:
                kept[name] = path
                taken.add(path)
    return kept


def unmatched_code(judge: Judge, old: Release, kept: Mapping[str, str]) -> list[str]:
    """The tree's source files that are in the place of one of upstream's, and are too unlike it to be a version."""
    places = (judge.copy.expected(name) for name in old.files if name not in kept and is_program_text(name))
    return sorted({path for path in places if path and judge.tree.read(path) is not None} - set(kept.values()))


def new_names(names: Collection[str], old: Release, new: Release) -> dict[str, str]:
    """The new release's name for each of these files of the old one that it still has."""
    found = {name: name for name in names if name in new.files}
    gone = sorted(name for name in names if name not in found)
    suffixes = {posixpath.splitext(name)[1] for name in gone}
    added = sorted(name for name in new.files.keys() - old.files.keys() if posixpath.splitext(name)[1] in suffixes)
    old.prefetch(gone)
    new.prefetch(added)
    candidates = (
        (_likeness(old.read(name), new.read(other)), posixpath.basename(name) == posixpath.basename(other), name, other)
        for name in gone
        for other in added
        if posixpath.splitext(name)[1] == posixpath.splitext(other)[1]
    )
    for share, is_namesake, name, other in sorted(candidates, reverse=True):
        is_like = share >= _LEAST_LIKENESS or (is_namesake and share > 0)
        if is_like and name not in found and other not in found.values():
            found[name] = other
    return found


def nearest_version(own: bytes, versions: Sequence[bytes]) -> bytes | None:
    """The one that a file of the tree was made from. None where it is too unlike them all."""
    share, nearest = max((_likeness(own, version), version) for version in versions)
    return nearest if share >= _LEAST_LIKENESS else None


class Folders:
    """The tree's folder for each of upstream's."""

    def __init__(self, kept: Mapping[str, str], root: str, strip: str) -> None:
        votes = Counter((posixpath.dirname(name), posixpath.dirname(path)) for name, path in kept.items())
        self._own = {strip: root} | dict(pair for pair, _ in reversed(votes.most_common()))

    def place(self, name: str, beside: str) -> str:
        """Where one of upstream's files goes. If it is outside all that the copy has, that is `beside` another."""
        folder = name
        while folder:
            folder = posixpath.dirname(folder)
            if folder in self._own:
                return posixpath.join(self._own[folder], name.removeprefix(f"{folder}/"))
        return posixpath.join(posixpath.dirname(beside), posixpath.basename(name))


def _likeness(one: bytes, other: bytes) -> float:
    lines, others = (map(bytes.split, text.splitlines()) for text in (one, other))
    return similarity(*([b"".join(words) for words in side if words] for side in (lines, others)))
