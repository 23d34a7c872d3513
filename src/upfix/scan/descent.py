"""What upstream's history says of one hunk's place, from the fingerprints of its versions alone."""

from array import array
from collections.abc import Iterable
from functools import lru_cache
from itertools import takewhile
from zlib import crc32

from upfix.code.fingerprint import fingerprint
from upfix.code.languages import language_of
from upfix.history import FileHistory

_MOST_FORMS = 3
_NEGLIGIBLE = 0.002


@lru_cache(maxsize=16)
def statement_hashes(content: bytes, path: str) -> set[int]:
    """A file's fingerprint in the form that histories use."""
    return set(map(crc32, fingerprint(content, language_of(path))))


def inherited_share(history: FileHistory, blob: str | None, place: Iterable[bytes], own: set[int]) -> float:
    """How much of the statements at a place in version `blob` is, or replaced, code that the tree has.

    Going back in time, the commit that brought a statement passes its weight on to the statements that it removed: all
    of it if it removed as many as it brought, none if it only added. So new code ends with no weight in an older tree,
    and rewritten code with much.
    """
    statements = set(map(crc32, place))
    weights = dict.fromkeys(statements - own, 1.0)
    found = float(len(statements & own))
    for version in takewhile(lambda _: weights, reversed(history.line_to(blob))):
        gained = array("I", version.gained)
        if weight := sum(map(weights.pop, weights.keys() & gained)):
            lost = array("I", version.lost)
            share = weight / max(len(gained), len(lost))
            for statement in lost:
                if statement in own:
                    found += share
                elif share > _NEGLIGIBLE:
                    weights[statement] = weights.get(statement, 0) + share
    return found / max(len(statements), 1)


def later_forms(history: FileHistory, blob: str | None, added: Iterable[bytes], own: Iterable[bytes]) -> list[str]:
    """Later versions that a tree may have followed: they took away what `blob` added, or brought the tree's own."""
    added_hashes, own_hashes = set(map(crc32, added)), set(map(crc32, own))
    later = [history.versions[position] for position in sorted(history.descendants(blob))[1:]]
    rewriting = [version for version in later if version.loses(added_hashes)]
    bringing = sorted((v for v in later if v.gains(own_hashes)), key=lambda version: -version.gains(own_hashes))
    return list(dict.fromkeys(version.blob for version in (*rewriting[:_MOST_FORMS], *bringing[:_MOST_FORMS])))
