"""Writes placed token changes into the tree's file. Spacing and comments are merged three ways, like the tokens."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from upfix.code.align import Change
from upfix.code.edits import Edit, apply_edits
from upfix.code.tokens import BOM
from upfix.port.layout import Layout, indentation_in, style_of, width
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
    ends = [change.a_end for change in every_change]
    made = {splice.change for splice in splices}
    for splice in splices:
        spots, position = splice.spots, bisect_right(ends, splice.change.a_end)
        sources = {at: index for index, at in spots.alignment.places.items()}
        following = every_change[position] if position < len(every_change) else None
        reach = following.a_start if following in made and following else splice.change.a_end + _NEARBY
        stretches = [(splice.end + 1, len(spots.own), splice.change.a_end, reach, splice.change.b_end)]
        earlier = every_change[position - 2].a_end if position >= 2 else -1
        first = max(earlier, splice.change.a_start - _NEARBY)
        offset = splice.change.b_start - splice.change.a_start
        stretches.append((max(splice.start - _NEARBY, 0), splice.start, first, splice.change.a_start, first + offset))
        for start, end, their_start, their_end, new_start in stretches:
            their_end = min(their_end, following.a_start) if following else their_end
            deepening = 0
            for at in range(start, min(end, spots.alignment.tree_end)):
                own = spots.own.gap(at)
                if (index := sources.get(at)) is None:
                    if deepening and b"\n" in own:
                        yield at, _layout(spots, their_start).deepen(own, deepening)
                elif index >= their_end:
                    break
                elif index > their_start:
                    old, new = spots.before.gap(index), spots.after.gap(index - their_start + new_start)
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
