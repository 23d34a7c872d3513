"""The upstreams whose code is said to be in a tree. Where it is said to be, a weaker likeness is taken for a copy."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Named(Collection[str]):
    by_user: tuple[str, ...] = ()
    """Their code may be anywhere."""
    by_tree: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Each with the folders or files that the tree's manifests and names point to."""

    def __contains__(self, upstream: object) -> bool:
        return upstream in self.by_user or upstream in self.by_tree

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys([*self.by_user, *self.by_tree]))

    def __len__(self) -> int:
        return len({*self.by_user, *self.by_tree})

    def is_elsewhere(self, upstream: str, path: str) -> bool:
        """Does only the tree name this upstream, and for other places than this file?"""
        return upstream in self.by_tree and upstream not in self.by_user and not self.is_declared(upstream, path)

    def is_declared(self, upstream: str, path: str) -> bool:
        """Does the tree say that this file is in a copy of this upstream?"""
        return any(root == "." or f"{path}/".startswith(f"{root}/") for root in self.by_tree.get(upstream, ()))


NOTHING_NAMED = Named()
