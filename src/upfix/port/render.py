"""Writes placed token changes into the tree's file. Spacing and comments are merged three ways, like the tokens."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from upfix.code.align import Change
from upfix.code.edits import Edit, apply_edits
from upfix.code.layout import Layout, indentation_in, style_of, width
from upfix.code.tokens import BOM
from upfix.port.renames import renamed, rewrite
from upfix.port.spots import Spots
from upfix.scan.source import source_of

_NEARBY = 60
"""Comments and indentation are carried over this many tokens beyond the changes that they go with."""


@dataclass(frozen=True, slots=True)
class Splice:
    """The tree's tokens `start` to `end` give way to those that `change` brings."""

    start: int
    end: int
    change: Change
    spots: Spots


def render(splices: Sequence[Splice], every_change: Sequence[Change]) -> bytes | None:
    """The file with all of `splices`, which are in order and apart; None if its text would not read as their tokens."""
    own = splices[0].spots.own
    taken = {index for splice in splices for index in range(splice.start, splice.end + 1)}
    edits = {splice.start: _spliced(splice) for splice in splices}
    for index, gap in _changed_gaps(splices, every_change):
        if index not in taken:
            edits.setdefault(index, Edit(own.starts[index] - len(own.gap(index)), own.starts[index], gap))
    merged = apply_edits(own.source, (edits[index] for index in sorted(edits)))
    expected = list(own.texts)
    for splice in reversed(splices):
        new = splice.spots.after.texts[splice.change.b_start : splice.change.b_end]
        expected[splice.start : splice.end] = renamed(new, splice.spots.renames)
    return merged if source_of(merged, own.language).texts == expected else None


def _spliced(splice: Splice) -> Edit:
    change, before, after, own = splice.change, splice.spots.before, splice.spots.after, splice.spots.own
    layout = _layout(splice.spots, change.a_start)
    old_lead, old_trail = before.gap(change.a_start), before.gap(change.a_end)
    new_lead, new_trail = after.gap(change.b_start), after.gap(change.b_end)
    own_lead, own_trail = own.gap(splice.start), own.gap(splice.end)
    if change.b_start == change.b_end:
        keeps_trail = _comments(new_lead) == _comments(old_trail) and not _comments(own_lead)
        text = (
            _gap(old_trail, new_lead, own_trail, layout) if keeps_trail else _gap(old_lead, new_lead, own_lead, layout)
        )
        if not keeps_trail and _comments(own_trail) not in (_comments(old_trail), b""):
            text = text.rstrip() + own_trail
    elif splice.start < splice.end:
        lead, trail = _gap(old_lead, new_lead, own_lead, layout), _gap(old_trail, new_trail, own_trail, layout)
        text = lead + _new_text(splice, layout) + trail
    else:
        lead, trail = _split_gap(old_lead, new_lead, new_trail, own_lead, layout)
        text = lead + _new_text(splice, layout) + trail
    start = own.ends[splice.start - 1] if splice.start else len(own.source) - len(own.source.removeprefix(BOM))
    return Edit(start, own.starts[splice.end] if splice.end < len(own) else len(own.source), text)


def _new_text(splice: Splice, layout: Layout) -> bytes:
    after, first = splice.spots.after, splice.change.b_start
    tokens = after.texts[first : splice.change.b_end]
    pieces = []
    for start, end, phrase in rewrite(tokens, splice.spots.renames):
        text = after.source[after.starts[first + start] : after.ends[first + end - 1]]
        text = text.replace(b"\r\n", b"\n").replace(b"\n", layout.own.line_end)
        pieces += [
            layout.adapt(after.gap(first + start)),
            text if phrase == tuple(tokens[start:end]) else b"".join(phrase),
        ]
    return b"".join(pieces[1:])


def _gap(old: bytes, new: bytes, own: bytes, layout: Layout) -> bytes:
    """The tree's gap, unless upstream changed it. A comment that only the tree has always stays."""
    if (b"\n" in new) > (b"\n" in own) and not _comments(own):
        return layout.adapt(new)
    if old == new:
        return own
    if _comments(own) in (_comments(old), b""):
        return layout.adapt(new)
    return layout.deepen(own, _deepening(old, new))


