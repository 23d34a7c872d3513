import shutil

import pytest
from sites import patch_of, serving

from upfix.api.collect import collect
from upfix.api.demo import URL, build_example
from upfix.model import Advisory, Fix, Gap, Link, Relation, RelationType, Role, Suggestion
from upfix.store.database import open_store
from upfix.store.fixes import put_fix

MARKUP = "</textarea></title>\"'><marquee onfocus=x>"


@pytest.fixture(scope="session")
def example(tmp_path_factory):
    """The demo's folder. Its store, `home`, also has a fix full of markup, a huge one, and two pages of plain ones."""
    folder = tmp_path_factory.mktemp("site")
    build_example(folder)
    upstreams = [f"{URL}={folder / 'tinytlv'}"]
    collect([str(folder / "advisories")], upstreams=upstreams, offline=True, home=folder / "home")
    shutil.copytree(folder / "home", folder / "demo-home")
    with open_store(folder / "home") as store:
        put_fix(store, *_marked_up())
        huge, contents = patch_of("c", "table.c", b"", b"".join(b"int row_%d;\n" % n for n in range(10_000)))
        put_fix(store, Fix(Advisory("CVE-2098-0001", ("GHSA-both",)), (huge,)), contents)
        local, contents = patch_of("d", "a.py", b"a = 1\n", b"a = 2\n", upstream="/srv/private/widget")
        gap = Gap(local.upstream, "the clone cannot be read: /srv/private/widget/.git")
        put_fix(store, Fix(Advisory("CVE-2098-0002", ("GHSA-both",)), (local,), gaps=(gap,)), contents)
        for number in range(60):
            put_fix(store, Fix(Advisory(f"CVE-2097-{1000 + number}", description="Filler", published="2097-01-01")))
    return folder


@pytest.fixture(scope="session")
def site(example):
    """For tests that change nothing."""
    with serving(example / "home") as client:
        yield client


@pytest.fixture
def demo_home(example, tmp_path, monkeypatch):
    """A store of the demo's fixes alone, for this test's commands too."""
    monkeypatch.setenv("UPFIX_HOME", str(home := shutil.copytree(example / "demo-home", tmp_path / "home")))
    return home


def _marked_up():
    text = f"/* {MARKUP} \u202e */\n".encode()
    fields = {"message": f"{MARKUP}\n\n`{MARKUP}`", "reason": MARKUP, "release": MARKUP}
    first, contents = patch_of("a", f"{MARKUP}\udcff.c", b"\xff\n", text, branches=(MARKUP,), **fields)
    second, _ = patch_of("b", "a.c", b"\xff\n", text, branches=("old\udcff",), role=Role.ALTERNATIVE, **fields)
    links = tuple(Link(url, MARKUP) for url in ("javascript:alert(1)", "//example.org", "https://example.org/a?b=1"))
    return Fix(
        Advisory("X-1/../y#z", (MARKUP,), MARKUP, 5.0, cwes=(MARKUP,), links=links, fixed_versions=(MARKUP,)),
        (first, second),
        (Relation(RelationType.MIRROR, first.commit, (second.commit,), MARKUP),),
        (Suggestion("e" * 40, MARKUP, "javascript:alert(1)", MARKUP),),
        (Gap(first.upstream, MARKUP),),
    ), contents
