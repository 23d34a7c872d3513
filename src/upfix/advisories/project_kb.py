"""Statements of SAP's project KB."""

import msgspec

from upfix.advisories.links import Kind, commit_link, read_link
from upfix.advisories.record import Record, make_record


class _Note(msgspec.Struct):
    text: str = ""
    links: list[str] = []


class _Commit(msgspec.Struct):
    id: str
    repository: str


class _Branch(msgspec.Struct):
    commits: list[_Commit] = []


class _Statement(msgspec.Struct):
    vulnerability_id: str
    aliases: list[str] = []
    notes: list[_Note] = []
    fixes: list[_Branch] = []


def read(document: object) -> Record:
    statement = msgspec.convert(document, _Statement)
    commits = [commit for branch in statement.fixes for commit in branch.commits]
    return make_record(
        "project-kb",
        statement.vulnerability_id,
        aliases=statement.aliases,
        description="\n\n".join(note.text for note in statement.notes),
        links=[
            *(commit_link(commit.repository, commit.id, Kind.COMMIT) for commit in commits),
            *(read_link(url) for note in statement.notes for url in note.links),
        ],
    )
