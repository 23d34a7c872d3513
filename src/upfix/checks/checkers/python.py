"""Python, by the running interpreter's compiler and by pyflakes. The file is only parsed, never imported."""

import ast
import sys
import warnings

from upfix.checks.checkers.python_imports import broken_uses
from upfix.checks.declared import declared_level
from upfix.checks.interface import Diagnosis, Diagnostic, Job, dotted
from upfix.checks.workbench import NotRunError
from upfix.code.languages import PYTHON
from upfix.code.syntax import count_errors

_WRONG_PORT = frozenset(
    """UndefinedName UndefinedLocal UndefinedExport PercentFormatPositionalCountMismatch PercentFormatMissingArgument
    StringDotFormatMissingArgument""".split()  # noqa: SIM905
)
_PYTHON_2 = "basestring buffer cmp execfile file long raw_input reduce reload unichr unicode xrange".split()  # noqa: SIM905


def diagnose(job: Job) -> Diagnosis:
    from pyflakes.checker import Checker

    (path,) = job.paths
    source, level = job.tree.read(path), declared_level(job.tree, path)[0]
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(source, path)
            compile(module, path, "exec", dont_inherit=True)
        messages = Checker(module, path, builtins=_PYTHON_2 if level < (3, 0) else ()).messages
    except SyntaxError as error:
        is_other = level and not (3, 0) <= level <= sys.version_info[:2] and not count_errors(source, PYTHON)
        doubt = f"the package is for Python {dotted(level)}, and upfix runs on another" if is_other else ""
        return Diagnosis([Diagnostic(path, error.lineno or 1, error.msg, doubt=doubt)])
    except (RecursionError, MemoryError, ValueError) as error:
        raise NotRunError(f"{path} cannot be parsed: {error}") from error
    found = list(broken_uses(job, path, module))
    for message in messages:
        kind, text = type(message).__name__, message.message % message.message_args
        if kind in _WRONG_PORT:
            found.append(Diagnostic(path, message.lineno, text, certain=True, is_warning=True))
        elif kind == "ImportStarUsage":
            found.append(Diagnostic(path, message.lineno, text, doubt="it does not follow `import *`", is_warning=True))
    return Diagnosis(found)
