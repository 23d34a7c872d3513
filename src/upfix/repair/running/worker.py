"""One core's share of the work: load a batch of variants into a workspace, and run jobs on them."""

import time
from collections.abc import Iterator, Mapping, Sequence

from upfix.code.edits import apply_edits
from upfix.code.languages import language_of
from upfix.code.tokens import BOM
from upfix.repair.running import schemata, server
from upfix.repair.running.methods import Method
from upfix.repair.running.workspace import Workspace, reporting
from upfix.repair.task import Case
from upfix.repair.variant import Mutation, Variant
from upfix.sandbox import Limits, Run

Job = tuple[int, int]
"""The number of a loaded variant, where 0 is their parent, and the index of a case."""

MOST_PASSES = 4
"""A variant that passes runs all tests, so a batch ends after so many."""

_REBUILDS = 4
_STARTUP_SLOWDOWN = 3
_LARGEST_OUTPUT_BYTES = 16 << 20
_PYTHON_STUB = "exec(__import__('runpy').run_path(%r)['variant'](__file__))\n"
_QUICK = {
    **reporting("symbolize=0:print_stacktrace=0:verify_asan_link_order=0"),
    "PYTEST_ADDOPTS": "-x --tb=no --assert=plain",
}


class Worker:
    def __init__(self, workspace: Workspace, cases: Sequence[Case], deadline: float) -> None:
        self._deadline = deadline
        self.workspace = workspace
        self._cases = cases
        self._folder = workspace.box.spare / "jobs"
        self._folder.mkdir()
        self._env = {"UPFIX_JOBS": str(self._folder)}
        self._prepared = ""
        for index, case in enumerate(cases):
            self._write(f"{index}.in", case.stdin)

    @property
    def _seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def load(self, method: Method, parent: Variant, path: str, variants: Mapping[int, Mutation]) -> list[int] | None:
        """Build `parent` with `variants` of its file `path`. Gives those that compile, or None if the build fails."""
        if method.prepare != self._prepared:
            self.workspace.box.run(method.prepare, env=self._env)
            self._prepared = method.prepare
        source, kept = parent.source(path), dict(variants)
        swaps = method.plan is not None and all(method.plan.can_swap(source, mutation) for mutation in kept.values())
        if plan := method.plan:
            self._write(
                "plan", plan.with_swaps(path, source, kept) if swaps else plan.as_json(plan.failing, list(plan.seconds))
            )
            self._env["UPFIX_STARTUP_SECONDS"] = str(0 if swaps else _STARTUP_SLOWDOWN * plan.startup_seconds)
        if method.serve and language_of(path).indented and not swaps:
            self._write("0.py", source)
            for number, mutation in kept.items():
                self._write(f"{number}.py", apply_edits(source, mutation.edits))
            source = (_PYTHON_STUB % server.__file__).encode()
        woven = bool(kept) and language_of(path).preprocessed
        env = self._env | (self.workspace.compiler_flags("-w") if woven and not method.stands_in else {})
        # tcc takes no byte order mark.
        marked = {name: code for name, code in parent.start.items() if method.stands_in and code.startswith(BOM)}
        for _ in range(_REBUILDS):
            files = {**marked, **parent.changed, path: schemata.weave(source, path, kept) if woven else source}
            self.workspace.put(files | {name: files[name].removeprefix(BOM) for name in marked})
            build = self.workspace.build(env, method.build or method.target, self._seconds_left)
            if build.ok:
                return list(kept)
            if not (faulty := schemata.blamed(build.stderr + build.stdout) & kept.keys()):
                break
            kept = {number: mutation for number, mutation in kept.items() if number not in faulty}
        return None

    def run(self, method: Method, jobs: Sequence[Job], seconds: float) -> Iterator[tuple[Job, Run]]:
        """Each job that got to run. A variant that runs into the time limit gets no further case."""
        if method.serve:
            yield from self._serve(method, jobs, seconds)
            return
        looping = None
        for number, case in jobs:
            if number != looping and (left := self._seconds_left) > 0:
                env = _QUICK | {"UPFIX_VARIANT": str(number)}
                run = self.workspace.test(self._cases[case], env, min(seconds, left))
                looping = number if run.stopped else None
                yield (number, case), run

    def _serve(self, method: Method, jobs: Sequence[Job], seconds: float) -> Iterator[tuple[Job, Run]]:
        env = _QUICK | self._env | ({} if self.workspace.task.judged_by_output else {"UPFIX_PASSES": str(MOST_PASSES)})
        if method.plan:
            env |= self.workspace.python_helpers() | {"UPFIX_PLAN": str(self._folder / "plan")}
        serve = self.workspace.with_site(method.serve)
        while jobs and (left := self._seconds_left) > 0:
            head = server.HEAD.pack(len(jobs), 0, int(min(seconds, 1000) * 1e6), method.fill)
            self._write("table", head + b"".join(server.JOB.pack(*job, server.WAITING, 0, 0, 0, 0) for job in jobs))
            self._write("stdout", b"")
            self._write("stderr", b"")
            served = self.workspace.box.run(serve, env=env, limits=Limits(seconds=left, disk_bytes=1 << 30))
            rows = server.JOB.iter_unpack((self._folder / "table").read_bytes()[server.HEAD.size :])
            rest: Sequence[Job] = ()
            with (self._folder / "stdout").open("rb") as stdout, (self._folder / "stderr").open("rb") as stderr:
                for index, (job, (_, _, state, status, cpu_us, *ends)) in enumerate(zip(jobs, rows, strict=False)):
                    if state == server.STARTED:  # it took the server down with it
                        yield job, Run(-9, b"", b"", stopped=served.stopped)
                        rest = [other for other in jobs[index:] if other[0] != job[0]]
                    elif state in (server.DONE, server.TIMED_OUT):
                        outputs = []
                        for file, end in zip((stdout, stderr), ends, strict=True):
                            size = min(end - file.tell(), _LARGEST_OUTPUT_BYTES) if state == server.DONE else 0
                            outputs.append(file.read(size) if size > 0 else b"")
                            file.seek(max(end, 0))
                        yield (
                            job,
                            Run(status, outputs[0], outputs[1], cpu_us / 1e6, "" if state == server.DONE else "time"),
                        )
            jobs = rest

    def _write(self, name: str, content: bytes) -> None:
        # A candidate may have left a link here.
        file = self._folder / name
        file.unlink(missing_ok=True)
        file.write_bytes(content)
