"""Checks that each name means after the port what it meant before: in the new code upstream, in the old code here."""

from collections import Counter
from collections.abc import Iterator
from itertools import combinations, pairwise
from operator import is_
from pathlib import PurePosixPath

from upfix.code.body import Body
from upfix.code.brackets import arguments_at
from upfix.code.flow import always_precedes, written
from upfix.code.hunks import FunctionDiff
from upfix.code.imports import imports_of, modules_of
from upfix.code.renames import CONNECTORS
from upfix.code.resolve import CONSTANT_WORDS, Declaration, Declared, bare_names, declarations, declared_in, resolve
from upfix.code.statements import Kind, Statement
from upfix.code.tokens import CLOSERS, OPENERS
from upfix.code.unit import Part, Unit
from upfix.port.draft import shown
from upfix.port.edited import EditedFile
from upfix.port.needs.imports import is_same_module
from upfix.port.needs.uses import holders, is_private, uses_of

_SHARED = (Declared.TYPE, Declared.MACRO, Declared.FUNCTION)


def labels_exist(file: EditedFile) -> Iterator[str]:
    for function in file.functions:
        if function.after:
            for label in sorted(_lacking_labels(function.diff.after) - _lacking_labels(function.diff.before)):
                yield f"the ported code jumps to {shown(label)}, which {function.after.title} of {file.path} lacks"


def unresolved_variables(file: EditedFile) -> Iterator[tuple[Part, Statement, Declaration]]:
    """Uses, in new code, of upstream's local variables that the tree does not have there."""
    for part, statement, theirs, own in file.meanings:
        if theirs and theirs.is_local and own is None:
            yield part, statement, theirs


def new_code_means_the_same_variables(file: EditedFile) -> Iterator[str]:
    for part, statement, variable in unresolved_variables(file):
        place = file.place(part, statement)
        yield f"the ported code uses the variable {shown(variable.name)}, which is not declared in {place}"
    for part, statement, theirs, own in file.meanings:
        if not (theirs and own):
            continue
        hides_global = own.is_local and not theirs.is_local and theirs.kind is not Declared.FIELD
        if hides_global or _is_other_parameter(theirs, own):
            yield f"{shown(own.name)} is another variable than upstream's in {file.place(part, statement)}"


def own_code_keeps_its_variables(file: EditedFile) -> Iterator[str]:
    """A declaration that the port removes must have no users left, and one that it adds must take over none."""
    for function in file.functions:
        own, merged = function.before, function.after
        if not (own and merged):
            continue
        kept = [(row.old, row.new) for row in function.diff.code if row.old and row.new]
        for name in _redeclared(function):
            for old, new in kept:
                if name in old.words and name in bare_names(own.body, old) and name in bare_names(merged.body, new):
                    meant, means = resolve(own, old, name), resolve(merged, new, name)
                    if meant and meant.is_local and means is None:
                        place = file.place(own, old)
                        yield f"the patch removes the variable {shown(name)}, which is still used in {place}"
                    elif means and _takes_over(file, function, means, new):
                        place = file.place(own, old)
                        yield f"the patch brings a variable {shown(name)}, and another is used in {place}"


def no_constant_is_assigned(file: EditedFile) -> Iterator[str]:
    for part, statement, theirs, own in file.meanings:
        if not (theirs and own) or statement is own.statement or _is_constant(theirs) or not _is_constant(own):
            continue
        if statement.words[0] == own.name and (own.name,) in written(statement.words, part.unit.language):
            yield f"the ported code assigns {shown(own.name)}, which is a constant in {file.place(part, statement)}"


def no_key_is_given_twice(file: EditedFile) -> Iterator[str]:
    """The tree may have a `case`, a key of a literal or a keyword argument that the patch brings too."""
    for function in file.functions:
        theirs = file.upstreams(function)
        if function.after and theirs and (repeated := _repeated_keys(function.diff.after)):
            for key in sorted(repeated - _repeated_keys(function.diff.before) - _repeated_keys(theirs.diff.after)):
                yield f"the patch brings {shown(key)}, which {function.after.title} of {file.path} has there already"


def nothing_is_declared_twice(file: EditedFile) -> Iterator[str]:
    for function in file.functions:
        if merged := function.after:
            theirs = file.upstreams(function)
            others = [part for part in (function.before, theirs and theirs.after) if part]
            for name in _redeclared(function):
                if _clashes(merged, name) > max((_clashes(part, name) for part in others), default=0):
                    place = f"{merged.title} of {file.path}"
                    yield f"the patch brings {shown(name)}, and {place} has something else of that name"


def no_function_is_defined_twice(file: EditedFile) -> Iterator[str]:
    for name, parts in file.merged.by_name.items():
        theirs, own = file.after.by_name.get(name, []), file.own.by_name.get(name, [])
        if len(parts) > max(1, len(theirs)) and _redefinitions(parts) > max(map(_redefinitions, (theirs, own))):
            yield f"{file.path} would define {name} twice"


