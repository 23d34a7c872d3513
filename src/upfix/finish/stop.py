"""The place where a port stops: the patches before the one that does not fit, and an attempt at that one."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from upfix.checksums import checksum_edits
from upfix.code.align import changes
from upfix.code.lines import nearest_line
from upfix.code.markers import has_markers, with_markers
from upfix.code.merge import Clash, merged_pieces, split_lines
from upfix.code.paths import is_program_text
from upfix.errors import InputError
from upfix.finish.clashes import clashes_of, lines_of, partial_port
from upfix.finish.memory import Resolution
from upfix.model import Patch
from upfix.port.draft import Draft, RefusedError
from upfix.port.porter import Porter
from upfix.results import FileEdit, Port, PortedPatch, Refusal, Rung, net_edits
from upfix.scan.judge import Judge
from upfix.worktree.recovery import rebased


@dataclass(frozen=True, slots=True)
class Stop:
    refusals: tuple[Refusal, ...]
    """Of the fixes that need the patch."""
    judge: Judge
    """Of the tree as `earlier` leaves it."""
    earlier: tuple[PortedPatch, ...]
    attempt: PortedPatch
    """With conflict markers, unless it is a whole port that failed a check."""

    @property
    def edits(self) -> tuple[FileEdit, ...]:
        return net_edits(edit for ported in (*self.earlier, self.attempt) for edit in ported.edits)

    @property
    def paths(self) -> list[str]:
        """The files that the patch is about."""
        named = filter(None, [self.refusals[0].path, *(conflict.path for conflict in self.refusals[0].conflicts)])
        changed = filter(None, map(self.judge.path_of, self.attempt.patch.files))
        paths = dict.fromkeys([*(edit.path for edit in self.attempt.edits), *named, *changed])
        return [path for path in paths if self.judge.tree.is_inside(path)]


def refusals_like(port: Port, refusal: Refusal) -> tuple[Refusal, ...]:
    """Those of the same patch and copy."""
    key = refusal.finding.root, refusal.commit
    return tuple(other for other in port.refusals if (other.finding.root, other.commit) == key)


def stop_at(porter: Porter, made: Mapping[tuple[str, str], Resolution], port: Port, refusal: Refusal) -> Stop:
    """`made` has this port's resolutions, by root and commit. One for the refused patch has failed a check."""
    refusals = refusals_like(port, refusal)
    findings = [*port.mended, *(other.finding for other in refusals)]
    earlier, judge, patch, later, ported = porter.halfway(findings, refusal.finding.root, refusal.commit)
    if resolution := made.get((judge.root, patch.commit)):
        edits = resumed(judge, resolution)
    elif ported:
        edits = _without_checksums(judge, net_edits(edit for whole in ported for edit in whole.edits))
    else:
        edits = _marked(judge, patch, later, refusal)
    ids = tuple(other.finding.id for other in refusals)
    return Stop(refusals, judge, earlier, PortedPatch(patch, ids, judge.root, Rung.CONFLICTS, edits))


def resumed(judge: Judge, resolution: Resolution) -> tuple[FileEdit, ...]:
    """A resolution for more work on it. Where the files have changed under it, it gets markers."""
    edits = []
    for edit in resolution.edits:
        own = judge.tree.read(edit.path)
        if (onto := rebased(edit, own)) is None:
            before, after, ours = (lines_of(text or b"") for text in (edit.before, edit.after, own))
            clashes = clashes_of(before, after, ours, changes(before, after))
            onto = FileEdit(edit.path, own, with_markers(own or b"", clashes, ("before your edit", "your edit")))
        edits.append(onto)
    return tuple(edits)


def require_no_markers(path: str, content: bytes | None) -> None:
    if has_markers(content):
        raise InputError(f"{path} has conflict markers already: resolve them first")


def _without_checksums(judge: Judge, edits: Sequence[FileEdit]) -> tuple[FileEdit, ...]:
    """They are worked out again for the code as it is resolved."""
    code = [edit for edit in edits if is_program_text(edit.path)]
    lists = {edit.path for edit in checksum_edits(judge.tree.top, judge.tree.read, code)[0]}
    return tuple(edit for edit in edits if edit.path not in lists)


def _marked(judge: Judge, patch: Patch, later: Sequence[Patch], refusal: Refusal) -> tuple[FileEdit, ...]:
    draft = Draft(judge, patch, later, [])
    clashes: dict[str, list[Clash]] = {}
    with suppress(RefusedError):
        draft, clashes = partial_port(judge, patch, later)
    labels = f"upstream before {patch.commit[:10]}", f"upstream after {patch.commit[:10]}"
    if not any(clashes.values()) and refusal.path:
        clashes = {refusal.path: list(_at_the_refusal(draft, refusal))}
    for path, found in clashes.items():
        require_no_markers(path, judge.tree.read(path))
        draft.contents[path] = with_markers(draft.read(path) or b"", found, labels) if found else draft.read(path)
    return draft.edits


def _at_the_refusal(draft: Draft, refusal: Refusal) -> Iterator[Clash]:
    """Every hunk has its place, and a check refused the result. This marks the change nearest to what it found."""
    judge, path = draft.judge, refusal.path
    own, ported = judge.tree.read(path) or b"", draft.read(path) or b""
    if own == ported:  # a build file, say, which the port did not come to
        for change in (change for change in draft.patch.files if judge.path_of(change) == path):
            with suppress(RefusedError):
                before, after = (side.source for side in draft.sides(change))
                if any(isinstance(piece, Clash) for piece in merged_pieces(before, after, own)):
                    base, theirs = lines_of(before), lines_of(after)
                    yield from clashes_of(base, theirs, lines_of(own), changes(base, theirs))
        return
    line = nearest_line((judge.unedited or judge.tree).read(path) or b"", own, refusal.line)
    old, new = lines_of(own), lines_of(ported)
    if ported and (found := changes(old, new)):
        nearest = min(found, key=lambda change: max(change.a_start - line, line - 1 - change.a_end, 0))
        kept, brought = old[nearest.a_start : nearest.a_end], new[nearest.b_start : nearest.b_end]
        lines, own_lines = split_lines(ported), split_lines(own)
        lines[nearest.b_start : nearest.b_end] = own_lines[nearest.a_start : nearest.a_end]
        draft.contents[path] = b"".join(lines)
        yield Clash(nearest.b_start, nearest.b_start + len(kept), kept, brought)
