"""The baseline with no model: make the fix of the nearest known function."""

from collections.abc import Sequence

from rapidfuzz import process
from rapidfuzz.distance import Indel

from upfix.code.align import align, spell
from upfix.learn.vqr.examples import Example
from upfix.learn.vqr.metrics import WIDTHS, Answer
from upfix.learn.vqr.rewrites import Rewrite, apply_rewrites
from upfix.learn.vqr.source import Source
from upfix.model import Progress


def nearest_fixes(known: Sequence[Example], examples: Sequence[Example], progress: Progress) -> list[Answer]:
    """At width k, the fixes of the k functions with the most tokens in common, as far as they can be carried over."""
    spellings = spell(*(example.before.tokens for example in (*known, *examples)))
    answers: list[Answer] = []
    for example, spelling in zip(examples, spellings[len(known) :], strict=True):
        progress("Copying the nearest fixes", len(answers), len(examples))
        nearest = process.extract(spelling, spellings[: len(known)], scorer=Indel.normalized_distance, limit=WIDTHS[-1])
        copies = [_carried(known[index], example.before) for _, _, index in nearest]
        answers.append({width: [copy for copy in copies[:width] if copy] for width in WIDTHS})
    return answers


def _carried(known: Example, target: Source) -> bytes | None:
    """None where the target lacks the first or last word of one of the rewrites."""
    places = {b.a + at: b.b + at for b in align(known.before.words, target.words) for at in range(b.size)}
    rewrites: list[Rewrite] = []
    for start, end, parts in known.rewrites:
        if start not in places or max(start, end - 1) not in places:
            return None
        rewrites.append(Rewrite(places[start], places[end - 1] + 1 if end > start else places[start], parts))
        if len(rewrites) > 1 and rewrites[-2].end >= rewrites[-1].start:
            return None
    return apply_rewrites(target, rewrites)
