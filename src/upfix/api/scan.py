"""Which fixes does a tree lack?"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from upfix.api.archive import StoredArchive
from upfix.api.remembered import remembered_scan
from upfix.api.scope import scope_of
from upfix.config import Config, Ignore, read_config
from upfix.errors import InputError
from upfix.git.urls import public_name
from upfix.model import Progress, no_progress
from upfix.network import is_offline
from upfix.results import Copy, Finding, Scan, Status, Unread
from upfix.scan.scanner import scan_tree
from upfix.scan.tree import Tree
from upfix.store.database import open_store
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
    def copies(self) -> dict[Copy, list[Finding]]:
        """Each copy, by its path, with those of `to_do` that concern it."""
        to_do: dict[tuple[str, str | None], list[Finding]] = {}
        for finding in self.to_do:
            to_do.setdefault((finding.upstream, finding.root), []).append(finding)
        return {copy: to_do.get((copy.upstream, copy.root), []) for copy in self.scan.copies}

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
    mirror: Path | str | None = None,
    catalogues: Sequence[Path | str] = (),
    min_cvss: float = 0,
    explain: bool = False,
    use_config: bool = True,
    offline: bool = False,
    home: Path | None = None,
    progress: Progress = no_progress,
) -> ScanReport:
    """Judge the folder `tree` against the fixes `ids`, or else all those of `upstreams`.

    With neither, it identifies the tree's copies, collects for them, and judges the tree against the whole store.
    Each of `upstreams` is `URL`, `PATH` or `URL=PATH`, and is collected first. `mirror` is a folder of clones, or a
    server, that stands for every upstream's address. `catalogues` are as for `identify`. A fix with no score is never
    below `min_cvss`. With `use_config`, the tree's `upfix.toml` adds upstreams and sets findings aside. With `explain`,
    a finding has evidence for every hunk, and not only for the worst of those that have a place.
    """
    tree = Path(tree)
    config = settings(tree, min_cvss, use_config)
    recovered = recover(tree, progress)
    with open_store(home) as store:
        scope = scope_of(
            store,
            tree,
            ids,
            upstreams,
            config,
            mirror=mirror,
            catalogues=catalogues,
            offline=offline,
            progress=progress,
        )
        archive = StoredArchive(store, progress, offline=offline)

        def run() -> Scan:
            judged = scan_tree(tree, scope.fixes, archive, named=scope.named, progress=progress, explain=explain)
            return archive.with_gaps(judged, scope.fixes)

        options = scope.named.by_user, scope.named.by_tree, explain, is_offline(offline)
        found = scope.complete(remembered_scan(run, tree, scope.fixes, options, archive))
    return ScanReport(tree, found, config, min_cvss, recovered, is_under_way(tree))


def settings(tree: Path, min_cvss: float, use_config: bool) -> Config:
    """Check the arguments that `scan` and `fix` share, and read the tree's settings."""
    if not tree.is_dir():
        raise InputError(f"{tree} is not a folder" if tree.exists() else f"no such tree: {tree}")
    if not 0 <= min_cvss <= 10:
        raise InputError(f"--min-cvss must be from 0 to 10, not {min_cvss:g}")
    config, read = read_config(tree) if use_config else Config(), Tree(tree).read
    return msgspec.structs.replace(config, ignore=tuple(rule for rule in config.ignore if rule.has_its_code(read)))
