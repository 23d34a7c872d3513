"""TypeScript, by tsc. Of `tsconfig.json` it gets only the language level, the kind of module and the strictness."""

import posixpath
import re

from upfix.checks.declared import package_json
from upfix.checks.interface import (
    Diagnosis,
    Diagnostic,
    Job,
    Version,
    as_argument,
    as_path,
    require_explained,
    version_in,
)

_OPTIONS = (
    *("--noEmit", "--pretty", "false", "--skipLibCheck", "--esModuleInterop", "--experimentalDecorators"),
    *("--jsx", "preserve"),
)
_MODERN = (6, 0)
"""From this version on, tsc is strict by default, and refuses ES5, sloppy mode and Node's first module resolution."""
_ERROR = re.compile(r"^(\S.*?)\((\d+),\d+\): error TS(\d+): (.*)", re.MULTILINE)
_NOT_HERE = re.compile(r"Cannot find module '(.*?)'|install type definitions for (\S+?)\?")
_CERTAIN = re.compile(r"1(00\d|1[0-6]\d)|2300|2393|2451|2554|2588")
"""Syntax, a name declared twice, the number of arguments, and an assignment to a constant."""
_LIBRARY = re.compile(r"(?i)es(5|6|20\d\d|next)(\.\w+)?|dom(\.iterable)?|webworker")
_SWITCH = re.compile(
    r""""( strict | strict(?:NullChecks|FunctionTypes|BindCallApply|PropertyInitialization) | alwaysStrict
         | noImplicit(?:Any|This|Returns) | useUnknownInCatchVariables | noUnusedLocals )"\s*:\s*(true|false)""",
    re.VERBOSE,
)
_COMMON_JS = re.compile(r'(?i)"module"\s*:\s*"(commonjs|amd|umd)"')


def diagnose(job: Job) -> Diagnosis:
    tree, path = job.tree, job.paths[0]
    tops = {posixpath.dirname(next(tree.above(file, "package.json", "tsconfig.json"), file)) for file in job.paths}
    sources = [file for top in tops for file in tree.under(top, ".ts", ".tsx", ".mts", ".cts") if _is_own(file, top)]
    ambient = [file for file in sources if file.endswith(".d.ts")]
    settings = re.sub(r"(?m)^\s*(//|/\*).*", "", tree.text(next(tree.above(path, "tsconfig.json"), "")))
    named = map(as_argument, dict.fromkeys([*job.paths, *ambient]))
    files = tree.contents([*sources, *job.paths])
    tools = package_json(tree, path).get("devDependencies")
    declared = version_in(str(tools.get("typescript", ""))) if isinstance(tools, dict) else ()
    succeeded, output = job.run([*options_for(settings, job.version("--version"), declared), *named], files)
    errors = _ERROR.findall(output)
    doubt = job.doubt_if_older(declared, "--version") if errors else ""
    found = [
        Diagnostic(as_path(file), int(line), message, bool(_CERTAIN.fullmatch(code)), doubt)
        for file, line, code, message in errors
    ]
    require_explained(succeeded, output, found)
    lacking = ["".join(groups) for groups in _NOT_HERE.findall(output)]
    if re.search(r'"(extends|types|typeRoots|paths)"', settings) or "@types/" in str(tools):
        lacking.append("the types and settings that come from other packages")
    return Diagnosis(found, lacking)


def _is_own(path: str, top: str) -> bool:
    return "node_modules/" not in path.removeprefix(top)


def options_for(settings: str, installed: Version, declared: Version) -> list[str]:
    """From the text of `tsconfig.json`, and the versions of tsc that is installed and that the package asks for."""
    found = re.search(r'(?i)"target"\s*:\s*"(es(?:5|6|20\d\d|next))"', settings)
    target = found[1].lower() if found else "esnext"
    switches = {"strict": "true" if declared >= _MODERN else "false"} | dict(_SWITCH.findall(settings))
    if installed >= _MODERN:
        switches.pop("alwaysStrict", None)
        options = [*_OPTIONS, "--moduleResolution", "bundler", "--target", "es6" if target == "es5" else target]
    else:
        options = [*_OPTIONS, "--downlevelIteration", "--moduleResolution", "node", "--target", target]
    listed = re.search(r'"lib"\s*:\s*\[([^\]]*)', settings)
    libraries = [name for name in re.findall(r'"(.*?)"', listed[1] if listed else "") if _LIBRARY.fullmatch(name)]
    options += ["--lib", ",".join(libraries)] if libraries else []
    options += ["--module", "commonjs" if _COMMON_JS.search(settings) else "esnext"]
    return options + [word for name, value in switches.items() for word in (f"--{name}", value)]
