"""From a function to whole repaired functions: which lines to suspect, and how the rewrites of their sites join."""

import math
from collections.abc import Collection, Iterator
from functools import cached_property
from itertools import islice, pairwise

from upfix.code.tokens import Tokens
from upfix.learn.vqr.locating import MASKED, Scores, line_chances, true_scores
from upfix.learn.vqr.rewrites import Rewrite, apply_rewrites
from upfix.learn.vqr.runtime import Runtime
from upfix.learn.vqr.search import Site, beam_search
from upfix.learn.vqr.source import Source

_MOST_SITES = 4
_MOST_SUSPECTS = 12
"""Lines that are tried one at a time. The fixes of those further down seldom outscore these lines' fixes."""
_SUREST = 1 - 1e-6

Fix = tuple[float, list[Rewrite]]


class Suspicion:
    """One view of where the fault is: the scores that make the mask, and the words at which rewrites may begin."""

    def __init__(self, runtime: Runtime, source: Source, scores: Scores, given: list[int], log_odds: float) -> None:
        self.scores, self.log_odds = scores, log_odds
        self._sites: Iterator[Site] = runtime.repairer.sites(source, scores, given)

    @cached_property
    def sites(self) -> list[Site]:
        return [*islice(self._sites, _MOST_SITES)]

    def fixes(self, width: int, floor: float) -> list[Fix]:
        fixes: list[Fix] = [(self.log_odds, [])]
        for site in self.sites:
            beams = [(beam.score, site.rewrites(beam)) for beam in beam_search(site, width, floor - self.log_odds)]
            if site is not self.sites[0] and (doubt := 1 - self.scores[site.span].max()) > 0:
                beams.append((math.log(doubt), []))  # the locator may be wrong about a further place
            joined = [(score + more, _in_order(fix + added)) for score, fix in fixes for more, added in beams]
            fixes = sorted((fix for fix in joined if _are_apart(fix[1])), key=lambda fix: -fix[0])[:width] or fixes
        return fixes


class Inquiry:
    """One function, ready to be decoded at any width.

    Given `lines`, they take the locator's place: they make the mask, and every rewrite begins on or just after them.
    """

    def __init__(self, runtime: Runtime, source: Source, lines: Collection[int] = ()) -> None:
        self.source = source

        def suspect(lines: Collection[int], log_odds: float) -> Suspicion:
            return Suspicion(runtime, source, true_scores(source, lines), source.words_on(lines), log_odds)

        lines = {source.code_line_from(line) for line in lines}
        self.scores = true_scores(source, lines) if lines else runtime.locator.scores(source)
        if lines:
            self.suspicions = [suspect(lines, 0)]
        elif runtime.repairer.needs_lines:
            self.suspicions = [suspect(*guess) for guess in _guesses(line_chances(source, self.scores))]
        else:
            self.suspicions = [Suspicion(runtime, source, self.scores, [], 0)]

    def candidates(self, width: int) -> list[bytes]:
        """At most `width` functions, best first. Each differs in its code from the others and from the original."""
        found: dict[tuple[bytes, ...], tuple[float, bytes]] = {}
        best: list[tuple[float, bytes]] = []
        for suspicion in self.suspicions:
            floor = best[-1][0] if len(best) == width else -math.inf
            if suspicion.log_odds <= floor:
                break
            for score, rewrites in suspicion.fixes(width, floor):
                text = apply_rewrites(self.source, rewrites)
                if (tokens := Tokens(text, self.source.language).texts) != self.source.tokens:
                    found.setdefault(tuple(tokens), (score, text))
            best = sorted(found.values(), key=lambda candidate: -candidate[0])[:width]
        return [text for _, text in best]


def _guesses(chances: dict[int, float]) -> Iterator[tuple[list[int], float]]:
    """Sets of lines with the log-odds that a fix changes just those, best first: all likely ones, then each alone."""
    bounded = {line: min(max(chance, 1 - _SUREST), _SUREST) for line, chance in chances.items()}
    log_odds = {line: math.log(chance / (1 - chance)) for line, chance in bounded.items()}
    if len(likely := [line for line, chance in chances.items() if chance > MASKED]) > 1:
        yield likely, sum(map(log_odds.__getitem__, likely))
    yield from (([line], log_odds[line]) for line in islice(chances, _MOST_SUSPECTS))


def _in_order(rewrites: list[Rewrite]) -> list[Rewrite]:
    return sorted(rewrites, key=lambda rewrite: rewrite.start)


def _are_apart(rewrites: list[Rewrite]) -> bool:
    return all(first.end < second.start for first, second in pairwise(rewrites))
