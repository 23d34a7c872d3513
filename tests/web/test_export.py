import json

import pytest
from sites import Parsed
from support import upfix, write_files

from upfix.api.demo import OVERFLOW, OVERREAD
from upfix.errors import InputError
from upfix.web.export import export_site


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


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("manifest", [None, '{"format": 1}'])
def test_the_users_files_stay_among_those_of_a_site(demo_home, tmp_path, manifest):
    mine = dict.fromkeys(("static/logo.png", f"fixes/{OVERREAD}/notes.txt", "fixes/ours/index.html"), b"mine")
    export_site(folder := tmp_path / "out")
    if manifest:
        (folder / "static/site.js").rename(folder / "static/copy.js")  # its name in that format
    write_files(folder, mine | ({"upfix-site.json": manifest} if manifest else {}))
    export_site(folder, [OVERFLOW])
    export_site(tmp_path / "fresh", [OVERFLOW])
    assert contents(folder) == contents(tmp_path / "fresh") | mine


def test_an_edited_file_or_a_link_stops_the_export_before_any_change(demo_home, tmp_path):
    export_site(folder := tmp_path / "out", [OVERFLOW])
    before = contents(write_files(folder, {"static/site.css": "mine"}))
    with pytest.raises(InputError, match=r"site\.css exists, and upfix did not write it as it is"):
        export_site(folder)
    assert contents(folder) == before
    (folder / "static").rename(tmp_path / "theme")
    (folder / "static").symlink_to(tmp_path / "theme")
    with pytest.raises(InputError, match="static exists"):
        export_site(folder)


def test_a_manifest_cannot_name_a_file_outside_the_folder(demo_home, tmp_path):
    export_site(folder := tmp_path / "out")
    outside = write_files(tmp_path, {"kept.html": (folder / "index.html").read_bytes()}) / "kept.html"
    manifest = json.loads((folder / "upfix-site.json").read_text())
    manifest["files"] |= dict.fromkeys(("../kept.html", str(outside)), manifest["files"]["index.html"])
    export_site(write_files(folder, {"upfix-site.json": json.dumps(manifest)}))
    assert outside.exists()


def test_an_export_that_was_stopped_half_way_is_finished_by_the_next(demo_home, tmp_path, monkeypatch):
    export_site(folder := tmp_path / "out")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("upfix.web.site_folder._remove", lambda *_: 1 / 0)
        export_site(folder, [OVERFLOW])
    export_site(folder, [OVERREAD])
    export_site(tmp_path / "fresh", [OVERREAD])
    assert contents(folder) == contents(tmp_path / "fresh")
