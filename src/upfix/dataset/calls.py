"""Which functions call which, going by their names."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import pairwise

from upfix.code.body import Body, body_of
from upfix.code.languages import Language
from upfix.code.syntax import Function, functions
from upfix.dataset.records import function_text


def called_in(code: Sequence[bytes], language: Language) -> list[bytes]:
    """The names that stand before a parenthesis, in order."""
    names = [name for name, word in pairwise(code) if word == b"("]
    return [name for name in names if language.is_name(name)]


def bare_name(function: str) -> bytes:
    """Without the class or the object that qualifies it."""
    return function.replace("::", ".").rpartition(".")[2].encode()


@lru_cache(maxsize=4096)
def callees(function: str, body: Body) -> tuple[bytes, ...]:
    """Each once. The first use of its own name is its definition."""
    names = called_in(body.texts, body.language)
    if bare_name(function) in names:
        names.remove(bare_name(function))
    return tuple(dict.fromkeys(names))


class CallGraph:
    """Of one file."""

    def __init__(self, source: bytes, language: Language) -> None:
        self._source, self._language = source, language
        self._whole: dict[bytes, list[Function]] | None = None

    def read_whole(self) -> list[Function]:
        """All functions of the file. Asking for the callers of each is then quick."""
        found = functions(self._source, self._language)
        self._whole = self._by_callee(found)
        return found

    def callers(self, name: bytes, apart_from: Function | None) -> list[str]:
        """Those that call a name, but for one function and what lies in or around it."""
        graph = self._by_callee(self._holders(name, apart_from)) if self._whole is None else self._whole
        found = graph.get(name, [])
        return [caller.name for caller in found if not (apart_from and _overlap(caller, apart_from))]

    def _holders(self, name: bytes, apart_from: Function | None) -> list[Function]:
        """The functions whose text may call a name. Only they are parsed."""
        if name not in self._source:
            return []
        uses = [found.span() for found in re.finditer(rb"%b\s*\(" % re.escape(name), self._source)]
        outside = [
            (start, end) for start, end in uses if not (apart_from and apart_from.start <= start < apart_from.end)
        ]
        return functions(self._source, self._language, outside)

    def _by_callee(self, found: Iterable[Function]) -> dict[bytes, list[Function]]:
        graph = defaultdict(list)
        for function in found:
            for name in callees(function.name, body_of(function_text(self._source, function), self._language)):
                graph[name].append(function)
        return graph


def _overlap(one: Function, other: Function) -> bool:
    return one.start < other.end and other.start < one.end