def _redefinitions(parts: list[Part]) -> int:
    """The pairs with one head in one class, of which one is compiled whenever the other is."""
    found = [(part.head.words, part.statement) for part in parts if part.head and part.statement]
    return sum(
        head == other_head and one.parent is other.parent and all(map(is_, one.arms, other.arms))
        for (head, one), (other_head, other) in combinations(found, 2)
        if one.is_nested_function and other.is_nested_function
    )


def no_import_is_shadowed(file: EditedFile) -> Iterator[str]:
    before, after = ({found.name for found in imports_of(unit)} for unit in (file.before, file.after))
    for name in sorted(filter(None, after - before)):
        own, theirs = modules_of(name, file.own), modules_of(name, file.after)
        if own and not any(is_same_module(module, theirs, file.own, file.before) for module in own):
            yield f"the patch brings {shown(name)}, and {file.path} imports something else of that name"


def declarations_precede_their_uses(file: EditedFile) -> Iterator[str]:
    """In C, where the tree may have its functions in another order, or the patch moves one."""
    if not file.own.language.preprocessed:
        return
    declared = {name for function in file.functions if not function.part.name for name in _redeclared(function)}
    used = {new.part.body.texts[at] for new in file.new_code for at in new.tokens}
    for name in sorted(declared.union(filter(file.own.language.is_name, used))):
        user = _early_user(file.merged, name)
        if user and not (_early_user(file.own, name) or _early_user(file.after, name)):
            yield f"{shown(name)} would be declared only after its use in {user.title} of {file.path}"


def removed_names_are_unused(file: EditedFile) -> Iterator[str]:
    for name in _removed_names(file):
        if file.merged.has(name):
            yield f"the patch removes {shown(name)}, which {file.path} still uses"


def removed_names_are_unused_elsewhere(file: EditedFile) -> Iterator[str]:
    """A C header's type, macro or function, unless another file declares it too."""
    draft = file.draft
    for name in _removed_names(file) if file.own.language.preprocessed else ():
        is_shared = any(item.kind in _SHARED and not item.statement.parent for item in declarations(file.own, name))
        if is_shared and not is_private(file.path, file.own, name):
            paths = {*draft.contents, *(path for path, _ in holders(draft, name, file.path))}
            users = sorted(path for path in paths if any(not use.owner for use in uses_of(draft.unit(path), name)))
            if users and not any(declarations(draft.unit(path), name) for path in users):
                yield f"the patch removes {shown(name)}, which {users[0]} still uses"


def fields_have_the_same_type(file: EditedFile) -> Iterator[str]:
    """A field may be a pointer upstream and a struct here, or the other way round."""

    def connectors(name: bytes, unit: Unit) -> set[bytes]:
        places = unit.occurrences(name)
        return {part.body.texts[at + 1] for part, at in places if _is_inner_field(part.body.texts, at)}

    for _, part, statement, tokens in file.new_code if file.own.language.preprocessed else ():
        texts = part.body.texts
        for at in (at for at in tokens if _is_inner_field(texts, at)):
            own, theirs = connectors(texts[at], file.own), connectors(texts[at], file.after)
            if len(own) == len(theirs) == 1 and texts[at + 1] not in own and file.own.language.fixed_arity:
                yield f"the field {shown(texts[at])} has another type in this tree, in {file.place(part, statement)}"


def modules_are_listed(file: EditedFile) -> Iterator[str]:
    """A patch that changes the manifest itself says what to get."""
    rules, draft = file.merged.language.imports, file.draft
    if not rules.manifest or any(change.path.endswith(rules.manifest) for change in draft.patch.files):
        return
    manifests = (draft.read(str(folder / rules.manifest)) for folder in PurePosixPath(file.path).parents)
    if manifest := next(filter(None, manifests), None):
        own, merged = ({item.module for item in imports_of(unit)} for unit in (file.own, file.merged))
        for module in sorted(merged - own):
            if not rules.is_listed(manifest, module):
                yield f"the ported code imports {shown(module)}, whose module is not in this tree's {rules.manifest}"


def _is_inner_field(texts: list[bytes], at: int) -> bool:
    """As `b` is in `a->b.c`."""
    return 0 < at < len(texts) - 1 and texts[at - 1] in CONNECTORS and texts[at + 1] in CONNECTORS


def _is_other_parameter(theirs: Declaration, own: Declaration) -> bool:
    """Is a parameter of the same type in the place of upstream's, so that its name is that of another here?"""
    their_list, own_list = _parameters(theirs.part), _parameters(own.part)
    if theirs.statement is not theirs.part.head or len(their_list) != len(own_list):
        return False
    pairs = zip(their_list, own_list, strict=True)
    return any(their[-1] == theirs.name != ours[-1] and their[:-1] == ours[:-1] for their, ours in pairs)


def _is_constant(variable: Declaration) -> bool:
    """In `const char *name`, it is the text that is constant."""
    code = variable.statement.words
    qualifiers = set(code[: code.index(variable.name)]) if variable.name in code else set()
    if b"mut" in variable.part.unit.language.keywords:
        return b"mut" not in qualifiers
    return not variable.statement.kind.is_head and b"*" not in qualifiers and bool(qualifiers & CONSTANT_WORDS)


