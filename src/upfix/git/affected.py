"""An advisory's affected versions, as a clone's release tags."""

from upfix.advisories.ranges import TaggedRange, commits_named, ranges_in
from upfix.git.graph import graph_of
from upfix.git.manifests import packages_of
from upfix.git.release_index import holders_of, tags_of
from upfix.git.repository import Repository
from upfix.model import Advisory
from upfix.releases import Releases


def tagged_ranges(repository: Repository, advisory: Advisory, upstream: str = "") -> list[TaggedRange]:
    """The advisory's ranges as tags of the clone: one for each line of releases that it names.

    A range whose end matches no tag or commit is left out. Given `upstream`, so are those of other packages.
    """
    tags = tags_of(repository)
    commits = graph_of(repository).commits.values()
    holders = holders_of(repository, tags, commits_named(advisory), ((c.id, *c.parents) for c in commits))
    releases = Releases(tags, packages_of(repository) if upstream and advisory.affected else (), holders)
    return [span for span in ranges_in(releases, advisory, upstream) if not span.fault]
