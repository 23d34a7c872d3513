"""Whether ported code means in the tree's function what it means in upstream's."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from upfix.code.align import similarity
from upfix.code.languages import C
from upfix.code.tokens import DEDENT, STATEMENT_ENDS, is_name
from upfix.port.brackets import enclosing_opener, group_end, outer_tokens
from upfix.port.changes import changed_functions
from upfix.port.definitions import Kind, definitions_of, name_index, shown
from upfix.port.statements import declaration_end, starts_statement
from upfix.port.variables import declares, is_local, is_member, plain_uses
from upfix.scan.signature import settled
from upfix.scan.source import Source, Span, changes_between

_SAME_FUNCTION = 0.4
_EXITS = frozenset(b"return throw raise goto break continue".split())
_AFTER_EXITS = frozenset((*b"} # case default else function".split(), DEDENT))


@dataclass(frozen=True, slots=True)
class _Function:
    source: Source
    span: Span

    @property
    def texts(self) -> list[bytes]:
        return self.source.texts[self.span.start : self.span.end]

    def has_local(self, name: bytes) -> bool:
        return is_local(name, self.source, self.span)


def function_misfits(own: Source, merged: Source, before: Source, after: Source) -> Iterator[str]:
    """Why the functions of a ported file would not build, or would do something else than upstream's."""
    for at in _spoiled_bodies(own, merged, before, after):
        yield f"the patch changes which code a condition of the tree's governs, at line {own.line(at)}"
    added = {index for change in changes_between(own, merged) for index in range(change.b_start, change.b_end)}
    olds, upstreams = (
        [_Function(source, span) for span in changed_functions(source, other)]
        for source, other in ((own, merged), (after, before))
    )
    for span in changed_functions(merged, own):
        new = _Function(merged, span)
        old, theirs = _most_alike(new, olds), _most_alike(new, upstreams)
        for label in sorted(_lacking_labels(new) - (_lacking_labels(old) if old else set())):
            yield f"the ported code jumps to {shown(label)}, which {span.name} does not have here"
        yield from _lacking_variables(new, old, theirs)
        if old and theirs:
            yield from _other_meanings(new, old, theirs, added)
            for name in sorted(_new_variables(theirs, before) & _free_names(old)):
                if _is_captured(name, new, old, added):
                    yield f"the patch brings a variable {shown(name)}, and {span.name} uses another of that name here"


def _most_alike(function: _Function, candidates: list[_Function]) -> _Function | None:
    scores = {f: (f.span.name == function.span.name) + similarity(function.texts, f.texts) for f in candidates}
    return max((found for found in scores if scores[found] > _SAME_FUNCTION), key=scores.__getitem__, default=None)


def _spoiled_bodies(own: Source, merged: Source, before: Source, after: Source) -> list[int]:
    """The changed bodies of conditions that upstream does not have, or has with braces."""
    if not (bodies := _changed_bare_bodies(own, merged)) or len(bodies) <= len(_changed_bare_bodies(before, after)):
        return []
    functions = changed_functions(before, after)
    their_heads = [_bare_head(before, at) for span in functions for at in range(span.start, span.end)]
    return [at for at in bodies if _bare_head(own, at) not in their_heads]


def _changed_bare_bodies(old: Source, new: Source) -> list[int]:
    """Where an edit adds or removes statements in the one that an `if` or a loop governs without braces."""
    found = []
    for change in () if old.language.indented else settled(changes_between(old, new), old, new):
        removed, added = old.texts[change.a_start : change.a_end], new.texts[change.b_start : change.b_end]
        if removed.count(b";") != added.count(b";") and b"{" not in (*removed[:1], *added[:1]):
            start = change.a_start
            while start and old.texts[start - 1] not in STATEMENT_ENDS and not _bare_head(old, start):
                start -= 1
            if _bare_head(old, start):
                found.append(start)
    return found


