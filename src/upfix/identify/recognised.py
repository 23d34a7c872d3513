"""Copies that their own code gives away: by a name that only they define, by a banner, or by their folder."""

import posixpath
import re
from collections.abc import Iterator
from itertools import islice, takewhile

from upfix.code.languages import language_named, language_of
from upfix.identify.catalogue import Catalogue, Project, file_key, name_key
from upfix.identify.claims import Claim
from upfix.identify.files import LARGEST_READ, Files, is_vendor_folder, is_within, upward

SCRIPTS = (".js", ".mjs", ".cjs")
VERSION_MODULES = ("__init__.py", "__version__.py", "_version.py", "version.py", "__about__.py", "package_data.py")

_FARTHEST_SOURCE = 4
"""Folders up or down between a header and its source, as from `include/google/protobuf/stubs`."""
_MOST_MENTIONS = 200
"""Of one name in a file, that are tried."""
_LINE = 600
"""Enough for a function's head."""
_BANNER_HEAD = 2048
_BUNDLE = re.compile(r"bundle|vendor|libs|plugins|[.-](min|all)\.")
"""Files in which a banner may come anywhere."""
_LAYOUT_FOLDER = re.compile(r"(?i)src|sources?|lib\w*|include|dist|build|c|cpp|js|single_include|amalgamation")
_VERSION = r"\d{1,4}(?:\.\d{1,4}){1,3}(?:-?(?:alpha|beta|rc|pre|dev)[.\d]{0,6}|[a-z]\b)?"
_BANNER = re.compile(
    rf"""(?P<opening>/\*!?|\A\s{{0,20}}//) [\s/*!]{{0,200}}+ (?:@(?:license|preserve)\s{{1,20}}+[\s*]{{0,20}}+)?
    (?P<title>[A-Za-z][\w. -]{{0,50}}?) [ ,:-]{{1,4}} (?:v|[Vv]ersion:?[ ])? (?P<release>{_VERSION})
    (?![\w+]|\.\w|[ ](?!http)[a-z+])""",  # a plugin's "jQuery 1.7 or later" is no banner
    re.VERBOSE,
)
_TYPE_KEYWORD = re.compile(r"\b(class|struct|def|function|enum)( +[A-Z_0-9]+)? +$")
_RETURN_TYPE = re.compile(r'(\s*+(?!return\b|else\b)\w[\w*&:" \t]*)?')
_PYTHON_VERSION = re.compile(rf"""(?m)^__version__\b[^\n'"]{{0,40}}['"]({_VERSION})['"]""")


def defining_claims(files: Files, catalogue: Catalogue) -> Iterator[Claim]:
    for file_name, paths in files.by_name.items():
        candidates = catalogue.definitions.get(file_key(file_name), ())
        for name, defined in candidates:
            project = catalogue.projects[name]
            sources = {source for file in project.sources for source in files.by_name.get(file, ())}
            holders = _holders(sources)
            for path in paths:
                root = _shared_folder(path, holders, project) if project.sources else path
                if root is None or (rest := _definition(text := files.text(path), defined)) is None:
                    continue
                yield Claim(
                    _widened(root, name, files, catalogue),
                    path,
                    f"defines {defined}",
                    release=_release(text, defined, rest),
                    project=name,
                )


def banner_claims(files: Files, catalogue: Catalogue) -> Iterator[Claim]:
    scripts = (paths for name, paths in files.by_name.items() if name.endswith(SCRIPTS))
    for path in (path for paths in scripts for path in paths):
        text = files.text(path, LARGEST_READ if _BUNDLE.search(posixpath.basename(path)) else _BANNER_HEAD)
        for banner in _BANNER.finditer(text):
            title, release = banner["title"], banner["release"]
            note = f"has the banner of {title} {release}"
            known = [name for name in catalogue.named(title) if _is_in(catalogue.projects[name], {"JavaScript"})]
            if known:
                root = _widened(path, known[0], files, catalogue)
                yield Claim(root, path, note, release=release, project=known[0])
            elif banner["opening"] == "/*!":
                comment = text[banner.end() : banner.end() + _LINE].partition("*/")[0]
                pages = re.findall(r"https?://github\.com/[\w-]+/[\w.-]*\w", comment)
                if own := tuple(page for page in pages if name_key(page) == name_key(title)):
                    yield Claim(path, path, note, title, release, pages=own)


