"""The project's own code as material for edits: its conditions, checks and statements, in the names of another place.

Most of what a fix adds is already written somewhere in the same file.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from upfix.code.align import similarity
from upfix.code.brackets import depths
from upfix.code.flow import ASSIGNMENTS, children, is_guard
from upfix.code.resolve import bare_names, declared_in
from upfix.code.statements import Kind, Statement
from upfix.code.tokens import Tokens
from upfix.code.types import Type, declared_type
from upfix.code.unit import Part, Unit
from upfix.repair.edits.scope import Variable, scope_of
from upfix.repair.nodes import LOGICAL
from upfix.repair.place import Place
from upfix.repair.site import Site, Writer

_LONGEST_BYTES = 200
_MOST_OFFERED = 16
"""Of one sort, at one statement."""
_NAMES_GUESSED = 3
_RENAMED_COST, _ELSEWHERE_COST, _UNRELATED_COST = 0.6, 0.5, 0.5
_LEAST_SIMILARITY = 0.75
_TYPICAL_COUNT = 8
"""What the file has this often costs nothing more."""

Shape = tuple[bytes, ...]
"""The words of a statement, with one word for all its local names."""


class _Snippet(NamedTuple):
    code: bytes
    locals: tuple[tuple[bytes, Type], ...]


class _Material:
    """Of one file."""

    def __init__(self, unit: Unit) -> None:
        self.clauses: Counter[_Snippet] = Counter()
        self.checks: Counter[_Snippet] = Counter()
        """The conditions on which a function gives up."""
        self.statements: Counter[_Snippet] = Counter()
        self.raises: dict[_Snippet, bytes] = {}
        """Each with the condition that it is under."""
        self.neighbours: defaultdict[tuple[Shape, bool], Counter[_Snippet]] = defaultdict(Counter)
        """What comes after a statement, or else before it. An empty shape is the start of a function."""
        self.shapes: Counter[Shape] = Counter()
        self._writer = Writer(unit.source, python=unit.language.indented)
        for part in unit.parts[1:]:
            self._read(part)

    def _read(self, part: Part) -> None:
        body, known = part.body, _local_types(part)
        blocks = defaultdict(list)
        for statement in body.code:
            site = Site(part, statement, self._writer)
            if statement.kind is Kind.CONDITION or statement.words[:1] == (b"while",):
                for clause in _clauses(part, statement):
                    self.clauses[_snippet(clause, known)] += 1
                    self.checks[_snippet(clause, known)] += is_guard(body, statement)
            elif statement.words[:1] == (b"raise",) and statement.parent:
                self.raises[_snippet(site.code, known)] = b" ".join(_clauses(part, statement.parent))
            elif statement.parent and _is_simple(site):
                self.statements[_snippet(site.code, known)] += 1
            if statement.parent and statement.words and not statement.continues:
                blocks[statement.parent].append(site)
                self.shapes[_shape(statement, known)] += 1
        for head, sites in blocks.items():
            if head is part.head and _is_portable(sites[0]):
                self.neighbours[(), True][_snippet(sites[0].code, known)] += 1
            for first, second in pairwise(sites):
                for anchor, other, after in ((first, second, True), (second, first, False)):
                    if _is_portable(other):
                        self.neighbours[_shape(anchor.statement, known), after][_snippet(other.code, known)] += 1


def borrowed_clauses(place: Place, site: Site) -> dict[bytes, float]:
    """Each with what it adds to a cost."""
    return _offered(place, site, "clauses")


def borrowed_checks(place: Place, site: Site) -> dict[bytes, float]:
    return _offered(place, site, "checks")


def borrowed_statements(place: Place, site: Site) -> dict[bytes, float]:
    return _offered(place, site, "statements")


def borrowed_raises(place: Place, site: Site, test: bytes) -> dict[bytes, float]:
    """Statements that raise what a test has missed: as the file does on the same condition, or in new words."""
    kind = place.symptoms.not_raised
    found: dict[bytes, float] = {}
    for snippet, condition in _material_of(place).raises.items():
        if condition == test and snippet.code.startswith(b"raise " + kind):
            found |= {code: -0.3 for code, cost in _fitted(place, site, snippet) if not cost}
    names = [word for word in re.findall(rb"\w+", test) if word in scope_of(place).visible(site)]
    found[b'raise %b("invalid %b")' % (kind, names[0] if names else b"argument")] = 0
    for message in re.findall(rb"""(?:match=|Regexp?\(\s*[\w.]+,\s*|== )r?(["'][^"'\n]+["'])""", place.symptoms.tests)[
        :2
    ]:
        found[b"raise %b(%b)" % (kind, re.sub(rb"(?<=^.)\^|\$(?=.$)|\\(?=\W)", b"", message))] = (
            0.3  # it may be a pattern
        )
    return found


def usual_neighbours(place: Place, site: Site) -> Iterator[tuple[bytes, bool, float]]:
    """What stands beside a statement of this shape elsewhere and not here, whether it comes after, and its cost."""
    material = _material_of(place)
    shape = _shape(site.statement, {name: v.type for name, v in scope_of(place).visible(site).items()})
    near = {place.site(other).code for other in site.siblings if abs(other.index - site.statement.index) < 12}
    keys = [((shape, True), True), ((shape, False), False)]
    if site.statement.parent is place.part.head and site.siblings[:1] == [site.statement]:
        keys.append((((), True), False))
    for key, after in keys if place.is_function else ():
        seen = material.neighbours.get(key, Counter())
        occasions = material.shapes[key[0]] if key[0] else seen.total()
        for snippet, count in seen.most_common(_MOST_OFFERED) if not (after and site.kind is Kind.EXIT) else ():
            rarity = math.log(max(occasions, count + 1) / count)
            yield from (
                (code, after, cost + rarity) for code, cost in _fitted(place, site, snippet) if code not in near
            )


def near_copies(place: Place, site: Site) -> dict[bytes, float]:
    """Statements of the file that differ from this one in a few tokens."""
    found: dict[bytes, float] = {}
    start = b"".join(site.words[:1])
    for snippet in _material_of(place).statements if _is_simple(site) else ():
        if snippet.code.startswith(start) and snippet.code != site.code:
            likeness = similarity(site.words, _words(snippet.code, place), least=_LEAST_SIMILARITY)
            if likeness >= _LEAST_SIMILARITY:
                found |= {code: cost + 4 * (1 - likeness) for code, cost in _fitted(place, site, snippet)}
    return found


def _material_of(place: Place) -> _Material:
    return _material(place.project.unit(place.path))


_material = lru_cache(maxsize=32)(_Material)


@lru_cache(maxsize=1024)
def _offered(place: Place, site: Site, sort: str) -> dict[bytes, float]:
    """The likeliest that fit: those that are frequent, in the same function, and about the site's own variables."""
    own = scope_of(place).visible(site).keys() & set(site.words)
    found: dict[bytes, float] = {}
    for snippet, rarity in _rarities(place, frozenset(_usable(place, site)), sort) if place.is_function else ():
        for code, cost in _fitted(place, site, snippet):
            cost += rarity + _UNRELATED_COST * own.isdisjoint(re.findall(rb"\w+", code))
            found[code] = min(cost, found.get(code, cost))
    found.pop(site.code, None)
    return dict(sorted(found.items(), key=lambda item: item[1])[:_MOST_OFFERED])


@lru_cache(maxsize=64)
def _rarities(place: Place, names: frozenset[bytes], sort: str) -> list[tuple[_Snippet, float]]:
    """Of the few snippets that may fit where these names are known. Most statements of a function share them."""
    counts: Counter[_Snippet] = getattr(_material_of(place), sort)
    return [
        (snippet, max(0, math.log(_TYPICAL_COUNT / count)) / 3 + _ELSEWHERE_COST * (snippet.code not in place.text))
        for snippet, count in counts.items()
        if count and sum(name not in names for name, _ in snippet.locals) <= 1
    ]


def _fitted(place: Place, site: Site, snippet: _Snippet) -> Iterator[tuple[bytes, float]]:
    """In the names of a site. One name that has no namesake there may be any near variable of its type."""
    usable = _usable(place, site)
    lacking = [(name, given) for name, given in snippet.locals if name not in usable or usable[name].type != given]
    if not lacking and (snippet.locals or snippet.code in place.text):
        yield snippet.code, 0
    elif len(lacking) == 1 and lacking[0][0] != place.language.own_object:
        (name, given), taken = lacking[0], {place.language.own_object, *dict(snippet.locals)}
        alike = [other for other, variable in usable.items() if variable.type == given and other not in taken]
        for rank, other in enumerate(alike[:_NAMES_GUESSED]):
            # Python has no types to rule out a guess.
            yield _name(name).sub(other, snippet.code), _RENAMED_COST * (1 + place.python) + rank / 10


@lru_cache(maxsize=64)
def _usable(place: Place, site: Site) -> dict[bytes, Variable]:
    return {variable.name: variable for variable in scope_of(place).at(site)}


@lru_cache(maxsize=1024)
def _name(name: bytes) -> re.Pattern[bytes]:
    return re.compile(rb"(?<![\w.'\"])(?<!->)%b\b" % re.escape(name))


def _words(code: bytes, place: Place) -> list[bytes]:
    return Tokens(code, place.language).texts[:-1]


def _local_types(part: Part) -> dict[bytes, Type]:
    """Of the variables of a function, and of those around it."""
    found = _local_types(part.parent) if part.parent and part.parent.name else {}
    names = {name for statement in part.body.code for name in bare_names(part.body, statement)}
    for name in names.union(part.head.words if part.head else ()):
        if declaration := next((item for item in declared_in(part, name) if item.is_local), None):
            found[name] = declared_type(declaration)
    return found


def _snippet(code: bytes, known: Mapping[bytes, Type]) -> _Snippet:
    names = dict.fromkeys(re.findall(rb"(?<![\w.])(?<!->)\w+", code))
    return _Snippet(code, tuple((name, known[name]) for name in names if name in known))


def _shape(statement: Statement, known: Mapping[bytes, Type]) -> Shape:
    return tuple(b"name" if word in known else word for word in statement.words)


def _clauses(part: Part, head: Statement) -> Iterator[bytes]:
    """The operands of `&&` and `||` in a condition, but for those that change something."""
    body, words = part.body, head.words
    skipped = 1 + (words[:2] == (b"else", b"if"))
    if words[skipped - 1 : skipped] not in ((b"if",), (b"elif",), (b"while",)):
        return
    margin = 0 if part.unit.language.indented else 1
    first, end = head.start + skipped + margin, head.start + len(words) - margin
    cuts = [
        at for at, (word, depth) in enumerate(depths(body.texts[first:end]), first) if word in LOGICAL and not depth
    ]
    for before, after in pairwise([first - 1, *cuts, end]):
        start, tokens = before + 1, body.texts[before + 1 : after]
        if tokens and {*ASSIGNMENTS, b"++", b"--", b"#"}.isdisjoint(tokens):
            code = body.source[body.starts[start] : body.ends[after - 1]]
            if len(code) <= _LONGEST_BYTES and b"\n" not in code:
                yield code


def _is_simple(site: Site) -> bool:
    is_whole = not (site.statement.in_list or site.statement.continues or site.statement.is_nested_function)
    return site.is_plain and is_whole and len(site.code) <= _LONGEST_BYTES and site.words[:1] != (b"pass",)


def _is_portable(site: Site) -> bool:
    """A simple statement, or a short `if` of such statements."""
    if site.words[:1] != (b"if",):
        return _is_simple(site)
    is_flat = not any(inner.kind.is_head for inner in children(site.part.body, site.statement))
    return is_flat and len(site.code) <= _LONGEST_BYTES
