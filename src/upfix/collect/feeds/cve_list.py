"""The CVE Program's own list, a file for each CVE."""

import os
from collections.abc import Sequence
from contextlib import suppress

from upfix.advisories.http import NotFoundError, Service
from upfix.collect.feeds.downloads import take_record, with_progress
from upfix.collect.feeds.interface import Feed, Lookup
from upfix.collect.intake import Intake

_URL = "https://raw.githubusercontent.com/CVEProject/cvelistV5/main"


class CveList(Feed):
    def take_ids(self, intake: Intake, lookups: Sequence[Lookup]) -> None:
        with Service(os.environ.get("UPFIX_CVE_LIST") or _URL) as service:
            for lookup in with_progress(intake, service, lookups):
                for cve in lookup.cves:
                    with suppress(NotFoundError):
                        lookup.add(take_record(intake, service, _record_path(cve)))


def _record_path(cve: str) -> str:
    _, year, number = cve.split("-")
    return f"/cves/{year}/{int(number) // 1000}xxx/{cve}.json"
