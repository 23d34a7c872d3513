"""Keeps the store's index of the files that fixes change in step with its fixes."""

from dataclasses import dataclass

import numpy as np

from upfix.api.tracked import TrackedFixes
from upfix.model import Progress
from upfix.scan.archive import Archive
from upfix.scan.copies.fingerprints import fingerprint_key
from upfix.scan.copies.fix_index import FixIndex, Summary, Tables, tables_of
from upfix.scan.copies.postings import Postings
from upfix.scan.sought import blobs_of, changed_files, summary_of
from upfix.store.contents import has_content
from upfix.store.database import Store
from upfix.store.fix_index import get_index_parts, get_revisions, put_index_parts
from upfix.store.rows import decoded, encoded


@dataclass(frozen=True, slots=True)
class _Indexed:
    """An upstream, as the store had it."""

    revision: int
    summary: Summary | None
    """None where none of its fixes is tracked."""
    lacking: tuple[str, ...]
    """The blobs whose contents were not there."""


def stored_index(fixes: TrackedFixes, archive: Archive, progress: Progress) -> FixIndex:
    """Only the upstreams that have changed are read again."""
    store = fixes.store
    revisions = get_revisions(store)  # before any fix is read, so that one that is written meanwhile is not missed
    parts = get_index_parts(store)
    indexed = decoded(bytes(parts.pop("upstreams", b"{}")), dict[str, _Indexed])
    stale = [name for name, revision in revisions.items() if not _is_current(store, indexed.get(name), revision)]
    if parts and not stale:
        tables = Tables(*(Postings(np.frombuffer(parts[name], "<u8")) for name in Tables._fields))
        return FixIndex(_summaries(indexed), tables, fixes.of)
    parts.clear()
    for done, name in enumerate(stale):
        progress("Indexing the fixes", done, len(stale))
        indexed[name] = _index_upstream(fixes, name, revisions[name], archive)
    summaries = _summaries(indexed)
    tables = tables_of(summaries, lambda file: archive.fingerprint(file.path, file.blobs))
    _save(store, indexed, tables)
    return FixIndex(summaries, tables, fixes.of)


def _is_current(store: Store, indexed: _Indexed | None, revision: int) -> bool:
    if indexed is None or indexed.revision != revision:
        return False
    return not any(has_content(store, blob) for blob in indexed.lacking)


def _index_upstream(fixes: TrackedFixes, upstream: str, revision: int, archive: Archive) -> _Indexed:
    if not (own := fixes.of([upstream])):
        return _Indexed(revision, None, ())
    # Before the fingerprints are made, so that a content that comes meanwhile is not missed.
    blobs = [blob for changes in changed_files(upstream, own).values() for blob in blobs_of(changes)]
    lacking = tuple(blob for blob in blobs if not has_content(fixes.store, blob))
    return _Indexed(revision, summary_of(upstream, own, archive), lacking)


def _summaries(indexed: dict[str, _Indexed]) -> dict[str, Summary]:
    return {name: summary for name in sorted(indexed) if (summary := indexed[name].summary)}


def _save(store: Store, indexed: dict[str, _Indexed], tables: Tables) -> None:
    parts = {name: table.keys.astype("<u8", copy=False).data.cast("B") for name, table in tables._asdict().items()}
    parts["upstreams"] = memoryview(encoded(indexed).encode())
    in_use = {
        fingerprint_key(file.path, set(file.blobs).difference(upstream.lacking))
        for upstream in indexed.values()
        for file in (upstream.summary.files if upstream.summary else ())
    }
    put_index_parts(store, parts, in_use)
