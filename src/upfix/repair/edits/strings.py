"""A wrong message or format. The expected output may show how a message is worded, but never supplies an answer."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from upfix.code.align import changes, similarity
from upfix.repair.edits.conditions import lacks_else, tests
from upfix.repair.edits.scope import scope_of
from upfix.repair.nodes import ancestors, code_children, field, text
from upfix.repair.place import Place
from upfix.repair.variant import Mutation

_CONVERSION = re.compile(rb"%[-+ #0]*\d*(?:\.\d+)?(?:hh|ll|[hlzL])?[a-zA-Z]|\{[^{}]*\}")
_WORDS = re.compile(rb"[A-Za-z']+|\d+|.", re.DOTALL)
_OTHER_CONVERSIONS = (b"%d", b"%c", b"%ld", b"%u", b"%f", b"%lf", b"%.2f", b"%.1f", b"%.0f", b"%g", b"%02d")
# What these take is a format to read by, a pattern, a path or a command.
_NOT_PRINTING = re.compile(
    rb"(\w*scanf(_s)?|\w*open|getenv|strtok\w*|strptime|regcomp|system|exec[lv]\w*|unpack\w*|r?split|[lr]?strip)$|^re\."
)
_LONGEST_OUTPUT_BYTES = 4000
_MOST_REWORDINGS = 60


def wrong_wording(place: Place) -> Iterator[Mutation]:
    """Where the output differs from the expected one inside a literal, the literal follows the expected one."""
    literals = _messages(place)
    mended: dict[Node, bytes] = {}
    for before, old, new, after in _rewordings(place):
        rows = []
        for node in literals:
            # The more of its context a literal holds, the surer it is that it printed this.
            for left, right in ((before, after), (before, b""), (b"", after), (b"", b"")):
                if len(left + old + right) > 1 and (found := left + old + right) in text(node)[1:-1]:
                    body = text(node)[1:-1].replace(found, left + new + right, 1)
                    rows += [(node, text(node)[:1] + body + text(node)[-1:])] * bool(body)
                    if left == before or right == after:
                        mended[node] = mended.get(node, text(node)).replace(found, left + new + right, 1)
                    break
        yield from (place.replace(1, "string", node, new_text) for node, new_text in rows)
        yield from place.everywhere(1.3, "string", rows)
    yield from (place.replace(1.4, "string", node, new_text) for node, new_text in mended.items())
    yield from (mutation._replace(divisible=True) for mutation in place.everywhere(2, "string", mended.items()))


def wrong_messages(place: Place) -> Iterator[Mutation]:
    """A literal that should be a whole expected line, and such a line that is never printed."""
    lines, messages = _missing_lines(place), _messages(place)
    for node in messages:
        quote, ending = text(node)[:1], b"\\n" if text(node)[:-1].endswith(b"\\n") else b""
        conversions = _CONVERSION.findall(text(node))
        for line in lines:
            values = re.findall(rb"-?\d+(?:\.\d+)?", line)
            if len(values) == len(conversions) and quote not in line:
                spelled = re.sub(rb"-?\d+(?:\.\d+)?", b"%b", _escaped(line).replace(b"%", b"%%")) % tuple(conversions)
                cost = 4 - 2 * similarity(spelled, text(node))
                yield place.replace(cost, "string", node, quote + spelled + ending + quote)
            if not values and quote not in line and not any(_fills(other, line) for other in messages):
                yield from _missing_message(place, node, quote + _escaped(line) + ending + quote)


def wrong_formats(place: Place) -> Iterator[Mutation]:
    messages, same = _messages(place), dict[tuple[bytes, bytes], list[tuple[Node, bytes]]]()
    for node in _literals(place):
        old = text(node)
        for match in _CONVERSION.finditer(old):
            for new, cost in _conversions(place, node, match).items():
                yield place.replace(cost, "format", node, old[: match.start()] + new + old[match.end() :])
                if (node, changed := old.replace(match[0], new)) not in same.setdefault((match[0], new), []):
                    same[match[0], new].append((node, changed))
                    yield place.replace(cost + 0.3, "format", node, changed)
        body = old[1:-1]
        longer = [body + b"\\n", b"\\n" + body] if node in messages else []
        for new in dict.fromkeys([*longer, body.removesuffix(b"\\n"), body.removeprefix(b"\\n")]):
            yield place.replace(3.6, "format", node, old[:1] + new + old[-1:])
    for rows in same.values():
        yield from place.everywhere(4, "format", rows)
    open_ended = [node for node in messages if _CONVERSION.search(text(node)) and b"\\n" not in text(node)[-3:]]
    yield from place.everywhere(3.8, "format", ((n, text(n)[:-1] + b"\\n" + text(n)[-1:]) for n in open_ended))


def _conversions(place: Place, literal: Node, match: re.Match[bytes]) -> dict[bytes, float]:
    if match[0].startswith(b"{"):
        return {}
    if not match[0].endswith(b"s"):
        return {new: 3.4 + rank / 10 for rank, new in enumerate(_OTHER_CONVERSIONS) if new != match[0]}
    if not literal.parent or not _callee(literal).endswith(b"scanf"):
        return {}
    # A word was read where a line was meant, or with no limit on its length.
    target = scope_of(place).named(code_children(literal.parent)[-1])
    size = (target.type.length if target else None) or b""
    if defined := re.search(rb"#\s*define\s+%b\s+(\d+)" % re.escape(size), place.source):
        size = defined[1]
    width = b"%d" % (int(size) - 1) if size.isdigit() else match[0][1:-1]
    return {b"%%%b[^\\n]" % width: 2, b"%%%bs" % width: 2}


def _missing_message(place: Place, literal: Node, new: bytes) -> Iterator[Mutation]:
    site, writer = place.site_of(literal), place.writer
    if not site.is_plain or b"print" not in _callee(literal):
        return
    code = site.code
    message = (
        code[: code.index(text(literal)) if text(literal) in code else 0] + new + (b")" if place.python else b");")
    )
    alike = similarity(new, text(literal))
    for test, cost in tests(place, site).items() if alike > 0.45 else ():
        choice = writer.conditional(test, message) + b"\nelse" + writer.suite(code)
        yield from place.attempt(5.5 + cost - alike, "branch", site, site.rewrite(choice))
    for branch in place.holders(site):
        if lacks_else(branch):
            yield place.mutation(4 - alike, "branch", branch, branch.continuation(b"else" + writer.suite(message)))


def _literals(place: Place) -> list[Node]:
    found = place.nodes("string_literal", "string")
    return [node for node in found if node.parent and node.parent.type != "preproc_include" and b"\n" not in text(node)]


def _messages(place: Place) -> list[Node]:
    """The literals that may be printed."""
    return [node for node in _literals(place) if not _NOT_PRINTING.search(_callee(node))]


def _callee(literal: Node) -> bytes:
    """The function that it, or the string of which it is a piece, is an argument of."""
    holder = next((outer for outer in ancestors(literal) if outer.type != "concatenated_string"), None)
    return text(field(holder.parent, "function")) if holder and holder.parent else b""


def _mismatches(place: Place) -> Iterator[tuple[bytes, bytes]]:
    for pair in place.symptoms.mismatches[:12]:
        if max(map(len, pair)) <= _LONGEST_OUTPUT_BYTES:
            yield pair[0].replace(b"\r\n", b"\n"), pair[1].replace(b"\r\n", b"\n")
    # A test runner's message: the two quoted strings on one of its lines.
    for first, second in re.findall(rb"""["']([^"'\n]+)["'][^"'\n]{1,20}["']([^"'\n]+)["']""", place.symptoms.text)[:4]:
        yield from ((first, second), (second, first))


