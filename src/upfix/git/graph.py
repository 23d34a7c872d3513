"""An upstream's published commits, read once and then searched in memory."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

from upfix.git.repository import PUBLISHED, Repository


class Commit(NamedTuple):
    id: str
    parents: tuple[str, ...]
    committed: int
    authored: int
    author: str
    message: str


class Graph:
    def __init__(self, repository: Repository) -> None:
        log = repository.run("log", *PUBLISHED, "--topo-order", "-z", "--format=%H%n%P%n%ct%n%at%n%ae%n%B")
        self.commits: dict[str, Commit] = {}
        """Every commit on a branch or tag, children before parents."""
        for record in log.decode(errors="replace").split("\0")[:-1]:
            name, parents, committed, authored, author, message = record.split("\n", 5)
            times = int(committed or 0), int(authored or 0)
            self.commits[name] = Commit(name, tuple(parents.split()), *times, author, message)


_GRAPHS: WeakKeyDictionary[Repository, Graph] = WeakKeyDictionary()


def graph_of(repository: Repository) -> Graph:
    """The repository's graph, shared by all who hold the same `Repository`."""
    if repository not in _GRAPHS:
        _GRAPHS[repository] = Graph(repository)
    return _GRAPHS[repository]
