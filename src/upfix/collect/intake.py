"""Takes records from files and feeds into the store."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import PurePath

from upfix.advisories.files import Document
from upfix.advisories.reading import Reading, read_document
from upfix.advisories.record import Record
from upfix.errors import InputError
from upfix.model import Progress
from upfix.store import records
from upfix.store.database import Store

_BATCH = 2000
_MOST_FILES_NAMED = 20
"""Each takes a line of the summary."""
_READER_VERSION = 2
"""Part of each file's stamp, so that a file is read again by a reader that finds more in it."""


class Intake:
    def __init__(self, store: Store, progress: Progress) -> None:
        self.store = store
        self.progress = progress
        self.names: set[str] = set()
        """The ids that the sources gave, changed or not."""
        self.pointers: list[str] = []
        """Ids that the sources list as changed, without their records."""
        self.faults: list[str] = []
        self.passed_over: Counter[str] = Counter()
        """Files in folders and zips that gave no record, by reason."""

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
            raise InputError(f"{label} holds no advisory in a format that upfix reads; a list needs ids and links")

    def take_reading(self, reading: Reading, address: str) -> None:
        self.faults += [f"{address}: {fault}" for fault in reading.faults]
        self.pointers += reading.pointers
        self.take_records(reading.records)

    def take_records(self, found: Iterable[Record]) -> None:
        with self.store.transaction():
            for record in found:
                self.names.update(records.put_record(self.store, record))

    def _take_document(self, document: Document) -> bool:
        stamp = f"{_READER_VERSION} {document.stamp}"
        if not document.wanted:
            suffix = PurePath(document.address).suffix.lower()
            kind = f"ends in {suffix}" if suffix else "has no suffix"
            self.passed_over[f"it is a file that {kind}, and is read only when it is named"] += 1
            return False
        if document.stamp and (ids := records.ids_in_document(self.store, document.address, stamp)):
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
            records.put_document(self.store, document.address, stamp, (r.advisory.id for r in reading.records))
        if reading.recognised or reading.faults:
            return True
        name = PurePath(document.address).name if len(self.passed_over) < _MOST_FILES_NAMED else "others"
        self.passed_over[f"it is a file with no advisory in it: {name}"] += 1
        return False
