"""The upstream commits that made the code at a hunk's place differ from the tree's."""

from bisect import bisect_left
from collections.abc import Sequence
from functools import cache

from upfix.code.match import counterpart
from upfix.code.renames import Phrase
from upfix.code.statements import Statement
from upfix.scan.judge import Judge, Judged

_MOST_STATEMENTS = 6
"""Of each side, so many are traced through the history."""


def differing_commits(judge: Judge, judged: Judged, in_the_way: Sequence[Statement]) -> tuple[str, ...]:
    """Those since the tree's version that gave the function what the hunk needs, or took out what is `in_the_way`.

    Each is `<commit> <subject>`, oldest first. A difference that the tree made itself blames none.
    """
    change, hunk, history = judged.change, judged.hunk, judge.histories.get(judged.change.path)
    if history is None or hunk is None or judged.path is None or (function := hunk.function.before) is None:
        return ()
    earlier = history.ancestors(judge.nearest(change, judged.path)[1])
    line = history.line_to(change.old_blob)
    start = max((at for at, version in enumerate(line) if history.positions[version.blob] in earlier), default=None)
    if start is None:
        return ()

    @cache
    def statements(at: int) -> set[Phrase]:
        unit = judge.upstream_unit(change.path, line[at].blob)
        part = counterpart(function, unit) if unit else None
        return {statement.words for statement in part.body.code} if part else set()

    def changed_at(words: Phrase) -> int:
        had = words in statements(start)
        return bisect_left(range(len(line)), True, start, key=lambda at: (words in statements(at)) != had)

    own = {statement.words for statement in judged.facts.part.body.code} if judged.facts else set()
    needed = hunk.old or [rows[0].any for rows in hunk.context if rows]
    gained = [found.words for found in needed if found.words not in own and found.words not in statements(start)]
    lost = [found.words for found in in_the_way if found.words in statements(start)]
    places = {changed_at(words) for words in (*gained[:_MOST_STATEMENTS], *lost[:_MOST_STATEMENTS])}
    return tuple(f"{line[at].commit} {line[at].subject}" for at in sorted(places) if at < len(line))
