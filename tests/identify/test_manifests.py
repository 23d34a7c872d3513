"""Manifests in the forms that their own tools accept, and what package managers leave in a tree."""

import json

import pytest
from packing import zipped
from support import write_files

from upfix.api.identify import identify
from upfix.manifests import package_name, submodules

URL = "https://github.com/example/frames"


def found(tree, files, *fields):
    return [tuple(getattr(copy, field) for field in fields) for copy in identify(write_files(tree, files)).copies]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("Cargo.toml", '\ufeff[package] # ours\n  "name" = "frames"\n'),
        ("pyproject.toml", '[project]\ndynamic = ["version"]\n[tool]\npoetry.name = "frames"\n'),
        ("package.json", '{"version": "1", "author": {"name": "me"}, "name": "frames"}'),
        ("package.json", '{\n  "author": {\n    "name": "me"\n  },\n  "name": "frames"\n}'),
        ("setup.cfg", "[metadata]\r\nname: frames\r\n"),
        ("go.mod", "// Deprecated.\nmodule (\n\tframes\n)\n"),
        ("a.gemspec", 'Gem::Specification.new "frames", "1.2" do |s|\n'),
        ("a.gemspec", "s.name = %q{frames}\n"),
    ],
)
def test_a_packages_name(name, text):
    assert package_name(name, text) == "frames"


@pytest.mark.parametrize(
    "address",
    ["git+ssh://git@github.com:example/frames.git", "github.com/example/frames", "git@github.com/example/frames.git"],
)
def test_the_addresses_that_npm_packages_give(tmp_path, address):
    assert found(tmp_path, {"package.json": json.dumps({"repository": {"url": address}})}, "upstream") == [(URL,)]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("Cargo.toml", f'[package]\nname = "frames"\nrepository = "{URL}"\npublish = []\n'),
        ("Cargo.toml", f'[package]\nname = "frames"\nrepository = "{URL}"\npublish = ["company"]\n'),
        ("package.json", json.dumps({"name": "frames", "repository": URL, "private": "true"})),
    ],
)
def test_a_package_that_is_not_for_the_public_registry_is_private(tmp_path, name, text):
    assert found(tmp_path, {name: text}, "private", "packages") == [(True, ())]


def test_a_name_that_is_no_text_is_no_package_to_ask_about(tmp_path):
    manifest = json.dumps({"name": "a\ud800", "version": "1.2.0"})
    files = {"node_modules/a/package.json": manifest, "node_modules/a/a.js": ""}
    assert found(tmp_path, files, "packages", "installed") == [((), False)]


def test_gitmodules_are_read_as_git_reads_them():
    text = f'[Submodule "a"]\n\tURL = {URL} # ours\n#[submodule "b"]\n\tPath = "lib/a;b"/ ; moved\n'
    assert list(submodules(".gitmodules", text)) == [("lib/a;b", URL)]


def test_a_go_module_that_a_fork_or_a_folder_replaces_is_still_a_copy_of_it(tmp_path):
    lines = {
        "golang.org/x/net": "v0.30.0 => github.com/me/net v0.0.1",
        "golang.org/x/text": "v0.30.0 => ../text",
        "golang.org/x/sys": "v0.0.0 => golang.org/x/sys v0.3.0",
        "vanity.example/a": "v1.0.0 => github.com/me/a v1.0.1",
    }
    files = {f"vendor/{module}/a.go": "package a\n" for module in lines}
    files["vendor/modules.txt"] = "".join(f"# {module} {rest}\n" for module, rest in lines.items())
    assert [(packages[0], *rest) for packages, *rest in found(tmp_path, files, "packages", "release", "installed")] == [
        ("Go:golang.org/x/net", None, False),
        ("Go:github.com/me/net", "v0.0.1", True),
        ("Go:golang.org/x/sys", "v0.3.0", True),
        ("Go:golang.org/x/text", None, False),
        ("Go:vanity.example/a", None, False),
        ("Go:github.com/me/a", "v1.0.1", True),
    ]


def wheel(name, release, *paths, page=URL):
    info = f"site-packages/{name}-{release}.dist-info"
    return dict.fromkeys((f"site-packages/{path}" for path in paths), "") | {
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {release}\nHome-page: {page}\n",
        f"{info}/RECORD": "".join(f"{path},sha256=a,0\r\n" for path in (*paths, "../../bin/run.py")),
    }


def test_each_wheel_of_a_namespace_is_a_copy_of_its_own(tmp_path):
    files = wheel("sky-core", "1.0", "sky/core/__init__.py", "sky/core/a/b.py")
    files |= wheel("sky-keys", "2.0", "sky/keys/a.py", "sky/keys/more/b.py")
    files |= wheel("sky-api", "3.0", "sky/a/__init__.py", "sky/b/__init__.py")
    assert found(tmp_path, files, "root", "purl", "installed") == [
        ("site-packages/sky", "pkg:pypi/sky-api@3.0", True),
        ("site-packages/sky/core", "pkg:pypi/sky-core@1.0", True),
        ("site-packages/sky/keys", "pkg:pypi/sky-keys@2.0", True),
    ]


