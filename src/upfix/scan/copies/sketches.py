"""Sketches the files of a tree on all cores, and remembers each sketch between runs.

A sketch is kept under a digest of the file's content, which each run reads in full. Sizes and times would be quicker
to compare, but an edit can leave them as they were, and a fresh checkout changes them all.
"""

from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from hashlib import sha256

import msgspec

from upfix.code.languages import language_named
from upfix.processes import process_pool, usable_cores
from upfix.scan.copies.fingerprints import Sketch, readings_of, sketch_of
from upfix.store.cache import Cache

_BATCH_BYTES = 2 << 20
_BATCH_FILES = 500
_BATCHES_ALONE = 2
"""So little work is done before processes would have started."""

_Job = tuple[bytes, list[str]]
"""A file's content, and the names of the languages to read it in."""
_Batch = list[tuple[str, bytes, _Job]]
"""With each file's path and key."""
_decode = msgspec.msgpack.Decoder(Sketch).decode


def sketch_files(
    texts: Iterable[tuple[str, bytes]], cuts: Collection[str], cache: Cache
) -> Iterator[list[tuple[str, Sketch]]]:
    """In batches, in the order of `texts`. A file that none of `cuts` suits is left out."""
    workers = usable_cores()
    waiting: deque[Callable[[], list[tuple[str, Sketch]]]] = deque()
    with ExitStack() as stack:
        pool, new_batches = None, 0
        for batch in _batches(texts, cuts):
            known = cache.get_many([key for _, key, _ in batch])
            jobs = {key: job for _, key, job in batch if key not in known}
            new_batches += bool(jobs)
            if pool is None and workers > 1 and new_batches > _BATCHES_ALONE:
                pool = stack.enter_context(process_pool(workers))
            made = pool.submit(_sketches, jobs).result if pool and jobs else partial(_sketches, jobs)
            waiting.append(partial(_finish, {path: key for path, key, _ in batch}, known, made, cache))
            if len(waiting) > 2 * workers:
                yield waiting.popleft()()
        yield from (finish() for finish in waiting)


def _batches(texts: Iterable[tuple[str, bytes]], cuts: Collection[str]) -> Iterator[_Batch]:
    batch: _Batch = []
    size = 0
    for path, content in texts:
        if names := [reading.name for reading in readings_of(path, content, cuts)]:
            batch.append((path, sha256(content).digest() + " ".join(names).encode(), (content, names)))
            size += len(content)
        if size >= _BATCH_BYTES or len(batch) >= _BATCH_FILES:
            yield batch
            batch, size = [], 0
    yield batch


def _sketches(jobs: dict[bytes, _Job]) -> dict[bytes, bytes]:
    return {
        key: msgspec.msgpack.encode(sketch_of(content, map(language_named, names)))
        for key, (content, names) in jobs.items()
    }


def _finish(
    keys: dict[str, bytes], known: dict[bytes, bytes], made: Callable[[], dict[bytes, bytes]], cache: Cache
) -> list[tuple[str, Sketch]]:
    cache.put_many(new := made())
    known |= new
    return [(path, _decode(known[key])) for path, key in keys.items()]
