"""Learns what one version of some code calls the things that another names, from how the two spell like statements."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from upfix.code.align import changes, similarity
from upfix.code.languages import Language

Phrase = tuple[bytes, ...]
"""A name, or names joined as in `parser->m_depth`."""
Renames = Mapping[Phrase, Phrase]

CONNECTORS = frozenset((b".", b"->", b"::", b"\\"))
_LONGEST_PHRASE = 7
_LIKE_NAMES = 0.7
"""`parser->m_depth` is `depth` at first sight. With less of its letters, a path of another length takes a second."""


def phrases(words: Sequence[bytes], language: Language) -> list[Phrase]:
    """The words, with those of each access path joined."""
    found: list[Phrase] = []
    for word in words:
        last = found[-1][-1] if found else b""
        is_path = bool(found) and language.is_name(found[-1][0]) and len(found[-1]) < _LONGEST_PHRASE
        if is_path and (language.is_name(word) if last in CONNECTORS else word in CONNECTORS):
            found[-1] += (word,)
        else:
            found.append((word,))
    return found


def learn_renames(
    pairs: Sequence[tuple[Phrase, Phrase]],
    their_words: Collection[bytes],
    own_words: Collection[bytes],
    language: Language,
) -> dict[Phrase, Phrase]:
    """The phrases that are spelled in one other way throughout some pairs of statements, theirs first."""
    spellings: defaultdict[Phrase, Counter[Phrase]] = defaultdict(Counter)
    whole: dict[Phrase, tuple[Phrase, Phrase]] = {}
    for theirs, own in pairs:
        for old, new in _replaced_phrases(theirs, own, language) if theirs != own else ():
            old_part, new_part = _differing_part(old, new)
            spellings[old_part][new_part] += 1
            whole[old_part] = old, new
    renames: dict[Phrase, Phrase] = {}
    for old, counts in spellings.items():
        new, support = counts.most_common(1)[0]
        uses = counts.total() + sum(_times(old, own) for theirs, own in pairs if old[-1] in theirs)
        gone, novel = any(w not in own_words for w in old), any(w not in their_words for w in new)
        # The more that either name is still in use, the more sightings it takes.
        is_shown = (gone and novel and 3 * support >= 2 * uses) or (support == uses >= (2 if gone or novel else 3))
        if is_shown and support > 1:
            renames[old] = new
        elif is_shown and (len(old) == len(new) or similarity(old[-1], new[-1]) > _LIKE_NAMES):
            # One object's member may be another's namesake, so a single sighting holds for that object alone.
            renames.update([whole[old]])
    return renames


def rewrite(words: Sequence[bytes], renames: Renames) -> Iterator[tuple[int, int, Phrase]]:
    """Cuts `words` into pieces: the start and end of each, and its other spelling."""
    firsts = {phrase[0] for phrase in renames}
    start = 0
    while start < len(words):
        ends = range(min(start + _LONGEST_PHRASE, len(words)), start, -1) if words[start] in firsts else ()
        end = next((end for end in ends if tuple(words[start:end]) in renames), start + 1)
        piece = tuple(words[start:end])
        yield start, end, renames.get(piece, piece)
        start = end


def renamed(words: Sequence[bytes], renames: Renames) -> Phrase:
    if not (renames and any(phrase[0] in words for phrase in renames)):
        return tuple(words)
    return tuple(word for _, _, phrase in rewrite(words, renames) for word in phrase)


def _replaced_phrases(theirs: Phrase, own: Phrase, language: Language) -> Iterator[tuple[Phrase, Phrase]]:
    """Names that stand between the same tokens."""
    left, right = phrases(theirs, language), phrases(own, language)

    def is_path(phrase: Phrase) -> bool:
        return language.is_name(phrase[0]) and phrase[-1] not in CONNECTORS

    for change in changes(left, right):
        old, new = left[change.a_start : change.a_end], right[change.b_start : change.b_end]
        if len(old) == len(new) and all(map(is_path, old + new)):
            yield from zip(old, new, strict=True)


def _differing_part(old: Phrase, new: Phrase) -> tuple[Phrase, Phrase]:
    while min(len(old), len(new)) > 2 and old[-2:] == new[-2:]:
        old, new = old[:-2], new[:-2]
    while len(old) == len(new) > 2 and old[:2] == new[:2]:
        old, new = old[2:], new[2:]
    return old, new


def _times(part: Phrase, words: Phrase) -> int:
    return sum(words[start : start + len(part)] == part for start, word in enumerate(words) if word == part[0])
