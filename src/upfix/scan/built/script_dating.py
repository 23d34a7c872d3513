"""Dates a rewritten script by the phrases that it shares with each release."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from functools import cache

from upfix.advisories.versions import parse_version, version_of_tag
from upfix.forms.scripts import Feature, Script
from upfix.history import FileHistory
from upfix.releases import Releases
from upfix.scan.copies.match import MOST, SEVERAL

PhraseReader = Callable[[str], Collection[Feature]]
"""Gives the phrases of one of upstream's blobs."""

_HIT = 2
"""A phrase that is there says twice as much as one that is not, since tools break about a third of them."""
_CLEAR_LEAD = 8
"""One changed word gives a lead of 9, as it is in three phrases."""
_VERSION = re.compile(rb"""['"`\sv@](\d+\.\d+\.\d+(?:-[\w.]+)?)['"`\s]""")


def nearest_releases(
    script: Script,
    histories: Iterable[FileHistory],
    releases: Releases,
    phrases_of: PhraseReader,
) -> tuple[str, ...]:
    """Those that fit about as well as the best, lowest first.

    A file that the script has only a part of has no say, since it would favour the releases with the least code.
    """
    blobs: defaultdict[str, set[str]] = defaultdict(set)
    for history in histories:
        released = {tag: history.versions[position].blob for tag, position in history.releases.items()}
        fits = (_fit(script, phrases_of(blob)) for blob in sorted(set(released.values())))
        hits, size = max(fits, key=_score, default=(0, 0))
        for tag in released if hits >= max(SEVERAL, MOST * size) else ():
            blobs[tag].add(released[tag])
    # A phrase counts once, also where a release has it in its source and in a bundle of that.
    score_of = cache(lambda files: _score(_fit(script, set().union(*map(phrases_of, files)))))
    scores = {tag: score_of(frozenset(files)) for tag, files in blobs.items()}
    least = max(scores.values(), default=0) - _CLEAR_LEAD
    nearest = [tag for tag in releases.by_name if tag in scores and scores[tag] >= least]
    stated = {parse_version(version.decode()) for version in set(_VERSION.findall(script.code))} - {None}
    return tuple([tag for tag in nearest if version_of_tag(tag) in stated] or nearest)


def _fit(script: Script, phrases: Collection[Feature]) -> tuple[int, int]:
    return len(script.phrases.keys() & phrases), len(phrases)


def _score(fit: tuple[int, int]) -> int:
    hits, size = fit
    return _HIT * hits - (size - hits)