def test_no_wheel_hides_behind_another_in_the_same_folder(tmp_path):
    files = wheel("sky-a", "1.0", "sky/a.py") | wheel("sky-b", "2.0", "sky/b.py")
    files |= wheel("sky-c", "3.0", "sky/c.py", page="")
    assert found(tmp_path, files, "packages", "installed") == [
        (("PyPI:sky-c",), True),
        (("PyPI:sky-a", "PyPI:sky-b"), False),
    ]


def test_composer_says_where_it_put_a_package(tmp_path):
    package = {"name": "example/frames", "version": "v1.2.0", "install-path": "../../web/modules/frames"}
    listing = json.dumps({"packages": [package | {"description": "a" * (1 << 20)}]})
    files = {"vendor/composer/installed.json": listing, "web/modules/frames/a.php": ""}
    assert found(tmp_path, files, "root", "purl", "installed") == [
        ("web/modules/frames", "pkg:composer/example/frames@v1.2.0", True)
    ]


def test_bundlers_gems_are_named_by_their_specifications(tmp_path):
    top = "vendor/bundle/ruby/3.1.0"
    files = {f"{top}/gems/frames-1.2/lib/a.rb": "", f"{top}/gems/frames-1.2/frames.gemspec": 's.name = "frames"\n'}
    files[f"{top}/specifications/frames-1.2.gemspec"] = 's.name = "frames".freeze\ns.version = "1.2".freeze\n'
    assert found(tmp_path, files, "root", "purl", "installed") == [
        (f"{top}/gems/frames-1.2", "pkg:gem/frames@1.2", True)
    ]


POM = "<project><groupId>${group}</groupId><artifactId>frames</artifactId><version>${revision}</version>%s</project>"
PROPERTIES = "#Created by Maven\r\ngroupId=org.frames\r\nartifactId=frames\r\nversion=1.2\r\n"
PURL = "pkg:maven/org.frames/frames@1.2"


@pytest.mark.parametrize(
    ("members", "expected"),
    [
        ({"pom.xml": POM % f"<url>{URL}</url>", "pom.properties": PROPERTIES}, (URL, PURL, True)),
        ({"pom.xml": POM % "<name>&oslash;</name>", "pom.properties": PROPERTIES}, (None, PURL, True)),
        ({"pom.xml": POM % "<name>&oslash;</name>"}, (None, None, False)),
        ({"pom.xml": POM % ""}, (None, None, False)),
    ],
)
def test_a_jar_is_listed_whatever_is_left_of_its_pom(tmp_path, members, expected):
    members = {f"META-INF/maven/org.frames/frames/{name}": text.encode() for name, text in members.items()}
    files = {"lib/a.jar": zipped(members | {"A.class": b""})}
    assert found(tmp_path, files, "upstream", "purl", "installed") == [expected]


def test_a_chromium_note_may_list_several_projects(tmp_path):
    note = f"\n{'-' * 20} DEPENDENCY DIVIDER {'-' * 20}\n".join(
        f"Name: a\nURL: {URL}{end}\nVersion: 1\n\nDescription:\nOurs.\n" for end in ("", "2")
    )
    assert found(tmp_path, {"a/README.pdfium": note, "a/a.c": ""}, "upstream") == [(URL,), (f"{URL}2",)]


MAVEN = {"type": "maven", "maven": {"groupId": "org.frames", "artifactId": "frames", "version": "1.2"}}
GEM = {"type": "rubygems", "rubygems": {"name": "frames", "version": "1.2"}}
PLACED = {"name": "frames", "versionInfo": "NOASSERTION", "packageFileName": "./vendor/frames"}


@pytest.mark.parametrize(
    ("name", "document", "purl"),
    [
        ("cgmanifest.json", {"registrations": [{"component": MAVEN}]}, PURL),
        ("cgmanifest.json", {"registrations": [{"component": GEM}]}, "pkg:gem/frames@1.2"),
        ("a.spdx.json", {"packages": [PLACED | {"externalRefs": [{"referenceLocator": f"{PURL}?type=jar"}]}]}, PURL),
        (
            "a.spdx.json",
            {
                "packages": [
                    PLACED | {"externalRefs": [{"referenceLocator": f"pkg:generic/a?vcs_url=git%2B{URL}%40v1"}]}
                ]
            },
            "pkg:github/example/frames",
        ),
    ],
)
def test_the_package_that_a_bill_of_materials_names(tmp_path, name, document, purl):
    assert found(tmp_path, {name: json.dumps(document), "vendor/frames/a.c": ""}, "purl") == [(purl,)]
