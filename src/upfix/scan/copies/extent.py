"""How much of its upstream something that matched is: a whole copy, a borrowed fragment, or nothing at all."""

import posixpath
from collections.abc import Collection, Iterable, Mapping

from upfix.code.languages import PLAIN, language_of
from upfix.code.paths import is_code, is_scaffolding
from upfix.scan.copies.index import TreeIndex
from upfix.scan.copies.locate import Located, cut
from upfix.scan.copies.match import HALF, NEARLY_ALL, PART, Match, shared_tail


def may_be_boilerplate(match: Match, path: str, *, is_parser: bool, is_named: bool) -> bool:
    """Could two unrelated projects share this much of upstream's file `path`? It `is_parser` if a generator wrote it.

    Half the world has much the same `configure`, the same licence at the top of a text, and bison's code in a parser.
    """
    if is_scaffolding(path):
        return True
    has_its_name = bool(shared_tail(match.path, path))
    if language_of(path) is language_of(match.path) is PLAIN and not (has_its_name or is_named):
        return True
    return is_parser and match.of_upstream < NEARLY_ALL and not (has_its_name and is_named)


def among_sources(matches: Iterable[Match], path: str, names: Collection[str], index: TreeIndex) -> list[Match]:
    """Those of the matches of an upstream file that lie among files with the `names` of upstream's other sources."""
    names = {*names} - {posixpath.basename(path)}
    holders = [found for name in names for found in index.by_name.get(name, ())]

    def has_sources(root: str) -> bool:
        present = {posixpath.basename(found) for found in filter(Located(root).holds, holders)}
        return len(present) >= PART * len(names)

    roots = {match: cut(match.path, shared_tail(match.path, path) or 1) for match in matches}
    confirmed = set(filter(has_sources, set(roots.values())))
    return [match for match, root in roots.items() if root in confirmed]


def is_fragment(copy: Located, sizes: Mapping[str, int], upstream_paths: Iterable[str], index: TreeIndex) -> bool:
    """Has it neither half of the code that the fixes change, nor a fair share of upstream's other files around that?"""
    if has_half(copy.files, sizes):
        return False
    sources = list(filter(is_code, upstream_paths))
    return sum(map(index.has, map(copy.expected, sources))) < PART * len(sources)


def has_half(paths: Collection[str], sizes: Mapping[str, int]) -> bool:
    """Are these half of the wanted files' code, by `sizes`?"""
    sizes = {path: size for path, size in sizes.items() if not is_scaffolding(path)}
    return sum(size for path, size in sizes.items() if path in paths) >= HALF * sum(sizes.values())
