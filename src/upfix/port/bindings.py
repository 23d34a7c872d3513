"""A file's imports, as the set of names that they bind, however they are listed."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from upfix.code.tokens import LAYOUT
from upfix.scan.signature import Hunk
from upfix.scan.source import Source

_QUOTED = rb"""['"](?P<module>[^'"\n]+)['"]"""
_SCRIPT_FORMS = (
    rb"""import (?:type )?(?P<items>[^'";]+?)\s+from\s+%b;?""" % _QUOTED,
    rb"(?:const|let|var) (?P<items>\{[^{}]*\}|[\w$]+)\s*=\s*require\(%b\)[.\w]*;?(?![(,.\w])" % _QUOTED,
)
_FORMS = {
    "Python": (
        rb"[ \t]*from (?P<module>[\w.]+) import (?P<items>\((?:#.*+|[^)])*+\)|(?:\\\r?\n|[^\r\n#;])*)",
        rb"[ \t]*import (?P<items>[\w., ]+)",
    ),
    "JavaScript": _SCRIPT_FORMS,
    "TypeScript": _SCRIPT_FORMS,
    "Go": (rb"(?:import |\t)(?:(?P<alias>[\w.]+) )?%b" % _QUOTED,),
    "Java": (rb"import (?:static )?(?P<module>[\w.*]+);",),
    "C#": (rb"using (?:static )?(?P<module>[\w.]+);",),
}
_ITEM = re.compile(rb"#.*|//.*|/\*(?s:.*?)\*/|([\w$*][\w$.*: ]*(?<! ))")
_GO_CODE = re.compile(rb"^(func|type|var|const)\b|\Z", re.MULTILINE)
_GO_PACKAGE = re.compile(rb"(\w+)([./]v\d+)?\Z")


class Binding(NamedTuple):
    name: bytes
    module: bytes
    statement: re.Match[bytes]
    item: re.Match[bytes] | None = None
    """Its own part of a statement that may bind several names."""

    @property
    def conditional(self) -> bool:
        return self.item is not None and self.statement[0][:1].isspace()

    @property
    def listed(self) -> bool:
        """Is it one of the names that a statement picks from its module?"""
        if self.item is None:
            return False
        head = self.statement.string[self.statement.start() : self.item.start()]
        return head.lstrip().startswith(b"from") or b"{" in head

    @property
    def bare(self) -> bool:
        """Is it Python's `import a.b`, with no `as`?"""
        return self.item is not None and "module" not in self.statement.re.groupindex and self.item[0] == self.module

    @property
    def module_span(self) -> tuple[int, int]:
        if self.item is None or "module" in self.statement.re.groupindex:
            return self.statement.span("module")
        return self.item.start(), self.item.start() + len(self.module)

    def tokens(self, source: Source) -> range:
        """Those of its statement."""
        start, end = self.statement.span()
        return range(bisect_left(source.ends, start + 1), bisect_left(source.starts, end))


@lru_cache(maxsize=24)
def bindings_of(source: Source) -> list[Binding]:
    code = _GO_CODE.search(source.source) if source.language.name == "Go" else None
    found: list[Binding] = []
    for form in _FORMS.get(source.language.name, ()):
        pattern = re.compile(rb"(?:^|(?<=\A\xef\xbb\xbf))" + form, re.MULTILINE)
        for statement in pattern.finditer(source.source, 0, code.start() if code else len(source.source)):
            if _is_code(source, statement):
                found += _bound_by(statement, source.language.name)
    return sorted(found, key=lambda binding: binding.statement.start())


def modules_of(name: bytes, source: Source) -> set[bytes]:
    return {binding.module for binding in bindings_of(source) if binding.name == name}


def only_imports(hunk: Hunk, before: Source, after: Source) -> bool:
    if hunk.imports or hunk.function:
        return hunk.imports
    sides = (before, range(hunk.start, hunk.end)), (after, range(hunk.new_start, hunk.new_end))
    for source, changed in sides:
        inside = {index for binding in bindings_of(source) for index in binding.tokens(source)}
        if any(i not in inside and source.texts[i] not in (b"import", b"(", b")", *LAYOUT) for i in changed):
            return False
    return bool(bindings_of(after))


def garbles_imports(own: Source, merged: Source, after: Source) -> bool:
    """Did a merge bind a name twice, or take one from another module than upstream does?"""
    own_times, their_times = _times_bound(own), _times_bound(after)
    if any(times > max(own_times[name], their_times[name], 1) for name, times in _times_bound(merged).items()):
        return True
    return any(
        not is_same_module(binding.module, modules, own, after)
        for binding in bindings_of(merged)
        if not modules_of(binding.name, own) and (modules := modules_of(binding.name, after))
    )


def is_same_module(module: bytes, their_modules: set[bytes], own: Source, theirs: Source) -> bool:
    """One that has moved keeps its last name, and one that was renamed gives the same names."""
    if _last_name(module) in map(_last_name, their_modules):
        return True
    given = {binding.name for binding in bindings_of(own) if binding.module == module}
    return any(binding.name in given for binding in bindings_of(theirs) if binding.module in their_modules)


def _times_bound(source: Source) -> Counter[bytes]:
    """Imports of several parts of one package, and those that bind no name, each count by themselves."""
    return Counter(
        b.module if b.name in (b"*", b"_", b".") or b.module.startswith(b.name + b".") else b.name
        for b in bindings_of(source)
        if not b.conditional
    )


def _last_name(module: bytes) -> bytes:
    return re.split(rb"[./:]", re.sub(rb"([./]v\d+|\.[cm]?js)\Z", b"", module))[-1]


def _is_code(source: Source, statement: re.Match[bytes]) -> bool:
    start = statement.end() - len(statement[0].lstrip())
    index = bisect_left(source.starts, start)
    return source.starts[index : index + 1] == [start]


def _bound_by(statement: re.Match[bytes], language: str) -> Iterator[Binding]:
    parts = statement.groupdict()
    module = parts.get("module") or b""
    if "items" in parts:
        for item in _ITEM.finditer(statement.string, *statement.span("items")):
            if item[1]:
                words = item[1].replace(b":", b" ").split()
                yield Binding(words[-1].partition(b".")[0], module or words[0], statement, item)
    elif language == "Go":
        package = _GO_PACKAGE.search(module)
        yield Binding(parts["alias"] or (package[1] if package else module), module, statement)
    else:
        yield Binding(module.rpartition(b".")[2] if language == "Java" else module, module, statement)
