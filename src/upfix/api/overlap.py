"""What pairs to train on have in common with pairs to measure on."""

from collections.abc import Sequence
from dataclasses import replace

from upfix.code.languages import language_named
from upfix.dataset.duplicates import Lookalikes, spelling_of
from upfix.errors import InputError
from upfix.learn.vqr.pairs import Pair, PairFile
from upfix.learn.vqr.results import Overlap


class UnseenPairs:
    """Pairs to measure on, by their ids and their functions."""

    def __init__(self, pairs: Sequence[Pair]) -> None:
        self._pairs = pairs
        self._ids = [_ids(pair) for pair in pairs]
        self._spellings = [_spellings(pair) for pair in pairs]
        self._lookalikes = Lookalikes()
        for index, (before, _) in enumerate(self._spellings):
            self._lookalikes.add(before, str(index))

    def overlap(self, known: Sequence[Pair], *, allow: bool) -> Overlap:
        """Unless `allow`, a shared id or a token-identical function is an InputError."""
        ids = {name for pair in known for name in _ids(pair)}
        functions = {spelling for pair in known for spelling in _spellings(pair)}
        shared = [pair for pair, own in zip(self._pairs, self._ids, strict=True) if own & ids]
        identical = [
            pair for pair, own in zip(self._pairs, self._spellings, strict=True) if functions.intersection(own)
        ]
        if (shared or identical) and not allow:
            raise InputError(
                f"of {len(self._pairs)} test pairs, {len(shared)} share an id and {len(identical)} a function with "
                f"the training data (first {(shared + identical)[0].id}): remove them, train with --hold-out, or add "
                "--allow-overlap"
            )
        near = {index for function in functions for index in self._near(function)}
        return Overlap(len(shared), len(identical), len(near), round(100 * len(near) / len(self._pairs), 2))

    def held_out_of(self, file: PairFile) -> PairFile:
        """The file without the pairs that share an id or a function with a test, or come near one."""
        ids = set[str]().union(*self._ids)
        functions = {spelling for both in self._spellings for spelling in both}

        def leaks(function: tuple[int, ...]) -> bool:
            return function in functions or bool(self._near(function))

        kept = [pair for pair in file.pairs if ids.isdisjoint(_ids(pair)) and not any(map(leaks, _spellings(pair)))]
        if not kept:
            raise InputError(f"--hold-out leaves no pair of {file.name}")
        return replace(file, pairs=kept, held_out=len(file.pairs) - len(kept))

    def _near(self, function: tuple[int, ...]) -> set[str]:
        return set(self._lookalikes.owners(function, lambda owner: True))


def _ids(pair: Pair) -> set[str]:
    return {str(pair.id).upper(), pair.vulnerability}


def _spellings(pair: Pair) -> list[tuple[int, ...]]:
    return [spelling_of(text.encode(), language_named(pair.language)) for text in (pair.before, pair.after)]
