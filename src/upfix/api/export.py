"""The store as a dataset, or as a pack for another machine."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import asdict, dataclass, field, replace
from functools import lru_cache, partial
from os import fsencode
from pathlib import Path
from typing import BinaryIO

from upfix.api.stored import chosen_fixes, contents_of
from upfix.dataset import pack, writers
from upfix.dataset.card import CARD_NAME, Card, may_replace
from upfix.dataset.drafts import not_ours, replacing
from upfix.dataset.entries import Entry
from upfix.dataset.labels import Labeller
from upfix.dataset.levels import LEVELS, Level, Rows
from upfix.dataset.licenses import licenses_at
from upfix.dataset.parts import Confidence, FunctionPart
from upfix.dataset.rows import FunctionRow, LabelledRow, Row, StatementRow
from upfix.dataset.selection import Selection
from upfix.dataset.splits import SHARES, Split, SplitBy
from upfix.errors import InputError
from upfix.model import Fix, Patch, Progress, no_progress
from upfix.publishing import packed, packed_name
from upfix.store.contents import get_content
from upfix.store.database import Store, open_store
from upfix.store.explanations import get_explanation
from upfix.store.fixes import count_fixes, fixes_having, ids_having
from upfix.store.histories import get_history, get_outline
from upfix.store.upstreams import open_clone

__all__ = ["FORMATS", "Confidence", "Exported", "FunctionPart", "Selection", "export"]

_OPEN_CLONES = 64
"""Each holds files open, and a store may know thousands."""


@dataclass(slots=True)
class Exported:
    fixes: int = 0
    rows: Counter[str] = field(default_factory=Counter)
    """By side, or under `all` with no split."""
    left_out: Counter[str] = field(default_factory=Counter)
    """Fixes, by reason."""
    unread_files: int = 0
    """Files that are left out, because the store lacks their content."""
    functions_left_out: Counter[str] = field(default_factory=Counter)
    """By reason."""
    notes: list[str] = field(default_factory=list)
    """Why a split is uneven, or has no card."""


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
    offline: bool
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
    offline: bool = False,
    home: Path | None = None,
    progress: Progress = no_progress,
) -> Exported:
    """Write the fixes `ids`, or all, that pass `selection`, in one of `FORMATS`, with a row for each `level`.

    With `split`, a path is a folder that gets a file for each side, and a stream gets all rows, marked with their side.
    Unless `offline`, a clone of upfix's own fetches the licence files that it lacks.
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
        FORMATS[format](Job(store, chosen, output, selection, level, split, seed, offline, progress, result))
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
    level = job.level or level
    row_type = LEVELS[level][0]
    if not (job.split and isinstance(job.output, Path)):
        with ExitStack() as stack:
            write = stack.enter_context(writer(job.stream(stack), row_type))
            for row in _rows(job, level):
                write(row)
        return
    files = {side: job.output / f"{side}{suffix}" for side in SHARES}
    for side, path in files.items():
        if path.is_file() and not writers.is_exported_side(path, side):
            raise not_ours(path)
    card, card_path = Card(), job.output / CARD_NAME
    card_paths = [card_path] if may_replace(card_path) else []
    with ExitStack() as stack:
        streams = stack.enter_context(replacing([*files.values(), *card_paths]))
        writes = {
            side: stack.enter_context(writer(stream, row_type)) for side, stream in zip(files, streams, strict=False)
        }
        for row in _rows(job, level):
            writes[str(row.split)](row)
            card.add(row)
        if card_paths:
            streams[-1].write(card.text(files, _settings(job, level), job.result.notes))
        else:
            job.result.notes.append(f"there is no dataset card, as upfix did not write the folder's {CARD_NAME}")
    for side, path in files.items():
        if not job.result.rows[side] and path.is_file():
            path.unlink()  # Hugging Face's loader refuses an empty set


def _rows(job: Job, level: Level) -> Iterator[Row]:
    store, result, contents = job.store, job.result, contents_of(job.store)
    row_type, make = LEVELS[level]
    labeller = Labeller(contents, partial(fixes_having, store, "upstream"))
    if issubclass(row_type, LabelledRow | StatementRow):
        labeller.label_ahead(job.fixes("Reading functions"), len(job.ids))
    split = Split(job.patches("Grouping related fixes"), contents, job.split, job.seed) if job.split else None
    if split:
        if not split.sides:
            raise InputError("a split by time needs dates, and none of these fixes has one")
        job = replace(job, ids=[name for name in job.ids if name in split.sides])
        result.fixes = len(job.ids)
        result.left_out += split.left_out
        result.notes += split.notes
    rows = Rows(contents, labeller, job.selection, split)
    if row_type is FunctionRow:
        rows.note_vulnerable(job.patches("Labelling"))
    clone_of = lru_cache(maxsize=_OPEN_CLONES)(partial(open_clone, store, offline=job.offline))

    def licenses(upstream: str, commit: str) -> list[str]:
        clone = clone_of(upstream)
        return licenses_at(clone, commit) if clone else []

    for fix, patches in job.patches("Writing"):
        side = split.sides[fix.id] if split else None
        for row in make(rows, Entry(fix, patches, side, get_explanation(store, fix), licenses)):
            result.rows[side or "all"] += 1
            yield row
    result.unread_files, result.functions_left_out = len(contents.lacking), rows.left_out


def _settings(job: Job, level: Level) -> dict[str, object]:
    """With each bound of the filter that is set."""
    bounds = {
        name: ", ".join(value) if isinstance(value, tuple) else value for name, value in asdict(job.selection).items()
    }
    return {"level": level, "split": job.split, "seed": job.seed} | {
        name: value for name, value in bounds.items() if value
    }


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
