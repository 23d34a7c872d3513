"""Random variants of a program, for measuring how far mutations take it."""

import random
from collections.abc import Iterator

from upfix.code.edits import apply_edits
from upfix.repair import locate
from upfix.repair.edits.statements import moved_statements
from upfix.repair.project import Project
from upfix.repair.symptoms import Symptoms


def random_walk(path: str, source: bytes, steps: int, chance: random.Random) -> Iterator[bytes]:
    """The program after each of so many of GenProg's mutations."""
    for _ in range(steps):
        sources = {path: source}
        places = locate.places(Project(sources), locate.everywhere(sources), sources, Symptoms())
        chance.shuffle(places)
        if mutations := next(filter(None, (list(moved_statements(place)) for place in places)), None):
            source = apply_edits(source, chance.choice(mutations).edits)
        yield source
