"""The result of comparing two streams."""

from collections import Counter
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from pm4.analysis.compare.differences import Unverified, Verdict
from pm4.hardware.gpus import Gpu
from pm4.support.findings import CommandRef, Finding, has_errors

if TYPE_CHECKING:
    from pm4.analysis.diff.by_call import CallChange


@dataclass
class Difference:
    """One way in which B differs from A, in so many places. `places` and `calls` have the first of them.

    `kind` is the kind of work that differs, and `effect` is `result`, `unsure`, `speed` or `compiler`.
    """

    kind: str
    message: str
    effect: str
    count: int = 0
    places: list[tuple[str, str]] = field(default_factory=list)
    calls: list[CommandRef] = field(default_factory=list)

    @property
    def is_note(self) -> bool:
        return self.effect != "result"


@dataclass
class Comparison:
    """The result of `diff`."""

    gpu: Gpu
    assumptions: list[str]
    counts: tuple[int, int] = (0, 0)  # Of dispatches, draws and transfers.
    differences: list[Difference] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    not_compared: Counter[Unverified] = field(default_factory=Counter)  # With the number of places.
    call_changes: list["CallChange"] = field(default_factory=list)  # Where two drivers lowered one trace.

    @property
    def verdict(self) -> Verdict:
        if has_errors(self.findings) or not all(difference.is_note for difference in self.differences):
            return Verdict.FAIL
        return Verdict.INCONCLUSIVE if any(what.remedy for what in self.not_compared) else Verdict.PASS

    @property
    def is_same(self) -> bool:
        return self.verdict is Verdict.PASS

    @property
    def unverified(self) -> dict[str, int]:
        """What was not compared, in words, and in how many places."""
        return {what.what: count for what, count in self.not_compared.items()}