def _repeated_keys(body: Body) -> set[bytes]:
    labels = (found for found in body.code if found.kind is Kind.LABEL)
    places: list[tuple[object, bytes]] = [((label.parent, label.arms), b" ".join(label.words)) for label in labels]
    signs = (b":", b"=") if body.language.indented else (b":",)
    opened: list[int] = []
    for at, (before, word, after) in enumerate(zip(body.texts, body.texts[1:], body.texts[2:], strict=False)):
        if before in OPENERS:
            opened.append(at)
        elif before in CLOSERS:
            del opened[-1:]
        if opened and after in signs and before in (b"(", b"{", b","):
            places.append((opened[-1], word))
    return {key for (_, key), times in Counter(places).items() if times > 1}


def _parameters(function: Part) -> list[list[bytes]]:
    head = function.head.words if function.head else ()
    return (function.bare_name in head and arguments_at(head, head.index(function.bare_name))) or []


def _removed_names(file: EditedFile) -> Iterator[bytes]:
    """Those whose declarations the port takes out of a file, and of which upstream's has no trace left."""
    for function in file.functions:
        gone = {function.part.bare_name} if function.after is None else set()
        if not function.part.name:
            gone = {word for hunk in function.hunks for old in hunk.old for word in old.words}
        for name in sorted(filter(file.own.language.is_name, gone)):
            if not file.after.has(name) and declarations(file.own, name) and not declarations(file.merged, name):
                yield name


def _early_user(unit: Unit, name: bytes) -> Part | None:
    """A function that uses a macro, a type or a static before the file declares it."""
    found = [item for item in declarations(unit, name) if item.kind is not Declared.FIELD]
    is_own = any(item.kind in (Declared.MACRO, Declared.TYPE) or b"static" in item.head for item in found)
    if not is_own or any(item.statement.parent for item in found):
        return None
    part, at = next(unit.occurrences(name), (unit.top, 0))
    is_use = part.name and part.bare_name != name and name in bare_names(part.body, part.body.statement_at(at))
    return part if is_use and not declared_in(part, name) else None


def _lacking_labels(body: Body) -> set[bytes]:
    wanted = {statement.words[-1] for statement in body.code if statement.words[:1] == (b"goto",)}
    return wanted - {word for word, following in pairwise(body.texts) if following == b":"}


def _redeclared(function: FunctionDiff) -> list[bytes]:
    """The names whose declarations a change to one function adds or removes."""
    rows = [row for row in function.diff.code if row.changed or not (row.old and row.new)]
    gone, come = {row.old for row in rows if row.old}, {row.new for row in rows if row.new}
    return sorted({*_declared_by(gone, function.before), *_declared_by(come, function.after)})


def _declared_by(statements: set[Statement], part: Part | None) -> Iterator[bytes]:
    if part and statements:
        names = {word for statement in statements for word in statement.words if part.unit.language.is_name(word)}
        names.update(child.bare_name for child in part.children if child.statement in statements)
        yield from (name for name in names for item in declared_in(part, name) if item.statement in statements)


def _takes_over(file: EditedFile, function: FunctionDiff, means: Declaration, use: Statement) -> bool:
    """Does a statement of the tree's now get a variable that the patch brings, though it does not upstream?"""
    part, theirs = means.part, file.upstreams(function)
    if part is not function.after or not means.is_local or not theirs or means.name in theirs.diff.before.vocabulary:
        return False
    found = file.in_upstream(function, use)
    if found and means.name in found[1].words:
        return False
    is_new = function.diff.row_of[means.statement].old is None
    if part.unit.language.block_scoped:
        return is_new
    # One assignment makes a name local to all of the function, and a loop carries it backwards.
    setters = [item.statement for item in declared_in(part, means.name)]
    own = [setter for setter in setters if function.diff.row_of[setter].old]
    sure = [setter for setter in own if always_precedes(setter, use) or setter is use]
    if not sure:
        return True
    last = max(sure, key=lambda setter: setter.index)
    in_loop = any(head.kind is Kind.LOOP and head not in last.ancestors() for head in use.ancestors())
    return any(last.index < new.index and (new.index < use.index or in_loop) for new in setters if new not in own)


def _clashes(part: Part, name: bytes) -> int:
    """How often one block declares a name again. A prototype may be repeated, and so may an assignment."""
    language = part.unit.language
    found = [item for item in declared_in(part, name) if item.kind is not Declared.FUNCTION or item.function]
    if part.name and not language.block_scoped:
        return 0
    imports = [item for item in found if item.kind is Declared.IMPORT]
    found = [item for item in found if item not in imports[1:]]  # `import a.b` and `import a.c` both bind `a`
    unique = (item for item in found if not item.function or (not item.statement.parent and _is_plain(item)))
    # Go's `a, err := f()` may name a variable again.
    places = [(item.block, item.statement.arms) for item in unique if not {b",", b":="} <= set(item.statement.words)]
    return len(places) - len(set(places))


def _is_plain(function: Declaration) -> bool:
    """A function that is no method, in a language that has no overloads."""
    head = function.head
    return function.name in head and head[head.index(function.name) - 1] not in (b")", b"::", b".")
