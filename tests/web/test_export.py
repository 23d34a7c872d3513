from sites import Parsed
from support import Repo, upfix, write_files

from upfix.api.demo import OVERFLOW, OVERREAD


def test_a_copy_has_every_page_that_it_links_to_and_no_local_path(example, tmp_path):
    done = upfix("export", "--format", "site", tmp_path, status=0, env={"UPFIX_HOME": str(example / "home")})
    assert "66" in done.stderr
    for file in filter(lambda path: path.is_file(), tmp_path.rglob("*")):
        content = file.read_text("utf-8")
        assert "/srv/private" not in content and 'method="post"' not in content
        for address in Parsed(content).addresses if file.suffix == ".html" else ():
            if not address.startswith(("https://", "#")):
                target = (file.parent / address.partition("#")[0].partition("?")[0]).resolve()
                assert target.is_file() and target.is_relative_to(tmp_path), (file, address)


def test_a_later_copy_replaces_only_an_earlier_one(demo_home, tmp_path):
    folder = write_files(tmp_path / "out", {"CNAME": "example.org", "index.html": "mine"})
    assert "did not write it" in upfix("export", "--format", "site", folder, status=2).stderr
    assert (folder / "index.html").read_text() == "mine"
    (folder / "index.html").unlink()
    upfix("export", "--format", "site", OVERREAD, folder, status=0)
    upfix("export", "--format", "site", "--min-cvss", 9, "-o", folder, status=0)
    assert [path.name for path in (folder / "fixes").iterdir()] == [OVERFLOW]
    assert {path.name for path in folder.iterdir()} == {"CNAME", "fixes", "index.html", "static", "upfix-site.json"}
    assert "takes a folder" in upfix("export", "--format", "site", status=2).stderr


def test_an_upstream_known_only_by_its_path_is_not_published(tmp_path):
    upstream = Repo(tmp_path / "private" / "lib")
    upstream.commit("Start", {"a.c": "int f(int n) { return table[n]; }\n"})
    upstream.commit("Fix an overflow (CVE-2099-0100)", {"a.c": "int f(int n) { return table[n % 8]; }\n"})
    upfix("collect", "--upstream", upstream.path, status=0)
    upfix("export", "--format", "site", tmp_path / "site", status=0)
    published = b"".join(path.read_bytes() for path in (tmp_path / "site").rglob("*") if path.is_file())
    assert b"CVE-2099-0100" in published
    assert b"private/lib" not in published
