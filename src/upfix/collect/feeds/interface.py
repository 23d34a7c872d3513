"""What a feed can be asked."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from upfix.advisories.reading import Reading
from upfix.advisories.record import Record, is_cve
from upfix.collect.intake import Intake
from upfix.releases import Package


@dataclass(slots=True)
class Lookup:
    """An id that is wanted, and what the feeds that were asked so far know of it."""

    id: str
    records: list[Record] = field(default_factory=list)
    aliases: set[str] = field(default_factory=set)

    @property
    def cves(self) -> list[str]:
        return [self.id] if is_cve(self.id) else sorted(filter(is_cve, self.aliases))

    @property
    def links_code(self) -> bool:
        return any(link.ref for record in self.records for link in record.advisory.links)

    def add(self, reading: Reading) -> None:
        self.records += reading.records
        self.aliases.update(reading.pointers)
        for record in reading.records:
            self.aliases.update(record.advisory.aliases)


@dataclass(frozen=True, slots=True)
class RepositoryQuery:
    """What a feed may know an upstream by."""

    upstream: str
    addresses: Sequence[str]
    """Its URL as the user and the clone spell it. These may hold credentials."""
    commits: Sequence[str]
    """The newest commit, and a sample of the releases."""
    packages: Sequence[Package] = ()


class Feed:
    """An online source of advisories. Each overrides what its service offers, and raises `FeedError` where it fails."""

    prefixes: tuple[str, ...] = ()
    """A source of `upfix collect` names this feed if it is `PREFIX` or `PREFIX:PART`."""

    def take_source(self, intake: Intake, source: str) -> None:
        """Take every record of a source that starts with one of `prefixes`."""

    def take_ids(self, intake: Intake, lookups: Sequence[Lookup]) -> None:
        """Take the records of single advisories, and add them to their lookups."""

    def take_repository(self, intake: Intake, query: RepositoryQuery) -> None:
        """Take the records that concern an upstream."""
