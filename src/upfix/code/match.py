"""The one correspondence between two versions of a file: its functions, then their statements, with one map of renames.

Statements are paired in order. Long runs of equal ones are taken as they are. Between the runs, the pairs are those of
the heaviest chain, where a pair weighs more the more alike, the longer and the more alike in its head it is. So a
`return -1` goes with the one under the same condition, and braces go with their heads and are never paired by chance.
"""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from zlib import crc32

from rapidfuzz import process
from rapidfuzz.distance import Indel

from upfix.code.align import align, best_chain, similarity
from upfix.code.body import Body, body_of
from upfix.code.flow import split_assignment
from upfix.code.languages import Language
from upfix.code.renames import Phrase, Renames, learn_renames, renamed
from upfix.code.statements import NESTED_FUNCTION, Kind, Statement
from upfix.code.unit import Part, Unit

ALIKE = 0.5
"""Two statements that share less of their words are not versions of one another."""
SAME_FUNCTION = 0.7
"""Two functions of different names are one only if this much of their code is the same, names aside."""

_SURE_RUN = 4
"""This many equal statements in a row are no accident."""
_FULL_WEIGHT = 8
"""Words. A statement of more is no better a landmark."""
_MOST_COMPARISONS = 1_000_000
"""Of statements between two runs. Beyond it, only equal ones are paired."""
_LONG_STATEMENT = 1000
"""Words. A longer one is compared pair by pair, which skips the ends that two statements share."""
_PUNCTUATION = frozenset(b"( ) [ ] { } , ; . -> :: #".split())

_SORTS = {kind: kind for kind in (Kind.CONDITION, Kind.LOOP, Kind.LABEL, Kind.DIRECTIVE)}
"""A statement of one of these kinds can be a version only of another."""

Statements = Sequence[Statement]
Pairs = dict[Statement, Statement]


@dataclass(frozen=True)
class Match:
    pairs: Pairs
    """For each of their statements that has one, its counterpart. The order is the same on both sides."""
    renames: Renames

    @cached_property
    def reverse(self) -> Pairs:
        return {own: theirs for theirs, own in self.pairs.items()}


@lru_cache(maxsize=1 << 16)
def letters(words: Phrase) -> str:
    """A letter for each word but punctuation, which any two statements share. For measuring likeness only."""
    return "".join(chr(crc32(word.strip(b"\"'")) % 0x10FFFF) for word in words if word not in _PUNCTUATION)


def likeness(one: Phrase, other: Phrase) -> float:
    return similarity(letters(one), letters(other))


@lru_cache(maxsize=1 << 16)
def shape(words: Phrase, language: Language) -> Phrase:
    """The words with all names alike."""
    return tuple(b"_" if language.is_name(word) or NESTED_FUNCTION.fullmatch(word) else word for word in words)


@lru_cache(maxsize=1024)
def match_bodies(theirs: Body, own: Body) -> Match:
    return match_statements(theirs.code, theirs.code, theirs.vocabulary, own)


def match_statements(theirs: Statements, teachers: Iterable[Statement], their_words: set[bytes], own: Body) -> Match:
    """Renames are learned from the pairs of `teachers` alone."""
    same, gaps = _sure_pairs(theirs, own.code)

    def pair(renames: Renames) -> Pairs:
        pairs = dict(same)
        for left, right in gaps:
            chain = _chain(_Side(left, own.language, renames), _Side(right, own.language, {}))
            pairs.update((left[i], right[j]) for i, j in chain)
        return pairs

    pairs = pair({})
    taught = [(statement.words, pairs[statement].words) for statement in teachers if statement in pairs]
    renames = learn_renames(taught, their_words, own.vocabulary, own.language)
    return Match(pair(renames) if renames else pairs, renames)


