"""Where in a tree's file a hunk belongs.

Phrases near the hunk that upstream's file holds only once vote for a place, so a look-alike function draws no votes.
Names that only one side knows are masked meanwhile, so that renaming hides nothing.
"""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise
from typing import NamedTuple

from upfix.code.align import Block, align
from upfix.code.tokens import is_name
from upfix.scan.signature import HUNK_GAP, Hunk, Signature, open_alphabet
from upfix.scan.source import Source

_PHRASE = 6
_VOTES_A_SIDE = 6
_DECISIVE = 3
_REACH = 250
"""Tokens on either side of a hunk that may vote, and that are aligned."""
_EXACT_CONTEXT = 40
_NEAR = 24
_MASK = "\x01"


class _Vote(NamedTuple):
    found_at: int
    hunk_at: int
    weight: float


@dataclass(frozen=True)
class Alignment:
    """Part of one side of a signature against the tree's file."""

    blocks: list[Block]
    start: int
    end: int
    tree_start: int
    tree_end: int

    @cached_property
    def solid(self) -> list[Block]:
        """Without the stray tokens that any two stretches of code share."""
        return [block for block in self.blocks if block.size >= 3]

    @cached_property
    def places(self) -> dict[int, int]:
        """The tree's token for each one that it shares."""
        return {block.a + offset: block.b + offset for block in self.blocks for offset in range(block.size)}

    def share(self, start: int, end: int) -> float | None:
        """How much of a stretch the tree has."""
        start, end = max(start, self.start), min(end, self.end)
        shared = sum(max(0, min(end, block.a + block.size) - max(start, block.a)) for block in self.solid)
        return shared / (end - start) if end > start else None

    def bounds(self, position: int) -> tuple[int, int]:
        """The first and the last place in the tree that a position may stand for."""
        index = bisect_right(self.solid, position, key=lambda block: block.a)
        before = self.solid[index - 1] if index else Block(self.start, self.tree_start, 0)
        if before.a <= position < before.a + before.size:
            return (before.b + position - before.a,) * 2
        after = self.solid[index] if index < len(self.solid) else Block(self.end, self.tree_end, 0)
        return before.b + before.size, after.b

    def region(self, start: int, end: int) -> tuple[int, int]:
        """The tree's tokens that stand for a stretch. Unmatched code at its ends is cut to a likely length."""
        (first, latest), (earliest, last) = self.bounds(start), self.bounds(end - 1)
        slack = 2 * (end - start) + 60
        if latest > earliest:
            return first, min(last, first + 3 * slack)
        return max(first, latest - slack), min(last + 1, earliest + 1 + slack)


@dataclass(frozen=True, slots=True)
class Place:
    start: int
    end: int
    """The tree's tokens for the hunk and `HUNK_GAP` tokens on either side."""
    before: Alignment
    after: Alignment
    fit: float
    """How much of the code next to the hunk is there."""
    function: str
    """The tree's function there."""


