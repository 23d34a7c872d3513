"""The options of one `fix`. A port that stops keeps them, and the commands that upfix suggests repeat them."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Literal

from upfix.errors import InputError

Output = Literal["diff", "write", "commit", "series"]

_FLAGS = {
    "check_seconds": "--check-timeout",
    "compilers": "--no-compilers",
    "use_config": "--no-config",
    "upstreams": "--upstream",
    "catalogues": "--catalogue",
}
"""Where an option of the command is not named like its field."""


@dataclass(frozen=True, slots=True, kw_only=True)
class FixOptions:
    """Each is described at `upfix.api.fix.fix`."""

    ids: tuple[str, ...] = ()
    upstreams: tuple[str, ...] = ()
    mirror: str | None = None
    catalogues: tuple[str, ...] = ()
    min_cvss: float = 0
    use_config: bool = True
    offline: bool = False
    check: str | None = None
    check_seconds: float = 1800
    compilers: bool = True
    sandbox: str | None = None
    repair: bool = False
    budget: float = 60
    all_prerequisites: bool = False
    resolver: str | None = None
    upgrade: bool | str = False
    conflicts: bool = False
    write: bool = False
    commit: bool = False
    series: str | None = None

    def __post_init__(self) -> None:
        if self.write + self.commit + bool(self.series) > 1:
            raise InputError("give only one of --write, --commit and --series")
        for name, command in (("--check", self.check), ("--resolver", self.resolver)):
            if command is not None and not command.strip():
                raise InputError(f"{name} needs a command")
        if self.repair and not self.check:
            raise InputError("--repair needs --check CMD")
        if self.repair and self.upgrade:
            raise InputError("give only one of --repair and --upgrade")
        if not (self.check_seconds > 0 and self.budget > 0):
            raise InputError("--check-timeout and --budget must be more than 0")

    @property
    def output(self) -> Output:
        return "write" if self.write else "commit" if self.commit else "series" if self.series else "diff"

    def command(self, tree: Path) -> tuple[str, ...]:
        """The `upfix fix` that has these options."""
        words = ["upfix", "fix", str(tree), *self.ids]
        for field in fields(self):
            value = getattr(self, field.name)
            if field.name != "ids" and value != field.default:
                words += _option(_FLAGS.get(field.name, f"--{field.name.replace('_', '-')}"), value)
        return tuple(words)

    def to_scan_online(self, tree: Path) -> tuple[str, ...]:
        """The `upfix scan` that collects for all of the tree's copies."""
        shared = FixOptions(
            mirror=self.mirror, catalogues=self.catalogues, min_cvss=self.min_cvss, use_config=self.use_config
        )
        return ("upfix", "scan", *shared.command(tree)[2:])


def _option(flag: str, value: object) -> Sequence[str]:
    if isinstance(value, tuple):
        return [word for item in value for word in _option(flag, item)]
    if isinstance(value, bool):
        return [flag]
    if flag == "--upgrade":  # as a word of its own, a tag may be taken for a commit or a folder
        return [f"{flag}={value}"]
    return [flag, f"{value:g}" if isinstance(value, float) else str(value)]
