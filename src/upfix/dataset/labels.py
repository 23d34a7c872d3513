"""The labels of one export: each fix's own, and what later fixes show about them."""

import sys
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from itertools import islice

from upfix.code.changed import FunctionChange
from upfix.dataset.edits import EditKey, FunctionEdit, edits_of, files_with_edits
from upfix.dataset.parts import Confidence, FunctionPart, Label
from upfix.dataset.records import Contents, is_merge_of_fix, own_patches
from upfix.dataset.untangle import untangle
from upfix.model import FileChange, Fix, Patch, Role
from upfix.processes import process_pool, usable_cores

_BATCH = 8
"""Fixes that a worker gets at a time."""
_FEWEST_FOR_WORKERS = 64
"""Fewer fixes take under a second."""

_Place = tuple[str, str]
_Findings = tuple[dict[str, dict[EditKey, Label]], dict[FileChange, list[FunctionChange]]]
"""The labels by the fix's id, and the changed functions of each file."""


class Labeller:
    """`fixes_of` gives all stored fixes of an upstream, since a label must not depend on which are exported."""

    def __init__(self, contents: Contents, fixes_of: Callable[[str], Iterable[Fix]]) -> None:
        self.edits = lru_cache(maxsize=32)(partial(edits_of, contents=contents))
        self._contents, self._fixes_of = contents, fixes_of
        self._labels: dict[str, dict[EditKey, Label]] = {}
        self._changers = lru_cache(maxsize=None)(self._index)

    def labels(self, fix: Fix) -> dict[EditKey, Label]:
        if fix.id not in self._labels:
            self._labels[fix.id] = untangle(fix, {patch: self.edits(patch) for patch in own_patches(fix)})
        return self._labels[fix.id]

    def label_ahead(self, fixes: Iterable[Fix], count: int) -> None:
        """Label these `count` fixes on all cores, where that is worth it. It changes no label."""
        workers = usable_cores()
        # A worker that is not forked runs the caller's script again, and that may have no guard for `__main__`.
        if workers == 1 or count < _FEWEST_FOR_WORKERS or sys.platform != "linux":
            return
        remaining = iter(fixes)
        waiting: deque[Callable[[], _Findings]] = deque()
        with process_pool(workers) as pool:
            while batch := list(islice(remaining, _BATCH)):
                waiting.append(pool.submit(_label_batch, batch, self._blobs_of(batch)).result)
                if len(waiting) > 2 * workers:
                    self._keep(*waiting.popleft()())
            for result in waiting:
                self._keep(*result())

    def label(self, fix: Fix, edit: FunctionEdit) -> Label | None:
        """None for a function of a merge or a mirror that shows nothing which the fix's own patches do not."""
        if edit.patch.role is Role.ALTERNATIVE:
            return self._mirrored(fix, edit)
        if edit.file.change.ancillary:
            return Label(FunctionPart.TEST, Confidence.HIGH, "the change only touches tests")
        otherwise = Label(FunctionPart.OTHER, Confidence.MEDIUM, f"the patch is {edit.patch.role}")
        return self.labels(fix).get(edit.key, otherwise)

    def mended_later(self, patch: Patch, place: _Place) -> list[str]:
        """The fixes of which a later commit mends a flaw in the function at this path and name."""
        later = (
            (fix, other)
            for fix, other in self._changers(patch.upstream).get(place, ())
            if other.committed > patch.committed or patch.commit in other.parents
        )
        return sorted({fix.id for fix, other in later if self._mends(fix, other, place)})

    def _blobs_of(self, fixes: list[Fix]) -> dict[str, bytes | None]:
        """A worker is sent its files, as it must not use the store's connection."""
        files = (file for fix in fixes for patch in own_patches(fix) for file in files_with_edits(patch))
        return {blob: self._contents.read(blob) for file in files for blob in (file.old_blob, file.new_blob) if blob}

    def _keep(self, labels: dict[str, dict[EditKey, Label]], parsed: dict[FileChange, list[FunctionChange]]) -> None:
        self._labels |= labels
        self._contents.parsed |= parsed

    def _mends(self, fix: Fix, patch: Patch, place: _Place) -> bool:
        return any(
            label.is_likely_flaw
            for (commit, path, function), label in self.labels(fix).items()
            if commit == patch.commit and (path, function.name) == place
        )

    def _mirrored(self, fix: Fix, edit: FunctionEdit) -> Label | None:
        if is_merge_of_fix(edit.patch) or not edit.function.before or edit.kind != "code":
            return None
        for (commit, path, function), label in self.labels(fix).items():
            if label.is_flaw and function.name == edit.function.name and _same_name(path, edit.file.change.path):
                return Label(label.part, label.confidence, f"as in {commit[:12]}, which it mirrors: {label.reason}")
        return None

    def _index(self, upstream: str) -> dict[_Place, list[tuple[Fix, Patch]]]:
        changers = defaultdict(list)
        for fix in self._fixes_of(upstream):
            for patch in () if fix.advisory.withdrawn else fix.patches:
                if patch.upstream == upstream and patch.role is Role.REQUIRED:
                    for place in ((file.path, name) for file in patch.files for name in file.functions):
                        changers[place].append((fix, patch))
        return changers


def _label_batch(fixes: list[Fix], blobs: dict[str, bytes | None]) -> _Findings:
    contents = Contents(blobs.get)
    labeller = Labeller(contents, lambda _: ())
    return {fix.id: labeller.labels(fix) for fix in fixes}, contents.parsed


def _same_name(path: str, other: str) -> bool:
    """A branch may keep a file in another folder."""
    return path.rpartition("/")[2] == other.rpartition("/")[2]