def _sure_pairs(theirs: Statements, own: Statements) -> tuple[Pairs, list[tuple[Statements, Statements]]]:
    """The long runs of equal statements, and what lies between them. A run's ends may belong to what is beside it."""
    pairs: Pairs = {}
    gaps, done = [], (0, 0)
    for a, b, size in align([statement.key for statement in theirs], [statement.key for statement in own]):
        lead, trail = a + b > 0, (a + size, b + size) != (len(theirs), len(own))
        if size >= _SURE_RUN or not (lead or trail) or len(theirs) * len(own) > _MOST_COMPARISONS:
            lead, trail = (lead, trail) if size >= _SURE_RUN else (False, False)
            gaps.append((theirs[done[0] : a + lead], own[done[1] : b + lead]))
            done = a + size - trail, b + size - trail
            pairs.update(zip(theirs[a + lead : done[0]], own[b + lead : done[1]], strict=True))
    gaps.append((theirs[done[0] :], own[done[1] :]))
    return pairs, [(left, right) for left, right in gaps if 0 < len(left) * len(right) <= _MOST_COMPARISONS]


class _Side:
    """One version's statements between two runs. It equals any that reads alike, since versions share most of them."""

    def __init__(self, statements: Statements, language: Language, renames: Renames) -> None:
        self.statements, self.language = statements, language
        self.words = [renamed(statement.words, renames) for statement in statements]
        heads = (statement.continues or statement.parent for statement in statements)
        self.heads = [letters(renamed(head.words, renames)) if head else "" for head in heads]
        self._key = (language.name, *self.words, *self.heads, *(statement.key for statement in statements))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Side) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    @cached_property
    def letters(self) -> list[str]:
        return list(map(letters, self.words))

    @cached_property
    def targets(self) -> list[bytes]:
        return [split_assignment(words)[0] for words in self.words]

    @cached_property
    def shapes(self) -> list[Phrase]:
        return [shape(words, self.language) for words in self.words]

    @cached_property
    def children(self) -> dict[Statement | None, set[str]]:
        children = defaultdict(set)
        for statement, spelled in zip(self.statements, self.letters, strict=True):
            children[statement.parent].add(spelled)
        return children

    @property
    def once(self) -> set[Phrase]:
        return {words for words, times in Counter(self.words).items() if times == 1 and len(letters(words)) > 1}


@lru_cache(maxsize=4096)
def _chain(left: _Side, right: _Side) -> list[tuple[int, int]]:
    unique = left.once & right.once  # such a statement is not a version of any other
    candidates = []
    for i, statement in enumerate(left.statements):
        for j, score in sorted(_likely_versions(left, i, right).items(), reverse=True):
            own, words = right.statements[j], (left.words[i], right.words[j])
            is_taken = words[0] != words[1] and not unique.isdisjoint(words)
            are_two = statement.parent is None and _define_other_things(*words)
            if _SORTS.get(statement.kind) is _SORTS.get(own.kind) and not (is_taken or are_two):
                size = min(len(left.letters[i]), len(right.letters[j]), _FULL_WEIGHT)
                setting = 2 * similarity(left.heads[i], right.heads[j]) ** 2 + (statement.depth == own.depth)
                held = sum(map(len, left.children.get(statement, set()) & right.children.get(own, set())))
                candidates.append((i, j, score**2 * (size + setting) + min(held, _FULL_WEIGHT) / 2))
    return [candidates[index][:2] for index in best_chain(candidates, adjacency=ALIKE)]


def _likely_versions(left: _Side, i: int, right: _Side) -> dict[int, float]:
    """Of one statement, with their likeness. Under other names only its shape is left, and of a head what it holds."""
    scores = {}
    if len(left.words[i]) > 2 or len(left.words) == len(right.words):
        scores = {j: ALIKE for j, form in enumerate(right.shapes) if form == left.shapes[i]}
    if held := left.children.get(left.statements[i]):
        scores |= {
            j: ALIKE for j, own in enumerate(right.statements) if not held.isdisjoint(right.children.get(own, ()))
        }
    if len(left.letters[i]) > _LONG_STATEMENT:
        measured = ((own, similarity(left.letters[i], own, least=ALIKE), j) for j, own in enumerate(right.letters))
        alike = [found for found in measured if found[1]]
    else:
        scorer = Indel.normalized_similarity
        alike = process.extract(left.letters[i], right.letters, scorer=scorer, score_cutoff=ALIKE, limit=None)
    scores |= {j: score for _, score, j in alike}
    # Where a value is first put in a variable of its own, the old statement goes with the one that still assigns it.
    target = left.targets[i]
    if target and left.targets.count(target) == 1 == right.targets.count(target):
        heir = right.targets.index(target)
        if any(right.targets[j] and right.targets[j] not in left.targets for j in scores if j < heir):
            return {heir: scores.get(heir, ALIKE)}
    return scores


