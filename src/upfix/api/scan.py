"""Which fixes does a tree lack?"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from upfix.api.archive import StoredArchive
from upfix.api.upstreams import select_fixes
from upfix.config import Config, Ignore, read_config
from upfix.errors import InputError
from upfix.git.urls import public_name
from upfix.model import Fix, Progress, no_progress
from upfix.results import Finding, Scan, Status, Unread
from upfix.scan.scanner import scan_tree
from upfix.scan.tree import Tree
from upfix.store.database import Store, open_store
from upfix.store.histories import get_outline
from upfix.store.upstreams import get_clone
from upfix.worktree.stop_file import is_under_way
from upfix.worktree.writer import recover


@dataclass(frozen=True, slots=True)
class ScanReport:
    """A scan, seen through the tree's `upfix.toml` and a least score."""

    tree: Path
    scan: Scan
    config: Config
    min_cvss: float = 0
    recovered: str = ""
    """What was done about a run that was killed while it wrote."""
    under_way: bool = False
    """A port has stopped in the tree, for the user to finish."""

    @property
    def findings(self) -> list[Finding]:
        """All but those below `min_cvss`: the worst status first, then the highest score."""
        hiding_places = {file.upstream: file.path for file in self.unread if file.upstream}
        shown = (_in_doubt(finding, hiding_places) for finding in self.scan.findings if not self._too_low(finding))
        return sorted(shown, key=lambda f: (f.status.clean, -(f.advisory.cvss or 0), [*Status].index(f.status), f.id))

    @property
    def below_min_cvss(self) -> list[Finding]:
        return [finding for finding in self.scan.findings if self._too_low(finding)]

    @property
    def to_do(self) -> list[Finding]:
        """The findings that are missing, partial or unknown, and not ignored."""
        return [finding for finding in self.findings if not finding.status.clean and not self.ignore(finding)]

    @property
    def unread(self) -> list[Unread]:
        """What could not be checked, and is not excused in `upfix.toml`."""
        return [file for file in self.scan.unread if not any(rule.covers(file) for rule in self.config.unread)]

    @property
    def clean(self) -> bool:
        """Is nothing left to do? A file that could not be read may lack a fix."""
        return not self.to_do and not self.unread and not self.under_way

    @property
    def notices(self) -> list[str]:
        expired = (rule for rule in self.config.ignore if rule.expired and any(map(rule.covers, self.to_do)))
        lapses = (f"{', '.join(rule.ids)} was ignored until {rule.expires}, and counts again." for rule in expired)
        used = (rule for rule in self.config.unread if any(map(rule.covers, self.scan.unread)))
        excuses = (f"upfix.toml excuses what was not checked in {rule.path}: {rule.reason}" for rule in used)
        port = "A port is under way in this tree: go on with `upfix fix` and --continue, --skip or --abort."
        first = self.recovered, port if self.under_way else ""
        return [notice for notice in (*first, *lapses, *excuses, self._unsought_notice) if notice]

    @property
    def _unsought_notice(self) -> str:
        if not (unsought := self.scan.unsought_upstreams):
            return ""
        return f"Upstreams that were not looked for by their code, as no patch of theirs is known: {len(unsought):,}."

    def ignore(self, finding: Finding) -> Ignore | None:
        """The rule by which the tree's owner has set this finding aside."""
        rules = (rule for rule in self.config.ignore if not rule.expired and rule.covers(finding))
        return None if finding.status.clean else next(rules, None)

    def _too_low(self, finding: Finding) -> bool:
        return finding.advisory.cvss is not None and finding.advisory.cvss < self.min_cvss


def _in_doubt(finding: Finding, hiding_places: dict[str, str]) -> Finding:
    """That the tree has no copy is not known while something that may hold one was not checked."""
    place = hiding_places.get(public_name(finding.upstream))
    if place and finding.root is None and finding.status is Status.ABSENT:
        return replace(finding, status=Status.UNKNOWN, reason=f"{place} may hold the code, and was not checked")
    return finding


def scan(
    tree: Path | str,
    ids: Sequence[str] = (),
    *,
    upstreams: Sequence[str] = (),
    min_cvss: float = 0,
    explain: bool = False,
    use_config: bool = True,
    offline: bool = False,
    home: Path | None = None,
    progress: Progress = no_progress,
) -> ScanReport:
    """Judge the folder `tree` against the fixes `ids`, or else all those of `upstreams`, or else the whole store.

    Each of `upstreams` is `URL`, `PATH` or `URL=PATH`, and is collected first. A fix with no score is never below
    `min_cvss`. With `use_config`, the tree's `upfix.toml` adds upstreams and sets findings aside. With `explain`, a
    finding has evidence for every hunk, and not only for the worst of those that have a place.
    """
    tree = Path(tree)
    config = settings(tree, min_cvss, use_config)
    recovered = recover(tree, progress)
    with open_store(home) as store:
        fixes, named = fixes_to_judge(store, ids, upstreams, config, offline, progress)
        archive = StoredArchive(store, progress, offline=offline)
        found = archive.with_gaps(
            scan_tree(tree, fixes, archive, named=named, progress=progress, explain=explain), fixes
        )
    return ScanReport(tree, found, config, min_cvss, recovered, is_under_way(tree))


def settings(tree: Path, min_cvss: float, use_config: bool) -> Config:
    """Check the arguments that `scan` and `fix` share, and read the tree's settings."""
    if not tree.is_dir():
        raise InputError(f"{tree} is not a folder" if tree.exists() else f"no such tree: {tree}")
    if not 0 <= min_cvss <= 10:
        raise InputError(f"--min-cvss must be from 0 to 10, not {min_cvss:g}")
    config, read = read_config(tree) if use_config else Config(), Tree(tree).read
    return msgspec.structs.replace(config, ignore=tuple(rule for rule in config.ignore if rule.has_its_code(read)))


def _has_releases(store: Store, fix: Fix) -> bool:
    return any(get_clone(store, name) or get_outline(store, name).index.tags for name in fix.upstreams)


def fixes_to_judge(
    store: Store, ids: Sequence[str], upstreams: Sequence[str], config: Config, offline: bool, progress: Progress
) -> tuple[tuple[Fix, ...], tuple[str, ...]]:
    """The fixes, of which there is at least one, and the upstreams that were named."""
    chosen = select_fixes(store, ids, upstreams, listed=config.upstreams, offline=offline, progress=progress)
    has_patches = any(fix.steps(upstream) for fix in chosen.fixes for upstream in fix.upstreams)
    has_versions = not has_patches and any(fix.advisory.affected and _has_releases(store, fix) for fix in chosen.fixes)
    if has_patches or has_versions or (chosen.fixes and (ids or chosen.named_upstreams)):
        concerned = {upstream for fix in chosen.fixes for upstream in fix.upstreams}
        return chosen.fixes, tuple(name for name in chosen.named_upstreams if not ids or name in concerned)
    if chosen.fixes:
        why = next((f" ({fix.id}: {gap.reason})" for fix in chosen.fixes for gap in fix.gaps), "")
        raise InputError(f"nothing to scan against: no fix in the store has a patch{why}; give --upstream URL=PATH")
    if chosen.named_upstreams:
        names = ", ".join(chosen.named_upstreams)
        raise InputError(f"nothing to scan against: no fix of {names} is known; name a commit, or collect advisories")
    raise InputError("nothing to scan against: the store holds no fixes; give --upstream URL, or run upfix collect")