def _bare_head(source: Source, index: int) -> list[bytes]:
    """The `if (...)`, loop or `else` that governs the statement at `index` without braces, if one does."""
    texts = source.texts
    if not 0 < index < len(source) or texts[index] in (b"{", b";", b"&&", b"||"):
        return []
    opener = enclosing_opener(source, index - 1, 0) if texts[index - 1] == b")" else index
    if not opener or texts[opener - 2] == b"#" or texts[opener - 1 : opener + 1] == [b"else", b"if"]:
        return []
    return texts[opener - 1 : index] if texts[opener - 1] in (b"if", b"for", b"while", b"else") else []


def _lacking_labels(function: _Function) -> set[bytes]:
    pairs = list(pairwise(function.texts))
    return {label for word, label in pairs if word == b"goto"} - {label for label, colon in pairs if colon == b":"}


def _lacking_variables(new: _Function, old: _Function | None, theirs: _Function | None) -> Iterator[str]:
    old_names, their_names = (_free_names(function) if function else set() for function in (old, theirs))
    for name in sorted(_free_names(new) - (old_names & their_names)):
        declarer = old if name in old_names else theirs
        if not (declarer and declarer.has_local(name)) or new.has_local(name) or _in_outer_scope(name, new):
            continue
        if declarer is old:
            yield f"the patch removes the variable {shown(name)}, which {new.span.name} still uses here"
        else:
            yield f"the ported code uses the variable {shown(name)}, which {new.span.name} does not have here"


def _free_names(function: _Function) -> set[bytes]:
    """Those that are no field, and no keyword of an argument or key of a literal."""
    source, texts = function.source, function.source.texts
    keyed = source.language.statements_end_at == "line"
    return {
        texts[i]
        for i in range(function.span.start + 1, function.span.end - 1)
        if is_name(texts[i]) and not is_member(source, i)
        if not (keyed and texts[i + 1] in (b"=", b":") and texts[i - 1] in (b"(", b",", b"{"))
    }


def _in_outer_scope(name: bytes, function: _Function) -> bool:
    source, inner = function.source, function.span
    if any(is_local(name, source, s) for s in source.functions if s.start < inner.start and inner.end <= s.end):
        return True
    fields_need_dot = source.language is C or source.language.statements_end_at == "line"
    return any(
        found.kind is not Kind.VARIABLE or not fields_need_dot or found.is_top_level(source)
        for found in definitions_of(name, source)
    )


def _other_meanings(new: _Function, old: _Function, theirs: _Function, added: set[int]) -> Iterator[str]:
    source, place = new.source, new.span.name
    words = {source.texts[i] for i in range(new.span.start, new.span.end) if i in added and not is_member(source, i)}
    if new.texts.count(b"return") > old.texts.count(b"return") and _result_kind(new) != _result_kind(theirs):
        yield f"the ported code returns from {place}, which has another type of result here"
    if _dead_ends(new) > max(_dead_ends(old), _dead_ends(theirs)):
        yield f"in {place}, the port would leave code that is never reached"
    own_parameters, their_parameters = _parameters(new), _parameters(theirs)
    if len(own_parameters) == len(their_parameters):
        for (*own_type, own_name), (*their_type, name) in zip(own_parameters, their_parameters, strict=True):
            if own_type == their_type and own_name != name and name in words and old.has_local(name):
                yield f"{shown(name)} is another variable in {place} here, where upstream's is called {shown(own_name)}"
    for name in sorted(filter(is_name, words)):
        if _is_out_of_scope(name, new) and not any(_is_out_of_scope(name, function) for function in (old, theirs)):
            yield f"the ported code uses {shown(name)} where {place} has not declared it here"
        if old.has_local(name) and _redeclarations(name, new) > max(_redeclarations(name, f) for f in (old, theirs)):
            yield f"the patch declares {shown(name)}, which {place} already has here"


