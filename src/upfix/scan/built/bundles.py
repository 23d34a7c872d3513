"""A bundle is judged and mended as source, but its tools may have rewritten or generated the code that a fix changes.

So where its statements say nothing, it is judged again as a rewritten script.
"""

import posixpath
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from upfix.code.fingerprint import fingerprint
from upfix.code.languages import language_of
from upfix.model import Fix
from upfix.results import Basis, Finding, Status
from upfix.scan.built.judge import BuiltJudge
from upfix.scan.built.script import ScriptJudge, is_script
from upfix.scan.copies.locate import Located
from upfix.scan.copies.match import shared_tail
from upfix.scan.dating import Dating
from upfix.scan.judge import Judge


@dataclass(frozen=True, kw_only=True)
class BundleJudge(Judge):
    rewritten: ScriptJudge

    def reconsidered(self, found: Finding, fix: Fix, dating: Dating) -> Finding:
        """`found` is what the bundle's statements say."""
        if found.status not in (Status.ABSENT, Status.UNKNOWN):
            return found
        second = self.rewritten.finding(fix, dating)
        if second.status is not Status.UNKNOWN:
            return replace(second, root=found.root, form=found.form if second.status.clean else second.form)
        if found.status is Status.ABSENT and found.basis is Basis.CODE:
            reason = "the code that the fix changes was not found in the bundle, whose tools may have rewritten it"
            return replace(found, status=Status.UNKNOWN, reason=reason)
        return found


def built_judge(judge: Judge) -> BuiltJudge | None:
    """The one that dates a copy that is not made of upstream's files."""
    if isinstance(judge, BundleJudge):
        return judge.rewritten
    return judge if isinstance(judge, BuiltJudge) else None


def parted(judge: Judge) -> Iterator[tuple[Located, str]]:
    """Each bundle among a copy's files as a copy of its own, with its path. What is left comes with no path."""
    copy, names = judge.copy, defaultdict(list)
    for name, path in copy.files.items():
        names[path].append(name)
    bundles = [path for path in sorted(names) if _is_bundle(judge, path, names[path])]
    if len(bundles) == len(names) == 1:
        yield copy, bundles[0]
        return
    rest = {name: path for name, path in copy.files.items() if path not in bundles}
    if rest or not bundles:
        yield replace(copy, files=rest) if bundles else copy, ""
    for path in bundles:
        yield Located(posixpath.dirname(path), dict.fromkeys(names[path], path), label=path, others=copy.others), path


def _is_bundle(judge: Judge, path: str, names: list[str]) -> bool:
    """A script that holds several of upstream's files, or is more than twice as long as the one has ever been."""
    if not is_script(path) or shared_tail(path, names[0]) > 1:
        return False
    if len(names) > 1:
        return True
    history = judge.histories.get(names[0])
    size = len(fingerprint(judge.tree.read(path) or b"", language_of(path)))
    return history is not None and size > 2 * max(history.distances(set()), default=size)
