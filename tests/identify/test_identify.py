"""Which copies `identify` lists. All of the code here is invented: only the names are those of real projects."""

import io
import json
import os
import tarfile
import zipfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import upfix, upfix_json, write_files

from upfix.api.identify import identify
from upfix.identify import files as tree_files
from upfix.identify.catalogue import Catalogue
from upfix.identify.claims import Claim, upstream_of

URL = "https://github.com/example/frames"
ZLIB_URL = "https://github.com/madler/zlib"
JQUERY_URL = "https://github.com/jquery/jquery"
ZLIB = {"zlib.h": '#define ZLIB_VERSION "1.2.11"\n', "inflate.c": "int n;\n"}
CODE = {"lib/frames/frames.c": "int n;\n"}
CATALOGUE = Catalogue()


def under(folder, files):
    return {f"{folder}/{path}": content for path, content in files.items()}


def listed(folder, files):
    return [(copy.root, copy.upstream, copy.release) for copy in identify(write_files(folder, files)).copies]


def tarred(files):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
        for path, text in files.items():
            member = tarfile.TarInfo(path)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return packed.getvalue()


def zipped(files):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for path, content in files.items():
            archive.writestr(path, content)
    return packed.getvalue()


POM = f"""<project xmlns="http://maven.apache.org/POM/4.0.0"><groupId>org.frames</groupId>
<artifactId>frames</artifactId><version>1.2</version><scm><url>{URL}/tree/main</url></scm></project>"""
IN_THE_FOLDER = {
    "package.json": json.dumps({"version": "1.2", "name": "frames", "repository": "example/frames"}),
    "composer.json": json.dumps({"name": "example/frames", "version": "1.2", "support": {"source": URL}}),
    "Cargo.toml": f'[package]\nname = "frames"\nversion = "1.2"\nrepository = "{URL}.git"\n',
    "pyproject.toml": f'[project]\nname = "frames"\nversion = "1.2"\n[project.urls]\nSource = "{URL}"\n',
    "setup.py": f'setup(name="frames", version="1.2",\n    url="{URL}")\n',
    "setup.cfg": f"[metadata]\nname = frames\nversion = 1.2\nurl = {URL}\n",
    "frames.gemspec": f's.name = "frames"\ns.version = "1.2"\ns.homepage = "{URL}"\n',
    "PKG-INFO": f"Metadata-Version: 2.1\nName: frames\nVersion: 1.2\nHome-page: {URL}\n\nVersion: 9\n",
    "pom.xml": POM,
    ".bower.json": json.dumps({"name": "frames", "version": "1.2", "_source": f"{URL}.git"}),
    "frames.nuspec": f"""<package xmlns="n"><metadata><id>Frames</id><dependencies><dependency id="a"
        version="9"/></dependencies><version>1.2</version><repository type="git" url="{URL}"/></metadata></package>""",
    "README.chromium": f"Name: Frames\nURL: {URL}/archive/v1.2.zip\nVersion: 1.2\n\nDescription:\nURL: none\n",
    "METADATA": f'name: "frames"\nthird_party {{\n url {{\n  type: GIT\n  value: "{URL}"\n }}\n version: "1.2"\n}}\n',
    "moz.yaml": f"origin:\n  name: frames\n  release: 1.2 (2020-01-01).\nvendoring:\n  url: {URL}\n",
    "cgmanifest.json": json.dumps(
        {"Registrations": [{"Component": {"Type": "git", "Git": {"RepositoryUrl": URL}}, "Version": "1.2"}]}
    ),
}


