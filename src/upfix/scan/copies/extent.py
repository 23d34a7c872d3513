"""How much of its upstream something that matched is: a whole copy, a borrowed fragment, or nothing at all."""

import posixpath
from collections.abc import Collection, Iterable, Mapping

from upfix.code.paths import is_code, is_scaffolding
from upfix.scan.copies.index import TreeIndex
from upfix.scan.copies.locate import ENOUGH_NAMES, Located, cut
from upfix.scan.copies.match import PART, TRACE, Match, shared_tail


def among_sources(matches: Iterable[Match], path: str, names: Collection[str], index: TreeIndex) -> list[Match]:
    """Those of the matches of a build file or a document that lie among files with the `names` of upstream's sources.

    Half the world has much the same `configure`, so by itself it shows no copy.
    """
    holders = [found for name in names for found in index.by_name.get(name, ())]

    def has_sources(root: str) -> bool:
        present = {posixpath.basename(found) for found in filter(Located(root).holds, holders)}
        return len(present) >= PART * len(names)

    roots = {match: cut(match.path, shared_tail(match.path, path) or 1) for match in matches}
    confirmed = set(filter(has_sources, set(roots.values())))
    return [match for match, root in roots.items() if root in confirmed]


def is_fragment(
    copy: Located,
    matches: Mapping[str, list[Match]],
    sizes: Mapping[str, int],
    upstream_paths: Iterable[str],
    index: TreeIndex,
) -> bool:
    """Has it neither a fair share of the code that the fixes change, nor upstream's other files around that?

    `matches` and `sizes` are by wanted file.
    """
    sizes = {path: size for path, size in sizes.items() if not is_scaffolding(path)}
    held = (match.shared for path in sizes for match in matches[path] if match.path == copy.files.get(path))
    if sum(held) >= TRACE * sum(sizes.values()):
        return False
    sources = list(filter(is_code, upstream_paths))
    return sum(map(index.has, map(copy.expected, sources))) < min(PART * len(sources), ENOUGH_NAMES)
