"""Learns what the tree calls the things that upstream's code names, from how the two spell the same lines."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence

from upfix.code.tokens import is_name
from upfix.scan.place import Alignment

Phrase = tuple[bytes, ...]
"""A name, or names joined as in `parser->m_depth`."""
Renames = dict[Phrase, Phrase]

CONNECTORS = frozenset((b".", b"->", b"::"))
_LONGEST = 7


def learn(theirs: Sequence[bytes], own: Sequence[bytes], alignment: Alignment, names: Collection[bytes]) -> Renames:
    """The phrases with one of `names` that the tree spells in one other way throughout an aligned stretch."""
    pairs = Counter(_paired_phrases(theirs, own, alignment, names))
    candidates: defaultdict[Phrase, Counter[Phrase]] = defaultdict(Counter)
    whole: dict[Phrase, tuple[Phrase, Phrase]] = {}
    for (old, new), times in pairs.items():
        if old != new and (core := _differing_part(old, new)):
            candidates[core[0]][core[1]] += times
            whole[core[0]] = old, new
    their_words = set(theirs[alignment.start : alignment.end])
    own_words = set(own[alignment.tree_start : alignment.tree_end])
    renames: Renames = {}
    for old, spellings in candidates.items():
        new, support = spellings.most_common(1)[0]
        uses = sum(times for (phrase, _), times in pairs.items() if _holds(phrase, old))
        gone, novel = not own_words.issuperset(old), not their_words.issuperset(new)
        if (gone and novel and 3 * support >= 2 * uses) or (support == uses >= (2 if gone or novel else 3)):
            # One object's member may be another's namesake, so a single sighting holds for that object alone.
            renames.update([whole[old] if support == 1 else (old, new)])
    return renames


def rewrite(tokens: Sequence[bytes], renames: Renames) -> Iterator[tuple[int, int, Phrase]]:
    """Cuts `tokens` into pieces: the start and end of each, and what the tree calls it."""
    firsts = {phrase[0] for phrase in renames}
    start = 0
    while start < len(tokens):
        ends = range(min(start + _LONGEST, len(tokens)), start, -1) if tokens[start] in firsts else ()
        end = next((end for end in ends if tuple(tokens[start:end]) in renames), start + 1)
        piece = tuple(tokens[start:end])
        yield start, end, renames.get(piece, piece)
        start = end


def renamed(tokens: Sequence[bytes], renames: Renames) -> list[bytes]:
    return [token for _, _, phrase in rewrite(tokens, renames) for token in phrase]


def _paired_phrases(
    theirs: Sequence[bytes], own: Sequence[bytes], alignment: Alignment, names: Collection[bytes]
) -> Iterator[tuple[Phrase, Phrase]]:
    """Each of upstream's phrases whose neighbours on both sides are in the tree, with what lies between them there."""
    end = 0
    for index in range(alignment.start, alignment.end):
        if index < end or theirs[index] not in names:
            continue
        start, end = index, index + 1
        while start >= 2 and theirs[start - 1] in CONNECTORS and is_name(theirs[start - 2]):
            start -= 2
        while end + 1 < len(theirs) and theirs[end] in CONNECTORS and is_name(theirs[end + 1]):
            end += 2
        left, right = alignment.places.get(start - 1), alignment.places.get(end)
        if left is None or right is None or not 0 < right - left - 1 <= _LONGEST:
            continue
        phrase = tuple(own[left + 1 : right])
        around = sum(at in alignment.places for at in (*range(start - 4, start), *range(end, end + 4)))
        unseen_owner = theirs[start - 1] in CONNECTORS and theirs.count(theirs[start]) < 3
        if (
            around >= 6
            and not unseen_owner
            and len(phrase) % 2
            and all(map(is_name, phrase[::2]))
            and CONNECTORS.issuperset(phrase[1::2])
        ):
            yield tuple(theirs[start:end]), phrase


def _differing_part(old: Phrase, new: Phrase) -> tuple[Phrase, Phrase] | None:
    while min(len(old), len(new)) > 2 and old[-2:] == new[-2:]:
        old, new = old[:-2], new[:-2]
    while len(old) == len(new) > 2 and old[:2] == new[:2]:
        old, new = old[2:], new[2:]
    return (old, new) if len(old) <= _LONGEST else None


def _holds(phrase: Phrase, part: Phrase) -> bool:
    return any(phrase[start : start + len(part)] == part for start in range(len(phrase)))
