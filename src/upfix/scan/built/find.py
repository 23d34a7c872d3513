"""Gives a judge to each script and each jar that was built from one upstream's code."""

import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, lru_cache

from upfix.forms.archives import has_archive_suffix
from upfix.forms.jars import DECLARING_FILES, Declaration, declarations, jar_of
from upfix.forms.minified import is_packed
from upfix.forms.names import source_stem
from upfix.forms.scripts import Script
from upfix.git.urls import public_name
from upfix.history import FileHistory
from upfix.model import Fix
from upfix.releases import Releases
from upfix.results import Form, Unread
from upfix.scan.archive import Archive
from upfix.scan.built.bundles import BundleJudge, built_judge, parted
from upfix.scan.built.classes import ClassesJudge, own_declarations, tags_of
from upfix.scan.built.script import ScriptJudge, is_script
from upfix.scan.copies.index import TreeIndex
from upfix.scan.copies.locate import Located
from upfix.scan.judge import Judge
from upfix.scan.tree import Tree
from upfix.scan.versions import Versions


class BuiltCopies:
    def __init__(
        self, tree: Tree, index: TreeIndex, archive: Archive, upstream: str, histories: Mapping[str, FileHistory]
    ) -> None:
        self._tree, self._index, self._archive, self._upstream = tree, index, archive, upstream
        self._shared = archive, Versions(histories), index
        self._script_of = lru_cache(maxsize=32)(lambda blob: Script((blob and archive.content(blob)) or b""))
        one_of_each = cache(lambda phrase: phrase)  # a file's versions share most of theirs
        self._phrases_of = cache(lambda blob: tuple(map(one_of_each, self._script_of(blob).phrases)))

    def added_to(
        self, judges: Sequence[Judge], scripts: Collection[str], classes: Collection[str], fixes: Sequence[Fix]
    ) -> list[Judge]:
        """`judges` are those of the copies that were found as source. A script that one of them has stays with it."""
        taken = {path for judge in judges for path in judge.copy.files.values()}
        as_source = [self._as_source(judge, *part) for judge in judges for part in parted(judge)]
        folders = {
            posixpath.dirname(path)
            for judge in as_source
            if not built_judge(judge)
            for path in judge.copy.files.values()
        }
        rewritten = [self._script(path) for path in sorted(scripts) if path not in taken]
        rewritten = [script for script in rewritten if not self._is_generated_part(script, folders)]
        return [*as_source, *rewritten, *(self._jars(classes, fixes) if classes else ())]

    def _is_generated_part(self, script: ScriptJudge, folders: Collection[str]) -> bool:
        """Such as a parser among a copy's sources. Its long lines are tables, and it fits no release by itself."""
        path = script.root
        if (
            posixpath.dirname(path) not in folders
            or not is_script(path)
            or is_packed(path, self._tree.read_again(path))
        ):
            return False
        return not script.date(self._archive.release_index(self._upstream)).nearest

    def _as_source(self, judge: Judge, copy: Located, bundle: str) -> Judge:
        if not bundle:
            return replace(judge, copy=copy)
        return BundleJudge(self._tree, copy, *self._shared, rewritten=self._script(bundle))

    def _script(self, path: str) -> ScriptJudge:
        return ScriptJudge(
            self._tree,
            Located(path),
            *self._shared,
            upstream=self._upstream,
            form=Form.MINIFIED,
            judged_by=path,
            script_of=self._script_of,
            phrases_of=self._phrases_of,
        )

    def _jars(self, classes: Collection[str], fixes: Sequence[Fix]) -> Iterator[ClassesJudge]:
        """For the jars that hold these classes. One that cannot be dated is added to the tree's `unread`."""
        declaring = defaultdict(list)
        for path in (path for name in DECLARING_FILES for path in self._index.by_name.get(name, ())):
            if "/META-INF/" in f"/{path}":
                declaring[jar_of(path)].append(path)
        own_fixes = [fix for fix in fixes if self._upstream in fix.upstreams]
        releases = self._archive.release_index(self._upstream)
        for jar in sorted({self._jar_around(path, declaring) for path in classes}):
            declared = declarations(declaring.get(jar, ()), self._tree.read)
            own = own_declarations(declared, self._upstream, releases, own_fixes)
            if problem := _why_undated(own, releases):
                reason = f"has compiled classes of {self._upstream.rpartition('/')[2]}, {problem}: scan their source"
                self._tree.unread.append(Unread(jar or ".", reason, public_name(self._upstream)))
                continue
            names = (source_stem(path) for path in self._tree.set_aside if Located(jar).holds(path))
            yield ClassesJudge(
                self._tree,
                Located(jar),
                *self._shared,
                upstream=self._upstream,
                form=Form.COMPILED,
                judged_by=own[0].path,
                declaration=own[0],
                classes=frozenset(names),
            )

    def _jar_around(self, path: str, jars: Collection[str]) -> str:
        """The nearest with a `META-INF`, or else the archive, or the class itself."""
        folder = path
        while folder := folder.rpartition("/")[0]:
            if folder in jars or has_archive_suffix(folder):
                return folder
        return "" if "" in jars else self._tree.container_of(path) or path


def _why_undated(own: Sequence[Declaration], releases: Releases) -> str:
    if not own:
        return "and declares no release of it"
    if len({one.version for one in own if one.path.endswith("pom.properties")}) > 1:
        return "and declares several releases of it"
    return "" if tags_of(own[0], releases) else f"and its release {own[0].version} matches no tag"
