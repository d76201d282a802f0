"""Hold the tests to mutmut's mutants of check, diff and lint. Usage: python -m tools.mutants SECONDS [SURVIVORS].

It prints each mutant that SECONDS of tests do not kill. Given an earlier output, it tries only those again.
mutmut's own runner gives a survivor every test of its function, which is too slow. This one swaps the function's
code in place, and runs the tests that reach the changed line, starting with those that killed its neighbours.
"""

import __future__

import importlib
import inspect
import multiprocessing
import resource
import signal
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any, NamedTuple

import libcst
import pytest
from _pytest.runner import runtestprotocol
from mutmut.mutation.file_mutation import create_mutations, deep_replace

SOURCES = sorted(path for part in ("check", "diff", "lint") for path in Path("pm4/analysis", part).glob("*.py"))
PYTEST = ["tests/analysis", "-qq", "--no-header", "--no-summary", "--tb=no", "--assert=plain", "--capture=sys"]
MEMORY_LIMIT = 8 << 30


class Mutant(NamedTuple):
    path: Path
    function: str  # its qualified name
    lines: range
    source: str  # of the mutated function
    change: str

    def __str__(self) -> str:
        return f"{self.path}:{self.lines.start}: {self.function}: {self.change}"


class _Undecorate(libcst.CSTTransformer):  # type: ignore[misc]
    """mutmut passes over decorated functions, and a verdict may be a property."""

    def leave_Decorator(self, original_node: Any, updated_node: Any) -> Any:
        return updated_node.with_changes(decorator=libcst.Name("staticmethod"))


def mutants(path: Path) -> Iterator[Mutant]:
    code = libcst.parse_module(path.read_text()).visit(_Undecorate()).code
    module, mutations, *_ = create_mutations(str(path), code)
    classes = [statement for statement in module.body if isinstance(statement, libcst.ClassDef)]
    owners = {method: f"{kind.name.value}." for kind in classes for method in kind.body.body}

    def one_line(node: libcst.CSTNode) -> str:
        return " ".join(module.code_for_node(node).split())

    for mutation in mutations:
        function, span = mutation.contained_by_top_level_function, mutation.source_span
        if isinstance(function, libcst.FunctionDef):
            mutated = deep_replace(function, mutation.original_node, mutation.mutated_node).with_changes(decorators=[])
            yield Mutant(
                path,
                owners.get(function, "") + function.name.value,
                range(span.start_line, span.end_line + 1),
                module.code_for_node(mutated),
                f"column {span.start_column}: {one_line(mutation.original_node)} => {one_line(mutation.mutated_node)}",
            )


def module_at(path: Path) -> ModuleType:
    return importlib.import_module(".".join(path.with_suffix("").parts))


@contextmanager
def applied(mutant: Mutant) -> Iterator[None]:
    module = module_at(mutant.path)
    live: Any = module
    for name in mutant.function.split("."):
        live = vars(live)[name]
    live = inspect.unwrap(getattr(live, "fget", None) or getattr(live, "func", live))
    scope: dict[str, Any] = {}
    exec(compile(mutant.source, "mutant", "exec", __future__.annotations.compiler_flag), vars(module), scope)
    parts = ("__code__", "__defaults__", "__kwdefaults__")
    kept = {part: getattr(live, part) for part in parts}
    for part in parts:
        setattr(live, part, getattr(scope[name], part))
    try:
        yield
    finally:
        for part, value in kept.items():
            setattr(live, part, value)


def passes(test: pytest.Item) -> bool:
    return not any(report.failed for report in runtestprotocol(test, log=False))


def _never_ends(number: int, frame: FrameType | None) -> None:
    pytest.fail("the test does not end")


class Runner:
    def __init__(self, seconds: float, wanted: list[Mutant]) -> None:
        self._seconds, self._wanted = seconds, wanted
        self._durations: dict[pytest.Item, float] = {}
        self._reaching: dict[tuple[str, int | str], set[pytest.Item]] = defaultdict(set)
        self._killers: dict[tuple[Path, int | str], set[pytest.Item]] = defaultdict(set)

    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        for path in SOURCES:  # Otherwise only the test that imports a module would seem to reach its defaults.
            module_at(path)
        for test in session.items:
            self._survey(test)
        count = multiprocessing.cpu_count()
        workers = [multiprocessing.get_context("fork").Process(target=self._try, args=(n, count)) for n in range(count)]
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join()
        if any(worker.exitcode for worker in workers):
            pytest.exit("a worker died, so some mutants were not tried")
        print(f"{len(self._wanted)} mutants were tried", file=sys.stderr)
        return True

    def _survey(self, test: pytest.Item) -> None:
        """Note the lines and the functions that a test reaches, and how long it takes."""
        files = {str(path.resolve()) for path in SOURCES}

        def trace(frame: FrameType, event: str, argument: object) -> Callable[..., Any] | None:
            code = frame.f_code
            if code.co_filename not in files:
                return None
            self._reaching[code.co_filename, code.co_qualname if event == "call" else frame.f_lineno].add(test)
            return trace

        sys.settrace(trace)
        has_passed = passes(test)
        sys.settrace(None)
        start = time.monotonic()
        if not (has_passed and passes(test)):
            pytest.exit(f"{test.nodeid} fails with no mutant")
        self._durations[test] = time.monotonic() - start

    def _try(self, worker: int, workers: int) -> None:
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_LIMIT, MEMORY_LIMIT))
        signal.signal(signal.SIGALRM, _never_ends)
        for mutant in self._wanted:
            if hash(mutant.function) % workers == worker and not self._is_killed(mutant):
                print(mutant, flush=True)

    def _is_killed(self, mutant: Mutant) -> bool:
        file = str(mutant.path.resolve())
        tests = set().union(*(self._reaching[file, line] for line in mutant.lines))
        tests = tests or self._reaching[file, mutant.function]  # A default or a constant has no line event of its own.
        scopes = [self._killers[mutant.path, scope] for scope in (mutant.lines.start, mutant.function)]
        deadline = time.monotonic() + self._seconds
        for test in sorted(tests, key=lambda it: ([it not in killers for killers in scopes], self._durations[it])):
            with applied(mutant):
                signal.setitimer(signal.ITIMER_REAL, 5 + 10 * self._durations[test])
                has_passed = passes(test)
                signal.setitimer(signal.ITIMER_REAL, 0)
            # A test that fails without the mutant too was spoiled by an earlier one.
            if not has_passed and passes(test):
                for killers in scopes:
                    killers.add(test)
                return True
            if time.monotonic() > deadline:
                break
        return False


def main(seconds: str, survivors: str | None = None) -> int:
    wanted = [mutant for path in SOURCES for mutant in mutants(path)]
    if survivors:
        names = set(Path(survivors).read_text().splitlines())
        wanted = [mutant for mutant in wanted if str(mutant) in names]
    return pytest.main(PYTEST, plugins=[Runner(float(seconds), wanted)])


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
