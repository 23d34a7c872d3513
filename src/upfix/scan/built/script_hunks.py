"""Does a rewritten script have the code from before a patch, or from after it?"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import NamedTuple

from upfix.code.align import changes
from upfix.forms.scripts import NEAR_WORDS, PHRASE_LENGTH, Feature, Script, phrases_in
from upfix.results import Status

_SHOWN = 0.5
"""The share of a side's features that shows it. A minifier moves some words, and a transpiler adds some."""
_NOT_SHOWN = 0.25
"""So many may be there by chance."""
_PHRASES: Callable[[Script], Mapping[Feature, int]] = attrgetter("phrases")
_SHAPES: Callable[[Script], Mapping[Feature, int]] = attrgetter("shapes")


class Place(NamedTuple):
    status: Status
    offset: int


class ScriptHunk(NamedTuple):
    """The features that only one side of a change has."""

    old: frozenset[Feature]
    new: frozenset[Feature]
    features_of: Callable[[Script], Mapping[Feature, int]]
    inserted: frozenset[bytes] = frozenset()
    new_words: frozenset[bytes] = frozenset()
    """The inserted words that were nowhere near before."""

    @property
    def rule(self) -> str:
        return "by_words" if self.features_of is _PHRASES else "by_structure"

    def shows_edit(self, script: Script, release: Script, status: Status) -> bool:
        """Does the script still show this status by the features in which it differs from its release?"""
        known = self.features_of(release).keys()
        if status is Status.FIXED:
            edit = self._replace(old=self.old.intersection(known), new=self.new.difference(known))
        else:
            edit = self._replace(old=self.old.difference(known), new=self.new.intersection(known))
        place = edit.place_in(script)
        is_rewritten = bool(self.new) and not edit.new  # upstream's later form may well look like the old one
        return bool(release.words) and not is_rewritten and place is not None and place.status is status

    def is_dropped(self, script: Script, release: Script) -> bool:
        """Has the script fewer of each new word than its release, and none of the phrases that they make there?"""
        words = (self.new_words or self.inserted).intersection(release.words)
        if not words or any(script.words.count(word) >= release.words.count(word) for word in words):
            return False
        places = (at for at, word in enumerate(release.words) if word in words)
        groups = [self.new.intersection(release.phrases), *(_phrases_around(release, at, at + 1) for at in places)]
        return any(group and group.isdisjoint(script.phrases) for group in groups)

    def kept_by(self, later: Sequence[Script]) -> "ScriptHunk":
        """Without the old features that later patches of the fix bring back."""
        return self._replace(old=self.old.difference(*map(self.features_of, later)))

    def place_in(self, script: Script) -> Place | None:
        """None where the script shows neither side. With both, the status is unknown."""
        features = self.features_of(script)
        old, new = ([features[f] for f in side if f in features] for side in (self.old, self.new))
        old_share, new_share = len(old) / max(len(self.old), 1), len(new) / max(len(self.new), 1)
        if self.features_of is _SHAPES:  # nested functions all change, and one that is just the same is enough
            old_share, new_share = bool(old), bool(new)
        if old_share >= _SHOWN and new_share <= _NOT_SHOWN:
            is_reordered = self.new_words and self.new_words <= script.words_near(min(old))
            return None if is_reordered else Place(Status.MISSING, min(old))
        if new_share >= _SHOWN and old_share <= _NOT_SHOWN:
            return Place(Status.FIXED, min(new))
        return Place(Status.UNKNOWN, min(old)) if old_share >= _SHOWN and new_share >= _SHOWN else None


def word_hunks(before: Script, after: Script) -> Iterator[ScriptHunk]:
    for change in changes(before.words, after.words):
        old = _phrases_around(before, change.a_start, change.a_end).difference(after.phrases)
        new = _phrases_around(after, change.b_start, change.b_end).difference(before.phrases)
        near = before.words[max(change.a_start - NEAR_WORDS, 0) : change.a_end + NEAR_WORDS]
        inserted = frozenset(after.words[change.b_start : change.b_end])
        yield ScriptHunk(old, new, _PHRASES, inserted, inserted.difference(near))


def structure_hunk(before: Script, after: Script) -> ScriptHunk:
    """It also shows a change of operators, conditions or calls alone."""
    old, new = frozenset(before.shapes), frozenset(after.shapes)
    return ScriptHunk(old - new, new - old, _SHAPES)


def _phrases_around(script: Script, start: int, end: int) -> frozenset[Feature]:
    """Those that have one of these words in them or, with none, span the gap."""
    reach = PHRASE_LENGTH - 1
    return frozenset(phrases_in(script.words[max(start - reach, 0) : end + reach]))
