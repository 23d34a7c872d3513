"""Where in upstream's history a copy comes from."""

from collections import Counter
from collections.abc import Sequence

from upfix.model import FileChange, Fix
from upfix.results import Status
from upfix.scan.judge import Judge
from upfix.scan.tally import JudgedPatch
from upfix.scan.versions import Era, statement_hashes


def nearest_releases(judge: Judge, upstream: str) -> list[str]:
    """The releases whose files the copy's differ least from, oldest first."""
    shared: Counter[str] = Counter()
    for upstream_path, path in judge.copy.files.items():
        if (history := judge.histories.get(upstream_path)) and (content := judge.tree.read(path)):
            distances = judge.versions.distances(upstream_path, content)
            without_file = len(statement_hashes(content, upstream_path))
            shared.update({tag: without_file - distances[position] for tag, position in history.releases.items()})
    most = max(shared.values(), default=0)
    return [tag for tag in judge.archive.releases(upstream) if tag in shared and shared[tag] == most]


def predates_bug(judge: Judge, fix: Fix, upstream: str, steps: Sequence[JudgedPatch]) -> str | None:
    """The commit that the advisory blames, if the copy is older and has not taken its change since."""
    blamed = [introduction.commit for introduction in fix.introduced if introduction.upstream == upstream]
    if blamed and all(_predates(judge, commit, steps) for commit in blamed):
        return blamed[0]
    return None


def _predates(judge: Judge, commit: str, steps: Sequence[JudgedPatch]) -> bool:
    verdicts = []
    for change, patch in {hunk.change: step.patch for step in steps for hunk in step.hunks if hunk.path}.items():
        history, path = judge.histories.get(change.path), judge.path_of(change)
        if history is None or path is None:
            continue
        for version in history.versions:
            if version.commit == commit and version.base >= 0:
                bug = FileChange(change.path, change.path, history.versions[version.base].blob, version.blob)
                older = judge.nearest(bug, path)[0] is Era.BEFORE
                verdicts.append(older and all(hunk.status is not Status.FIXED for hunk in judge.file(patch, bug)))
    return bool(verdicts) and all(verdicts)
