"""Gives a scan's earlier result again, where nothing that it went by has changed.

That is upfix's own code, every byte of the tree, the fixes, and what was read of the upstreams.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from upfix.api.archive import Consulted, StoredArchive
from upfix.api.tracked import TrackedFixes
from upfix.model import Fix
from upfix.results import Scan
from upfix.scan.digest import TreeDigest
from upfix.store.fix_index import get_revisions
from upfix.store.rows import decoded, encoded


@dataclass(frozen=True, slots=True)
class _Remembered:
    scan: Scan
    consulted: Consulted
    state: str


def remembered_scan(
    run: Callable[[], Scan], tree: Path, fixes: Iterable[Fix], options: object, archive: StoredArchive
) -> Scan:
    """What `run` gives. `options` are all its other arguments."""
    if archive.store.read_only or (tree / ".gitmodules").exists():  # a pinned commit is not among the tree's bytes
        return run()
    try:
        digest = TreeDigest(tree)
    except OSError:
        return run()
    chosen = get_revisions(archive.store) if isinstance(fixes, TrackedFixes) else list(fixes)
    key = b"scan " + sha256(digest.value + encoded((str(tree.resolve()), chosen, options)).encode()).digest()
    with archive.cache() as cache:
        data = cache.get_many([key]).get(key)
    if data and archive.state_of((earlier := decoded(data, _Remembered)).consulted) == earlier.state:
        return earlier.scan
    scan = run()
    if archive.answered_all and digest.still_holds():
        with archive.cache() as cache:
            result = _Remembered(scan, archive.consulted, archive.state_of(archive.consulted))
            cache.put_many({key: encoded(result).encode()})
    return scan