@pytest.mark.parametrize("name", IN_THE_FOLDER)
@pytest.mark.parametrize(("encoding", "line_end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_a_folder_declares_its_upstream(tmp_path, name, encoding, line_end):
    saved = IN_THE_FOLDER[name].replace("\n", line_end).encode(encoding)
    assert listed(tmp_path, CODE | {f"lib/frames/{name}": saved}) == [("lib/frames", URL, "1.2")]


def test_a_pom_is_named_by_its_own_artifact_wherever_its_parent_comes(tmp_path):
    others = "<parent><groupId>org.top</groupId></parent><dependency><artifactId>junit</artifactId></dependency>"
    write_files(tmp_path, {"pom.xml": POM.replace("</project>", f"{others}</project>")})
    assert [copy.name for copy in identify(tmp_path).copies] == ["org.frames:frames"]


COMPONENT = {"name": "frames", "version": "1.2", "externalReferences": [{"type": "vcs", "url": URL}]}
SPDX_PACKAGE = {"name": "frames", "versionInfo": "1.2", "downloadLocation": f"git+{URL}.git@v1.2"}
LISTS = {
    "bom.json": json.dumps({"components": [{"name": "app", "components": [COMPONENT]}]}),
    "app.cdx.xml": """<bom xmlns="http://cyclonedx.org/schema/bom/1.5"><components><component><name>frames</name>
        <purl>pkg:github/example/frames@1.2</purl></component></components></bom>""",
    "app.spdx.json": json.dumps({"packages": [SPDX_PACKAGE]}),
    "app.spdx": f"PackageName: frames\nPackageVersion: 1.2\nPackageDownloadLocation: git+{URL}\n",
    "cgmanifest.json": IN_THE_FOLDER["cgmanifest.json"],
    "vendor/frames-1.2.dist-info/METADATA": IN_THE_FOLDER["PKG-INFO"],
    "vendor/composer/installed.json": json.dumps([{"name": "frames", "version": "1.2", "source": {"url": URL}}]),
}


@pytest.mark.parametrize("name", LISTS)
def test_a_list_of_packages_is_matched_to_their_folders(tmp_path, name):
    assert listed(tmp_path, {"vendor/frames/frames.py": "n = 1\n", name: LISTS[name]}) == [
        ("vendor/frames", URL, "1.2")
    ]


def test_an_sbom_gives_a_place_and_what_has_no_code_is_a_notice(tmp_path):
    placed = COMPONENT | {"name": "other", "evidence": {"occurrences": [{"location": "/lib/frames"}]}}
    used = {"name": "lodash", "purl": "pkg:npm/lodash@4.0.0"}
    files = CODE | {"sbom.json": json.dumps({"components": [placed, used]})}
    assert listed(tmp_path, files) == [("lib/frames", URL, "1.2")]
    assert identify(tmp_path).notices == ("sbom.json: no code was found in the tree for 1 of its entries",)


def test_pythons_vendor_list(tmp_path):
    files = {"vendor.txt": "PyYAML==5.1  # patched\n  six==1.14.0\nframes==1.2\n", "six.py": "", "frames/a.py": ""}
    assert listed(tmp_path, under("app/_vendor", files | {"yaml/__init__.py": ""})) == [
        ("app/_vendor/frames", None, "1.2"),
        ("app/_vendor/six.py", "https://github.com/benjaminp/six", "1.14.0"),
        ("app/_vendor/yaml", "https://github.com/yaml/pyyaml", "5.1"),
    ]


def test_go_modules_count_where_they_are_vendored_and_not_where_they_are_required(tmp_path):
    modules = ["github.com/example/frames/v2", "golang.org/x/net", "google.golang.org/grpc", "gopkg.in/ini.v1"]
    listing = "".join(f"# {module} v2.0.1\n## explicit\n{module}\n" for module in modules)
    files = {f"vendor/{module}/a.go": "package a\n" for module in modules} | {"vendor/modules.txt": listing}
    files["go.mod"] = "module github.com/example/app\nrequire github.com/example/used v1.0.0\n"
    assert listed(tmp_path, files) == [
        (".", "https://github.com/example/app", None),
        ("vendor/github.com/example/frames/v2", URL, "v2.0.1"),
        ("vendor/golang.org/x/net", "https://github.com/golang/net", "v2.0.1"),
        ("vendor/google.golang.org/grpc", "https://github.com/grpc/grpc-go", "v2.0.1"),
        ("vendor/gopkg.in/ini.v1", "https://github.com/go-ini/ini", "v2.0.1"),
    ]


def test_submodules_count_when_absent_and_a_fork_leads_to_the_original(tmp_path):
    modules = {"frames": "git@github.com:Example/frames.git", "zlib": "https://github.com/me/zlib", "../out": URL}
    listing = "".join(f'[submodule "{path}"]\n\tpath = {path}\n\turl = {url}\n' for path, url in modules.items())
    files = under("zlib", ZLIB) | {".gitmodules": listing}
    assert listed(tmp_path, files) == [("frames", URL, None), ("zlib", ZLIB_URL, "1.2.11")]


@pytest.mark.parametrize(
    "files",
    [
        {"debian/upstream/metadata": f"---\nRepository: {URL}.git\n"},
        {"debian/watch": "Version: 5\n\nTemplate: Github\nOwner: example\nProject: frames\n"},
        {"debian/watch": f"version=4\n# https://github.com/old/home\n{URL}/tags .*/v?(\\d\\S+)\\.tar\\.gz\n"},
    ],
)
def test_a_distributions_package_is_itself_a_copy(tmp_path, files):
    assert listed(tmp_path, CODE | files) == [(".", URL, None)]


@pytest.mark.parametrize(
    ("folder", "root"),
    [(".", "."), ("src/z", "src/z"), ("deps/squeeze/src", "deps/squeeze"), ("zlib-1.2/lib", "zlib-1.2")],
)
def test_a_copy_is_known_by_what_it_defines_under_any_name(tmp_path, folder, root):
    assert listed(tmp_path, under(folder, ZLIB)) == [(root, ZLIB_URL, "1.2.11")]


def test_a_release_in_three_macros_and_a_header_apart_from_its_source(tmp_path):
    header = "#define UV_VERSION_MAJOR 1\n#define UV_VERSION_MINOR 24\n#  define UV_VERSION_PATCH 0\n"
    files = {"loop/include/uv/version.h": header, "loop/src/uv-common.c": ""}
    assert listed(tmp_path, files) == [("loop", "https://github.com/libuv/libuv", "1.24.0")]


def test_copies_within_copies_are_listed_and_a_projects_own_packages_are_not(tmp_path):
    manifest = IN_THE_FOLDER["package.json"]
    fixture = '{"name": "lodash", "version": "0.1"}'
    files = {"package.json": manifest, "packages/part/package.json": manifest, "test/a/package.json": fixture}
    assert listed(tmp_path, files | under("deps/zlib", ZLIB) | under("deps/zlib/deps/old", ZLIB)) == [
        (".", URL, "1.2"),
        ("deps/zlib", ZLIB_URL, "1.2.11"),
        ("deps/zlib/deps/old", ZLIB_URL, "1.2.11"),
    ]


def test_banners_also_in_the_middle_of_a_bundle(tmp_path):
    files = {
        "a.js": "/*!\n * jQuery JavaScript Library v3.4.1\n */\n",
        "b.js": f"/*! frames v1.2 | {URL} */\n",
        "vendor.min.js": "f();" * 2000 + "/*! jQuery v1.12.4 | (c) */f();/** @license AngularJS v1.5.0\n*/",
    }
    assert listed(tmp_path, files) == [
        ("a.js", JQUERY_URL, "3.4.1"),
        ("b.js", URL, "1.2"),
        ("vendor.min.js", "https://github.com/angular/angular.js", "1.5.0"),
        ("vendor.min.js", JQUERY_URL, "1.12.4"),
    ]


@pytest.mark.parametrize(
    "files",
    [
        {"zlib.h": "#include <zlib.h>\n#ifndef ZLIB_VERSION\n// #define ZLIB_VERSION\n#endif\n", "inflate.c": ""},
        {"include/zlib.h": ZLIB["zlib.h"], "src/main.c": "#include <zlib.h>\n"},
        {"core.c": "int sodium_init(void);\nvoid f(void) {\n  if (sodium_init()) {\n  }\n}\n", "runtime.c": ""},
        {"app/sessions.py": "from requests.sessions import SessionRedirectMixin\n", "app/__init__.py": ""},
        {"package.json": '{"name": "app", "dependencies": {"jquery": "3.4.1"}}', "requirements.txt": "six==1.0\n"},
        {"package.json": '{"name": "async", "private": true}'},
        {"a.js": "/*! Tabs v1.0\n * Requires:\n * jQuery 1.7\n */", "b.js": "/* jQuery 1.7 or later */"},
        {"a.js": "/* jQuery 1.7+ */", "third_party/zlib/BUILD": "cc_library()\n"},
    ],
)
def test_a_program_that_uses_a_library_is_no_copy_of_it(tmp_path, files):
    assert listed(tmp_path, files) == []


def test_a_folder_that_looks_vendored_is_listed_with_no_upstream(tmp_path):
    files = {"third_party/zlib/shim.c": "#include <zlib.h>\n", "Vendor/frames-1.2/a.c": "", "lib/own/COPYING": ""}
    assert listed(tmp_path, files | {"lib/own/a.c": "", "src/a.c": ""}) == [
        ("Vendor/frames-1.2", None, "1.2"),
        ("lib/own", None, None),
        ("third_party/zlib", None, None),
    ]


def test_parts_of_a_copy_and_the_trees_own_package_are_not_listed_as_unknown(tmp_path):
    files = {".gitmodules": f"[submodule]\npath = vendor\nurl = {URL}\n", "vendor/util/a.c": "", "app/a.py": ""}
    files["app.egg-info/PKG-INFO"] = "Metadata-Version: 2.1\nName: app\n"
    assert listed(tmp_path, files) == [("vendor", URL, None)]


def test_a_python_package_among_others_code_is_known_by_its_name(tmp_path):
    files = {"app/_vendor/tomli/__init__.py": '__version__ = "2.0.1"\n', "app/rich/__init__.py": ""}
    assert listed(tmp_path, files) == [("app/_vendor/tomli", "https://github.com/hukkin/tomli", "2.0.1")]


def test_copies_in_archives(tmp_path):
    jar = zipped({"META-INF/maven/org.frames/frames/pom.xml": POM})
    files = {"z.tar.gz": tarred(under("../z", ZLIB)), "app.war": zipped({"lib/a.jar": jar}), "bad.zip": b"PK\3\4\0"}
    assert listed(tmp_path, files) == [
        ("app.war/lib/a.jar/META-INF/maven/org.frames/frames", URL, "1.2"),
        ("z.tar.gz/z", ZLIB_URL, "1.2.11"),
    ]
    assert identify(tmp_path).notices == ("bad.zip: is an archive that upfix cannot open",)


def test_what_is_kept_of_archives_is_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(tree_files, "_MOST_KEPT", 10)
    assert listed(tmp_path, {"z.tgz": tarred(ZLIB)}) == []
    assert identify(tmp_path).notices[0].startswith("z.tgz: was read only in part")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("package.json", '{"name": '),
        ("package.json", "[]"),
        ("package.json", " " * (1 << 20) + "{}"),
        ("bom.json", "[" * 100_000),
        ("bom.json", "{}" + " " * (16 << 20)),
        ("Cargo.toml", "[package"),
        ("pom.xml", "<project>"),
        ("moz.yaml", "origin: ["),
        ("composer.json", b"\xff\xfe{\0"),
    ],
    ids=lambda value: str(value[:14]),
)
def test_a_bad_manifest_is_a_notice_and_the_rest_is_read(tmp_path, name, content):
    assert listed(tmp_path, {f"a/{name}": content} | under("zlib", ZLIB)) == [("zlib", ZLIB_URL, "1.2.11")]
    (notice,) = identify(tmp_path).notices
    assert notice.startswith(f"a/{name}: is ") and "was not read" in notice


