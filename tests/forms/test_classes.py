"""Compiled classes are judged by the release that their jar declares."""

import pytest
from library import Upstream, edit
from packing import zipped
from support import write_files

from upfix.api.collect import collect
from upfix.api.fix import fix
from upfix.api.identify import identify
from upfix.api.scan import scan
from upfix.store.database import open_store

URL = "https://git.example.org/acme/frames"
PATH = "core/src/main/java/org/frames/Unpacker.java"
JAVA = """\
package org.frames;
class Unpacker {
    File extract(String name, byte[] data) {
        File target = destination.resolve(name).toFile();
        target.getParentFile().mkdirs();
        Files.write(target.toPath(), data);
        return target;
    }
}
"""
CLASS = b"\xca\xfe\xba\xbe\0\0\0\x3d\1\0\7resolve\1\0\6toFile\1\0\15getParentFile\1\0\6mkdirs\1\0\5write\1\0\6toPath"


@pytest.fixture
def frames(tmp_path):
    """CVE-2099-1000 is fixed in 1.1, and CVE-2099-2000, which is in another module, in 1.2."""
    server, server_path = JAVA.replace("Unpacker", "Server"), "net/src/main/java/org/frames/Server.java"
    upstream = Upstream(tmp_path, {PATH: JAVA, server_path: server})
    upstream.git("tag", "frames-1.0")
    upstream.commit("Fix CVE-2099-1000", {PATH: edit(JAVA, "resolve(name)", "resolve(checked(name))")})
    upstream.git("tag", "frames-1.1")
    upstream.commit("Fix CVE-2099-2000", {server_path: edit(server, ", data)", ", limited(data))")})
    upstream.git("tag", "frames-1.2")
    collect([], upstreams=[f"{URL}={upstream.path}"])
    return upstream


def jar(maven=(), manifest="", package="org/frames"):
    files = {f"{package}/Unpacker.class": CLASS, "META-INF/MANIFEST.MF": f"Manifest-Version: 1.0\r\n{manifest}\r\n"}
    for name, version in dict(maven).items():
        files[f"META-INF/maven/org/{name}/pom.properties"] = f"#Maven\nversion={version}\nartifactId={name}\n"
    return zipped(files)


def test_the_declared_release_decides(frames):
    files = {
        "old.jar": jar({"frames": "1.0"}),
        "new.jar": jar({"frames": "1.1.0.Final"}),
        "frames-x.jar": jar(manifest="Implementation-Title: Fra\r\n mes\r\nImplementation-Version: 1.1\r\n"),
        "app.war": zipped({"WEB-INF/lib/frames-1.0.jar": jar(manifest="Bundle-Version: 1.0.0\r\n")}),
        "shaded.jar": jar({"app": "1.2", "frames": "1.0"}, "Implementation-Version: 1.2\r\n", "app/shaded"),
        "namesake.jar": zipped({"com/acme/Unpacker.class": CLASS[:15]}),
    }
    report = scan(write_files(frames.tree, files))
    assert {f.root: f.status for f in report.findings if f.id == "CVE-2099-1000"} == {
        "old.jar": "missing",
        "new.jar": "fixed",
        "frames-x.jar": "fixed",
        "app.war/WEB-INF/lib/frames-1.0.jar": "missing",
        "shaded.jar": "missing",
    }
    assert {f.status for f in report.findings if f.id == "CVE-2099-2000"} == {"absent"}
    assert ({(f.basis, f.form) for f in report.findings}, report.unread) == ({("release", "compiled")}, [])


def test_with_no_release_of_upstreams_it_is_unknown(frames):
    files = {
        "app.jar": jar({"app": "1.2"}, "Implementation-Title: app\r\nImplementation-Version: 1.2\r\n"),
        "later.jar": jar({"frames": "7.0"}),
        "classes/Unpacker.class": CLASS,
    }
    report = scan(write_files(frames.tree, files))
    assert {finding.status for finding in report.findings} == {"unknown"}
    assert {file.path: file.reason.partition(", and ")[2] for file in report.unread} == {
        "app.jar": "declares no release of it: scan their source",
        "classes/Unpacker.class": "declares no release of it: scan their source",
        "later.jar": "its release 7.0 matches no tag: scan their source",
    }


def test_fix_says_which_release_to_take(frames):
    tree = write_files(frames.tree, {"a.jar": (content := jar({"frames": "1.0"}))})
    (refusal,) = fix(tree, write=True).port.refusals
    assert refusal.reason.startswith("the code is compiled: replace the classes with a build of frames-1.1")
    assert (tree / "a.jar").read_bytes() == content


def test_identify_names_a_jar_by_its_manifest(tmp_path):
    entry = f'[frames]\nurl = "{URL}"\nlanguage = "Java"\npackages = ["Maven:org.frames:frames"]\n'
    catalogue = write_files(tmp_path, {"mine.toml": entry})
    files = {name: jar(manifest="Implementation-Version: 1.0\r\n") for name in ("frames-1.0.jar", "own.jar")}
    (copy,) = identify(write_files(tmp_path / "app", files), catalogues=[catalogue / "mine.toml"]).copies
    assert (copy.root, copy.upstream, copy.release) == ("frames-1.0.jar", URL, "1.0")


def test_a_compiled_file_counts_where_its_source_cannot_be_had(tmp_path):
    upstream = Upstream(tmp_path, JAVA, path="Unpacker.java")
    upstream.commit("Fix CVE-2099-1000", upstream.files(edit(JAVA, "resolve(name)", "resolve(checked(name))")))
    collect([], upstreams=[str(upstream.path)])
    tree = write_files(upstream.tree, {"Unpacker.class": CLASS[:8]})
    assert scan(tree).unread == []
    with open_store() as store:
        store.sql.execute("DELETE FROM contents")
    assert [file.path for file in scan(tree).unread] == ["Unpacker.class"]
