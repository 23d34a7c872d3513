"""`upfix.toml`, at a tree's top. Whoever wrote the tree wrote this file, so it names no command and no local path."""

import tomllib
from collections.abc import Callable
from datetime import date
from pathlib import Path, PurePosixPath
from typing import Literal

import msgspec

from upfix.errors import InputError
from upfix.git.urls import refusal, upstream_name
from upfix.results import Finding, Unread

NAME = "upfix.toml"
_LARGEST = 1 << 20
_SHORTEST_COMMIT = 7

Justification = Literal[
    "component_not_present",
    "vulnerable_code_not_present",
    "vulnerable_code_not_in_execute_path",
    "vulnerable_code_cannot_be_controlled_by_adversary",
    "inline_mitigations_already_exist",
]


class Ignore(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    id: str | tuple[str, ...]
    reason: str
    expires: date | None = None
    """The last day on which it holds."""
    path: str = "."
    """Only for copies in this folder."""
    justification: Justification | None = None
    """OpenVEX's word for why the product is not affected."""
    while_present: dict[str, str] = {}
    """By path: text that the file must hold, spacing aside, for the rule to hold."""

    def __post_init__(self) -> None:
        if not self.reason.strip():
            raise ValueError(f"ignoring {', '.join(self.ids)} needs a reason")

    @property
    def ids(self) -> tuple[str, ...]:
        return (self.id,) if isinstance(self.id, str) else self.id

    @property
    def expired(self) -> bool:
        return self.expires is not None and self.expires < date.today()

    def has_its_code(self, read: Callable[[str], bytes | None]) -> bool:
        quotes = self.while_present.items()
        return all(spaced_alike(text.encode()) in spaced_alike(read(path) or b"") for path, text in quotes)

    def covers(self, finding: Finding) -> bool:
        names = {name.strip().lower() for name in self.ids}
        named = not names.isdisjoint(map(str.lower, (finding.id, *finding.advisory.aliases)))
        starts = tuple(name for name in names if len(name) >= _SHORTEST_COMMIT)
        abbreviated = finding.id.isalnum() and finding.id.startswith(starts)
        return (named or abbreviated) and PurePosixPath(finding.root or ".").is_relative_to(self.path)


class Excuse(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Lets a scan be clean although this file or copy, or something in this folder, cannot be checked."""

    path: str
    reason: str

    def __post_init__(self) -> None:
        if not (self.path.strip() and self.reason.strip()):
            raise ValueError("an unread file needs a path and a reason")

    def covers(self, file: Unread) -> bool:
        """An upstream's URL in place of the path covers its copies, of which the tree itself may be one."""
        return PurePosixPath(file.path).is_relative_to(self.path) or upstream_name(self.path) == file.upstream


class Config(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    upstreams: tuple[str, ...] = ()
    ignore: tuple[Ignore, ...] = ()
    unread: tuple[Excuse, ...] = ()
    product: str = ""
    """For OpenVEX: the package URL of what the tree builds."""
    author: str = ""
    """For OpenVEX: who makes the statements."""

    def __post_init__(self) -> None:
        for url in self.upstreams:
            if refusal(url) or "=" in url:
                raise ValueError("an upstream here must be a plain https or git URL; give any other with --upstream")


def spaced_alike(content: bytes) -> str:
    return " ".join(content.decode(errors="replace").split())


def read_config(tree: Path) -> Config:
    path = tree / NAME
    if not path.exists():
        return Config()
    if not (path.resolve().is_relative_to(tree.resolve()) and path.is_file()):
        raise InputError(f"{path} is not a file inside the tree")
    if path.stat().st_size > _LARGEST:
        raise InputError(f"{path} is over {_LARGEST >> 20} MiB")
    try:
        return msgspec.convert(tomllib.loads(path.read_text("utf-8-sig")), Config)
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text") from error
    except (ValueError, msgspec.ValidationError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from error
