"""Generated lists: packages as their managers leave them, and advisories as distributions keep them."""

import json
import zipfile
from collections.abc import Sequence
from pathlib import Path

import xlsxwriter


def write_packages(folder: Path, names: Sequence[str]) -> None:
    """The same packages as the trees `wheels`, `jars` and `sbom`, and as the catalogue `own.toml`."""
    components = [{"name": name, "purl": f"pkg:github/acme/{name}@1.0"} for name in names]
    entries = (
        f'[{name}]\nurl = "https://example.org/{name}"\nlanguage = "C"\ndefines = ["{name}.h:VERSION"]\n'
        for name in names
    )
    files = {"sbom/bom.json": json.dumps({"components": components}), "own.toml": "".join(entries)}
    (folder / "jars/lib").mkdir(parents=True)
    for name in names:
        modules = [f"{name}/part{number}.py" for number in range(10)]
        info = f"wheels/site-packages/{name}-1.0.dist-info"
        files |= {f"wheels/site-packages/{module}": "" for module in modules}
        files[f"{info}/METADATA"] = f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n"
        files[f"{info}/RECORD"] = "".join(f"{module},,\n" for module in modules)
        files[f"sbom/vendor/{name}/{name}.c"] = ""
        with zipfile.ZipFile(folder / f"jars/lib/{name}.jar", "w") as jar:
            jar.writestr(f"META-INF/maven/acme/{name}/pom.properties", f"groupId=acme\nartifactId={name}\nversion=1.0")
            for number in range(100):
                jar.writestr(f"acme/{name}/Part{number}.class", b"\xca\xfe\xba\xbe" + bytes(1000))
    _write(folder, files)


def write_trackers(folder: Path, count: int) -> None:
    """The same advisories, each with one commit, as `debian/list`, the folder `ubuntu` and `list.xlsx`."""
    links = {f"CVE-2030-{10_000 + n}": f"https://example.org/acme/{n % 500}/commit/{n + 1:a>40}" for n in range(count)}
    entries = (f"{name} (A flaw)\n\t- acme 1.0-1\n\tNOTE: Fixed by: {link}\n" for name, link in links.items())
    files = {
        f"ubuntu/active/{name}": f"Candidate: {name}\nDescription:\n A flaw\n\nPatches_acme:\n upstream: {link}\n"
        for name, link in links.items()
    }
    _write(folder, files | {"debian/list": "".join(entries)})
    with xlsxwriter.Workbook(folder / "list.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        for number, row in enumerate([("CVE", "Fix"), *links.items()]):
            sheet.write_row(number, 0, row)


def _write(folder: Path, files: dict[str, str]) -> None:
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