@given(st.data())
def test_a_damaged_manifest_never_stops_the_run(tmp_path_factory, data):
    files = {}
    for name, text in (IN_THE_FOLDER | LISTS).items():
        start = data.draw(st.integers(0, len(text)))
        inserted = data.draw(st.sampled_from(["", "\0", "\n", '"', "[", "=", " => ", "/../"]))
        files[f"a/{name}"] = text[:start] + inserted + text[start + data.draw(st.integers(0, 9)) :]
    assert ("zlib", ZLIB_URL, "1.2.11") in listed(tmp_path_factory.mktemp("tree"), files | under("zlib", ZLIB))


def test_links_and_pipes_are_not_opened(tmp_path):
    write_files(tmp_path, under("outside", ZLIB | {"package.json": IN_THE_FOLDER["package.json"]}) | {"app/a.c": ""})
    (tmp_path / "app/zlib").symlink_to(tmp_path / "outside")
    (tmp_path / "app/package.json").symlink_to(tmp_path / "outside/package.json")
    (tmp_path / "app/loop").symlink_to("loop")
    os.mkfifo(tmp_path / "app/pom.xml")
    inventory = identify(tmp_path / "app")
    assert inventory.copies == ()
    assert inventory.notices == ("zlib: is a link that leaves the tree, and was not followed",)


