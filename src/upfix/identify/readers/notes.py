"""The notes that projects and distributions keep on where a folder came from."""

import re
from collections.abc import Iterator

from upfix.identify.claims import Claim
from upfix.identify.readers.documents import about_folder, fields_of, first_match, load_yaml, product_in_cpe, text_at
from upfix.manifests import submodules

_URL = re.compile(r"(?:https?|git)://[^\s\"'<>,()\\]+")
_NEXT_DEPENDENCY = re.compile(r"(?m)^-{20} DEPENDENCY DIVIDER -{20}$")


def gitmodules(path: str, text: str) -> Iterator[Claim]:
    for root, url in submodules(path, text):
        yield Claim(root, path, "has it as a submodule", repository=url)


def android_metadata(path: str, text: str) -> Iterator[Claim]:
    if re.search(r"(?m)^[ \t]*+third_party[ \t:]*+\{", text):
        yield about_folder(
            path,
            name=first_match(r'\bname: *"([^"\n]*)', text),
            release=first_match(r'\bversion: *"([^"\n]*)', text),
            repository=first_match(r'(?i)\btype: *"?git"?\s+value: *"([^"\n]*)', text),
            pages=tuple(re.findall(r'\b(?:value|homepage): *"([^"\n]*)', text)),
        )


def chromium(path: str, text: str) -> Iterator[Claim]:
    for dependency in _NEXT_DEPENDENCY.split(text):
        fields = fields_of(dependency.partition("\nDescription:")[0])
        release = fields.get("version", "")
        yield about_folder(
            path,
            name=fields.get("short name") or fields.get("name", ""),
            release="" if release.lower() in ("0", "n/a", "unknown") else release,
            pages=tuple(_URL.findall(fields.get("url", ""))),
            cpe=product_in_cpe(fields.get("cpeprefix", "")),
        )


def mozilla(path: str, text: str) -> Iterator[Claim]:
    document = load_yaml(text)
    yield about_folder(
        path,
        name=text_at(document, "origin", "name"),
        release=text_at(document, "origin", "release").partition(" (")[0].removeprefix("version "),
        repository=text_at(document, "vendoring", "url"),
        pages=(text_at(document, "origin", "url"),),
    )


def debian_upstream(path: str, text: str) -> Iterator[Claim]:
    if path.endswith(("debian/upstream", "debian/upstream/metadata")):
        document, root = load_yaml(text), path.rpartition("debian/upstream")[0].rstrip("/")
        pages = (text_at(document, "Repository-Browse"), text_at(document, "Bug-Database"))
        yield Claim(root, path, "declares it", repository=text_at(document, "Repository"), pages=pages)


def debian_watch(path: str, text: str) -> Iterator[Claim]:
    if path.endswith("debian/watch"):
        fields = fields_of(text := re.sub(r"(?m)^[ \t]*+#.*", "", text))
        pages = [url.replace("//api.github.com/repos/", "//github.com/") for url in _URL.findall(text)]
        if fields.get("template", "").lower() == "github":  # of the format's version 5
            pages.append(f"https://github.com/{fields.get('owner', '')}/{fields.get('project', '')}")
        yield Claim(path.removesuffix("debian/watch").rstrip("/"), path, "watches it", pages=tuple(pages))
