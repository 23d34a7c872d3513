"""Further inputs, mixed from those of the cases. No answer is known for them, but a good repair gives one."""

import random
import re
from collections.abc import Iterable

from upfix.repair.symptoms import crashed
from upfix.repair.task import Case, Task
from upfix.sandbox import Run

_PROBES = 64
_LONGEST_INPUT_BYTES = 2000


def make_probes(task: Task, seed: int) -> list[Case]:
    """Each is a case's input in which words are exchanged for others of that input, or of the same place in another."""
    chance = random.Random(seed)
    inputs = [re.split(rb"(\s+)", case.stdin) for case in task.cases if 0 < len(case.stdin) <= _LONGEST_INPUT_BYTES]
    made = []
    for _ in range(2 * _PROBES if inputs and task.judged_by_output else 0):
        own, other = chance.choice(inputs), chance.choice(inputs)
        words = [index for index, word in enumerate(own) if word.strip()]
        mixed = list(own)
        for index in chance.sample(words, min(len(words), chance.randint(1, 2))):
            borrowed = other[index] if index < len(other) and other[index] else own[index]
            mixed[index] = own[chance.choice(words)] if chance.random() < 0.7 and len(words) > 1 else borrowed
        made.append(b"".join(mixed))
    known = {case.stdin for case in task.cases}
    return [Case("probe", stdin, b"") for stdin in dict.fromkeys(made) if stdin not in known][:_PROBES]


def count_faults(task: Task, runs: Iterable[Run]) -> int:
    """The runs that crash, or state no answer, or more answers than every case does."""
    sizes = {len(task.answer(case.expected or b"")) for case in task.cases}

    def well_formed(size: int) -> bool:
        return size in sizes or (len(sizes) > 1 and size > 0)

    return sum(crashed(run) or not well_formed(len(task.answer(run.stdout))) for run in runs)