def _split_gap(old: bytes, lead: bytes, trail: bytes, own: bytes, layout: Layout) -> tuple[bytes, bytes]:
    """The gaps on both sides of an insertion. The tree's comments stay with the code that they were about."""
    if _comments(own) == _comments(old) and (_comments(own) or own.count(b"\n") == old.count(b"\n")):
        lead, trail = (own if gap == old and gap is trail else layout.adapt(gap) for gap in (lead, trail))
        return lead, trail
    if b"\n" not in own:
        return layout.adapt(lead), layout.adapt(trail) if b"\n" in trail or trail != old else own
    if lead == old != trail and b"\n" in old and not _comments(own + old):
        return own, layout.adapt(trail)
    line_end = own.index(b"\n") - own.partition(b"\n")[0].endswith(b"\r")
    if _comments(old) and _comments(lead) == _comments(old):
        lead = lead[lead.rfind(b"\n") :] if b"\n" in lead else b" "
        return own[: own.rfind(b"\n")].removesuffix(b"\r") + layout.adapt(lead), layout.adapt(trail)
    if b"\n" not in lead or b"\n" not in trail:
        return (own, layout.adapt(trail)) if b"\n" in lead else (layout.adapt(lead), own)
    rest = layout.deepen(own[line_end:], _deepening(old, trail))
    return own[:line_end] + layout.adapt(lead[lead.index(b"\n") :]), trail.partition(b"\n")[0].rstrip(b"\r") + rest


def _changed_gaps(splices: Sequence[Splice], every_change: Sequence[Change]) -> Iterator[tuple[int, bytes]]:
    """The comments that upstream rewrote around the splices, and the lines that it moved in or out."""
    made = {splice.change for splice in splices}
    for splice in splices:
        change, spots = splice.change, splice.spots
        earlier = max((other.a_end for other in every_change if other.a_end < change.a_start), default=-1)
        first = max(earlier, change.a_start - _NEARBY)
        stretch = range(first + 1, change.a_start)
        yield from _gaps(
            spots, range(splice.start - _NEARBY, splice.start), stretch, change.b_start - change.a_start, 0
        )
        following = next((other for other in every_change if other.a_start > change.a_end), None)
        last = following.a_start if following else len(spots.before)
        stretch = range(change.a_end + 1, last if following in made else min(last, change.a_end + _NEARBY))
        deepening = _deepening(spots.before.gap(change.a_end), spots.after.gap(change.b_end))
        yield from _gaps(spots, range(splice.end + 1, len(spots.own)), stretch, change.b_end - change.a_end, deepening)


def _gaps(spots: Spots, own_tokens: range, stretch: range, shift: int, deepening: int) -> Iterator[tuple[int, bytes]]:
    """Over tokens that the patch leaves alone, and moves by `shift`. The tree's own lines go with the line above."""
    sources = {at: index for index, at in spots.alignment.places.items()}
    for at in range(max(own_tokens.start, 0), min(own_tokens.stop, spots.alignment.tree_end)):
        own = spots.own.gap(at)
        if (index := sources.get(at)) is None:
            if deepening and b"\n" in own:
                yield at, _layout(spots, stretch.start).deepen(own, deepening)
        elif index >= stretch.stop:
            return
        elif index in stretch:
            old, new = spots.before.gap(index), spots.after.gap(index + shift)
            deepening = _deepening(old, new) if b"\n" in old and b"\n" in new else deepening
            if old != new and (b"\n" in own or _comments(old) != _comments(new)):
                yield at, _gap(old, new, own, _layout(spots, index))


def _layout(spots: Spots, point: int) -> Layout:
    """By the nearest line that upstream and the tree share, indented ones first."""
    theirs, own, places = style_of(spots.before.source), style_of(spots.own.source), spots.alignment.places
    for index in sorted(range(point - 2 * _NEARBY, point + _NEARBY), key=lambda index: abs(index - point)):
        if index in places and (their_indent := indentation_in(spots.before.gap(index))):
            own_indent = indentation_in(spots.own.gap(places[index]))
            if own_indent is not None and spots.alignment.share(index, index + 3) == 1:
                return Layout(theirs, own, their_indent, own_indent)
    return Layout(theirs, own)


def _deepening(old: bytes, new: bytes) -> int:
    old_indent, new_indent = indentation_in(old), indentation_in(new)
    return 0 if old_indent is None or new_indent is None else width(new_indent) - width(old_indent)


def _comments(gap: bytes) -> bytes:
    return gap.translate(None, b" \t\r\n\f\\")
