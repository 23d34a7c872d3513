"""Generated files. Their source is ported, and the user is told what to generate again.

A generated file is changed only where its lines merge. Adapting a parser's tables would give one that no grammar makes.
"""

import posixpath
from collections.abc import Iterator
from dataclasses import replace

from upfix.code.generated import generator_of, is_generated, source_among
from upfix.code.merge import merge_lines
from upfix.model import FileChange, Fix, Patch
from upfix.port.draft import Draft, RefusedError
from upfix.scan.judge import Judge


def without_outputs(judge: Judge, patch: Patch) -> Patch:
    """Less its changes to the generated files that cannot take them."""
    unfit = [change for change, path, _ in _outputs(judge, patch) if not _merges(judge, change, path)]
    return replace(patch, files=tuple(change for change in patch.files if change not in unfit)) if unfit else patch


def fix_without_outputs(judge: Judge, fix: Fix) -> Fix:
    return replace(fix, patches=tuple(without_outputs(judge, patch) for patch in fix.patches))


def note_outputs(draft: Draft, patch: Patch) -> None:
    """`patch` is upstream's whole one. A release may also ship generated files that upstream's history lacks."""
    judge, edited = draft.judge, [edit.path for edit in draft.edits]
    sources = {path: source for change, path, source in _outputs(judge, patch) if change not in draft.patch.files}
    for source in filter(generator_of, edited):
        stem = posixpath.splitext(source)[0]
        for path in (path for path in judge.files if path.startswith(stem) and path not in edited):
            if source_among(path, draft.read, [source]):
                sources[path] = source
    steps = [
        f"regenerate {path} from {source}" + (f" with {generator_of(source)}" if generator_of(source) else "")
        for path, source in sorted(sources.items())
    ]
    if steps and not edited:
        raise RefusedError(f"the source has the patch, and its output does not: {'; '.join(steps)}")
    draft.notes += steps


def _outputs(judge: Judge, patch: Patch) -> Iterator[tuple[FileChange, str, str]]:
    """Each change to a generated file whose source the patch changes too, with the tree's paths of the two."""
    paths = {change: judge.path_of(change) for change in patch.files} if len(patch.files) > 1 else {}
    for change, path in paths.items():
        is_output = path and is_generated(judge.tree.read(path))
        if path and is_output and (source := source_among(path, judge.tree.read, filter(None, paths.values()))):
            yield change, path, source


def _merges(judge: Judge, change: FileChange, path: str) -> bool:
    before, after = (judge.archive.content(blob) if blob else None for blob in (change.old_blob, change.new_blob))
    return before is None or after is None or merge_lines(before, after, judge.tree.read(path) or b"") is not None
