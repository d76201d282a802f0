"""Standard output and standard error, as the commands use them."""

import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TypeVar

from pm4.render.style import Paint
from pm4.support.findings import Finding
from pm4.support.text import printable

T = TypeVar("T")


def paint() -> Paint:
    return Paint(sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb")


def show(lines: Iterable[str]) -> None:
    sys.stdout.writelines(lines)


def show_json(document: object) -> None:
    print(json.dumps(document))


def say(text: str) -> None:
    print(f"pm4: {printable(text)}", file=sys.stderr)


class ExitStatus:
    """Watches events go by. `status` is 1 once an error has been among them."""

    status = 0

    def watch(self, events: Iterable[T]) -> Iterator[T]:
        for event in events:
            if isinstance(event, Finding) and event.severity == "error":
                self.status = 1
            yield event


@contextmanager
def progress(label: str) -> Iterator[Callable[[int, int], None]]:
    """A bar on a terminal, which appears only if there is progress to report."""
    with ExitStack() as stack:
        updates: list[Callable[[int, int], None]] = []

        def report(done: int, total: int) -> None:
            if not updates and sys.stderr.isatty():
                from rich.console import Console
                from rich.progress import Progress

                bar = stack.enter_context(Progress(console=Console(stderr=True), transient=True, redirect_stdout=False))
                task = bar.add_task(label)
                updates.append(lambda done, total: bar.update(task, completed=done, total=total))
            for update in updates:
                update(done, total)

        yield report
