import re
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
            name, words = f"CVE-2097-{1000 + number}", "Filler, like CVE-2097-1000"
            put_fix(store, Fix(Advisory(name, description=words, cwes=("CWE-200",), published="2097-01-01")))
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


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    playwright.expect.set_options(timeout=30_000)
    quiet = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)


@pytest.fixture
def page(browser):
    """It may log only a refused form. A breach of the security policy, or a missing file, is logged too."""
    logged = []
    with browser.new_context(permissions=["clipboard-read", "clipboard-write"]) as context:
        context.on("console", lambda message: logged.append(message.text))
        context.on("weberror", lambda error: logged.append(error.error))
        yield context.new_page()
    assert not [line for line in logged if not re.search("status of (400|409)", str(line))]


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
