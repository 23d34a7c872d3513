"""The edits that move one copy from its release to another."""

import posixpath
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from os import fsencode

from upfix.code.diff import size_of
from upfix.code.lang.c import COMPILED_ALONE
from upfix.code.languages import is_binary, language_of
from upfix.code.merge import Clash, split_lines
from upfix.code.paths import is_ancillary, is_program_text
from upfix.code.tokens import BOM
from upfix.model import FileChange
from upfix.results import Conflict, FileEdit, Size
from upfix.scan.judge import Judge
from upfix.upgrade.layout import Folders, nearest_version, new_names, unmatched_code
from upfix.upgrade.merging import merge_file
from upfix.upgrade.needs import in_whole_folders, needed_files, new_dependencies
from upfix.upgrade.route import Route

_NAMES_SHOWN = 20
_TEMPLATES = (".in", ".cmake", ".cmakein", ".meson")


@dataclass
class Plan:
    edits: list[FileEdit] = field(default_factory=list)
    """With markers where there are `conflicts`."""
    conflicts: list[Conflict] = field(default_factory=list)
    contested: list[FileChange] = field(default_factory=list)
    """Upstream's changes to the files that have conflicts."""
    notes: list[str] = field(default_factory=list)


def size_of_upgrade(route: Route) -> Size:
    """Of upstream's changes to the files that the copy has. This takes no merge."""
    old, new, kept = route
    changed = (name for name in kept if old.files[name] != new.files.get(name))
    return size_of(FileEdit(name, old.read(name), new.read(name) if name in new.files else None) for name in changed)


def plan_upgrade(judge: Judge, upstream: str, route: Route) -> Plan:
    return _Planner(judge, upstream, route).plan()


