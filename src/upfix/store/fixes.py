"""Fixes, by id, alias and upstream, and searched by words and facets."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from upfix.advisories.links import TRACED_KINDS
from upfix.advisories.packages import package_key
from upfix.code.languages import PLAIN, language_of
from upfix.model import Fix
from upfix.store.contents import put_contents
from upfix.store.database import Store
from upfix.store.rows import decoded, encoded

Facet = Literal["upstream", "cwe", "language", "severity", "relation", "year", "state", "commit", "package", "trace"]
"""A severity is `critical`, `high`, `medium`, `low` or `unknown`. A state is `patched` (it has patches), `incomplete`
(it has a gap), `withdrawn`, or `unlinked` (it has no upstream). A trace is the kind of a link that only a clone can
resolve: a review or a distribution's patch."""
Order = Literal["newest", "severity", "patches", "id"]

_ORDERS: dict[Order, str] = {
    "newest": "published DESC, number DESC",
    "severity": "cvss DESC, published DESC, number DESC",
    "patches": "patches DESC, published DESC, number DESC",
    "id": "id",
}
_SEVERITIES = ((9, "critical"), (7, "high"), (4, "medium"), (0, "low"))
_MOST_WORDS = 32
_FEW = 200
"""Up to this many matches, sorting them is quicker than walking an index."""


@dataclass(frozen=True, slots=True)
class Page:
    fixes: tuple[Fix, ...]
    total: int
    """The matches on all pages."""


def put_fix(store: Store, fix: Fix, contents: Iterable[tuple[str, bytes]] = ()) -> None:
    """Write a fix, and the contents of its files, in one transaction."""
    data = encoded(fix)
    advisory, sql = fix.advisory, store.sql
    with store.transaction():
        put_contents(store, contents)
        _delete(store, fix.id)
        row = (fix.id, advisory.cvss, advisory.published, len(fix.patches), data)
        number = sql.execute("INSERT INTO fixes VALUES (NULL, ?, ?, ?, ?, ?)", row).lastrowid
        sql.executemany("INSERT OR IGNORE INTO aliases VALUES (?, ?)", [(name, number) for name in advisory.aliases])
        sql.executemany("INSERT INTO facets VALUES (?, ?, ?)", [(*pair, number) for pair in set(facets_of(fix))])
        sql.execute("INSERT INTO fix_words (rowid, words) VALUES (?, ?)", (number, words_of(fix)))


def delete_fix(store: Store, fix_id: str) -> None:
    with store.transaction():
        _delete(store, fix_id)
        store.sql.execute("DELETE FROM stamps WHERE fix = ?", (fix_id,))


def get_fix(store: Store, name: str) -> Fix | None:
    """The fix with this id or alias, in any letter case."""
    return next(iter(fixes_named(store, name)), None)


def fixes_named(store: Store, name: str) -> list[Fix]:
    """The fix with this id, or else all with this alias: one GHSA may cover several CVEs."""
    by_alias = "SELECT data FROM fixes JOIN aliases ON fix = number WHERE alias = ? ORDER BY id"
    wanted = (_storable(name.strip()),)
    rows = store.sql.execute("SELECT data FROM fixes WHERE id = ?", wanted).fetchall()
    return [decoded(data, Fix) for (data,) in rows or store.sql.execute(by_alias, wanted)]


def iter_fixes(store: Store, upstream: str | None = None) -> Iterator[Fix]:
    """Every fix, or those of one upstream, by id."""
    if upstream is None:
        return (decoded(data, Fix) for (data,) in store.sql.execute("SELECT data FROM fixes ORDER BY id"))
    return fixes_having(store, "upstream", upstream)


def fixes_having(store: Store, facet: Facet, value: str | None = None, *, prefix: bool = False) -> Iterator[Fix]:
    """The fixes with this value of a facet, with one that starts so, or with any at all; by id."""
    low = value or ""
    high = low + "\U0010ffff" if prefix or value is None else low
    having = "SELECT fix FROM facets WHERE facet = ? AND value BETWEEN ? AND ?"
    rows = store.sql.execute(f"SELECT data FROM fixes WHERE number IN ({having}) ORDER BY id", (facet, low, high))
    return (decoded(data, Fix) for (data,) in rows)


def ids_having(store: Store, facet: Facet, value: str | None = None) -> list[str]:
    """As `fixes_having`, without reading the fixes."""
    having = "SELECT fix FROM facets WHERE facet = ?1 AND (?2 IS NULL OR value = ?2)"
    rows = store.sql.execute(f"SELECT id FROM fixes WHERE number IN ({having}) ORDER BY id", (facet, value))
    return [name for (name,) in rows]


def search_fixes(
    store: Store,
    text: str = "",
    facets: Mapping[Facet, str] | None = None,
    *,
    project: str = "",
    order: Order = "newest",
    limit: int = 50,
    offset: int = 0,
) -> Page:
    """The fixes that have every facet and every word of `text`; the last word may be unfinished.

    Words are sought in ids, descriptions, upstreams, commit ids and subjects, paths and function names.
    `project` is a part of an upstream's name or, if it has a slash, the end of one.
    A fix whose id or alias is `text` comes first, whatever the order.
    """
    tests = [("facet = ? AND value = ?", *pair) for pair in (facets or {}).items() if pair[1]]
    if project:
        pattern = "%" + re.sub(r"[!%_]", r"!\g<0>", project) + "%" * ("/" not in project)
        tests.insert(0, ("facet = ? AND value LIKE ? ESCAPE '!'", "upstream", pattern))
    if text.strip() or tests:
        total, numbers = _matching(store, text, tests)
        # The plus makes SQLite walk the order's index, and so read no fix that is not on the page.
        where, values = f"WHERE {'+' * (total > _FEW)}number IN (SELECT value FROM json_each(?))", [numbers]
    else:
        total, where, values = count_fixes(store), "", []
    first = f"number IN ({named}) DESC, " if total > 1 and (named := _numbers_named(store, text)) else ""
    query = f"SELECT data FROM fixes {where} ORDER BY {first}{_ORDERS[order]} LIMIT ? OFFSET ?"
    rows = store.sql.execute(query, (*values, min(limit, max(total - offset, 0)), min(offset, total)))
    return Page(tuple(decoded(data, Fix) for (data,) in rows), total)