def _define_other_things(one: Phrase, other: Phrase) -> bool:
    """Outside functions, a definition that has another name and another value is no version of the first."""
    (name, value), (other_name, other_value) = split_assignment(one), split_assignment(other)
    return bool(name and other_name) and name != other_name and value != other_value


def with_braces(pairs: Pairs) -> Pairs:
    """The pairs, and the braces of the blocks that they head or, where a block has no head, lie in."""
    heads = {theirs: own for theirs, own in pairs.items() if theirs.opener or theirs.closer}
    for theirs, own in ((theirs, own) for theirs, own in pairs.items() if theirs.parent and theirs.parent.is_brace):
        for head, own_head in zip(theirs.ancestors(), own.ancestors(), strict=False):
            if not (head.is_brace and own_head.is_brace):
                break
            heads.setdefault(head, own_head)
    braces = {}
    for theirs, own in heads.items():
        both = (theirs.opener, own.opener), (theirs.closer, own.closer)
        braces.update({brace: own_brace for brace, own_brace in both if brace and own_brace})
    return pairs | braces


def function_likeness(one: Part, other: Part) -> float:
    return similarity(_statements(one.body), _statements(other.body))


def is_same_code(one: Part, other: Part, least: float = SAME_FUNCTION) -> bool:
    """Is one function the other under other names? Their sizes are compared first, which spares reading most."""
    if _likeness_bound(one.text.count(b"("), other.text.count(b"(")) < least:
        return False
    shapes = [_shapes(part.text, part.unit.language) for part in (one, other)]
    if min(map(len, shapes)) < _SURE_RUN:
        return function_likeness(one, other) >= least
    return similarity(*shapes) >= least


def _likeness_bound(one: int, other: int) -> float:
    """The most that two sequences of these lengths can be alike."""
    return 2 * min(one, other) / (one + other) if one != other else 1


@lru_cache(maxsize=1024)
def counterpart(part: Part, other: Unit) -> Part | None:
    """The function that `part` is in another version of its file: a namesake, or else one that was only renamed."""
    namesakes = other.by_name.get(part.name, [])
    rivals = [rival for rival in part.unit.by_name[part.name] if rival is not part]
    if len(namesakes) == 1 and not rivals:
        return namesakes[0]
    if not namesakes:
        rivals = []
        namesakes = [new for new in other.parts if new.name not in part.unit.by_name and is_same_code(part, new)]

    def nearness(theirs: Part, own: Part) -> tuple[float, int]:
        their_turn, own_turn = (found.unit.by_name[found.name].index(found) for found in (theirs, own))
        score = sum(map(likeness, _identity(theirs), _identity(own))) + function_likeness(theirs, own)
        return score, -abs(their_turn - own_turn)

    # Overloads, methods of several classes and the arms of an `#if` share a name. Each goes with its nearest.
    free = (own for own in namesakes if all(nearness(rival, own) <= nearness(part, own) for rival in rivals))
    return max(free, key=lambda own: nearness(part, own), default=None)


def _identity(part: Part) -> tuple[Phrase, Phrase]:
    """The head of the class that a function is in, and its own."""
    owner = part.statement.parent if part.statement else None
    return owner.words if owner else (), part.head.words if part.head else ()


@lru_cache(maxsize=4096)
def _statements(body: Body) -> str:
    return "".join(letters(statement.words) for statement in body.code)


@lru_cache(maxsize=1 << 16)
def _shapes(text: bytes, language: Language) -> Sequence[int]:
    """As hashes, and with no hold on the parsed function: an amalgamation has tens of thousands to compare."""
    shapes = (shape(statement.words, language) for statement in body_of(text, language).code)
    return array("I", [crc32(b" ".join(words)) for words in shapes])
