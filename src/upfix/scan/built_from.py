"""A copy may lack a file that a fix changes, and still have what was generated or compiled from it."""

import posixpath
from collections.abc import Iterator, Sequence
from os import fsencode
from typing import NamedTuple

from upfix.code.generated import generator_of
from upfix.code.languages import language_of
from upfix.code.paths import is_build_file, is_program_text
from upfix.forms.names import source_stem
from upfix.scan.dating import Dating
from upfix.scan.judge import Judge
from upfix.scan.tally import JudgedPatch

_COMPILED_LANGUAGES = ("C", "C++", "Cython", "Go", "Rust")
_HEAD = 500
"""The bytes in which a generated file says that it is one."""


class Built(NamedTuple):
    source: str
    """Upstream's path."""
    output: str
    """The tree's."""


def built_from_missing_file(judge: Judge, steps: Sequence[JudgedPatch], dating: Dating) -> Built | None:
    """A copy that keeps other sources of the same kind has left this one out on purpose."""
    copy = judge.copy
    sources = sorted(set(_missing_sources(judge, steps, dating)))
    own = {*copy.files.values(), *dating.pristine}
    if not (sources and own) or copy.label or copy.is_fragment:
        return None
    kept = {posixpath.splitext(path)[1] for path in own if not path.endswith(".d.ts")}
    folder = posixpath.commonpath(list(map(posixpath.dirname, own)))
    judged = {hunk.path for step in steps for hunk in step.hunks}
    for source in (source for source in sources if posixpath.splitext(source)[1] not in kept):
        outputs = [path for path in _outputs(judge, source) if not folder or path.startswith(f"{folder}/")]
        if outputs and judged.isdisjoint(outputs):  # or else the fix changes the output too, and that is judged
            return Built(source, next(filter(copy.may_own, outputs), outputs[0]))
    return None


def _missing_sources(judge: Judge, steps: Sequence[JudgedPatch], dating: Dating) -> Iterator[str]:
    """Those that the copy's release may have in their unfixed form."""
    releases = dating.releases
    for step in steps:
        if dating.nearest and set(releases.holding(step.patch.commit) or ()).issuperset(dating.nearest):
            continue
        for change in {hunk.change for hunk in step.hunks if hunk.path is None and hunk.change.old_blob}:
            names = judge.histories[change.path].paths if change.path in judge.histories else ()
            is_released = releases.with_file({fsencode(change.path), *names}) & releases.bits(dating.nearest)
            if (is_released or not dating.nearest) and not is_build_file(change.path):
                yield change.path


def _outputs(judge: Judge, source: str) -> Iterator[str]:
    """The copy's files that may have been made from one of upstream's, the likeliest first."""
    if generator_of(source):
        code = sorted(filter(is_program_text, judge.files))
        yield from (path for path in code if b"generated" in (judge.tree.read(path) or b"")[:_HEAD].lower())
        yield from (path for path in code if source_stem(path) == source_stem(source))
    if language_of(source).name in _COMPILED_LANGUAGES:
        yield from filter(judge.holds, judge.tree.libraries)