def _is_out_of_scope(name: bytes, function: _Function) -> bool:
    """Is a local variable used before its declaration or, where blocks limit it, after its block?"""
    source, span = function.source, function.span
    uses = plain_uses(name, source, span)
    scopes = [range(at, _scope_end(source, at, span)) for at in uses if declares(source, at, span)]
    outside = any(not any(at in scope for scope in scopes) for at in uses)
    return bool(scopes) and outside and not name.isupper() and not _in_outer_scope(name, function)


def _scope_end(source: Source, declared_at: int, function: Span) -> int:
    """A parameter, or a variable in the head of a loop, is taken to last to the function's end."""
    end = group_end(source, declared_at)
    by_block = source.texts[end : end + 1] == [b"}"] and source.texts[declared_at - 1] != b"var"
    return end if by_block and not source.language.indented else function.end


def _new_variables(function: _Function, before: Source) -> set[bytes]:
    """Those that a patch gives one of upstream's functions."""
    earlier = _most_alike(function, [_Function(before, f) for f in changed_functions(before, function.source)])
    return set(filter(function.has_local, _free_names(function) - _free_names(earlier))) if earlier else set()


def _is_captured(name: bytes, new: _Function, old: _Function, added: set[int]) -> bool:
    """Would the tree's code read the patch's new variable in place of its own, or the other way round?"""
    source, uses = new.source, plain_uses(name, new.source, new.span)
    ported, kept = [at for at in uses if at in added], [at for at in uses if at not in added]
    if not (ported and kept and declares(source, ported[0], new.span)):
        return False
    if not source.language.indented:
        hidden = [at for at in kept if ported[0] < at < group_end(source, ported[0])]
        return bool(hidden) and not declares(source, hidden[0], new.span)
    # In Python, one assignment makes a name local to all of the function, and a loop carries it backwards.
    in_loop = not {b"for", b"while"}.isdisjoint(source.texts[kept[0] : kept[-1]])
    return not (old.has_local(name) and (ported[-1] < kept[0] or (kept[-1] < ported[0] and not in_loop)))


def _dead_ends(function: _Function) -> int:
    """The exits that are followed, in their own block, by a statement that nothing jumps to."""
    source, span, texts = function.source, function.span, function.source.texts
    exits = (at for at in range(span.start, span.end) if texts[at] in _EXITS and starts_statement(source, at))
    ends = (declaration_end(source, at) for at in exits if not _bare_head(source, at))
    return sum(texts[end] not in _AFTER_EXITS and texts[end + 1] != b":" for end in ends if end < span.end - 1)


def _result_kind(function: _Function) -> tuple[bool, int]:
    """Whether there is a result; and whether it is a pointer or, in Go, how many more there are."""
    source, span = function.source, function.span
    if source.language.name == "Go":
        head = function.texts[: function.texts.index(b"{")] if b"{" in function.texts else []
        at = (name_index(source, span) or span.start) + 1
        ends = (i for i in range(at, span.start + len(head)) if enclosing_opener(source, i + 1, at) is None)
        result = head[next(ends, at) + 1 - span.start :]
        return bool(result), result.count(b",")
    if source.language.statements_end_at == "line":
        return True, 0
    head = source.texts[span.start : name_index(source, span) or span.start]
    return b"*" in head or not {b"void", b"VOID"}.intersection(head), b"*" in head


def _parameters(function: _Function) -> list[list[bytes]]:
    """The words of each."""
    at = name_index(function.source, function.span)
    if at is None or function.source.texts[at + 1] != b"(":
        return []
    parameters: list[list[bytes]] = [[]]
    for token in outer_tokens(function.source, at + 2):
        if token == b",":
            parameters.append([])
        else:
            parameters[-1].append(token)
    return list(filter(None, parameters))


def _redeclarations(name: bytes, function: _Function) -> int:
    """How often a block declares a name again. With no blocks to go by, that is the usual way to assign."""
    source, span = function.source, function.span
    if source.language.indented:
        return 0
    uses = (at for at in plain_uses(name, source, span) if source.texts[at - 1] != b",")
    blocks = [enclosing_opener(source, at, span.start) for at in uses if declares(source, at, span)]
    return len(blocks) - len(set(blocks))
