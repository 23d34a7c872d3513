"""Finding the cases in a folder. Every file in it, at any depth, is used, refused or reported as unused."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from upfix.code.tokens import BOM
from upfix.errors import InputError

_LARGEST_CASE_BYTES = 16 << 20
_FILES_NAMED = 5
_CASE_FILE = re.compile(r"(.*)(\.in|\.out)", re.IGNORECASE | re.DOTALL)
# Version control, what macOS puts beside a file, and the lock of an open file in Emacs.
_BOOKKEEPING = re.compile(r"\.git|\.hg|\.svn|\.DS_Store|\._.*|\.#.*")
# Enough of a program's header to hold a zero byte, as no expected text does.
_HEADER_BYTES = 64


@dataclass(frozen=True, slots=True)
class CaseFiles:
    name: str
    """The path from the folder of cases, without the suffix."""
    stdin: bytes
    expected: bytes


def read_case_files(folder: Path) -> tuple[list[CaseFiles], str]:
    """Each `N.in` with its `N.out`, in the order of their numbers; and a note on the other files, if there are any."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder of cases")
    try:
        pairs, unused = _pair_files(folder)
        if not pairs:
            raise InputError(f"{folder} holds no cases: each is a pair of files, N.in and N.out")
        names = sorted(pairs, key=lambda name: (name.rpartition("/")[0], len(name), name))
        cases = [_read_case(folder, name, pairs[name]) for name in names]
    except OSError as error:
        raise InputError(f"the cases cannot be read: {error.filename}: {error.strerror}") from error
    return cases, _unused_note(folder, unused)


def _pair_files(folder: Path) -> tuple[dict[str, dict[str, Path]], list[Path]]:
    """The files of each case by their suffix, and the files that belong to no case."""
    pairs: dict[str, dict[str, Path]] = {}
    unused = []
    for file in _walk(folder, set()):
        match = _CASE_FILE.fullmatch(file.relative_to(folder).as_posix())
        if match is None:
            unused.append(file)
            continue
        first = pairs.setdefault(match[1], {}).setdefault(match[2].lower(), file)
        if first != file:
            raise InputError(f"{first} and {file.name} are the same part of one case: rename one of them")
    for name, files in list(pairs.items()):
        if len(files) == 1 and _belongs_to_build(*files.values()):
            unused += pairs.pop(name).values()
    return pairs, unused


def _walk(folder: Path, visited: set[Path]) -> Iterator[Path]:
    """Links are followed, and a folder is read once however many lead to it."""
    visited.add(folder.resolve())
    for path in sorted(folder.iterdir()):
        if _BOOKKEEPING.fullmatch(path.name):
            continue
        if not path.exists():
            raise InputError(f"{path} is a link that leads nowhere, so a case may be missing")
        if not path.is_dir():
            yield path
        elif path.resolve() not in visited:
            yield from _walk(path, visited)


def _belongs_to_build(file: Path) -> bool:
    """Is this autoconf's template or a compiler's program, whose suffix is a case's by chance?"""
    if file.name == "a.out" and file.is_file():
        with file.open("rb") as program:
            return b"\0" in program.read(_HEADER_BYTES)
    return file.name == "Makefile.in"


def _read_case(folder: Path, name: str, files: dict[str, Path]) -> CaseFiles:
    def read(suffix: str) -> bytes:
        if (file := files.get(suffix)) is None:
            raise InputError(f"case {name} in {folder} has no {name}{suffix}")
        if not file.is_file():
            raise InputError(f"{file} is not a regular file")
        if file.stat().st_size > _LARGEST_CASE_BYTES:
            raise InputError(f"{file} is larger than {_LARGEST_CASE_BYTES >> 20} MiB")
        return file.read_bytes()

    return CaseFiles(name, read(".in"), read(".out").removeprefix(BOM))


def _unused_note(folder: Path, unused: list[Path]) -> str:
    if not unused:
        return ""
    names = ", ".join(file.relative_to(folder).as_posix() for file in sorted(unused)[:_FILES_NAMED])
    if len(unused) > _FILES_NAMED:
        names += f" and {len(unused) - _FILES_NAMED} more"
    return f"not run, as they are not pairs of N.in and N.out, in {folder.name or folder}: {names}"
