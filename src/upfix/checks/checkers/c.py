"""C and C++, by `gcc -fsyntax-only` or clang's."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache, partial

from upfix.checks.change import Snapshot, TreeChange, nearest_first
from upfix.checks.checkers.c_arms import MARK, Arm, changed_arms, marked_lines, with_marks, without_marks
from upfix.checks.checkers.c_flags import flags_of
from upfix.checks.checkers.c_headers import STAND_INS, Headers, includes
from upfix.checks.checkers.c_settings import is_conditional, judged_error, settings_files
from upfix.checks.interface import Diagnosis, Diagnostic, Job, as_argument, as_path, require_explained
from upfix.checks.workbench import NotRunError
from upfix.code.languages import language_of
from upfix.code.paths import is_ancillary

_SOURCES = (".c", ".cc", ".cpp", ".cxx", ".c++", ".C")
_LINE = re.compile(r"^(\S[^\n]*?):(\d+):(?:\d+:)? (fatal error|error|warning): (.*)", re.MULTILINE)
_WRONG_PORT = re.compile(
    r"\[-W(implicit-function-declaration|implicit-int|int-conversion|incompatible-(function-)?pointer-types"
    r"|return-type|return-mismatch|macro-redefined)\]|\" redefined$"
)
_CERTAIN = re.compile(r"label .* used but not defined|undeclared label|duplicate label|macro .* (requires|passed) \d")
_CERTAIN_IN_C = re.compile(r"too (few|many) arguments|has no member named|no member named|with no linkage")
"""C++ drops a declaration whose type is unknown, and then gives these too."""
_UNDECLARED = re.compile(
    r"undeclared|not declared|implicit declaration|unknown type|no member|name a type|been declared"
)
_UNDECLARED_MACRO = re.compile(r"^'[A-Z][A-Z0-9_]*' undeclared|undeclared identifier '[A-Z][A-Z0-9_]*'")
_NO_PRECOMPILED_HEADER = ("-include", "/dev/null")
"""Only the first header can be one. It is an image of the compiler's memory, so a tree's could run code."""
_UNSET = "it had to do without the build's settings"
_MOST_NAMES = 20
"""With more undeclared names than this, the compiler plainly lacks the build's settings."""


def diagnose(job: Job) -> Diagnosis:
    """First with the macros on that the changed code is under. Their `#else` or an `#error` needs a second run."""
    first = _Compilation(job, turns_on=True)
    runs = [first]
    edited, after = first, job.change.after
    if job.tree is not after and first.path in after:  # both sides get the same runs
        edited = _Compilation(replace(job, tree=after), turns_on=True)
    if edited.wanted_macros and (edited.skipped or edited.has_new_error_directive):
        runs.append(_Compilation(job, turns_on=False))
    diagnoses = [run.diagnosis() for run in runs]
    skipped = set.intersection(*(run.skipped for run in runs))
    return Diagnosis(
        [found for diagnosis in diagnoses for found in diagnosis.diagnostics],
        [name for diagnosis in diagnoses for name in diagnosis.lacking],
        {first.path: _why_skipped(job.change, first.path, min(skipped))} if skipped else {},
    )


