"""What a report says of each copy that was judged: its files, its release, and the release to move to."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from os import fsencode

from upfix.code.paths import is_code
from upfix.model import Fix
from upfix.results import Copy, Finding
from upfix.scan.built.judge import BuiltJudge
from upfix.scan.dating import Dating
from upfix.scan.judge import Judge
from upfix.scan.upgrades import FixedReleases


def describe_copies(
    copies: Mapping[str, Sequence[tuple[Judge, Dating]]], findings: Iterable[Finding], fixes: Iterable[Fix]
) -> Iterator[Copy]:
    """`copies` are by upstream."""
    by_copy: defaultdict[tuple[str, str | None], list[Finding]] = defaultdict(list)
    for finding in findings:
        by_copy[finding.upstream, finding.root].append(finding)
    by_id = {fix.id: fix for fix in fixes}
    for upstream, dated in copies.items():
        if not dated:
            continue
        releases = FixedReleases(dated[0][1].releases, upstream, by_id)
        for judge, dating in dated:
            own = by_copy[upstream, judge.root]
            if judge.copy.is_fragment:
                if own:
                    yield Copy(
                        upstream, judge.root, files=tuple(sorted({*judge.copy.files.values()})), is_fragment=True
                    )
                continue
            upgrade, backports = releases.upgrade(own, dating.nearest), releases.backports(own, dating.nearest)
            yield Copy(upstream, judge.root, dating.label, _files(judge, upstream, dating), upgrade, backports)


def _files(judge: Judge, upstream: str, dating: Dating) -> tuple[str, ...]:
    """Names alone show no copy. Once some content has matched, they show how far it reaches."""
    if isinstance(judge, BuiltJudge):
        return (judge.judged_by,)
    copy = judge.copy
    if not (copy.files or dating.nearest):
        return ()
    theirs = {*judge.archive.paths(upstream), *dating.releases.files}
    in_place = (path for path in judge.files if fsencode(copy.upstream_path(path)) in theirs and copy.may_own(path))
    further = filter(is_code, {*dating.pristine, *(() if copy.label else in_place)})
    return tuple(sorted({*copy.files.values(), *further}))
