"""Port the fixes that a tree lacks."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from upfix.api.fix_options import FixOptions
from upfix.api.fix_report import FixReport
from upfix.api.fix_run import FixRun
from upfix.api.scan import settings
from upfix.errors import InputError
from upfix.finish.state import StateFile
from upfix.model import Progress, no_progress
from upfix.store.database import default_home
from upfix.worktree.stop_file import is_under_way
from upfix.worktree.writer import recover, writing

__all__ = ["FixReport", "fix"]


def fix(
    tree: Path | str,
    ids: Sequence[str] = (),
    *,
    upstreams: Sequence[str] = (),
    mirror: Path | str | None = None,
    catalogues: Sequence[Path | str] = (),
    write: bool = False,
    commit: bool = False,
    series: Path | str | None = None,
    check: str | None = None,
    check_seconds: float = 1800,
    compilers: bool = True,
    repair: bool = False,
    budget: float = 60,
    sandbox: str | None = None,
    all_prerequisites: bool = False,
    upgrade: bool | str = False,
    conflicts: bool = False,
    resolver: str | None = None,
    separately: bool = False,
    min_cvss: float = 0,
    use_config: bool = True,
    offline: bool = False,
    home: Path | None = None,
    progress: Progress = no_progress,
) -> FixReport:
    """Port each fix that `scan`, given the same arguments, finds missing or partial. Each is ported whole or refused.

    The tree changes only with `write`, or with `commit`, which makes a commit a patch. `series` is a folder to add
    patch files to. `check` is a shell command that must pass in a scratch copy, before and after. With `repair`,
    a search of `budget` seconds looks for an edit that makes a failing port pass. `sandbox` names what confines the
    check; where nothing can, `repair` needs it to be "none". Unless `compilers` is false, a fix is refused where it
    gives an installed compiler a new error.

    A small chain of upstream commits that a patch needs comes with it; with `all_prerequisites`, a large one too.
    `resolver` is a shell command that is given each patch that does not fit. With `conflicts`, the port stops at the
    first such patch that is left, and `upfix.api.resume` goes on from there.

    With `upgrade`, each copy moves to a later release instead: the one named, or the first that has all the fixes.
    With `separately`, the report also has each mended fix as a port of its own.
    """
    options = FixOptions(
        ids=tuple(ids),
        upstreams=tuple(upstreams),
        mirror=str(mirror) if mirror else None,
        catalogues=tuple(map(str, catalogues)),
        write=write,
        commit=commit,
        series=str(series) if series else None,
        check=check,
        check_seconds=check_seconds,
        compilers=compilers,
        repair=repair,
        budget=budget,
        sandbox=sandbox,
        all_prerequisites=all_prerequisites,
        upgrade=upgrade,
        conflicts=conflicts,
        resolver=resolver,
        min_cvss=min_cvss,
        use_config=use_config,
        offline=offline,
    )
    tree = Path(tree)
    settings(tree, min_cvss, use_config)
    with ExitStack() as stack:
        writes = write or commit or (conflicts and series)
        writer = stack.enter_context(writing(tree, progress)) if writes else None
        recovered = writer.recovered if writer else recover(tree, progress)
        if is_under_way(tree) and options.output != "diff":
            raise InputError(f"a port is under way in {tree}: give --continue, --skip or --abort")
        if writer and commit:
            writer.checkout.require_ready()
        states = StateFile(tree, home or default_home())
        try:
            return FixRun(tree, options, writer, states, None, home, progress).report(recovered, separately=separately)
        finally:
            states.remove_outdated()