class _Compilation:
    def __init__(self, job: Job, *, turns_on: bool) -> None:
        self.job, change = job, job.change
        (self.path,) = job.paths
        source = _source_for(change, self.path)
        self.is_cpp = _is_cpp(change.after, source)
        self.source = source if source in job.tree else self.path
        if posixpath.basename(self.source).startswith("@"):  # the driver passes the bare name on, even given `./`
            raise NotRunError(f"it would take the name of {self.source} for a file of options")
        language = "c++" if self.is_cpp else "c"
        self.flags = flags = flags_of(job.tree, self.source, is_cpp=self.is_cpp)
        self.headers = headers = Headers(job.tree, self.source, flags, _system_folders(job, language))
        edited = (file for file in headers.files if file in change.edits and file in change.after)
        self.arms = {file: changed_arms(change, file) for file in edited}
        self.marks = self.arms if job.tree is change.after else {}
        wanted = (name for arms in self.arms.values() for arm in arms for name in arm.macros)
        self.wanted_macros = _undecided(wanted, headers) if turns_on and not flags.is_known else []
        self.guesses = macros = [] if flags.is_known else [*_system_macros(headers), *self.wanted_macros]
        # A generated file gives the lines of its source, which may be edited while it is not.
        files = {file: re.sub(rb"(?m)^#\s*line\b.*", b"", content) for file, content in headers.files.items()}
        self.succeeded, self.output = job.run(
            [
                *("-fsyntax-only", "-H", "-Wreturn-type", "-fdiagnostics-color=never", *_unlimited_errors(job)),
                *_NO_PRECOMPILED_HEADER,
                *(*flags.options, *(f"-D{name}" for name in macros), *headers.options, f"-I{STAND_INS}"),
                *(f"-isystem{folder}" for folder in flags.folders if folder.startswith("/")),
                *(word for file in flags.forced if file in job.tree for word in ("-include", as_argument(file))),
                *("-x", language, as_argument(self.source)),
            ],
            files | {file: with_marks(files[file], arms) for file, arms in self.marks.items()},
        )

    @property
    def skipped(self) -> set[int]:
        """The lines of the changed arms that the compiler did not reach; 0 for the whole file."""
        if self.path not in self.job.change.edits:
            return set()
        messages = (text for file, _, _, text in _LINE.findall(self.output) if as_path(file) == self.path)
        reached = {int(line) for text in messages for line in re.findall(rf"{MARK} (\d+)", text)}
        return set(marked_lines(self.marks[self.path]) if self.path in self.marks else [0]) - reached

    @property
    def has_new_error_directive(self) -> bool:
        change = self.job.change
        return any(
            change.is_new_line(file, line) for file in self.arms for line in _error_lines(change.after.read(file))
        )

    def _diagnostics(self) -> Iterator[Diagnostic]:
        for printed, number, severity, text in _LINE.findall(self.output):
            path = as_path(printed)
            if severity == "fatal error":
                raise NotRunError(f"it stopped at {path}: {text}")
            if severity != "error" and not _WRONG_PORT.search(text):
                continue
            line = without_marks(int(number), self.marks.get(path, []))
            message = re.sub(r"; did you mean .*?\?", "", re.sub("[\u2018\u2019]", "'", text))
            # clang prints the directive's text alone.
            if message.startswith("#error") or line in _error_lines(self.headers.files.get(path, b"")):
                message = f"#error {message.removeprefix('#error ')}"
                yield Diagnostic(path, line, message, doubt="the build's settings are not known", is_warning=True)
                continue
            certain = bool(_CERTAIN.search(message) or (not self.is_cpp and _CERTAIN_IN_C.search(message)))
            is_warning = severity == "warning" and not _UNDECLARED.search(message)
            yield Diagnostic(path, line, message, certain, is_warning=is_warning)

    def diagnosis(self) -> Diagnosis:
        job, headers = self.job, self.headers
        found = list(self._diagnostics())
        require_explained(self.succeeded, self.output, found)
        if self.wanted_macros:  # they may be the very ones that must be off
            found = [item for item in found if not item.message.startswith("#error")]
        # The code may define for itself a macro that was turned on here.
        guesses = tuple(f"{quote}{name}{quote} " for name in self.guesses for quote in "\"'")
        found = [item for item in found if not (item.message.startswith(guesses) and "redefined" in item.message)]
        found = [_with_doubt(job, item, self.source, headers) for item in found]
        included = {as_path(file) for file in re.findall(r"(?m)^\.+ (.+)", self.output)}
        lacking = [name for file, name in headers.missing.items() if file in included]
        # A new file, or a header on its own, may be for another system or includer.
        if not lacking and self.source in job.change.before and self.source.endswith(_SOURCES):
            judge = partial(judged_error, job, headers=headers, compiled={self.source, *included})
            found = [judge(item) if item.message.startswith("#error") else item for item in found]
        lost = list(_lost_headers(job, lacking, headers))
        is_configured = self.flags.is_known and all(file in job.tree for file in included & headers.files.keys())
        if not (lacking or is_configured):
            arms = self.arms.get(self.path, [])
            if not self.is_cpp:  # C++ drops a constant whose value is unknown
                found = _with_unset_values_excused(job, found, headers, arms)
            if _needs_settings(job, [item for item in found if item.doubt != _UNSET], headers, arms):
                lacking.append("the build's settings")
        return Diagnosis([*lost, *found], lacking)


def _source_for(change: TreeChange, path: str) -> str:
    """The file to compile: one that includes `path`, if need be by way of other headers, or else itself."""
    tree, headers = change.after, [path]
    if path.endswith(_SOURCES):
        candidates = [file for file in tree.beside(path) if file.endswith(_SOURCES)]
    else:
        code = (file for file in tree.paths if language_of(file).name in ("C", "C++") and not is_ancillary(file))
        candidates = sorted(nearest_first(code, path), key=lambda file: file not in change.edits)
    for header in headers:
        for file in tree.mentioning([posixpath.basename(header)], candidates):
            names = (re.sub(r"^(\.\.?/)+", "", name) for _, name in includes(tree.read(file)))
            if file not in headers and any(f"/{header}".endswith(f"/{name}") for name in names):
                if file.endswith(_SOURCES):
                    return file
                headers.append(file)
    return path


def _is_cpp(tree: Snapshot, source: str) -> bool:
    if source.endswith(".h"):
        return re.search(rb"(?m)^\s*(namespace|class|template)\b", tree.read(source)) is not None
    return not source.endswith(".c")


def _system_folders(job: Job, language: str) -> list[str]:
    succeeded, output = job.run(["-E", "-v", "-x", language, "/dev/null"])
    if not succeeded:
        raise NotRunError(f"it cannot compile {language.upper()} here")
    return output.partition("<...>")[2].partition("End of search list")[0].split()[3:]