def folder_claim(root: str, files: Files, catalogue: Catalogue) -> Claim | None:
    """For a folder or file among others' code. Its name is not enough where the project's files are known."""
    languages = files.code.get(root) or {language_of(root).name}
    for name in catalogue.named(posixpath.basename(root)):
        project = catalogue.projects[name]
        has_source = any(is_within(path, root) for file in project.sources for path in files.by_name.get(file, ()))
        goes_by_name = project.language == "Python" or (project.language == "JavaScript" and not project.defines)
        is_proved = has_source if project.sources else goes_by_name
        if is_proved and _is_in(project, languages):
            return Claim(root, root, f"is named like it, and holds {project.language} code", project=name)
    return None


def python_release(root: str, files: Files) -> str:
    paths = [root] if root.endswith(".py") else [posixpath.join(root, name) for name in VERSION_MODULES]
    return next((found[1] for path in paths if (found := _PYTHON_VERSION.search(files.text(path)))), "")


def _is_in(project: Project, languages: set[str]) -> bool:
    language = language_named(project.language).name
    return language in languages or (language == "C++" and "C" in languages)  # a header counts as C


def _holders(sources: set[str]) -> dict[str, int]:
    """The folders near these files, each with how far below it the nearest one is."""
    depths: dict[str, int] = {}
    for source in sources:
        for depth, folder in enumerate(islice(upward(posixpath.dirname(source)), _FARTHEST_SOURCE + 1)):
            depths[folder] = min(depth, depths.get(folder, depth))
    return depths


def _shared_folder(path: str, holders: dict[str, int], project: Project) -> str | None:
    """The nearest folder that has both this file and one of the project's sources."""
    if project.language == "Python":
        return folder if holders.get(folder := posixpath.dirname(path)) == 0 else None
    for folder in islice(upward(posixpath.dirname(path)), _FARTHEST_SOURCE + 1):
        if folder in holders and (holders[folder] == 0 or not is_vendor_folder(folder)):
            return folder
        if is_vendor_folder(folder):  # beyond it is other code
            break
    return None


def _widened(root: str, name: str, files: Files, catalogue: Catalogue) -> str:
    """From `zlib/src` to `zlib`. A single file stays itself, unless only folders such as `dist` lie between."""
    is_file = root in files.paths
    folders = list(takewhile(lambda folder: not is_vendor_folder(folder), upward(root)))[is_file:]
    only_layout = True
    for folder in folders:
        base = posixpath.basename(folder) or files.name
        if name in catalogue.named(base) and (only_layout or (folder and not is_file)):
            parent = posixpath.dirname(folder)  # as in `libusb/libusb`
            return parent if parent in folders and name in catalogue.named(posixpath.basename(parent)) else folder
        if only_layout and not is_file and is_vendor_folder(posixpath.dirname(folder)):
            return folder
        only_layout = only_layout and _LAYOUT_FOLDER.fullmatch(base) is not None
    return root


def _definition(text: str, name: str) -> str | None:
    """What follows `name` where the text defines it, and does not just use or declare it."""
    for mention in islice(re.finditer(re.escape(name) + r"\b", text), _MOST_MENTIONS):
        before = text[max(0, mention.start() - _LINE) : mention.start()].rpartition("\n")[2]
        after = text[mention.end() : mention.end() + _LINE]
        if re.search(r"\w$", before) or before.lstrip().startswith(("//", "*", "/*")):
            continue
        is_macro = re.fullmatch(r"\s*#\s*define\s+", before)
        is_type = _TYPE_KEYWORD.search(before) and re.match(r"\s*(final\b\s*)?[{(:]", after)
        is_function = _RETURN_TYPE.fullmatch(before) and re.match(r"\s*\([^;{]*\{", after)
        if is_macro or is_type or is_function or re.match(r" *=(?!=)", after):
            return after
    return None


def _release(text: str, name: str, rest: str) -> str:
    """From a version string, or from macros for the major, minor and patch numbers."""
    if not re.search(r"(?i)ver|release|major", name):
        return ""
    if written := re.match(rf"""[ \t=(]*(?:["'][A-Za-z /]{{0,20}})?({_VERSION})""", rest):
        return written[1]
    numbers = []
    for words in (("MAJOR",), ("MINOR",), ("PATCH", "MICRO", "RELEASE", "PATCHLEVEL", "REVISION", "TEENY")):
        values = (_definition(text, name.replace("MAJOR", word)) or "" for word in words if "MAJOR" in name)
        numbers += [found[1] for value in values if (found := re.match(r'[ \t=("]*(\d{1,4})\b', value))][:1]
    return ".".join(numbers) if len(numbers) > 1 else ""
