"""The list of feeds, and the three questions that the rest of upfix puts to it."""

from collections.abc import Callable, Iterable

from upfix.advisories.http import FeedError, shown_url
from upfix.advisories.merging import successors_of
from upfix.collect.feeds.cve_list import CveList
from upfix.collect.feeds.interface import Feed, Lookup, RepositoryQuery
from upfix.collect.feeds.nvd import Nvd
from upfix.collect.feeds.osv import Osv
from upfix.collect.feeds.url import FileAtUrl
from upfix.collect.intake import Intake
from upfix.errors import InputError
from upfix.git.graph import graph_of
from upfix.git.manifests import packages_of
from upfix.git.repository import Repository
from upfix.store.upstreams import Clone

FEEDS: tuple[Feed, ...] = (Osv(), CveList(), Nvd(), FileAtUrl())
"""In the order in which they are asked: each sees the aliases and links that the earlier ones found."""

_SAMPLED_TAGS = 90  # with the other queries, they fit in one request to OSV


def take_source(intake: Intake, source: str, *, offline: bool) -> None:
    """Take all of the feed that `source` names. An empty one has failed: a scan against it would look clean."""
    prefix = source.partition(":")[0].lower()
    feed = next((feed for feed in FEEDS if prefix in feed.prefixes), None)
    if feed is None:
        raise InputError(f"no such file or folder: {source!r} (nor is it an advisory id or a feed)")
    if offline:
        raise InputError(f"{shown_url(source)} cannot be read offline")
    earlier_names, earlier_pointers = intake.names, len(intake.pointers)
    intake.names = set()
    try:
        feed.take_source(intake, source)
        if not intake.names and len(intake.pointers) == earlier_pointers:
            raise FeedError(f"{shown_url(source)} holds no advisories")
    finally:
        intake.names |= earlier_names


def take_ids(intake: Intake, names: Iterable[str]) -> list[str]:
    """Look each up in every feed, and so each CVE that replaces one of them. Returns the feeds' failures."""
    lookups = [Lookup(name) for name in dict.fromkeys(names)]
    failures = _ask_each(lambda feed: feed.take_ids(intake, lookups))
    found = (record.advisory for lookup in lookups for record in lookup.records)
    successors = {name for advisory in found for name in successors_of(advisory)} - {lookup.id for lookup in lookups}
    if successors and not failures:
        lookups = [Lookup(name) for name in sorted(successors)]
        return _ask_each(lambda feed: feed.take_ids(intake, lookups))
    return failures


def take_repository(intake: Intake, clone: Clone, repository: Repository) -> list[str]:
    """Take what every feed knows of an upstream. Returns the feeds' failures."""
    graph = graph_of(repository)
    newest = list(graph.branches.values())[:1]
    tags = sorted(set(graph.tags.values()), key=graph.rank.__getitem__, reverse=True)
    step = len(tags) // _SAMPLED_TAGS + 1
    addresses = [clone.given_url, repository.origin]
    query = RepositoryQuery(clone.upstream, addresses, [*newest, *tags[::step]], packages_of(repository))
    return _ask_each(lambda feed: feed.take_repository(intake, query))


def _ask_each(ask: Callable[[Feed], None]) -> list[str]:
    failures = []
    for feed in FEEDS:
        try:
            ask(feed)
        except FeedError as error:
            failures.append(str(error))
    return failures
