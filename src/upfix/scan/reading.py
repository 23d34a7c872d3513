"""What one file shows at one hunk's place: how much of what the fix adds, and how much of what it removes."""

from dataclasses import dataclass, replace

from upfix.code.align import distance, similarity
from upfix.code.tokens import LAYOUT, is_name
from upfix.scan.fidelity import Rendering, departure, slip
from upfix.scan.flaws import flaw_in, unknown_switch
from upfix.scan.place import Comparison, Place
from upfix.scan.signature import HUNK_GAP, Hunk

_LOST = 0.2
"""With less of the neighbouring code, there is no telling where in the function new code belongs."""
_GUARDS = frozenset((b"if", b"assert", b"return", b"raise", b"throw", b"goto"))
_PUNCTUATION = frozenset((b"(", b")", b",", b";", b"{", b"}", b".", b"->", b"=", b":", *LAYOUT))


@dataclass(frozen=True, slots=True)
class Reading:
    at: int
    """The token where the hunk starts."""
    end: int
    gained: float | None
    """The share of what the fix adds that is there; None if it adds nothing."""
    kept: float | None
    """The share of what the fix removes that is there; None if it removes nothing."""
    fit: float
    """How much of the code next to the hunk is there."""
    tokens: tuple[bytes, ...]
    """The code there, with upstream's names."""
    same_function: bool = True
    other_function: bool = False
    """It lies in a function that upstream has too, as well as the hunk's."""
    equipped: bool = True
    """The file has the names that the added code relies on."""
    has_new_words: bool = True
    """It has some of the names and literals that the fix brings to this place, if the fix brings any."""
    exact: bool = False
    displaced: bool = False
    """The code that the fix adds or removes is in the function, but at another place."""
    flaw: str = ""
    """Why the added code, though there, does not do its job."""
    doubt: str = ""
    """Why it may not."""
    departure: str = ""
    """How it differs in a way that an adapted backport might too."""

    def is_like(self, other: "Reading | None") -> bool:
        if other is None or (other.flaw, other.doubt) != (self.flaw, self.doubt):
            return False
        if self.departure and self.departure == other.departure:
            return abs(other.progress - self.progress) < 0.15
        return abs(other.progress - self.progress) < 0.05 and similarity(other.tokens, self.tokens) > 0.9

    @property
    def as_before(self) -> bool:
        """Is this the code from before the fix, in its place?"""
        return self.fit >= 0.85 and self.progress < 0.1

    @property
    def progress(self) -> float:
        """From 0, as before the fix, to 1, as after it."""
        if self.gained is None or self.kept is None:
            return self.gained if self.gained is not None else 1 - (self.kept or 0)
        return (self.gained + 1 - self.kept) / 2


def read_exact(comparison: Comparison, hunk: Hunk) -> Reading | None:
    """The quick case: the file has one side of the hunk, with all the code around it unchanged."""
    if (exact := comparison.exact(hunk)) is None:
        return None
    return _plain_reading(comparison, hunk, *exact)


def read_leftover(comparison: Comparison, hunk: Hunk) -> Reading | None:
    """A further, unfixed copy of the hunk's code, in a file that has it more than once."""
    at = comparison.leftover(hunk)
    return None if at is None else _plain_reading(comparison, hunk, False, at)


def _plain_reading(comparison: Comparison, hunk: Hunk, applied: bool, at: int) -> Reading:
    end = at + (hunk.new_end - hunk.new_start if applied else hunk.end - hunk.start)
    gained = float(applied) if any(change.b_end > change.b_start for change in hunk.changes) else None
    kept = float(not applied) if any(change.a_end > change.a_start for change in hunk.changes) else None
    tokens = tuple(comparison.source.texts[max(at - HUNK_GAP, 0) : end + HUNK_GAP])
    return Reading(at, end, gained, kept, 1, tokens, exact=True)


