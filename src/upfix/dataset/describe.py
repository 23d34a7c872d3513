"""A short factual explanation of a fix, from its CWE and its edits. It needs no model."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from upfix.code.languages import LANGUAGES, Language
from upfix.code.tokens import Tokens
from upfix.dataset.records import ChangedFile, Contents, code_files, own_patches
from upfix.dataset.weaknesses import CWE_NAMES
from upfix.model import Fix, Role

_MOST_NAMES = 3
_MOST_FILES_READ = 20
_CONDITIONS = frozenset((b"if", b"elif", b"while", b"for"))
_TYPES = frozenset(b"unsigned signed short long int char size_t ssize_t float double bool void".split())
_BEFORE_DECLARED_NAMES = _TYPES | {b"def", b"func", b"function", b"class", b"define", b"@", b"new"}


def describe(fix: Fix, contents: Contents) -> str:
    patches = own_patches(fix) or [patch for patch in fix.patches if patch.role is not Role.ANCILLARY]
    weaknesses = [f"{CWE_NAMES[cwe]} ({cwe})" if cwe in CWE_NAMES else cwe for cwe in fix.advisory.cwes]
    weakness = _listed(weaknesses) or "a flaw"
    opening = weakness[0].upper() + weakness[1:]
    if not patches:
        return f"{opening}. No patch of its code is known."
    changes = [change for patch in patches for change in code_files(patch) or patch.files]
    paths = list(dict.fromkeys(change.path for change in changes))
    names = _listed(path.rpartition("/")[2] if len(paths) > 1 else path for path in paths)
    functions = _listed(f"`{name}`" for change in changes for name in change.functions)
    place = f"{functions} ({names})" if functions else names
    edits = _edits(list(islice(contents.shipped(patches), _MOST_FILES_READ)))
    size = f"changes {_counted(len(paths), 'file')} in {_counted(len(patches), 'commit')}"
    sentences = [f"{opening}, mended in {place}." if place else f"{opening}.", f"The fix {size}."]
    return " ".join([*sentences, *([f"It {'; '.join(edits)}."] if edits else [])])


def _edits(files: Sequence[ChangedFile]) -> list[str]:
    """The kinds of edit, told from the lines that went and came. Lines that only moved cancel out."""
    old: Counter[tuple[bytes, ...]] = Counter()
    new: Counter[tuple[bytes, ...]] = Counter()
    for file in files:
        lines = [line for hunk in file.hunks(context=0) for line in hunk.lines] if file.language.grammar else []
        for origin, side in (("-", old), ("+", new)):
            side.update(_line_tokens([line.raw_content for line in lines if line.origin == origin], file.language))
    gone, come = list((old - new).elements()), list((new - old).elements())
    return [*_condition_edit(gone, come), *_call_edit(gone, come), *_token_edit(gone, come)]


def _line_tokens(lines: list[bytes], language: Language) -> Iterator[tuple[bytes, ...]]:
    code = b"".join(line for line in lines if not line.lstrip().startswith((b"* ", b"*/", b"*\n", b"#if")))
    tokens = Tokens(code, language)
    rows: dict[int, list[bytes]] = {}
    for index, text in enumerate(tokens.texts):
        if text.strip() and not text.startswith(b"\n"):
            rows.setdefault(tokens.line(index), []).append(text)
    return map(tuple, rows.values())


def _condition_edit(gone: list[tuple[bytes, ...]], come: list[tuple[bytes, ...]]) -> Iterator[str]:
    old, new = ([line for line in side if not _CONDITIONS.isdisjoint(line[:3])] for side in (gone, come))
    old_checks, new_checks = ([line for line in side if b"if" in line or b"elif" in line] for side in (old, new))
    added = len(new_checks) - len(old_checks)
    if added > 0:
        action, lines = f"adds {'a check' if added == 1 else f'{added} checks'}", new_checks
    elif old and new:
        action, lines = "changes a condition", new
    elif added < 0:
        action, lines = "removes a check", old_checks
    else:
        return
    names = _quoted(name for line in lines for name in _tested_names(line))
    yield f"{action} on {names}" if names else action


def _is_name(word: bytes) -> bool:
    """A fix's lines are counted together, whatever their files' languages."""
    return all(language.is_name(word) for language in LANGUAGES)


def _tested_names(line: tuple[bytes, ...]) -> Iterator[bytes]:
    for text, following in zip(line, (*line[1:], b""), strict=True):
        if text in (b"{", b"return", b"goto", b"throw"):
            return
        if _is_name(text) and text not in _TYPES and following not in (b"(", b".", b"->", b"::"):
            yield text


def _call_edit(gone: list[tuple[bytes, ...]], come: list[tuple[bytes, ...]]) -> Iterator[str]:
    old, new = (Counter(name for line in side for name in _calls(line)) for side in (gone, come))
    added, removed = _quoted(new - old), _quoted(old - new)
    if added:
        yield f"adds calls of {added}" if len(new - old) > 1 else f"adds a call of {added}"
    if removed:
        yield f"drops calls of {removed}" if len(old - new) > 1 else f"drops a call of {removed}"


def _calls(line: tuple[bytes, ...]) -> Iterator[bytes]:
    if line[0] in (b"def", b"func", b"static", b"extern", b"public", b"private", b"protected"):
        return
    for before, text, following in zip((b"", *line), line, line[1:], strict=False):
        if following == b"(" and _is_name(text) and before not in _BEFORE_DECLARED_NAMES and not _is_name(before):
            yield text


def _token_edit(gone: list[tuple[bytes, ...]], come: list[tuple[bytes, ...]]) -> Iterator[str]:
    """Lines that stay the same but for a type or a literal."""
    for edit, varies in (("changes a type", _TYPES.__contains__), ("changes a constant", _is_literal)):
        old, new = ({tuple(text for text in line if not varies(text)) for line in side} for side in (gone, come))
        if old & new:
            yield edit


def _is_literal(text: bytes) -> bool:
    return text[:1].isdigit() or text[:1] in b"\"'"


def _quoted(names: Iterable[bytes]) -> str:
    return _listed(f"`{name.decode(errors='replace')}`" for name in names)


def _listed(items: Iterable[str]) -> str:
    shown = list(dict.fromkeys(items))
    if len(shown) > _MOST_NAMES:
        shown[_MOST_NAMES:] = [f"{len(shown) - _MOST_NAMES} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def _counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
