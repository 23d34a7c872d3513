"""Explains a hunk that could not be placed: the tree's code there, and the upstream commits that changed it since."""

from zlib import crc32

from upfix.code.fingerprint import fingerprint
from upfix.code.languages import language_of
from upfix.model import Patch
from upfix.port.draft import Stuck
from upfix.results import Conflict
from upfix.scan.evidence import excerpt
from upfix.scan.hunks import diff_text
from upfix.scan.judge import Judge, Judged

_MOST_COMMITS = 5


def explain(judge: Judge, patch: Patch, stuck: Stuck) -> Conflict:
    judged = stuck.judged
    line, _, text = excerpt(judged)
    hunk = diff_text(judged.hunk) if judged.hunk else ""
    commits = _differing_commits(judge, judged, text)
    return Conflict(patch.commit, judged.path or judged.change.path, line, stuck.reason, hunk, text, commits)


def _differing_commits(judge: Judge, judged: Judged, tree_text: str) -> tuple[str, ...]:
    """Those after the tree's version that brought a statement of the hunk's place, or took one of the tree's away."""
    change, history = judged.change, judge.histories.get(judged.change.path)
    if history is None or judged.hunk is None or judged.path is None:
        return ()
    their_text = "\n".join(row[1:] for row in diff_text(judged.hunk).split("\n") if not row.startswith("+"))
    theirs, own = (set(map(crc32, fingerprint(t.encode(), language_of(change.path)))) for t in (their_text, tree_text))
    base = judge.nearest(change, judged.path)[1]
    since = sorted(history.ancestors(change.old_blob) - history.ancestors(base))
    versions = (history.versions[position] for position in since)
    found = [v for v in versions if len(v.parents) <= 1 and (v.gains(theirs - own) or v.loses(own - theirs))]
    return tuple(f"{version.commit} {version.subject}" for version in found[-_MOST_COMMITS:])