@pytest.mark.parametrize(
    ("address", "upstream"),
    [
        ("git+https://me:secret@github.com/example/frames.git#main", URL),
        ("https://gitlab.com/group/sub/frames/-/tree/main", "https://gitlab.com/group/sub/frames"),
        ("https://github.com/glennrp/libpng", "https://github.com/pnggroup/libpng"),
        ("https://example.org/frames=/home/me/private", ""),
        ("https://example.org/a/../frames", ""),
        ("https://example.org/$(id)", ""),
        ("https://example.org/repos?p=frames.git", ""),
        ("file:///home/me/private", ""),
        ("--upload-pack=id", ""),
    ],
)
def test_an_address_from_the_tree_is_made_plain_or_dropped(address, upstream):
    assert upstream_of(Claim("a", "a/package.json", "", repository=address), CATALOGUE)[1] == upstream


def test_the_command_prints_each_copy_with_its_scan_and_makes_no_store(tmp_path):
    internal = '{"name": "own", "repository": "https://git.internal/own"}'
    files = under("zlib", ZLIB) | {"vendor/odd/a.c": "", "package.json": internal}
    write_files(tmp_path / "my app", files)
    done = upfix("identify", "my app", cwd=tmp_path, status=0)
    assert done.stdout.splitlines() == [
        "The tree itself: own, https://git.internal/own",
        "  package.json declares it",
        "  Not a public https address: give it to --upstream only if you trust it.",
        "",
        "vendor/odd: upstream unknown",
        "  vendor/odd is in a folder for others' code",
        "",
        f"zlib: zlib 1.2.11, {ZLIB_URL}",
        "  zlib/zlib.h defines ZLIB_VERSION",
        f"  Check: upfix scan 'my app' --upstream {ZLIB_URL}",
        "",
    ]
    assert done.stderr == "2 copies named, 1 with no known upstream.\n"
    assert list(Path(os.environ["UPFIX_HOME"]).iterdir()) == []


