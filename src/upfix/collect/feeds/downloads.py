"""The steps that feeds share, from an address to records in the store."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

from upfix.advisories.files import documents_in
from upfix.advisories.http import FeedError, NotFoundError, Service
from upfix.advisories.reading import Reading, read_document
from upfix.collect.feeds.interface import Lookup
from upfix.collect.intake import Intake
from upfix.store import records

_CONNECTIONS = 8


def take_file(intake: Intake, service: Service, path: str = "") -> None:
    """Take a file or archive of records."""
    address = service.url + path
    intake.progress(f"Downloading {address}", 0, 0)
    with service.download(path) as file:
        intake.take_documents(documents_in(file, address), address)


def take_record(intake: Intake, service: Service, path: str, query: Mapping[str, str] | None = None) -> Reading:
    """Take one record. Raises `NotFoundError` where the service has none."""
    reading = _fetch(service, path, query)
    intake.take_reading(reading, service.url + path)
    return reading


def take_listed_records(intake: Intake, service: Service, paths: Iterable[str]) -> None:
    """Take records that the service has said it has, several at a time."""
    wanted = list(paths)
    pool = ThreadPoolExecutor(_CONNECTIONS)
    try:
        readings = pool.map(partial(_fetch_listed, service), wanted)
        for done, (path, reading) in enumerate(zip(wanted, readings, strict=True)):
            intake.take_reading(reading, service.url + path)
            intake.progress(f"Reading {service.url}", done, len(wanted))
    finally:
        pool.shutdown(cancel_futures=True)


def with_progress(intake: Intake, service: Service, lookups: Sequence[Lookup]) -> Iterator[Lookup]:
    for done, lookup in enumerate(lookups):
        intake.progress(f"Looking up advisories at {service.url}", done, len(lookups))
        yield lookup


@contextmanager
def marked_if_unfinished(intake: Intake, source: str) -> Iterator[None]:
    """A feed that breaks off after it has given some advisories is marked, until a reading of it ends well."""
    known = len(intake.names)
    try:
        yield
    except BaseException:  # Ctrl-C too
        if len(intake.names) > known:
            records.mark_unfinished(intake.store, source, unfinished=True)
        raise
    records.mark_unfinished(intake.store, source, unfinished=False)


def _fetch(service: Service, path: str, query: Mapping[str, str] | None = None) -> Reading:
    with service.download(path, query=query) as file:
        reading = read_document(file.read(), service.url + path)
    if not reading.recognised:
        raise FeedError(f"{service.url}{path} did not answer with an advisory")
    return reading


def _fetch_listed(service: Service, path: str) -> Reading:
    try:
        return _fetch(service, path)
    except NotFoundError:
        return Reading(faults=["it is listed, but not there"])
