"""Carries the tree's own edits of a file over to the new release's version of it.

This is a three-way merge of lines, which settles two kinds of clash that git would leave: a backport, which the new
release has in its own way, and an edit that only borders on one of upstream's.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from upfix.code.align import Change, align, changes
from upfix.code.layout import line_end_of
from upfix.code.markers import marked
from upfix.code.merge import Clash, merged_pieces, split_lines
from upfix.code.tokens import BOM

_LEAST_CHARACTERS = 30
"""An edit is looked for in upstream's versions with this much text, at least. A lone `#endif` is found anywhere."""


@dataclass
class Merged:
    content: bytes = b""
    """With markers around each of `clashes`."""
    clashes: list[Clash] = field(default_factory=list)
    bordering: list[int] = field(default_factory=list)
    """The tree's lines, from 1, whose edit was kept right beside a change of upstream's."""


def merge_file(
    old: bytes,
    new: bytes,
    own: bytes,
    labels: tuple[str, str],
    between: Callable[[], Sequence[bytes]],
    *,
    free_form: bool,
) -> Merged:
    """`between` gives the versions that upstream had after `old`, up to `new`.

    In a `free_form` language, the tree's indentation is no edit that could clash.
    """
    merged, lines = Merged(), split_lines(own.removeprefix(BOM))
    pieces, versions = [], None
    for piece in merged_pieces(old, new, own):
        if isinstance(piece, bytes):
            pieces.append(piece)
            continue
        versions = versions or [_squeezed([version]) for version in (old, *between(), new)]
        ours = lines[piece.start : piece.end]
        base = _indented_like(piece.before, ours) if free_form else piece.before
        edits = [edit for edit in changes(base, ours) if not _is_upstreams(edit, piece, lines, versions)]
        if (both := _with_both(piece, base, ours, edits)) is not None:
            pieces += both
            merged.bordering += [piece.start + edit.b_start + 1 for edit in edits[:1]]
        else:
            pieces.append(marked(lines, piece, labels, line_end_of(own)))
            merged.clashes.append(piece)
    merged.content = b"".join(pieces)
    return merged


def _indented_like(lines: Sequence[bytes], ours: Sequence[bytes]) -> list[bytes]:
    """Each of `lines` as the tree has it, where that differs only at its ends."""
    result = list(lines)
    for a, b, size in align([line.strip() for line in lines], [line.strip() for line in ours]):
        result[a : a + size] = ours[b : b + size]
    return result


def _is_upstreams(edit: Change, clash: Clash, lines: Sequence[bytes], versions: Sequence[bytes]) -> bool:
    """Did upstream make this edit too, between the first of `versions` and the last?"""
    start, end = clash.start + edit.b_start, clash.start + edit.b_end
    for step in (1, -1):  # with the lines that follow, or with those before
        first, last = (start - 1, end + 1) if start == end else (start, end)
        while len(text := _squeezed(lines[max(first, 0) : last])) < _LEAST_CHARACTERS:
            if first <= 0 and last >= len(lines):
                break
            grows_down = (step > 0 and last < len(lines)) or first <= 0
            first, last = (first, last + 1) if grows_down else (first - 1, last)
        if any(version.count(text) > versions[0].count(text) for version in versions[1:]):
            return True
    return False


def _with_both(
    clash: Clash, base: Sequence[bytes], ours: Sequence[bytes], edits: Sequence[Change]
) -> list[bytes] | None:
    """The lines with both sides' changes, if no two of those share a line or a point between lines."""
    theirs = changes(clash.before, clash.after)
    if any(_overlap(edit, change) for edit in edits for change in theirs):
        return None
    both = [*((edit, ours) for edit in edits), *((change, clash.after) for change in theirs)]
    lines = list(base)
    for change, side in sorted(both, key=lambda item: item[0], reverse=True):
        lines[change.a_start : change.a_end] = side[change.b_start : change.b_end]
    return lines if all(line.endswith(b"\n") for line in lines[:-1]) else None


def _overlap(edit: Change, theirs: Change) -> bool:
    """Where upstream adds or removes lines beside an insertion of the tree's, the right order is not known."""
    if edit.a_start == edit.a_end and theirs.a_end - theirs.a_start != theirs.b_end - theirs.b_start:
        return theirs.a_start <= edit.a_start <= theirs.a_end
    return edit.a_start < theirs.a_end and theirs.a_start < edit.a_end


def _squeezed(lines: Sequence[bytes]) -> bytes:
    return b"".join(b"".join(lines).split())