class _Planner:
    def __init__(self, judge: Judge, upstream: str, route: Route) -> None:
        self._judge, self._upstream = judge, upstream
        self._old, self._new, self._kept = route
        self._folders = Folders(self._kept, judge.copy.root, judge.copy.strip)
        self._plan = Plan()
        self._lists: dict[str, list[str]] = {}
        """By what is to be said of them: some of the tree's paths."""

    def plan(self) -> Plan:
        old, new, read = self._old, self._new, self._judge.tree.read
        names = new_names(self._kept, old, new)
        old.prefetch(name for name in self._kept if old.files[name] != new.files.get(name))
        new.prefetch(names.values())
        before, after, places = {}, {}, {}
        for name, path in sorted(self._kept.items()):
            if new_name := names.get(name):
                before[new_name] = read(path) or b""
                after[new_name] = self._merged(name, new_name, path)
                places[new_name] = self._write(name, new_name, path, after[new_name])
            else:
                self._remove(name, path)
        for name, path, base in self._taken_early({*names.values()}):
            before[name], after[name] = read(path) or b"", self._merged_from(base, name, name, path)
            places[name] = self._write(name, name, path, after[name])
        whole = {name: other for name, other in in_whole_folders(old, new, self._kept).items() if name not in after}
        new.prefetch(whole)
        for name, other in whole.items():
            after[name] = new.read(name)
            places[name] = self._add(name, self._kept[other], "added")
        for name, user in needed_files(old, new, before, after).items():
            after[name] = new.read(name)
            places[name] = self._add(name, places[user], "added, as the other files need them")
            if read(places[name]) not in (None, new.read(name)) and name not in old.files:
                reason = f"{places[user]} now needs upstream's {name}, and the tree has a file of its own there"
                self._conflict(name, name, places[name], reason)
        for package in new_dependencies(old, new, before, after):
            self._say("install what upstream now depends on", package)
        for path in self._new_sources():
            self._say("if your build lists its sources, it needs", path)
        for path, template in self._outdated_outputs():
            self._say("make these again, as upstream has changed their templates", f"{path} from {template}")
        for path in unmatched_code(self._judge, old, self._kept):
            self._say("left alone, as too unlike upstream's to be upgraded", path)
        self._plan.notes += [f"{what}: {_listed(paths)}" for what, paths in self._lists.items()]
        return self._plan

    def _taken_early(self, kept: Collection[str]) -> Iterator[tuple[str, str, bytes]]:
        """The new files that the tree has already, as from a backport. Each with its path and its nearest version."""
        taken = set(self._kept.values())
        for name in sorted(self._new.files.keys() - self._old.files.keys() - set(kept)):
            path = self._judge.copy.files.get(name) or self._folders.place(name, "")
            if path not in taken and self._judge.holds(path) and (own := self._judge.tree.read(path)):
                versions = [*self._versions_between(name, name), self._new.read(name)]
                if (base := nearest_version(own, versions)) is not None:
                    taken.add(path)
                    yield name, path, base

    def _outdated_outputs(self) -> Iterator[tuple[str, str]]:
        """The copy's files that a configure step made, such as `config.h`, each with its changed template."""
        changed = (name for name, entry in self._new.files.items() if entry != self._old.files.get(name))
        templates = {posixpath.basename(name).rpartition(".")[0]: name for name in changed if name.endswith(_TEMPLATES)}
        for path in sorted(set(self._judge.files) - set(self._kept.values())):
            if is_program_text(path) and (template := templates.get(posixpath.basename(path))):
                yield path, template

    def _new_sources(self) -> Iterator[str]:
        """The added C files, but those that others include."""
        contents = [edit.after or b"" for edit in self._plan.edits]
        for edit in self._plan.edits:
            if edit.before is None and edit.path.endswith(COMPILED_ALONE) and not is_ancillary(edit.path):
                name = re.escape(fsencode(posixpath.basename(edit.path)))
                if not any(re.search(rb'include\s*"(.*/)?%b"' % name, content) for content in contents):
                    yield edit.path

    def _merged(self, name: str, new_name: str, path: str) -> bytes:
        own = self._judge.tree.read(path) or b""
        if self._old.files[name].blob == self._new.files[new_name].blob:
            return own
        return self._merged_from(self._old.read(name), name, new_name, path)

    def _merged_from(self, old: bytes, name: str, new_name: str, path: str) -> bytes:
        own, new = self._judge.tree.read(path) or b"", self._new.read(new_name)
        if own in (old, new):
            return new
        if is_binary(own) or is_binary(new):
            self._conflict(name, new_name, path, "it is not text, and both the tree and upstream have changed it")
            return own
        labels = f"upstream {self._old.name}", f"upstream {self._new.name}"
        between = partial(self._versions_between, name, new_name)
        free_form = is_program_text(name) and not language_of(name).indented
        merged = merge_file(old, new, own, labels, between, free_form=free_form)
        if merged.clashes and is_ancillary(name) and not is_program_text(name):
            self._say("left alone, as the tree's edits clash with upstream's", path)
            return own
        for clash in merged.clashes:
            self._conflict(name, new_name, path, "the tree has edited lines that upstream has changed since", clash)
        if _words(merged.content) != _words(new):
            self._say("kept the tree's own edits in", path)
        for line in merged.bordering:
            self._say("review the tree's edits that border on upstream's changes, formerly at", f"{path}:{line}")
        return merged.content

    def _versions_between(self, name: str, new_name: str) -> list[bytes]:
        archive = self._judge.archive
        history = archive.histories(self._upstream, {new_name: [self._new.commit]}).get(new_name)
        if history is None:
            return []
        since = history.ancestors(self._new.files[new_name].blob)
        if old := self._old.files.get(name):
            since -= history.ancestors(old.blob)
        return [archive.content(history.versions[position].blob) or b"" for position in sorted(since)]

    def _write(self, name: str, new_name: str, path: str, content: bytes) -> str:
        """A file follows upstream's rename, unless the tree has a name of its own for it."""
        own, place = self._judge.tree.read(path), path
        if new_name != name and posixpath.basename(path) == posixpath.basename(name):
            place = self._folders.place(new_name, path)
        if place == path or self._is_taken(place):
            self._plan.edits += [FileEdit(path, own, content)] if content != own else []
            return path
        executable = self._new.files[new_name].executable
        self._plan.edits += [FileEdit(path, own, None), FileEdit(place, None, content, executable)]
        self._say("renamed", f"{path} to {place}")
        return place

    def _remove(self, name: str, path: str) -> None:
        own = self._judge.tree.read(path) or b""
        if _words(own) == _words(self._old.read(name)):
            self._plan.edits.append(FileEdit(path, own, None))
            self._say("removed, as upstream did", path)
        elif is_program_text(name):
            self._conflict(name, name, path, "upstream has removed this file, and the tree has edited it")
        else:
            self._say("left alone, as the tree has edited what upstream removed", path)

    def _add(self, name: str, beside: str, why: str) -> str:
        path = self._folders.place(name, beside)
        if not self._is_taken(path):
            self._plan.edits.append(FileEdit(path, None, self._new.read(name), self._new.files[name].executable))
            self._say(why, path)
        elif self._judge.tree.read(path) != self._new.read(name):
            self._say("not added, as the tree has a file of its own there", path)
        return path

    def _is_taken(self, path: str) -> bool:
        tree = self._judge.tree
        is_planned = any(edit.path == path for edit in self._plan.edits)
        return is_planned or not tree.is_inside(path) or (tree.top / path).exists()

    def _conflict(self, name: str, new_name: str, path: str, reason: str, clash: Clash | None = None) -> None:
        line, hunk, text = 1, b"", b""
        if clash:
            line = clash.start + 1
            hunk = b"".join([*(b"-" + old for old in clash.before), *(b"+" + new for new in clash.after)])
            text = b"".join(split_lines(self._judge.tree.read(path) or b"")[clash.start : clash.end])
        shown = (side.decode(errors="replace") for side in (hunk, text))
        self._plan.conflicts.append(Conflict(self._new.commit, path, line, reason, next(shown), next(shown)))
        old, new = self._old.files.get(name), self._new.files.get(new_name)
        change = FileChange(new_name, name, old.blob if old else None, new.blob if new else None)
        self._plan.contested += [] if change in self._plan.contested else [change]

    def _say(self, what: str, path: str) -> None:
        self._lists.setdefault(what, []).append(path)


def _words(content: bytes) -> list[bytes]:
    return content.removeprefix(BOM).split()


def _listed(paths: Sequence[str]) -> str:
    more = f" and {len(paths) - _NAMES_SHOWN} more" if len(paths) > _NAMES_SHOWN else ""
    return ", ".join(paths[:_NAMES_SHOWN]) + more