def _unlimited_errors(job: Job) -> list[str]:
    return ["-ferror-limit=0"] if "clang" in job.run(["--version"])[1] else []


def _system_macros(headers: Headers) -> list[str]:
    """What a configure script would find of the system's headers."""
    found = ("HAVE_" + re.sub(r"\W", "_", name).upper() for name in headers.available)
    return ["_GNU_SOURCE", *_undecided([*found, "HAVE_CONFIG_H"], headers)]


def _undecided(macros: Iterable[str], headers: Headers) -> list[str]:
    """Those that the files use, and give no default."""
    text = b"\n".join(headers.files.values()).decode(errors="replace")
    has_default = set(re.findall(r"(?:ifndef\s|!\s*defined)[\s(]*(\w+)[\s)]*#\s*define\s+\1\b", text))
    return sorted(name for name in set(macros) - has_default if name in text)


@lru_cache(maxsize=64)
def _error_lines(content: bytes) -> set[int]:
    return {content.count(b"\n", 0, found.end()) + 1 for found in re.finditer(rb"(?m)^[ \t]*#[ \t]*error\b", content)}


def _undeclared_name(found: Diagnostic) -> str:
    member = re.search(r"member named '(\w+)'", found.message)
    name = member or (re.search(r"'(\w+)'", found.message) if _UNDECLARED.search(found.message) else None)
    return name[1] if name else ""


def _with_doubt(job: Job, found: Diagnostic, source: str, headers: Headers) -> Diagnostic:
    if found.path not in (source, *job.paths, *job.change.edits):
        return replace(found, doubt="that header may need the build's settings")
    if found.certain and "member named" in found.message:
        # A macro or a missing type may have hidden the member, or an `#if` may have.
        name = _undeclared_name(found).encode()
        others = (content for file, content in headers.files.items() if file != found.path)
        is_named = any(re.search(rb"\b%b\b" % name, content) for content in others)
        return replace(found, certain=not (is_named or is_conditional(name, headers)))
    return found


def _with_unset_values_excused(
    job: Job, found: list[Diagnostic], headers: Headers, arms: list[Arm]
) -> list[Diagnostic]:
    """A value that the build would set, such as its version, spoils its own expression and no other code.

    A type looks the same, but causes more errors on its line.
    """
    errors_at = Counter((item.path, item.line) for item in found)

    def is_unset(item: Diagnostic) -> bool:
        is_value = _UNDECLARED_MACRO.search(item.message) and errors_at[item.path, item.line] == 1
        return bool(is_value) and _needs_settings(job, [item], headers, arms)

    if len(errors_at) > _MOST_NAMES:
        return found
    return [replace(item, doubt=_UNSET, is_warning=True) if is_unset(item) else item for item in found]


def _needs_settings(job: Job, found: list[Diagnostic], headers: Headers, arms: list[Arm]) -> bool:
    """Is there an undeclared name that the build may define, or turn on?"""
    names = {_undeclared_name(item) for item in found} - {""}
    if not names:
        return False
    if len(names) > _MOST_NAMES or any(macro.startswith("HAVE_") for arm in arms for macro in arm.macros):
        return True
    settings = settings_files(job.tree)
    macros = [word for name in names if name.isupper() for word in (name, f"D{name}")]
    # An empty stand-in may be for a header that is made in some way that the tree does not show.
    if macros and b"" in headers.files.values() and (not settings or any(map(job.change.before.mentions, macros))):
        return True
    return any(job.tree.mentioning(macros, settings)) or any(is_conditional(name.encode(), headers) for name in names)


def _lost_headers(job: Job, missing: list[str], headers: Headers) -> Iterator[Diagnostic]:
    """Those that are neither generated nor a dependency's: the edits delete them, or nothing else knows of them."""
    before = job.change.before
    for name in missing if job.tree is not before else ():
        is_deleted = any(path not in job.tree for path in before.ending_in(name))
        stem = posixpath.splitext(name)[0]
        for path, content in headers.files.items():
            is_new = path in job.change.edits and (True, name) in includes(content) and "/" not in name
            if is_deleted or (is_new and not before.mentions(name) and not _has_stem(job.tree, stem)):
                for line, text in enumerate(content.split(b"\n"), 1):
                    if any(name == included for _, included in includes(text)):
                        yield Diagnostic(path, line, f"the header {name} is not in the tree", certain=True)


def _has_stem(tree: Snapshot, stem: str) -> bool:
    """A header may be generated from a file of the same name."""
    return any(posixpath.basename(path).startswith(f"{stem}.") and not path.endswith(_SOURCES) for path in tree.paths)


def _why_skipped(change: TreeChange, path: str, line: int) -> str:
    if line == 0:
        return f"{path} is not included in this configuration"
    return f"the code under {path}:{change.own_line(path, line)} is off in this configuration"
