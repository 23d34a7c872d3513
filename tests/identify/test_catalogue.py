"""The shipped catalogue's shape, and what users add to it."""

import re
from collections import Counter

import pytest
from manual import fenced
from support import upfix, upfix_json, write_files

from upfix.advisories.packages import package_key
from upfix.git.urls import is_public_name, refusal, upstream_name
from upfix.identify.catalogue import Catalogue, Project

PROJECTS = Catalogue().projects


def repeated(values):
    return [value for value, times in Counter(values).items() if times > 1]


def test_it_has_hundreds_of_projects_with_public_addresses():
    assert len(PROJECTS) >= 400
    urls = [url for project in PROJECTS.values() for url in (project.url, *project.mirrors)]
    assert [url for url in urls if refusal(url) or not is_public_name(url.split("/")[2])] == []
    assert repeated(map(upstream_name, urls)) == []


def test_no_two_projects_share_a_package_a_cpe_or_their_signs():
    projects = PROJECTS.values()
    assert repeated(package_key(*name.split(":", 1)) for project in projects for name in project.packages) == []
    assert repeated(project.cpe for project in projects if project.cpe) == []
    assert repeated((name, project.sources) for project in projects for name in project.defines) == []


def test_each_project_can_be_recognised_and_holds_only_names():
    for name, project in PROJECTS.items():
        assert project.defines or project.packages, name
        assert re.fullmatch(r"([^:\s]+:[^:\s]+)?", project.cpe), name
        assert all(re.fullmatch(r"[\w.+-]+:[\w.$]+", definition) for definition in project.defines), name
        assert all(re.fullmatch(r"[\w.+-]+", source) for source in project.sources), name


def test_a_user_adds_a_project_and_replaces_another(tmp_path):
    own = """
        [tlv]
        url = "https://git.example.org/tlv"
        language = "C"
        defines = ["tlv.h:TLV_VERSION"]
        [zlib]
        url = "https://git.example.org/zlib"
        language = "C"
        defines = ["zlib.h:ZLIB_VERSION"]
    """
    files = {"app/tlv.h": '#define TLV_VERSION "1.4"\n', "app/zlib.h": '#define ZLIB_VERSION "1.3"\n', "own.toml": own}
    write_files(tmp_path, files)
    copies = upfix_json("identify", tmp_path / "app", "--catalogue", tmp_path / "own.toml")["copies"]
    assert [(copy["root"], copy["upstream"], copy["release"]) for copy in copies] == [
        ("tlv.h", "https://git.example.org/tlv", "1.4"),
        ("zlib.h", "https://git.example.org/zlib", "1.3"),
    ]


def test_the_references_example_is_valid_and_has_every_key(tmp_path):
    (text,) = fenced("reference.md", "toml")
    write_files(tmp_path, {"own.toml": text})
    assert Catalogue([tmp_path / "own.toml"]).named("libtlv-1.0") == ["tinytlv"]
    assert set(re.findall(r"(?m)^\w+", text)) == set(Project.__struct_fields__)


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ('url = "tlv"\nlanguage = "C"', "addresses of repositories"),
        ('url = "https://example.org/tlv"\nlanguage = "Sea"', "Sea is not a language"),
        ('url = "https://example.org/tlv"\nlanguage = "C"\ndefines = ["TLV"]', "FILE:NAME"),
        ('url = "https://example.org/tlv"\nlanguage = "C"\npackages = ["tlv"]', "ECOSYSTEM:NAME"),
        ('url = "https://example.org/tlv"\nlanguage = "C"\nmirror = []', "unknown field `mirror`"),
        ("url =", "line 2"),
    ],
)
def test_a_wrong_entry_is_refused_with_its_cause(tmp_path, entry, cause):
    write_files(tmp_path, {"own.toml": f"[tlv]\n{entry}\n"})
    error = upfix("identify", tmp_path, "--catalogue", tmp_path / "own.toml", status=2).stderr
    assert "own.toml" in error and cause in error