def count_fixes(store: Store) -> int:
    return int(store.sql.execute("SELECT count(*) FROM fixes").fetchone()[0])


def count_patches(store: Store) -> int:
    """Distinct commits: one that mends several CVEs counts once."""
    return int(store.sql.execute("SELECT count(DISTINCT value) FROM facets WHERE facet = 'commit'").fetchone()[0])


def count_by(store: Store, facet: Facet) -> dict[str, int]:
    """How many fixes have each value of a facet, commonest first."""
    query = "SELECT value, count(*) FROM facets WHERE facet = ? GROUP BY value ORDER BY 2 DESC, 1"
    return dict(store.sql.execute(query, (facet,)))


def values_of(store: Store, facet: Facet, limit: int) -> list[str]:
    """A facet's first values, in order. It skips from one to the next, and so is far quicker than `count_by`."""
    query = """WITH RECURSIVE found (value) AS (
                   SELECT '' UNION ALL
                   SELECT (SELECT min(value) FROM facets WHERE facet = ?1 AND value > found.value)
                   FROM found WHERE value NOT NULL LIMIT ?2 + 1)
               SELECT value FROM found WHERE value > '' """
    return [value for (value,) in store.sql.execute(query, (facet, limit))]


def severity_of(cvss: float | None) -> str:
    return "unknown" if cvss is None else next((name for least, name in _SEVERITIES if cvss >= least), "unknown")


def _matching(store: Store, text: str, tests: Sequence[tuple[str, str, str]]) -> tuple[int, str]:
    """How many fixes match, and their numbers as JSON. The words, or else the first test, pick those to try."""
    values = [_storable(value) for _, *pair in tests for value in pair]
    conditions = [condition for condition, *_ in tests]
    if text.strip():
        phrases = [" ".join(re.findall(r"[^\W_]+", word)) for word in text.split()[:_MOST_WORDS]]
        values.insert(0, (" ".join(f'"{phrase}"' for phrase in phrases if phrase) or '""') + "*")
        tried = "SELECT rowid AS number FROM fix_words WHERE fix_words MATCH ?"
    else:
        tried = f"SELECT DISTINCT fix AS number FROM facets WHERE {conditions.pop(0)}"
    others = "".join(f" AND EXISTS (SELECT 1 FROM facets WHERE fix = number AND {test})" for test in conditions)
    query = f"SELECT count(*), json_group_array(number) FROM ({tried}) WHERE true{others}"
    total, numbers = store.sql.execute(query, values).fetchone()
    return total, numbers


def _numbers_named(store: Store, name: str) -> str:
    """Of the fixes with this id or else this alias, joined by commas."""
    wanted = (_storable(name.strip()),)
    rows = store.sql.execute("SELECT number FROM fixes WHERE id = ?", wanted).fetchall()
    return ",".join(str(n) for (n,) in rows or store.sql.execute("SELECT fix FROM aliases WHERE alias = ?", wanted))


def _delete(store: Store, fix_id: str) -> None:
    if row := store.sql.execute("SELECT number FROM fixes WHERE id = ?", (fix_id,)).fetchone():
        store.sql.execute("DELETE FROM fix_words WHERE rowid = ?", row)
        store.sql.execute("DELETE FROM fixes WHERE number = ?", row)


def facets_of(fix: Fix) -> Iterator[tuple[Facet, str]]:
    advisory, upstreams = fix.advisory, fix.upstreams
    yield "severity", severity_of(advisory.cvss)
    if year := advisory.published[:4] or (fix.id[4:8] if fix.id.startswith("CVE-") else ""):
        yield "year", year
    yield from (("upstream", upstream) for upstream in upstreams)
    yield from (("package", package_key(each.ecosystem, each.name)) for each in advisory.affected if each.name)
    yield from (("trace", link.kind) for link in advisory.links if link.kind in TRACED_KINDS)
    yield from (("cwe", cwe) for cwe in advisory.cwes)
    yield from (("relation", relation.type.value) for relation in fix.relations)
    for patch in fix.patches:
        yield "commit", patch.commit
        languages = (language_of(file.path) for file in patch.files if not file.ancillary)
        yield from (("language", language.name) for language in languages if language is not PLAIN)
    states = {
        "patched": fix.patches,
        "incomplete": fix.gaps,
        "withdrawn": advisory.withdrawn,
        "unlinked": not upstreams,
    }
    yield from (("state", state) for state, holds in states.items() if holds)


def words_of(fix: Fix) -> str:
    words = [fix.id, *fix.advisory.aliases, fix.advisory.description, *fix.advisory.cwes, *fix.upstreams]
    for patch in fix.patches:
        words += [patch.commit, patch.subject, *patch.functions, *(f.path for f in patch.files if not f.ancillary)]
    return _storable("\n".join(words))


def _storable(text: str) -> str:
    return text.encode(errors="replace").decode()
