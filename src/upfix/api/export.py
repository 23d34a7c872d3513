"""The store as a dataset, or as a pack for another machine."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field
from functools import partial
from os import fsencode
from pathlib import Path
from typing import BinaryIO

from upfix.api.explain import explanation_of
from upfix.api.stored import chosen_fixes, contents_of
from upfix.dataset import pack, writers
from upfix.dataset.drafts import not_ours, replacing
from upfix.dataset.levels import LEVELS, Entry, Level, Rows
from upfix.dataset.rows import FunctionRow, Row
from upfix.dataset.selection import Selection
from upfix.dataset.splits import SHARES, Split, SplitBy
from upfix.errors import InputError
from upfix.model import Fix, Patch, Progress, no_progress
from upfix.publishing import packed, packed_name
from upfix.store.contents import get_content
from upfix.store.database import Store, open_store
from upfix.store.explanations import get_explanation
from upfix.store.fixes import count_fixes, ids_having
from upfix.store.histories import get_history, get_outline

__all__ = ["FORMATS", "Exported", "Selection", "export"]


@dataclass(slots=True)
class Exported:
    fixes: int = 0
    rows: Counter[str] = field(default_factory=Counter)
    """By side, or under `all` with no split."""
    left_out: Counter[str] = field(default_factory=Counter)
    """Fixes, by reason."""
    unread_files: int = 0
    """Files that are left out, because the store lacks their content."""


@dataclass(frozen=True, slots=True)
class Job:
    """What a format's writer is given."""

    store: Store
    ids: list[str]
    output: Path | BinaryIO
    selection: Selection
    level: Level | None
    split: SplitBy | None
    seed: int
    progress: Progress
    result: Exported

    def fixes(self, task: str) -> Iterator[Fix]:
        return chosen_fixes(self.store, self.ids, self.progress, task)

    def patches(self, task: str) -> Iterator[tuple[Fix, list[Patch]]]:
        return ((fix, self.selection.patches(fix)) for fix in self.fixes(task))

    def stream(self, stack: ExitStack) -> BinaryIO:
        return stack.enter_context(replacing([self.output]))[0] if isinstance(self.output, Path) else self.output


def export(
    output: Path | str | BinaryIO,
    ids: Sequence[str] = (),
    *,
    format: str = "reef",
    level: Level | None = None,
    selection: Selection | None = None,
    split: SplitBy | None = None,
    seed: int = 0,
    home: Path | None = None,
    progress: Progress = no_progress,
) -> Exported:
    """Write the fixes `ids`, or all, that pass `selection`, in one of `FORMATS`, with a row for each `level`.

    With `split`, a path is a folder that gets a file for each side, and a stream gets all rows, marked with their side.
    """
    if format not in FORMATS:
        raise InputError(f"unknown format {format!r}: choose from {', '.join(FORMATS)}")
    output = Path(output) if isinstance(output, str) else output
    selection, result = selection or Selection(), Exported()
    with open_store(home) as store:
        chosen = _for_scanning(store, ids) if format == "pack" else selected_ids(store, ids, selection, result.left_out)
        if not chosen:
            reasons = ", ".join(f"{reason}: {number}" for reason, number in result.left_out.items())
            raise InputError(f"nothing to export ({reasons or 'the store holds no patches; run upfix collect first'})")
        result.fixes = len(chosen)
        FORMATS[format](Job(store, chosen, output, selection, level, split, seed, progress, result))
    return result


def _for_scanning(store: Store, ids: Sequence[str]) -> list[str]:
    """Also those with no patch, which a scan must report, and those withdrawn since an earlier pack."""
    return [fix.id for fix in chosen_fixes(store, ids)] if ids else ids_having(store, "upstream")


def selected_ids(store: Store, ids: Sequence[str], selection: Selection, left_out: Counter[str]) -> list[str]:
    chosen = []
    for fix in chosen_fixes(store, ids):
        if reason := selection.refusal(fix) or (selection.accepted_only and _unaccepted(store, fix)):
            left_out[reason] += 1
        else:
            chosen.append(fix.id)
    if not ids and (unpatched := count_fixes(store) - len(ids_having(store, "state", "patched"))):
        left_out["no patch"] = unpatched
    return chosen


