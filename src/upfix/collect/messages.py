"""An upstream's commit messages, by the advisories and the bug numbers that they name."""

import re
from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

from upfix.advisories.ids import ids_in
from upfix.code.languages import language_of
from upfix.code.paths import is_ancillary
from upfix.collect.mentions import Meaning, meanings, updates_dependency
from upfix.collect.tooling import is_infrastructure
from upfix.git.graph import Commit, graph_of
from upfix.git.repository import Repository
from upfix.git.trees import differences

_NUMBER = re.compile(r"(?:(?<![\w/])#|\b(?:bug|issue|ticket|patch)s?(?: id)?\W{1,3}|/issues/)(\d+)\b", re.IGNORECASE)
_OTHERS_VERSIONS = re.compile(
    r"(^|/)(\.\w[^/]*/.*|\.[^/]*|vendor/.*|node_modules/.*|go\.(mod|sum)|package(-lock)?\.json|[^/]*[.-]lock(\.\w+)?"
    r"|[^/]*(requirements|constraints)[^/]*(/[^/]*)?\.(txt|in)|pom\.xml|[^/]*\.gradle(\.kts)?|Cargo\.toml|Gemfile"
    r"|pyproject\.toml|setup\.cfg|composer\.json|[^/]*\.csproj|Dockerfile[^/]*)$"
)


class Naming(NamedTuple):
    commit: Commit
    meaning: Meaning
    in_headline: bool
    changes_source: bool


class Messages:
    def __init__(self, repository: Repository) -> None:
        self._repository = repository

    @cached_property
    def by_id(self) -> dict[str, list[Naming]]:
        """Oldest first. Leaves out updates of dependencies and of CI, and asides in changes of tests or documents."""
        naming = defaultdict(list)
        for commit in self._with_id:
            headline, body = headline_and_body(commit)
            if not (meant := meanings(headline, body)):
                continue
            changed = differences(self._repository, self._repository.commit(commit.id))
            own = [path for path, *_ in changed if not (_OTHERS_VERSIONS.search(path) or is_infrastructure(path))]
            shipped = [path for path in own if not is_ancillary(path)]
            for name, meaning in meant.items():
                in_headline = name in ids_in(headline)
                if shipped or (own and in_headline):
                    naming[name].append(
                        Naming(commit, meaning, in_headline, any(language_of(p).grammar for p in shipped))
                    )
        return dict(naming)

    @cached_property
    def of_dependencies(self) -> set[str]:
        """The ids that an update of some dependency names."""
        updates = (commit for commit in self._with_id if updates_dependency(headline_and_body(commit)[0]))
        return {name for commit in updates for name in ids_in(commit.message)}

    @cached_property
    def by_number(self) -> dict[str, list[Commit]]:
        commits = defaultdict(list)
        for commit in reversed(graph_of(self._repository).commits.values()):
            for number in set(_NUMBER.findall(commit.message)) if len(commit.parents) == 1 else ():
                commits[number].append(commit)
        return dict(commits)

    @cached_property
    def _with_id(self) -> list[Commit]:
        commits = reversed(graph_of(self._repository).commits.values())
        return [commit for commit in commits if ids_in(commit.message)]


def headline_and_body(commit: Commit) -> tuple[str, str]:
    """A forge's merge commit has the pull request's title in its body."""
    headline, _, body = commit.message.strip().partition("\n")
    if (
        len(commit.parents) > 1
        and re.match(r"Merge (pull request (?!from GHSA)|branch '.*' into ')", headline)
        and body.strip()
    ):
        headline, _, body = body.strip().partition("\n")
    return headline, body.strip()
