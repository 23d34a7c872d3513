"""What may hold a copy of a sought upstream, and cannot be judged. A scan is not clean while there is any.

Where there is content, that says whether it may. Scripts and classes that were built from one are passed on to
`scan.built`. For a submodule or a Git LFS file that is not there, only a name does. What cannot be seen into counts,
unless it is among tests or documents.
"""

import os
import posixpath
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator

from upfix.code.fingerprint import without_comments
from upfix.code.languages import PLAIN, language_of
from upfix.code.paths import in_ancillary_folder
from upfix.forms.archives import has_archive_suffix
from upfix.forms.minified import SCRIPTS, built_code
from upfix.forms.names import is_named_for, source_stem
from upfix.forms.submodules import named_for
from upfix.git.urls import public_name
from upfix.manifests import submodules
from upfix.model import Progress
from upfix.results import Form, Unread
from upfix.scan.archive import Archive
from upfix.scan.copies.fingerprints import kept_words, phrases_of, readings_of, sketch_of, tree_files
from upfix.scan.copies.fix_index import Wanted
from upfix.scan.copies.index import TreeIndex
from upfix.scan.copies.match import FEW, HALF, MANY, PART, SEVERAL, shared_tail
from upfix.scan.named import Named
from upfix.scan.tree import COMPILED, LFS_POINTER, Tree, has_cr_line_ends

_SURE_PHRASES = 60
"""So many in common show a part of a large script, as a bundler leaves it. Unrelated libraries share fewer."""
_BANNER = 300
"""A minified library gives its name within so many bytes."""


class Unchecked:
    def __init__(
        self, tree: Tree, index: TreeIndex, archive: Archive, content: Callable[[Wanted], bytes | None]
    ) -> None:
        self._tree, self._index, self._archive, self._content = tree, index, archive, content
        self._reasons: dict[tuple[str, str], str] = {}
        """By path and upstream. That is empty where it may be any."""
        self.scripts: defaultdict[str, set[str]] = defaultdict(set)
        """By upstream: the minified or bundled scripts that have its words."""
        self.classes: defaultdict[str, set[str]] = defaultdict(set)
        """By upstream: the classes that were compiled from its files."""
        self._by_stem: defaultdict[str, list[Wanted]] = defaultdict(list)
        self._with_tiny_script: set[str] = set()
        for file, fingerprint in index.sought.wanted.items():
            self._by_stem[source_stem(file.path)].append(file)
            if fingerprint.phrase_count < 2 * SEVERAL and language_of(file.path).name in SCRIPTS:
                self._with_tiny_script.add(file.upstream)

    def find(self, upstreams: Collection[str], named: Named, progress: Progress) -> list[tuple[Unread, str]]:
        """Each with the upstream that it may hold. `upstreams` are those that have fixes."""
        for upstream in set(named).difference(upstreams):
            self._add(public_name(upstream), "", "no fix of this upstream is known: collect its advisories")
        for path, url in self._absent_submodules():
            holders = named_for(upstreams, path, url)
            for upstream in holders or ([] if named.by_user or in_ancillary_folder(f"{path}/") else [""]):
                self._add(path, upstream, "is a submodule that is not there: run git submodule update --init")
        paths = [*self._tree.set_aside, *self._index.minified]
        for done, path in enumerate(paths):
            progress("Looking into compiled and minified files", done, len(paths))
            if not path.endswith(COMPILED) or source_stem(path) in self._by_stem:  # most jars need not be read again
                self._look_into(path, self._tree.read_again(path))
        found = sorted(self._reasons.items())
        return [(Unread(path, reason, public_name(upstream)), upstream) for (path, upstream), reason in found]

    def _add(self, path: str, upstream: str, reason: str) -> None:
        self._reasons[path, upstream] = min(reason, self._reasons.get((path, upstream), reason))

    def _absent_submodules(self) -> Iterator[tuple[str, str]]:
        """The path and URL of each."""
        for listing in self._index.by_name.get(".gitmodules", ()):
            for path, url in submodules(listing, os.fsdecode(self._tree.read(listing) or b"")):
                is_in_archive = self._tree.form_of(self._tree.container_of(listing)) is Form.ARCHIVE
                if not is_in_archive and self._tree.is_inside(path) and not self._tree.has_files(path):
                    yield path, url

    def _look_into(self, path: str, content: bytes) -> None:
        if content.startswith(LFS_POINTER):
            for upstream in self._upstreams_behind_pointer(path):
                self._add(path, upstream, "stands for a file in Git LFS: run git lfs pull")
        elif path.endswith(".class"):
            for file in self._sources_of(path, content):
                self.classes[file.upstream].add(path)
        elif path.endswith(COMPILED):
            for file in self._sources_of(path, content):
                self._add(path, file.upstream, f"has {file.path} compiled: scan its source")
        elif has_cr_line_ends(content):
            self._match_text(path, content.replace(b"\r", b"\n"))
        elif self._index.seeks_scripts and (code := built_code(path, content)):
            self._match_script(path, phrases_of(code))
            names = posixpath.basename(path), content[:_BANNER].decode("latin-1")
            for upstream in self._with_tiny_script if b"){" in code else ():  # too small to know by its words
                if is_named_for(upstream, *names):
                    self.scripts[upstream].add(path)

    def _match_script(self, path: str, phrases: set[int]) -> None:
        for file, shared in self._index.sought.with_phrases(phrases):
            count = self._index.sought.wanted[file].phrase_count
            enough = min(PART * count, _SURE_PHRASES, max(MANY, HALF * len(phrases)))
            if shared >= max(SEVERAL, enough) or shared >= count >= FEW:
                self.scripts[file.upstream].add(path)

    def _match_text(self, path: str, content: bytes) -> None:
        for own in tree_files(path, sketch_of(content, readings_of(path, content, self._index.cuts))):
            for file, match in self._index.sought.matches_of(own):
                if match.is_copy(shared_tail(path, file.path), named=False):
                    reason = f"is a copy of {file.path} whose lines end in CR alone: convert them to LF"
                    self._add(path, file.upstream, reason)

    def _upstreams_behind_pointer(self, path: str) -> set[str]:
        """Those with a file of that name or, outside tests and documents, in that language. An archive may hold any."""
        if in_ancillary_folder(path) or (language := language_of(path)) is PLAIN:
            files = [file for file in self._by_stem.get(source_stem(path), ()) if shared_tail(path, file.path)]
        else:
            files = [file for file in self._index.sought.wanted if language_of(file.path).comments == language.comments]
        may_hold_any = has_archive_suffix(path) and not in_ancillary_folder(path)
        return {file.upstream for file in files} or ({""} if may_hold_any else set())

    def _sources_of(self, path: str, content: bytes) -> Iterator[Wanted]:
        """The wanted files that a compiled one is named for, and shares a package or most words with."""
        for file in self._by_stem.get(source_stem(path), ()):
            language = language_of(file.path)
            if language is PLAIN or (language.name == "Python") != path.endswith(".pyc"):
                continue
            sources = self._index.by_name.get(posixpath.basename(file.path), ())
            if self._tree.container_of(path) in map(self._tree.container_of, sources):
                continue  # the tree builds it from a source that is judged
            same_package = shared_tail(posixpath.dirname(path), posixpath.dirname(file.path)) > 1
            if same_package or (source := self._content(file)) is None:  # with no source, nothing rules it out
                yield file
                continue
            words = set(kept_words(without_comments(source, language)))
            if sum(word in content for word in words) >= max(FEW, HALF * len(words)):
                yield file
