"""The three-way merge of tokens, for hunks whose lines the tree has changed, moved or spelled otherwise."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise

from upfix.code.align import Change
from upfix.code.tokens import is_name
from upfix.port.bindings import bindings_of
from upfix.port.renames import Renames, learn
from upfix.port.render import Splice, render
from upfix.port.roots import learn_roots, rerooted
from upfix.port.spots import NoSpotError, Spots
from upfix.scan.place import Alignment, Comparison
from upfix.scan.signature import Hunk, Signature
from upfix.scan.source import Source


@dataclass(frozen=True, slots=True)
class Merged:
    content: bytes
    stuck: dict[Hunk, str] = field(default_factory=dict)
    """The hunks that were left out, and why."""
    renames: Renames = field(default_factory=dict)


class TokenMerge:
    def __init__(
        self,
        signature: Signature,
        before: Source,
        after: Source,
        own: Source,
        known: Renames,
        was_upstreams: Callable[[set[bytes]], bool],
    ) -> None:
        """`known` has the renames that other files have shown."""
        self._comparison = Comparison(signature, own)
        self._signature = signature
        self._sources = before, after, own
        self._known = known
        self._was_upstreams = was_upstreams
        self._found: dict[Hunk, Spots] = {}

    def renames(self, hunks: Sequence[Hunk]) -> Renames:
        """Those that bear on the code that these hunks add."""
        return {old: new for hunk in hunks for old, new in self._spots(hunk).renames.items() if self._adds(hunk, old)}

    def merge(self, hunks: Sequence[Hunk]) -> Merged:
        placed: dict[Hunk, list[Splice]] = {}
        stuck = {}
        for hunk in hunks:
            spots = self._spots(hunk)
            try:
                found = [(spots.find(change), change) for change in hunk.changes]
                placed[hunk] = _joined([Splice(*span, change, spots) for span, change in found if span])
                if any(left.end >= right.start for left, right in pairwise(placed[hunk])):
                    raise NoSpotError("the code between the patch's changes is not in the tree")
            except NoSpotError as error:
                placed.pop(hunk, None)
                stuck[hunk] = str(error)
        splices = sorted((splice for found in placed.values() for splice in found), key=lambda splice: splice.start)
        own = self._sources[2].source
        if not splices:
            return Merged(own, stuck)
        apart = all(left.end < right.start for left, right in pairwise(splices))
        every_change = [change for hunk in self._signature.hunks for change in hunk.changes]
        if not apart or (content := render(splices, every_change)) is None:
            return Merged(own, stuck | dict.fromkeys(placed, "the patch's changes do not fit together in the tree"))
        return Merged(content, stuck, self.renames(list(placed)))

    @cached_property
    def _whole_file(self) -> Alignment:
        return self._comparison.whole_file()

    @cached_property
    def _scarce_names(self) -> set[bytes]:
        """A name that the tree has kept is renamed at most within a function, which its own alignment shows."""
        before, _, own = self._sources
        names = {name for hunk in self._signature.hunks for name in self._names(hunk)}
        return {name for name in names if own.counts[name] < before.counts[name] / 2}

    @cached_property
    def _file_renames(self) -> Renames:
        before, _, own = self._sources
        return learn(before.texts, own.texts, self._whole_file, self._scarce_names)

    @cached_property
    def _go_paths(self) -> Renames:
        """Go's imports are in the order of their paths, so a new one finds its place by the tree's spelling."""
        before, after, own = self._sources
        if own.language.name != "Go":
            return {}
        roots = learn_roots([(before, own)])
        paths = ((b'"%b"' % b.module, b'"%b"' % rerooted(b.module, roots)) for b in bindings_of(after))
        return {(old,): (new,) for old, new in paths if old != new and old not in own.vocabulary}

    def _spots(self, hunk: Hunk) -> Spots:
        if hunk not in self._found:
            before, after, own = self._sources
            place = self._comparison.place(hunk) if hunk.function else None
            in_function = bool(hunk.function) or not own.language.grammar
            spots = Spots(
                before,
                after,
                own,
                place.before if place else self._top_level(hunk),
                {},
                in_function,
                self._was_upstreams,
            )
            local = learn(before.texts, own.texts, spots.alignment, self._names(hunk)) if place else {}
            nearby = set(own.texts[spots.alignment.tree_start : spots.alignment.tree_end]) if place else set()
            explained = nearby.union(*local)
            far = self._file_renames if (self._scarce_names - explained) & self._changed_names(hunk) else {}
            wider = {old: new for old, new in (self._go_paths | far).items() if not nearby.issuperset(old)}
            # To rename what the patch adds into what it removes would undo it.
            removed = [tuple(before.texts[change.a_start : change.a_end]) for change in hunk.changes]
            renames = {
                old: new
                for old, new in (self._known | wider | local).items()
                if not (new in removed and self._adds(hunk, old))
            }
            self._found[hunk] = replace(spots, renames=renames)
        return self._found[hunk]

    def _top_level(self, hunk: Hunk) -> Alignment:
        """Declarations keep their order through a file, unless they have moved."""
        place, around = self._comparison.place(hunk), (hunk.start - 12, hunk.end + 12)
        share = (place and place.before.share(*around)) or 0
        is_surer = share == 1 or share > (self._whole_file.share(*around) or 0)
        return place.before if place and is_surer else self._whole_file

    def _names(self, hunk: Hunk) -> set[bytes]:
        before, after, _ = self._sources
        near = before.texts[max(hunk.start - 30, 0) : hunk.end + 30]
        return set(filter(is_name, {*near, *after.texts[hunk.new_start : hunk.new_end]}))

    def _changed_names(self, hunk: Hunk) -> set[bytes]:
        before, after, _ = self._sources
        return {*before.texts[hunk.start : hunk.end], *after.texts[hunk.new_start : hunk.new_end]}

    def _adds(self, hunk: Hunk, phrase: tuple[bytes, ...]) -> bool:
        after = self._sources[1].texts
        return any(set(after[change.b_start : change.b_end]).issuperset(phrase) for change in hunk.changes)


def _joined(splices: list[Splice]) -> list[Splice]:
    """Two deletions are one where the tree lacks the code that upstream keeps between them."""
    joined: list[Splice] = []
    for splice in splices:
        last, change = joined[-1] if joined else None, splice.change
        if (
            last
            and last.end == splice.start
            and last.change.b_start == last.change.b_end
            and change.b_start == change.b_end
        ):
            both = Change(last.change.a_start, change.a_end, change.b_start, change.b_end)
            joined[-1] = replace(last, end=splice.end, change=both)
        else:
            joined.append(splice)
    return joined
