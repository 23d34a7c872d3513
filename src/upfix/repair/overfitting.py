"""Patches that pass tests without mending anything: they delete the feature, exit early or know a test's input."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache

from tree_sitter import Node

from upfix.code.flow import unreachable
from upfix.code.languages import Language, language_of
from upfix.code.statements import Kind
from upfix.code.syntax import count_errors, parse
from upfix.code.tokens import Tokens
from upfix.code.unit import Part, unit_of
from upfix.repair.nodes import BINARY, LOGICAL, bare, code_children, field, operator_of, text
from upfix.repair.variant import Variant, line_edits

_CONSTANTS = ("number_literal", "integer", "true", "false", "char_literal", "string", "string_literal", "null", "none")
_EXIT = re.compile(rb"(sys\.|os\.|std::)?(_?exit|_Exit|quit|quick_exit)\s*\(")
_FAILURE_STATUS = re.compile(rb"\((-?[1-9]|EXIT_FAILURE)")
_TWO_SIDED = (*BINARY, "assignment_expression", "assignment")
_SILENCER = re.compile(
    rb"no_sanitize|__[a-z]+san_|\bsignal\s*\(|\bsigaction\b|NDEBUG|except\s*(Exception)?\s*:|pytest\."
)
_ASSERTION = re.compile(rb"(?im)^.*\bassert\w*\b.*$")
_CALL = re.compile(rb"(\w+(?: (?:\.|->|::) \w+)*) \(.*\)", re.DOTALL)
_RISKY = (b"[", b"/", b"//", b"%", b"->", b"*", b"<<", b"/=", b"%=", b"*=", b"+=")
_MOST_TOKENS_LOST = 25


def objection(variant: Variant, inputs: Sequence[bytes], faulting: Sequence[tuple[str, int]]) -> str:
    """Why this is no repair, or nothing. `faulting` has each frame of a crash, from the innermost."""
    for path, after in variant.changed.items():
        before, language = variant.start[path], language_of(path)
        old, new = _features(before, language), _features(after, language)
        if count_errors(after, language) > count_errors(before, language):
            return "it does not parse"
        if any(new[feature] > old[feature] for feature in ("dead code", "exit", "constant condition", "no effect")):
            return "it exits early or disables code"
        if len(_SILENCER.findall(after)) > len(_SILENCER.findall(before)):
            return "it silences the failure"
        if Counter(_ASSERTION.findall(before)) - Counter(_ASSERTION.findall(after)):
            return "it changes an assertion"
        tokens_before, tokens_after = Tokens(before, language).texts, Tokens(after, language).texts
        if _deletes_feature(old, new, len(tokens_before) - len(tokens_after)):
            return "it deletes the feature"
        frames = [(line, depth > 0) for depth, (where, line) in enumerate(faulting) if where == path]
        if any(_drops_operation(before, after, line, language, is_caller=is_caller) for line, is_caller in frames):
            return "it deletes the operation that failed"
        if _knows_input(tokens_before, tokens_after, inputs):
            return "it treats a test's input as a special case"
    return ""


def _deletes_feature(old: Counter[str], new: Counter[str], tokens_lost: int) -> bool:
    last_call_lost = any(name.startswith("call ") and not new[name] for name in +old)
    branches_lost = old["branch"] - new["branch"]
    if new["result"] < old["result"] or branches_lost > 1:
        return True
    return tokens_lost > (0 if last_call_lost else _MOST_TOKENS_LOST)


@lru_cache(maxsize=16)
def _features(source: bytes, language: Language) -> Counter[str]:
    """How often the code has each thing that a cheat would add or take away."""
    found: Counter[str] = Counter()
    for part in unit_of(source, language).parts:
        found.update(_statement_features(part))
    tree = parse(source, language)
    pending = [tree.root_node] if tree else []
    while pending:
        node = pending.pop()
        children = code_children(node)
        pending += children
        if condition := field(node, "condition"):
            found["constant condition"] += _is_constant(bare(condition))
        elif len(children) == 2 and node.type in _TWO_SIDED and text(operator_of(node)) not in (b"*", b"+"):
            found["no effect"] += text(children[0]) == text(children[1])
    return found


def _statement_features(part: Part) -> Iterator[str]:
    code = part.body.code
    yield from ("dead code" for _ in unreachable(part.body))
    if any(statement.words[:1] in ((b"return",), (b"yield",)) and statement.words[1:] for statement in code):
        yield "result"
    for statement in code:
        words = statement.words
        if statement.kind in (Kind.CONDITION, Kind.LOOP) and not {b"if", b"elif", b"for", b"while"}.isdisjoint(
            words[:2]
        ):
            yield "branch"
        elif statement.kind is Kind.SIMPLE and (call := _CALL.fullmatch(spelled := b" ".join(words))):
            yield f"call {call[1]!r}"
            if _EXIT.match(spelled := spelled.replace(b" ", b"")) and not _FAILURE_STATUS.search(spelled):
                yield "exit"


def _is_constant(node: Node) -> bool:
    if node.type in (*BINARY, "unary_expression", "not_operator"):
        logical = text(operator_of(node)) in LOGICAL
        return (any if logical else all)(_is_constant(bare(child)) for child in code_children(node))
    return node.type in _CONSTANTS


def _drops_operation(before: bytes, after: bytes, line: int, language: Language, *, is_caller: bool) -> bool:
    """Is an access, a division or a product of this line gone from the file?"""
    starts = Tokens(before, language).line_starts
    edits = line_edits(before, after)
    if line >= len(starts) or not any(edit.start <= starts[line - 1] < edit.end for edit in edits):
        return False
    old = Counter(token for edit in edits for token in Tokens(before[edit.start : edit.end], language).texts)
    new = Counter(token for edit in edits for token in Tokens(edit.text, language).texts)
    # In a caller, the operation is the call that led to the crash.
    called = re.findall(rb"(\w+)\s*\(", before[starts[line - 1] : starts[line]]) if is_caller else []
    return any(new[token] < old[token] for token in (called if is_caller else _RISKY))


def _knows_input(before: list[bytes], after: list[bytes], inputs: Sequence[bytes]) -> bool:
    """Does it newly compare with a literal that is a number or a line of an input?"""
    lines = {line.strip() for stdin in inputs for line in stdin.splitlines()}
    telling = {word for word in lines | {n for line in lines for n in re.findall(rb"\b\d+\b", line)} if len(word) > 1}
    known = set(before)
    for index, token in enumerate(after):
        near = b" ".join(after[max(0, index - 4) : index + 2])
        if (
            token not in known
            and token.strip(b"\"'").removesuffix(b"\\n") in telling
            and re.search(rb"[=!]=|cmp|case", near)
        ):
            return True
    return False