def _rewordings(place: Place) -> list[tuple[bytes, bytes, bytes, bytes]]:
    """Each difference in wording, spelled as in a literal: what comes before, the old, the new and what comes after."""
    found: dict[tuple[bytes, bytes, bytes, bytes], None] = {}
    for actual, expected in _mismatches(place):
        a, b = _WORDS.findall(actual), _WORDS.findall(expected)
        for change in changes(a, b):
            spans = (a[max(0, change.a_start - 2) : change.a_start], a[change.a_start : change.a_end])
            before, old = (_escaped(b"".join(words)) for words in spans)
            new, after = (_escaped(b"".join(w)) for w in (b[change.b_start : change.b_end], a[change.a_end :][:2]))
            if not re.search(rb"\d", new):
                found[before, old, new, after] = None
    return list(found)[:_MOST_REWORDINGS]


def _missing_lines(place: Place) -> list[bytes]:
    """The expected lines that were not printed, less any prompt in front."""
    found: dict[bytes, bytes] = {}
    for actual, expected in _mismatches(place):
        for line in expected.splitlines():
            for piece in (line, re.split(rb"[>:?] ?", line)[-1]):
                if re.search(rb"[A-Za-z]{2}", piece) and piece not in actual:
                    found.setdefault(re.sub(rb"-?\d+", b"0", piece), piece)
    return list(found.values())[:12]


def _fills(literal: Node, line: bytes) -> bool:
    """Is this line what a format prints, and so an answer?"""
    fixed = _CONVERSION.split(text(literal)[1:-1].replace(b"\\n", b""))
    wordy = len(fixed) > 1 and len(b"".join(fixed).strip()) > 2
    return wordy and re.search(b".+".join(map(re.escape, fixed)), line) is not None


def _escaped(output: bytes) -> bytes:
    return output.replace(b"\\", b"\\\\").replace(b"\n", b"\\n").replace(b"\t", b"\\t").replace(b'"', b'\\"')
