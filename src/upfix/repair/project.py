"""The code under repair as a whole: what its files declare, and how they are usually written."""

import re
from collections.abc import Mapping
from enum import Enum, auto
from functools import cached_property

from upfix.code.lang.c_declarations import declared_names
from upfix.code.languages import language_of
from upfix.code.resolve import Declaration, Declared, declarations
from upfix.code.types import Type, declared_type
from upfix.code.unit import Unit, unit_of
from upfix.repair.ngrams import TokenModel

_INTEGER = re.compile(rb"\b(char|short|int|long|(un)?signed|bool|_Bool|enum|[us]\d+|\w*(size|int|off|len|diff)\w*_t)\b")
_REAL = re.compile(rb"\b(float|double)\b")
_MOST_TYPEDEFS = 8
"""In a chain. This ends one that is circular."""


class Category(Enum):
    """What may be done with a value."""

    INTEGER = auto()
    REAL = auto()
    POINTER = auto()
    ARRAY = auto()
    FUNCTION = auto()
    RECORD = auto()
    UNKNOWN = auto()

    @property
    def may_be_number(self) -> bool:
        return self in (Category.INTEGER, Category.REAL, Category.UNKNOWN)

    @property
    def may_be_null(self) -> bool:
        return self in (Category.POINTER, Category.UNKNOWN)


class Project:
    def __init__(self, sources: Mapping[str, bytes]) -> None:
        """`sources` are the files that may be edited, as they were at the start."""
        self.sources = sources
        self._units: dict[str, Unit] = {}
        self._declared: dict[tuple[str, bytes], list[Declaration]] = {}

    def unit(self, path: str) -> Unit:
        if path not in self._units:
            self._units[path] = unit_of(self.sources[path], language_of(path))
        return self._units[path]

    @cached_property
    def token_model(self) -> TokenModel:
        return TokenModel(self.sources)

    def declarations(self, path: str, name: bytes) -> list[Declaration]:
        """Outside functions: in the file `path`, and else in the project's headers."""
        if (path, name) not in self._declared:
            headers = self._headers if language_of(path).preprocessed else []
            holders = (other for other in (path, *headers) if name in self.sources[other])
            found = (declarations(self.unit(other), name) for other in holders)
            self._declared[path, name] = next(filter(None, found), [])
        return self._declared[path, name]

    def expanded(self, path: str, given: Type) -> Type:
        """With each typedef replaced by what it stands for."""
        for _ in range(_MOST_TYPEDEFS):
            found = self._type_declarations(path, given) if len(given.base) == 1 else []
            meant = next((declared_type(item) for item in found if _is_typedef(item)), None)
            if meant is None or not meant.base or meant.base in ((b"struct",), (b"union",)):
                break
            length = meant.length if given.length is None and not given.pointers else given.length
            given = Type(meant.base, meant.pointers + given.pointers, length)
        return given

    def category(self, path: str, given: Type) -> Category:
        given = self.expanded(path, given)
        spelled = b" ".join(given.base)
        if given.length is not None:
            return Category.ARRAY
        if given.pointers:
            return Category.POINTER
        if _REAL.search(spelled):
            return Category.REAL
        if _INTEGER.search(spelled) or any(b"enum" in item.head for item in self._type_declarations(path, given)):
            return Category.INTEGER
        is_record = spelled.startswith((b"struct", b"union", b"void")) or self._type_declarations(path, given)
        return Category.RECORD if is_record else Category.UNKNOWN

    def members(self, path: str, record: Type) -> dict[bytes, Type]:
        """Of a struct or a class, or of what a pointer to one points to."""
        found = {}
        for item in self._type_declarations(path, self.expanded(path, record)):
            first, last = item.extent
            for statement in item.part.body.statements[first.index + 1 : last.index]:
                for name, kind in declared_names(statement, item.part.unit.language, in_function=False):
                    if kind == "field":
                        found[name] = declared_type(Declaration(name, Declared.FIELD, item.part, statement))
        return found

    def _type_declarations(self, path: str, given: Type) -> list[Declaration]:
        is_named = bool(given.base) and language_of(path).is_name(given.base[-1])
        found = self.declarations(path, given.base[-1]) if is_named else []
        return [item for item in found if item.kind is Declared.TYPE]

    @cached_property
    def _headers(self) -> list[str]:
        return [path for path in self.sources if path.rpartition(".")[2].startswith("h")]


def _is_typedef(declaration: Declaration) -> bool:
    return b"typedef" in declaration.extent[0].words and not declaration.statement.opener
