"""From fixes to the files that a scan seeks."""

from collections.abc import Collection, Iterable, Sequence

from upfix.model import FileChange, Fix, Patch
from upfix.scan.archive import Archive
from upfix.scan.copies.fix_index import FixIndex, Summary, WantedFile, tables_of
from upfix.scan.judge import judged_files

Changes = list[tuple[Patch, FileChange]]


def index_fixes(fixes: Sequence[Fix], archive: Archive) -> FixIndex:
    by_upstream: dict[str, list[Fix]] = {}
    for fix in fixes:
        for upstream in fix.upstreams:
            by_upstream.setdefault(upstream, []).append(fix)
    summaries = {upstream: summary_of(upstream, own, archive) for upstream, own in sorted(by_upstream.items())}

    def fixes_of(upstreams: Collection[str]) -> list[Fix]:
        return [fix for fix in fixes if any(upstream in upstreams for upstream in fix.upstreams)]

    return FixIndex(summaries, tables_of(summaries, lambda file: archive.fingerprint(file.path, file.blobs)), fixes_of)


def summary_of(upstream: str, fixes: Sequence[Fix], archive: Archive) -> Summary:
    files = []
    for path, changes in changed_files(upstream, fixes).items():
        blobs = blobs_of(changes)
        known = archive.fingerprint(path, blobs)
        files.append(WantedFile(path, blobs, known.size, known.cuts, known.phrase_count, known.outline))
    return Summary(tuple(files), not all(fix.has_stated_patch(upstream) for fix in fixes))


def blobs_of(changes: Changes) -> tuple[str, ...]:
    """The versions of a file that are sought: those before its fixes, or the one that a fix adds."""
    return tuple(sorted({blob for _, change in changes if (blob := change.old_blob or change.new_blob)}))


def changed_files(upstream: str, fixes: Iterable[Fix]) -> dict[str, Changes]:
    """By path."""
    changed: dict[str, Changes] = {}
    steps = (step for fix in fixes for step in fix.steps(upstream))
    for patch in (patch for step in steps for patch in (step.patch, *step.mirrors)):
        for change in judged_files(patch):
            changed.setdefault(change.path, []).append((patch, change))
    return changed
