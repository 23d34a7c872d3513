"""What differs between two versions of a file: its hunks, and the functions that they change."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import accumulate

import pygit2
from pygit2.enums import DiffOption

from upfix.code.align import shared_ends, similarity
from upfix.code.blocks import Span
from upfix.code.languages import Language, is_binary
from upfix.code.syntax import Function, functions

_MINIFIED_LINE_LENGTH = 500
_RENAMED_SIMILARITY = 0.8
_MOST_COMPARISONS = 400
_MARGIN_LINES = 20
"""Around the changed stretch, within which a diff may choose where a hunk lies."""


@dataclass(frozen=True, slots=True)
class FunctionChange:
    """`before` is None for a function that was added, and `after` for one that was removed."""

    name: str
    before: Function | None
    after: Function | None


def line_diff(old: bytes, new: bytes, context: int) -> pygit2.Patch:
    """The lines that differ, as git shows them."""
    flags = DiffOption.FORCE_TEXT | DiffOption.INDENT_HEURISTIC
    return pygit2.Patch.create_from(old, new, flag=flags, context_lines=context)


def changed_functions(old: bytes, new: bytes, language: Language) -> list[FunctionChange]:
    """The functions whose text differs, in the order of `new` and then the removed ones. Give b"" for no file.

    A change in a nested function belongs to it alone. Binary and minified files have no functions.
    """
    if not language.grammar or old == new or is_minified(old) or is_minified(new):
        return []
    old_spans, new_spans = _changed_spans(old, new)
    before, after = _own_texts(old, language, old_spans), _own_texts(new, language, new_spans)
    before, after = _without(before, after), _without(after, before)
    pairs = _pair_up(before, after)
    paired = set(pairs.values())
    removed = [FunctionChange(function.name, function, None) for function in before if function not in paired]
    return [FunctionChange(function.name, pairs.get(function), function) for function in after] + removed


def is_minified(source: bytes) -> bool:
    """Or binary: either way, nobody wrote it by hand."""
    return is_binary(source) or len(source) > _MINIFIED_LINE_LENGTH * (source.count(b"\n") + 4)


def _changed_spans(old: bytes, new: bytes) -> tuple[list[Span], list[Span]]:
    """Each hunk's bytes on either side. Most of a file lies before the first or after the last, and is not diffed."""
    head, tail = shared_ends(old, new)
    start, end = head, len(old) - tail
    for _ in range(_MARGIN_LINES):
        start, end = old.rfind(b"\n", 0, max(start - 1, 0)) + 1, old.find(b"\n", end) + 1 or len(old)
    old, new = old[start:end], new[start : end + len(new) - len(old)]
    # With a line of context, a function that only one side's edit reaches is still seen on both.
    hunks = line_diff(old, new, context=1).hunks
    return (
        _spans(old, start, [(hunk.old_start, hunk.old_lines) for hunk in hunks]),
        _spans(new, start, [(hunk.new_start, hunk.new_lines) for hunk in hunks]),
    )


def _spans(text: bytes, offset: int, lines: list[tuple[int, int]]) -> list[Span]:
    """The bytes of these (first, count) lines, in a file that has `text` at `offset`."""
    lengths = list(accumulate(map(len, text.split(b"\n")), initial=offset))
    return [(lengths[at - 1] + at - 1, lengths[at - 1 + count] + at - 1 + count) for at, count in lines if count]


def _own_texts(source: bytes, language: Language, spans: list[Span]) -> dict[Function, bytes]:
    """The functions that overlap `spans`, each with its text less that of the functions in it."""
    texts: dict[Function, bytes] = {}
    later: list[Function] = []  # the outermost functions after this one, the nearest last
    for function in reversed(functions(source, language, spans)):
        pieces, done = [], function.start
        while later and later[-1].start < function.end:
            pieces.append(source[done : later[-1].start])
            done = later.pop().end
        texts[function] = b"".join([*pieces, source[done : function.end]])
        later.append(function)
    return dict(reversed(texts.items()))


def _without(texts: dict[Function, bytes], others: dict[Function, bytes]) -> dict[Function, bytes]:
    """The functions that have no equal among `others`."""
    equals = Counter(others.values())
    kept = {}
    for function, text in texts.items():
        equals[text] -= 1
        if equals[text] < 0:
            kept[function] = text
    return kept


def _pair_up(before: dict[Function, bytes], after: dict[Function, bytes]) -> dict[Function, Function]:
    """For each function after, the one that it was: a namesake, or else one so like it that it was renamed."""
    pairs: dict[Function, Function] = {}

    def pair_closest(olds: list[Function], news: list[Function], least: float) -> None:
        if len(olds) * len(news) > _MOST_COMPARISONS:
            return
        scores = [(similarity(before[old], after[new]), old, new) for old in olds for new in news]
        for score, old, new in sorted(scores, key=lambda row: -row[0]):
            if score >= least and new not in pairs and old not in pairs.values():
                pairs[new] = old

    namesakes: defaultdict[str, tuple[list[Function], list[Function]]] = defaultdict(lambda: ([], []))
    for side, texts in enumerate((before, after)):
        for function in texts:
            namesakes[function.name][side].append(function)
    for olds, news in namesakes.values():
        if len(olds) == len(news):
            pairs.update(zip(news, olds, strict=True))
        else:
            pair_closest(olds, news, 0)
    paired = set(pairs.values())
    pair_closest([f for f in before if f not in paired], [f for f in after if f not in pairs], _RENAMED_SIMILARITY)
    return pairs