def _unaccepted(store: Store, fix: Fix) -> str:
    explanation = get_explanation(store, fix)
    return "" if explanation and explanation.state == "accepted" else "explanation not accepted"


def _write_rows(
    writer: Callable[[BinaryIO, type[Row]], AbstractContextManager[writers.Write]], suffix: str, level: Level, job: Job
) -> None:
    contents = contents_of(job.store)
    row_type, make = LEVELS[job.level or level]
    folder = job.output if job.split and isinstance(job.output, Path) else None
    files = {side: folder / f"{side}{suffix}" for side in SHARES} if folder else {}
    for name, path in files.items():
        if path.is_file() and not writers.is_exported_side(path, name):
            raise not_ours(path)
    with ExitStack() as stack:
        if files:
            streams = zip(files, stack.enter_context(replacing([*files.values()])), strict=True)
            writes = {side: stack.enter_context(writer(stream, row_type)) for side, stream in streams}
        else:
            writes = dict.fromkeys(("all", *SHARES), stack.enter_context(writer(job.stream(stack), row_type)))
        split = Split(job.patches("Grouping related fixes"), contents, job.split, job.seed) if job.split else None
        rows = Rows(contents, split)
        if row_type is FunctionRow:
            rows.note_vulnerable(job.patches("Labelling"))
        for fix, patches in job.patches("Writing"):
            side = split.sides[fix.id] if split else None
            for row in make(rows, Entry(fix, patches, side, partial(explanation_of, job.store, fix, contents))):
                writes[side or "all"](row)
                job.result.rows[side or "all"] += 1
    job.result.unread_files = len(contents.lacking)
    for side, path in files.items():
        if not job.result.rows[side] and path.is_file():
            path.unlink()  # Hugging Face's loader refuses an empty set


def _write_pack(job: Job) -> None:
    if job.split or job.level or job.selection != Selection():
        raise InputError("a pack is for scanning, so it takes no filter, split or level; name ids to pack only some")
    with ExitStack() as stack:
        pack.write_pack(job.stream(stack), _pack_entries(job))


def _pack_entries(job: Job) -> Iterator[pack.Entry]:
    from upfix.api.archive import StoredArchive
    from upfix.scan.dating import commits_of
    from upfix.scan.judge import judged_files

    store = job.store
    commits: defaultdict[str, defaultdict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    dated: defaultdict[str, set[str]] = defaultdict(set)
    blobs: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for fix in job.fixes("Packing fixes"):
        pack.require_importable(fix)
        yield packed(fix)
        if (
            (explanation := get_explanation(store, fix))
            and explanation.state != "rejected"
            and explanation.author != "rules"
        ):
            yield pack.Note(fix.id, explanation.text)
        for upstream in fix.upstreams:
            dated[upstream] |= commits_of([fix], upstream)
        for patch in fix.patches:
            for file in patch.files:
                blobs[patch.upstream, file.path] += filter(None, (file.old_blob, file.new_blob))
            for file in judged_files(patch):
                commits[patch.upstream][file.path].add(patch.commit)
    archive = StoredArchive(store, job.progress)
    for upstream in dated:
        by_path = commits[upstream]
        archive.histories(upstream, by_path)
        archive.release_index(upstream, dated[upstream])
        for path in by_path:
            if indexed := get_history(store, upstream, path):  # also one that records a gap
                blobs[upstream, path][:0] = indexed.history.positions
                yield pack.History(packed_name(upstream), fsencode(path), indexed)
        yield pack.Upstream(packed_name(upstream), get_outline(store, upstream))
    wanted = dict.fromkeys(blob for versions in blobs.values() for blob in versions)
    for done, blob in enumerate(wanted):
        job.progress("Packing contents", done, len(wanted))
        if (content := get_content(store, blob)) is not None:
            yield pack.Content(blob, content)


FORMATS: dict[str, Callable[[Job], None]] = {
    **dict.fromkeys(("reef", "jsonl", "json"), partial(_write_rows, writers.json_lines, ".jsonl", "commit")),
    "pairs": partial(_write_rows, writers.json_lines, ".jsonl", "pair"),
    "parquet": partial(_write_rows, writers.parquet, ".parquet", "commit"),
    "pack": _write_pack,
}
