"""The result of comparing two streams."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from pm4.hardware.gpus import Gpu
from pm4.support.findings import Finding, has_errors


class Remark(NamedTuple):
    """`unverified` is a note on something that could not be compared."""

    message: str
    weight: Literal["differs", "note", "unverified"] = "differs"


@dataclass
class Difference:
    """One way in which B differs from A, and each pair of places where it does. Only a note leaves them equal."""

    kind: str
    message: str
    is_note: bool
    places: list[tuple[str, str]] = field(default_factory=list)


@dataclass
class Comparison:
    gpu: Gpu
    assumptions: list[str]
    counts: tuple[int, int]  # Of dispatches, draws and transfers.
    differences: list[Difference]
    findings: list[Finding]
    unverified: dict[str, int] = field(default_factory=dict)  # What was not compared, and in how many places.

    @property
    def is_same(self) -> bool:
        return all(each.is_note for each in self.differences) and not has_errors(self.findings)