def read(comparison: Comparison, hunk: Hunk) -> Reading | None:
    """None where the file has no place for the hunk."""
    if exact := read_exact(comparison, hunk):
        return exact
    if (place := comparison.place(hunk)) is None:
        return None
    renames = comparison.renames(hunk, place)
    gained, kept = _shares(comparison, hunk, place, renames)
    at = min(max(place.before.bounds(max(hunk.start - 1, 0))[0] + 1, place.start), place.end)
    theirs = {own: name for name, own in renames.items()}
    same = bool(hunk.function) and place.function == hunk.function
    reading = Reading(
        at=at,
        end=max(place.end - HUNK_GAP, at),
        gained=gained,
        kept=kept,
        fit=place.fit,
        tokens=tuple(comparison.words[theirs.get(c, c)] for c in comparison.tree[place.start : place.end]),
        same_function=same,
        other_function=not same and place.function.rpartition(":")[2].encode() in comparison.signature.alphabet,
        has_new_words=_has_new_words(comparison, hunk, place, renames),
        equipped=all(name in renames or name in comparison.tree for name in hunk.needs),
    )
    if gained is None:
        return replace(reading, displaced=(kept or 0) < 0.6 and _still_further_off(comparison, hunk, place, renames))
    if kept is None and gained < 0.9 and same and _further_off(comparison, hunk, place, renames):
        return (
            replace(reading, gained=1.0, has_new_words=True) if place.fit < _LOST else replace(reading, displaced=True)
        )
    if gained < 0.3:
        return reading
    rendering = _rendering(comparison, hunk, place, renames)
    nearby = comparison.source.texts[place.before.tree_start : place.before.tree_end]
    return replace(
        reading,
        flaw=flaw_in(comparison, hunk, place, renames),
        doubt=slip(rendering) or unknown_switch(comparison, place),
        departure=departure(rendering, set(nearby)),
    )


def _rendering(comparison: Comparison, hunk: Hunk, place: Place, renames: dict[str, str]) -> Rendering:
    lead = min(hunk.new_start, HUNK_GAP)
    spelled = comparison.signature.after[hunk.new_start - lead : hunk.new_end + HUNK_GAP]
    expected = [comparison.words[renames.get(character, character)] for character in spelled]
    added = range(lead, lead + hunk.new_end - hunk.new_start)
    return Rendering(expected, added, comparison.source.texts[place.start : place.end])


def _has_new_words(comparison: Comparison, hunk: Hunk, place: Place, renames: dict[str, str]) -> bool:
    before, after = comparison.signature.before, comparison.signature.after
    known = before[max(hunk.start - HUNK_GAP, 0) : hunk.end + HUNK_GAP]
    brought = set(after[hunk.new_start : hunk.new_end]).difference(known)
    words = {renames.get(character, character) for character in brought if _weight(comparison.words[character]) == 3}
    there = len(words.intersection(comparison.tree[place.start : place.end]))
    return len(words) < 3 or 3 * there >= len(words)


def _further_off(comparison: Comparison, hunk: Hunk, place: Place, renames: dict[str, str]) -> bool:
    """Does the function have all of the added code, as often as upstream's does? A guard must not come too late."""
    after, function = comparison.signature.after, place.after
    added = after[hunk.new_start : hunk.new_end]
    is_guard = not _GUARDS.isdisjoint(comparison.words[character] for character in added)
    end = min(place.start + HUNK_GAP + len(added), place.end) if is_guard else function.tree_end
    found = comparison.tree.count(added.translate(str.maketrans(renames)), function.tree_start, end)
    return len(added) >= 5 and found >= after.count(added, function.start, function.end) > 0


def _still_further_off(comparison: Comparison, hunk: Hunk, place: Place, renames: dict[str, str]) -> bool:
    """Does the function have the removed code at another place, more often than upstream's does afterwards?"""
    removed = comparison.signature.before[hunk.start : hunk.end]
    found = comparison.tree.count(
        removed.translate(str.maketrans(renames)), place.before.tree_start, place.before.tree_end
    )
    left = comparison.signature.after.count(removed, place.after.start, place.after.end)
    return bool(hunk.function) and len(removed) >= 5 and found > left


def _shares(
    comparison: Comparison, hunk: Hunk, place: Place, renames: dict[str, str]
) -> tuple[float | None, float | None]:
    before, after = comparison.signature.before, comparison.signature.after
    left, right = before[max(hunk.start - HUNK_GAP, 0) : hunk.start], before[hunk.end : hunk.end + HUNK_GAP]
    unchanged = [before[one.a_end : other.a_start] for one, other in zip(hunk.changes, hunk.changes[1:], strict=False)]

    def weighed(text: str, renamed: dict[str, str] = renames) -> str:
        """Any two statements share some punctuation, so other tokens count for more."""
        return "".join(renamed.get(c, c) * _weight(comparison.words[c]) for c in text)

    old = weighed(left + before[hunk.start : hunk.end] + right)
    new = weighed(left + after[hunk.new_start : hunk.new_end] + right)
    common = weighed("".join([left, *unchanged, right]))
    tree = weighed(comparison.tree[place.start : place.end], {})
    both, base = _shared(old, new), _shared(tree, common)

    def share(side: str) -> float | None:
        if len(side) == both:
            return None
        return min(max((_shared(tree, side) - base - both + len(common)) / (len(side) - both), 0), 1)

    return share(new), share(old)


def _weight(token: bytes) -> int:
    return 1 if token in _PUNCTUATION else 3 if is_name(token) or token[:1] in b"\"'" else 2


def _shared(one: str, other: str) -> int:
    return (len(one) + len(other) - distance(one, other)) // 2
