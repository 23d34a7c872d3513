"""Takes records from files and feeds into the store."""

from collections.abc import Iterable, Iterator
from itertools import islice

from upfix.advisories.files import Document
from upfix.advisories.reading import Reading, read_document
from upfix.advisories.record import Record
from upfix.errors import InputError
from upfix.model import Progress
from upfix.store import records
from upfix.store.database import Store

_BATCH = 2000


class Intake:
    def __init__(self, store: Store, progress: Progress) -> None:
        self.store = store
        self.progress = progress
        self.names: set[str] = set()
        """The ids that the sources gave, changed or not."""
        self.pointers: list[str] = []
        """Ids that the sources list as changed, without their records."""
        self.faults: list[str] = []

    def take_documents(self, found: Iterator[Document], label: str) -> None:
        """A document that is no advisory, such as a folder's settings, is passed over where others are."""
        count, recognised = 0, False
        while True:
            with self.store.transaction():
                batch = [self._take_document(document) for document in islice(found, _BATCH)]
            if not batch:
                break
            count, recognised = count + len(batch), recognised or any(batch)
            self.progress(f"Reading {label}", count, 0)
        if not recognised:
            raise InputError(
                f"{label} holds no advisory in a format that upfix reads; a table needs an id and a link column"
            )

    def take_reading(self, reading: Reading, address: str) -> None:
        self.faults += [f"{address}: {fault}" for fault in reading.faults]
        self.pointers += reading.pointers
        self.take_records(reading.records)

    def take_records(self, found: Iterable[Record]) -> None:
        with self.store.transaction():
            for record in found:
                self.names.update(records.put_record(self.store, record))

    def _take_document(self, document: Document) -> bool:
        if document.stamp and (ids := records.ids_in_document(self.store, document.address, document.stamp)):
            self.names.update(ids)
            return True
        try:
            reading = read_document(document.read(), document.address)
        except InputError as error:
            reading = Reading(faults=[str(error)])
        except MemoryError:
            reading = Reading(faults=["it does not fit in memory: divide it"])
        self.take_reading(reading, document.address)
        if document.stamp and reading.records and not reading.faults:
            records.put_document(self.store, document.address, document.stamp, (r.advisory.id for r in reading.records))
        return reading.recognised or bool(reading.faults)