class Comparison:
    """One signature and one file of a tree, spelled alike."""

    def __init__(self, signature: Signature, source: Source, *, unfixed: bool = False) -> None:
        """`unfixed` says that the file is known to be from before the change, which spares aligning both sides."""
        self.signature = signature
        self._unfixed = unfixed
        self.source = source
        self.alphabet = open_alphabet(signature.alphabet)

    @cached_property
    def tree(self) -> str:
        return "".join(map(self.alphabet.__getitem__, self.source.texts))

    @cached_property
    def words(self) -> dict[str, bytes]:
        return {self.alphabet[token]: token for token in self.source.vocabulary.union(self.signature.alphabet)}

    def exact(self, hunk: Hunk) -> tuple[bool, int] | None:
        """Whether the hunk is applied, and where, if the tree has just one side of it with wide, unchanged context."""
        before, after = self.signature.before, self.signature.after
        sides = []
        for applied, own, other, start, end in (
            (False, before, after, hunk.start, hunk.end),
            (True, after, before, hunk.new_start, hunk.new_end),
        ):
            lead = min(start, _EXACT_CONTEXT)
            text = own[start - lead : end + _EXACT_CONTEXT]
            if (at := self.tree.find(text)) >= 0:
                if text in other or own.count(text) != 1 or self.tree.count(text) != 1:
                    return None
                sides.append((applied, at + lead))
        return sides[0] if len(sides) == 1 else None

    def leftover(self, hunk: Hunk) -> int | None:
        """Where a file much longer than upstream's has the code from before the hunk, under whatever names."""
        if len(self.source) < 1.5 * len(self.signature.before):
            return None
        before, after, tree = self._shapes
        lead = min(hunk.start, _EXACT_CONTEXT)
        text = before[hunk.start - lead : hunk.end + _EXACT_CONTEXT]
        return at + lead if len(text) > _EXACT_CONTEXT and text not in after and (at := tree.find(text)) >= 0 else None

    def place(self, hunk: Hunk) -> Place | None:
        before, after, _ = self._masked
        votes = self._votes_in_namesake(hunk) or self._votes(hunk, hunk.function_start, hunk.function_end)
        inside = bool(votes and hunk.function)
        if not (votes := votes or self._votes(hunk, 0, len(before))):
            return None
        size = max(hunk.end - hunk.start, hunk.new_end - hunk.new_start)
        best = self._winner(hunk, votes, size)
        first, last = (hunk.function_start, hunk.function_end) if inside else (0, len(before))
        lead = min(hunk.start, max(min(hunk.start - first, _REACH), HUNK_GAP))
        trail = max(min(last - hunk.end, _REACH), HUNK_GAP)
        tree_start, tree_end = best.hunk_at - 2 * lead - size - 50, best.hunk_at + 2 * (size + trail) + 50
        function = self.source.function_at(best.found_at) if inside else None
        if function and function.end - function.start > (last - first) // 8:
            overhang = hunk.start - lead - first, hunk.end + trail - last
            grown = 0 if first < hunk.start and hunk.end < last else size
            tree_start = max(tree_start, function.start + min(overhang[0], 0) - grown)
            tree_end = min(tree_end, function.end + max(overhang[1], 0) + grown)
        window = max(tree_start, 0), min(tree_end, len(self.tree))
        old = self._align(before, hunk.start - lead, hunk.end + trail, *window)
        sides = [(old, hunk.start, hunk.end)]
        new = Alignment([], max(hunk.new_start - lead, 0), min(hunk.new_end + trail, len(after)), *window)
        if not self._unfixed:
            new = self._align(after, new.start, new.end, *window)
            sides.append((new, hunk.new_start, hunk.new_end))
        regions = [side.region(max(s - HUNK_GAP, side.start), min(e + HUNK_GAP, side.end)) for side, s, e in sides]
        fits = [_fit(side, start, end) for side, start, end in sides]
        if regions[0][0] <= regions[-1][1] and regions[-1][0] <= regions[0][1]:
            start, end = min(start for start, _ in regions), max(end for _, end in regions)
        else:
            start, end = regions[fits[-1] > fits[0]]
        return Place(start, min(end, len(self.tree)), old, new, max(fits), function.name if function else "")

    def whole_file(self) -> Alignment:
        return self._align(self._masked[0], 0, len(self.signature.before), 0, len(self.tree))

    def renames(self, hunk: Hunk, place: Place) -> dict[str, str]:
        """Names that the tree spells otherwise throughout this place, as spelled by upstream and by the tree."""
        seen: defaultdict[str, Counter[str]] = defaultdict(Counter)
        before, after = self.signature.before, self.signature.after
        for index, new in self._pairs(before, place.before):
            # What the fix itself replaces shows no rename: the tree may have replaced it too.
            replaced = any(change.a_start <= index < change.a_end for change in hunk.changes)
            if not replaced or (self.tree.count(new) == before.count(before[index]) and before[index] in after):
                seen[before[index]][new] += 1
        local = set(self.tree[place.before.tree_start : place.before.tree_end])
        upstream = {*before[place.before.start : place.before.end]}
        upstream.update(self.signature.after[place.after.start : place.after.end])
        renames = {}
        for old, counts in seen.items():
            new, times = counts.most_common(1)[0]
            if old not in local and new not in upstream and times > counts.total() / 2:
                renames[old] = new
        return {old: new for old, new in renames.items() if is_name(self.words[old]) and is_name(self.words[new])}

    def _pairs(self, side: str, alignment: Alignment) -> Iterator[tuple[int, str]]:
        """Each of upstream's tokens that another stands in for."""
        for block in alignment.solid:
            found = enumerate(self.tree[block.b : block.b + block.size], block.a)
            if side[block.a : block.a + block.size] != self.tree[block.b : block.b + block.size]:
                yield from ((index, token) for index, token in found if side[index] != token)
        for left, right in pairwise(alignment.blocks):
            if right.a - left.a - left.size == 1 == right.b - left.b - left.size:
                yield right.a - 1, self.tree[right.b - 1]

    @cached_property
    def _shapes(self) -> tuple[str, str, str]:
        return self._with_masks(self.words)

    @cached_property
    def _masked(self) -> tuple[str, str, str]:
        own = map(self.alphabet.__getitem__, self.source.vocabulary)
        return self._with_masks(set(self.signature.alphabet.values()).symmetric_difference(own))

    def _with_masks(self, characters: Iterable[str]) -> tuple[str, str, str]:
        """Both sides and the tree, with those of `characters` masked that are names."""
        table = list(range(max(map(ord, self.words), default=0) + 1))
        for character in characters:
            if is_name(self.words[character]):
                table[ord(character)] = ord(_MASK)
        before, after = self.signature.before, self.signature.after
        return before.translate(table), after.translate(table), self.tree.translate(table)

    def _align(self, side: str, start: int, end: int, tree_start: int, tree_end: int) -> Alignment:
        blocks = align(side[start:end], self._masked[2][tree_start:tree_end])
        shifted = [Block(block.a + start, block.b + tree_start, block.size) for block in blocks]
        return Alignment(shifted, start, min(end, len(side)), tree_start, tree_end)

    def _votes_in_namesake(self, hunk: Hunk) -> list[_Vote]:
        """The usual case, which spares searching the whole file: the code is still in a function of the same name."""
        namesakes = [span for span in self.source.functions if span.name == hunk.function] if hunk.function else []
        if len(namesakes) != 1:
            return []
        votes = self._votes(hunk, hunk.function_start, hunk.function_end, namesakes[0][1:])
        return votes if sum(vote.weight for vote in votes) >= _DECISIVE else []

    def _votes(self, hunk: Hunk, first: int, last: int, within: tuple[int, int] | None = None) -> list[_Vote]:
        before, after, _ = self._masked
        old_size, new_size = hunk.end - hunk.start, hunk.new_end - hunk.new_start
        searches = (
            (before, range(hunk.start - _PHRASE, max(first, hunk.start - _REACH) - 1, -2), hunk.start, hunk.start),
            (before, range(hunk.end, min(last, hunk.end + _REACH) - _PHRASE + 1, 2), hunk.start, hunk.end),
            (before, range(max(hunk.start - 3, 0), hunk.end - 2, 2 + old_size // 40), hunk.start, hunk.end),
            (
                after,
                range(max(hunk.new_start - 3, 0), hunk.new_end - 2, 2 + new_size // 40),
                hunk.new_start,
                hunk.new_end,
            ),
        )
        votes = []
        for side, positions, start, end in searches:
            # What the fix adds may have been put in a wrong function, so there it has little say.
            say = 0.2 if side is after and hunk.function else 1.0
            for position, places in islice(
                self._found_once(side, positions, *(within or (0, len(self.tree)))), _VOTES_A_SIDE
            ):
                weight = say / len(places) / (1 + max(start - position, position - end, 0) / 40)
                votes += [_Vote(at, at - position + start, weight) for at in places]
        return votes

    def _found_once(self, side: str, positions: range, first: int, last: int) -> Iterator[tuple[int, list[int]]]:
        """The phrases at `positions` that `side` holds once, with their few places in the tree."""
        tree = self._masked[2]
        for position in positions:
            phrase = side[position : position + _PHRASE]
            if (at := tree.find(phrase, first, last)) >= 0 and side.count(phrase) == 1:
                places: list[int] = []
                while at >= 0 and len(places) < 4:
                    places.append(at)
                    at = tree.find(phrase, at + 1, last)
                yield position, places

    def _winner(self, hunk: Hunk, votes: list[_Vote], size: int) -> _Vote:
        def support(vote: _Vote) -> float:
            total = sum(v.weight / (1 + (abs(v.hunk_at - vote.hunk_at) / (60 + size)) ** 2) for v in votes)
            function = self.source.function_at(vote.found_at) if hunk.function else None
            return (3 * total + 1 if function and function.name == hunk.function else total) + vote.weight / 100

        return max(votes, key=support)


def _fit(side: Alignment, start: int, end: int) -> float:
    shares = [share for share in (side.share(start - _NEAR, start), side.share(end, end + _NEAR)) if share is not None]
    return sum(shares) / len(shares) if shares else side.share(start, end) or 0.0
