"""A file or archive of advisories at a URL that the user gave."""

from upfix.advisories.http import Service
from upfix.collect.feeds.downloads import take_file
from upfix.collect.feeds.interface import Feed
from upfix.collect.intake import Intake


class FileAtUrl(Feed):
    prefixes = ("http", "https")

    def take_source(self, intake: Intake, source: str) -> None:
        with Service(source) as service:
            take_file(intake, service)
