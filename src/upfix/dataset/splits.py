"""Training, validation and test sets that share no CVE, no commit, no change and no near-duplicate function."""

import hashlib
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from typing import Literal

from upfix.code.languages import Language
from upfix.dataset.duplicates import Lookalikes, spelling_of
from upfix.dataset.records import ChangedFile, Contents, change_digest
from upfix.dataset.selection import date_of
from upfix.model import Fix, Patch

SplitBy = Literal["random", "time", "project"]
SHARES = {"train": 0.7, "validation": 0.1, "test": 0.2}


class Split:
    """Puts fixes on sides. Each fix comes with those of its patches that are exported."""

    def __init__(self, fixes: Iterable[tuple[Fix, list[Patch]]], contents: Contents, by: SplitBy, seed: int) -> None:
        self._groups = _Groups()
        self._lookalikes = Lookalikes()
        days = {}
        for fix, patches in fixes:
            days[fix.id] = date_of(fix)
            names = [*fix.advisory.aliases, *(patch.commit for patch in fix.patches)]
            self._groups.join(fix.id, [*names, *(patch.upstream for patch in patches if by == "project")])
            self._join_by_code(fix.id, patches, contents)
        members: defaultdict[Hashable, list[str]] = defaultdict(list)
        for name in sorted(days):
            members[self._groups.root(name)].append(name)
        # A group goes by its last day, so that training sees nothing newer than the later sets' start.
        by_time = sorted(members.values(), key=lambda group: max((days[name], name) for name in group))
        self.sides = _in_order(by_time) if by == "time" else _at_random(by_time, seed)
        """By the fix's id."""

    def admits(self, fix_id: str, function: bytes, language: Language) -> bool:
        """May a test or an untouched function go with this fix? Joining fixes by those would join whole projects."""
        spelling = spelling_of(function, language)
        side = self.sides[fix_id]
        if any(self._lookalikes.owners(spelling, lambda owner: self.sides[owner] != side)):
            return False
        self._lookalikes.add(spelling, fix_id)
        return True

    def _join_by_code(self, fix_id: str, patches: list[Patch], contents: Contents) -> None:
        spellings = set()
        for patch in patches:
            files = list(contents.of(file for file in patch.files if not file.ancillary))
            self._groups.join(fix_id, [change_digest(files)] if files else [])
            spellings |= {spelling_of(text, file.language) for file in files for text in _function_texts(file)}
        root = self._groups.root
        for spelling in spellings:
            self._groups.join(fix_id, self._lookalikes.owners(spelling, lambda owner: root(owner) != root(fix_id)))
        for spelling in spellings:
            self._lookalikes.add(spelling, fix_id)


class _Groups:
    def __init__(self) -> None:
        self._parents: dict[Hashable, Hashable] = {}

    def root(self, key: Hashable) -> Hashable:
        while (parent := self._parents.get(key, key)) != key:
            self._parents[key] = self._parents.get(parent, parent)
            key = parent
        return key

    def join(self, key: Hashable, others: Iterable[Hashable]) -> None:
        for other in others:
            self._parents[self.root(other)] = self.root(key)


def _function_texts(file: ChangedFile) -> Iterator[bytes]:
    return (text for function in file.functions for text in file.texts(function) if text)


def _in_order(groups: list[list[str]]) -> dict[str, str]:
    total = sum(map(len, groups))
    sides: dict[str, str] = {}
    for group in groups:
        middle = (len(sides) + len(group) / 2) / total
        side = "train" if middle < SHARES["train"] else "test" if middle > 1 - SHARES["test"] else "validation"
        sides |= dict.fromkeys(group, side)
    return sides


def _at_random(groups: list[list[str]], seed: int) -> dict[str, str]:
    """Each group goes where there is the most room for its share. Large ones come first, or they would not fit."""
    total = sum(map(len, groups))

    def order(group: list[str]) -> tuple[int, bytes]:
        return -(len(group) * 20 // total), hashlib.sha256(f"{seed} {group[0]}".encode(errors="replace")).digest()

    filled = dict.fromkeys(SHARES, 0)
    sides: dict[str, str] = {}
    for group in sorted(groups, key=order):
        side = min(SHARES, key=lambda name: (filled[name] + len(group) / 2) / SHARES[name])
        filled[side] += len(group)
        sides |= dict.fromkeys(group, side)
    return sides
