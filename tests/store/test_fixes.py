import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from upfix.model import Advisory, FileChange, Fix, Patch, Relation, RelationType
from upfix.store.contents import has_content
from upfix.store.database import open_store
from upfix.store.fixes import count_by, count_patches, get_fix, put_fix, search_fixes

FILE = FileChange("lib/a.c", "lib/a.c", "1" * 40, "2" * 40, functions=("parse_header",))
PATCH = Patch("ab" * 20, "https://example.org/tiny", (), "Test <test@example.org>", "", 0, "Guard it", (FILE,))
MIRROR = Relation(RelationType.MIRROR, PATCH.commit, ("cd" * 20,))
FIXES = (
    Fix(
        Advisory("CVE-2030-1001", ("GHSA-aaaa",), "Heap overflow", 9.8, cwes=("CWE-787",), published="2030-01"),
        (PATCH,),
        (MIRROR,),
    ),
    Fix(Advisory("CVE-2030-1002", (), "Stack overflow", 5.0, published="2030-03"), (PATCH,)),
    Fix(Advisory("CVE-2030-2003", (), "A leak", published="2030-02")),
)


@pytest.fixture
def store():
    with open_store() as opened:
        for fix in (*FIXES, FIXES[0]):
            put_fix(opened, fix)
        yield opened


@pytest.mark.parametrize(
    ("options", "found", "total"),
    [
        ({}, [1, 2, 0], 3),
        ({"order": "severity", "limit": 1, "offset": 1}, [1], 3),
        ({"offset": 10**30}, [], 3),
        ({"text": "OVERFL"}, [1, 0], 2),
        ({"text": "cve-2030-1", "order": "id"}, [0, 1], 2),
        ({"text": "ghsa-aaaa parse_header ababab"}, [0], 1),
        ({"text": "overflow", "facets": {"severity": "medium", "language": "C", "cwe": ""}}, [1], 1),
        ({"facets": {"relation": "mirror", "cwe": "CWE-787", "upstream": PATCH.upstream}}, [0], 1),
        ({"text": "leak OR heap"}, [], 0),
    ],
)
def test_search(store, options, found, total):
    page = search_fixes(store, **options)
    assert (page.fixes, page.total) == (tuple(FIXES[number] for number in found), total)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text(st.sampled_from("a\"'*():-^% \0\udce9_")))
def test_any_text_stays_text(store, text):
    assert search_fixes(store, text, {"cwe": text}).total <= len(FIXES)
    assert get_fix(store, text) is None


def test_counts(store):
    assert count_by(store, "state") == {"patched": 2, "unlinked": 1}
    assert count_patches(store) == 1


def test_a_fix_and_its_contents_are_written_together_or_not_at_all(store):
    def contents():
        yield "1" * 40, b"x" * (5 << 20)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        put_fix(store, Fix(Advisory("CVE-2030-1001")), contents())
    assert (get_fix(store, "ghsa-AAAA"), has_content(store, "1" * 40)) == (FIXES[0], False)
