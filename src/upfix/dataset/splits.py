"""Training, validation and test sets that share no CVE, no commit, no change and no near-duplicate function."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import Literal

from upfix.code.languages import Language
from upfix.dataset.duplicates import Lookalikes, spelling_of
from upfix.dataset.records import ChangedFile, Contents, change_digest
from upfix.dataset.selection import date_of
from upfix.model import Fix, Patch

SplitBy = Literal["random", "time", "project"]
SHARES = {"train": 0.7, "validation": 0.1, "test": 0.2}


@dataclass(frozen=True, slots=True)
class _Traits:
    """What ties a fix to others."""

    id: str
    day: str
    keys: list[Hashable]
    spellings: set[tuple[int, ...]]


class Split:
    """Puts fixes on sides. Each fix comes with those of its patches that are exported."""

    def __init__(self, fixes: Iterable[tuple[Fix, list[Patch]]], contents: Contents, by: SplitBy, seed: int) -> None:
        self._lookalikes = Lookalikes()
        self.sides: dict[str, str] = {}
        """By the fix's id."""
        self.left_out: Counter[str] = Counter()
        """The fixes that are on no side, by reason."""
        traits = (_traits(fix, patches, contents, by) for fix, patches in fixes)
        obstacle = self._by_time(traits) if by == "time" else self._by_groups(traits, by, seed)
        self.notes = _unfairness(self.sides, obstacle)
        """Why the sides are far from their shares."""

    def admits(self, fix_id: str, function: bytes, language: Language) -> bool:
        """May a test or an untouched function go with this fix? Joining fixes by those would join whole projects."""
        spelling = spelling_of(function, language)
        if self._is_like_another_side(spelling, self.sides[fix_id]):
            return False
        self._lookalikes.add(spelling, fix_id)
        return True

    def _is_like_another_side(self, spelling: tuple[int, ...], side: str) -> bool:
        return any(self._lookalikes.owners(spelling, lambda owner: self.sides[owner] != side))

    def _by_time(self, fixes: Iterable[_Traits]) -> str:
        """A fix can go only on the side of its day. One that is related to a fix of an earlier side is left out."""
        ordered = sorted(fixes, key=lambda fix: (fix.day, fix.id))
        dated = [fix for fix in ordered if fix.day]
        days = [[fix.id for fix in of_day] for _, of_day in groupby(dated, key=lambda fix: fix.day)]
        due = _in_order(days)
        holders: dict[Hashable, str] = {}
        for fix in dated:
            side = due[fix.id]
            shares_a_key = any(holders.get(key, side) != side for key in fix.keys)
            if shares_a_key or any(self._is_like_another_side(spelling, side) for spelling in fix.spellings):
                continue
            self.sides[fix.id] = side
            holders |= dict.fromkeys(fix.keys, side)
            for spelling in fix.spellings:
                self._lookalikes.add(spelling, fix.id)
        related = len(dated) - len(self.sides)
        self.left_out += Counter({"no date": len(ordered) - len(dated), "related to a fix on an earlier side": related})
        busiest = max(map(len, days), default=0)
        if related > busiest:
            return f"{related} fixes are left out, as each is related to one on an earlier side"
        return f"{busiest} of the {len(dated)} fixes have one date" if busiest > 1 else ""

    def _by_groups(self, fixes: Iterable[_Traits], by: SplitBy, seed: int) -> str:
        groups, ids = _Groups(), []
        for fix in fixes:
            ids.append(fix.id)
            groups.join(fix.id, fix.keys)
            for spelling in fix.spellings:
                groups.join(fix.id, self._lookalikes.owners(spelling, partial(groups.are_apart, fix.id)))
            for spelling in fix.spellings:
                self._lookalikes.add(spelling, fix.id)
        members: defaultdict[Hashable, list[str]] = defaultdict(list)
        for name in sorted(ids):
            members[groups.root(name)].append(name)
        self.sides = _at_random(list(members.values()), seed)
        largest = max(map(len, members.values()))
        ties = "projects, commits or code" if by == "project" else "commits or code"
        return f"{largest} of the {len(ids)} fixes must stay together, as they share {ties}" if largest > 1 else ""


def _traits(fix: Fix, patches: list[Patch], contents: Contents, by: SplitBy) -> _Traits:
    keys: list[Hashable] = [fix.id, *fix.advisory.aliases, *(patch.commit for patch in fix.patches)]
    keys += [patch.upstream for patch in patches if by == "project"]
    spellings = set()
    for patch in patches:
        files = list(contents.of(file for file in patch.files if not file.ancillary))
        keys += [change_digest(files)] if files else []
        spellings |= {spelling_of(text, file.language) for file in files for text in _function_texts(file)}
    return _Traits(fix.id, date_of(fix), keys, spellings)


def _unfairness(sides: dict[str, str], obstacle: str) -> list[str]:
    """A side with under half of its share is worth a word."""
    sizes = Counter(sides.values())
    small = [f"{side} has {sizes[side]}" for side, share in SHARES.items() if sizes[side] < share * len(sides) / 2]
    if not small:
        return []
    return [f"the split is uneven ({' and '.join(small)} of {len(sides)} fixes): {obstacle or 'there are too few'}"]


class _Groups:
    def __init__(self) -> None:
        self._parents: dict[Hashable, Hashable] = {}

    def root(self, key: Hashable) -> Hashable:
        while (parent := self._parents.get(key, key)) != key:
            self._parents[key] = self._parents.get(parent, parent)
            key = parent
        return key

    def are_apart(self, key: Hashable, other: Hashable) -> bool:
        return self.root(key) != self.root(other)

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
        sides |= dict.fromkeys(group, side if sides else "train")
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
