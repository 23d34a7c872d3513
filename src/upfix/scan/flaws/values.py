"""Checks that the value which the fix tests or sets is the one that the tree goes on to use, and is used only so."""

from collections.abc import Iterator

from upfix.code.calls import reached, written_by
from upfix.code.control import dominate
from upfix.code.flow import reaches_into, split_assignment, uses_of, written
from upfix.code.lang.base import words
from upfix.code.match import likeness
from upfix.code.renames import Phrase
from upfix.code.statements import Kind, Statement
from upfix.scan.facts import SURE_CONTEXT
from upfix.scan.flaws.added import Added, Flaw
from upfix.scan.flaws.paths import in_sibling_arms

_UNSIGNED = words("unsigned size_t uint32_t uint64_t")


def changed_before_use(added: Added) -> Iterator[Flaw]:
    """On a way to the use, the tree's own code sets the fix's variable, or makes its call again with another value."""
    own, language = added.own, added.body.language
    for other in added.before_use:
        theirs = added.upstream_words(other)  # which may pass as a pointer what the tree passes by its address
        code = tuple(word for word in other.words if word != b"&" or not theirs)
        writes = written(code, language) if theirs else written_by(added.facts.part, code)
        own_writes = writes - written(theirs, language)
        if reaches_into(added.subject, own_writes) or (not theirs and _is_other_setting(own.words, other.words)):
            yield added.flaw("{} then changes what it " + added.verb, other)


def _is_other_setting(call: Phrase, other: Phrase) -> bool:
    """Two calls that differ in their last argument alone."""
    return call[-1:] == (b")",) and call[:-2] == other[:-2] and call != other


def unguarded_use(added: Added) -> Iterator[Flaw]:
    """The tree's own code uses the value in a way that upstream's does only past the guard."""

    def uses(code: Phrase) -> set[tuple[Phrase, bytes]]:
        return {use for use in uses_of(code, added.body.language) if use[0] in added.variables}

    if not (added.is_new and added.is_guard and added.protected):
        return
    guarded = {use for found in added.protected for use in uses(found.words)} - uses(added.own.words)
    own_uses: dict[Statement, set[tuple[Phrase, bytes]]] = {}
    for other in added.body.code:
        theirs = added.upstream_words(other)
        if other.index < added.own.index:
            guarded -= uses(theirs)
            if not added.is_added(other) and reaches_into(added.variables, added.writes(other)):
                own_uses.clear()  # those were of another value
        if other.words != theirs and other.kind is not Kind.CONDITION:
            called = () if theirs or other.index > added.own.index else reached(added.facts.part, other.words)
            inner = (uses(step.words) for step in called if step.statement.kind is not Kind.CONDITION)
            own_uses[other] = uses(other.words).union(*inner) - uses(theirs)
    for other, found in own_uses.items():
        if found & guarded and not dominate(added.body, added.copies, other):
            yield added.flaw("does not cover {}", other)


def unguarded_copy(added: Added) -> Iterator[Flaw]:
    """The tree has the first use twice. Code that is no guard may well be needed on one path alone, but in each arm."""
    for use in added.protected[:1] if added.is_new else ():
        for other in filter(added.is_own, added.body.code):
            if not added.names(other) >= added.names(use) or likeness(other.words, use.words) < SURE_CONTEXT:
                continue
            prepares = other.words != use.words and dominate(added.body, [other], use)
            is_copy = not prepares if added.is_guard else in_sibling_arms(use, other)
            if is_copy and not dominate(added.body, added.copies, other):
                yield added.flaw("does not cover {}", other, excusable=False)


def result_unused(added: Added) -> Iterator[Flaw]:
    """Upstream reads the variable that the fix sets, and the tree's version of that statement does not."""
    target = split_assignment(added.own.words)[0]
    if target and added.body.texts.count(target) == 1 and (target,) in added.writes(added.own):
        readers = (row for row in added.facts.hunk.context[1] if target in added.placement.spelled(row.new))
        if any(map(added.placement.anywhere, readers)):
            yield added.flaw("nothing uses the result of {}", added.own)


def declared_otherwise(added: Added) -> Iterator[Flaw]:
    """The fix makes a variable unsigned whose sign the tree tests, or repeats a size that is smaller in the tree."""
    own, old = added.own, added.row.old
    if old and _UNSIGNED.isdisjoint(old.words) and _UNSIGNED.intersection(own.words[:2]):
        name = split_assignment(own.words)[0] or own.words[-1]
        for other in filter(added.is_own, added.body.statements[own.index :]):
            if any(b" %s %s 0 " % (name, sign) in b" ".join(other.words) for sign in (b"<", b">=")):
                yield added.flaw("{} needs a signed variable", other)
    numbers = {word for word in own.words if word.isdigit() and len(word) > 1}
    for row in added.facts.hunk.context[0] if numbers else ():
        found = added.placement.in_order(row)
        for theirs, ours in zip(row.any.words, found.words, strict=False) if found else ():
            if found and theirs in numbers and ours.isdigit() and (len(ours), ours) < (len(theirs), theirs):
                yield added.flaw(f"its {theirs.decode()} is too large for {{}}", found)