def test_the_json(tmp_path):
    assert upfix_json("identify", write_files(tmp_path, under("z", ZLIB)), status=0) == {
        "tree": ".",
        "copies": [
            {
                "root": "z",
                "name": "zlib",
                "upstream": ZLIB_URL,
                "release": "1.2.11",
                "evidence": [{"path": "z/zlib.h", "note": "defines ZLIB_VERSION"}],
                "packages": [],
                "cpe": "zlib:zlib",
                "purl": "pkg:github/madler/zlib@1.2.11",
                "installed": False,
                "private": False,
            }
        ],
        "notices": [],
    }


def test_the_trees_text_reaches_the_terminal_escaped(tmp_path):
    manifest = json.dumps({"name": "a\x1b[2J", "version": "1\u202e\nforged\ud800"})
    files = {"vendor/\x1b[1m\udcff/package.json": manifest, "vendor/\x1b[1m\udcff/a.js": "", "\x07/pom.xml": "<"}
    done = upfix("identify", write_files(tmp_path, files), status=0)
    assert done.stdout.startswith(r"vendor/\x1b[1m\udcff: a\x1b[2J 1\u202e forged\ud800, upstream unknown")
    assert done.stderr.startswith(r"\x07/pom.xml: is malformed")
    assert upfix_json("identify", tmp_path)["copies"][0]["name"] == "a\x1b[2J"


def test_what_is_no_folder_is_refused(tmp_path):
    assert "is not a folder" in upfix("identify", tmp_path / "none", status=2).stderr
