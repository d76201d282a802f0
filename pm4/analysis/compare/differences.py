"""What a comparison finds, as data. `wording.py` puts it into English."""

from collections.abc import Iterable
from enum import Enum, StrEnum, auto
from typing import Any, NamedTuple


class Weight(Enum):
    """What a difference means for the verdict."""

    RESULT = auto()  # It can change what the program computes.
    UNSURE = auto()  # It may, but the reference is not certain enough to say.
    SPEED = auto()
    COMPILER = auto()  # It is the free choice of the compiler, or of the code that lays images out.


class Problem(Enum):
    """What is wrong. The values are the codes of findings."""

    MISMATCH = "mismatch"
    MISSING = "missing"
    EXTRA = "extra-work"


class Difference(NamedTuple):
    """`subject` is what differs, such as a register's field.

    `expected` is the reference's, and `found` the subject's.
    """

    subject: str
    expected: object = None
    found: object = None
    weight: Weight = Weight.RESULT
    problem: Problem = Problem.MISMATCH
    reason: str = ""  # Why it has no more weight than it has.
    register: int | None = None  # The byte offset of the register that holds it.

    @classmethod
    def of(cls, subject: str, values: Iterable[object], weight: Weight = Weight.RESULT, **more: Any) -> "Difference":
        """`values` are the reference's and the subject's."""
        expected, found = values
        return cls(subject, expected, found, weight, **more)


class Unverified(Enum):
    """Something that was not compared. With a `remedy` the dump holds it, so the verdict cannot be PASS."""

    NO_MEMORY = "the code, descriptors and constants that the packets point at, which the dump does not hold", ""
    PART_OF_MEMORY = "descriptors beyond those that the capture kept", ""
    OPEN_ADDRESSES = (
        "where the buffers, images, events and query pools lie: their addresses were only compared with each other",
        "",
    )
    COMPILER = "what the compiler and the layout of images decide, such as register counts", ""
    OLD_FACTS = "the code of prologs and epilogs, of which the facts of release 1.1 have no hash", ""
    CODE_WAIVED = "the shaders' code, since the facts were not to be used", ""
    LOST_DWORDS = "dwords that the file leaves out", ""
    LOST_VALUES = "values that the recording lacks", ""
    RANGES = "whether cache actions on a range cover all that later work reads", ""
    NO_PREAMBLE = "the preambles, which the dump does not hold", ""
    POINTERS_BY_LOOK = "user data that differs, and that looks like a pointer", ""
    CODE = "the shaders' code, which the dump holds", "{facts}"
    USER_DATA = "what the shaders are given, since it is not known where they expect it", "{facts}"
    OWN_WORK = "the driver's own work for images and queries", "{facts}"
    OTHER_METHOD = (
        "that two ways of doing the driver's own work have the same result",
        "run `pm4 check` on each capture",
    )
    UNKNOWN_STATE = (
        "state that differs from the model's, which may be this driver's own way",
        "use a capture with facts from a Mesa that pm4 models",
    )
    UNSURE = "whether the differences that may change the result do so", "run `pm4 check` on each capture"
    NOT_KEPT = (
        "memory that a pointer leads to, which is mapped but was not kept",
        "capture a shorter part with --frames",
    )
    NOT_LOWERED = "the commands that pm4 does not lower", "see docs/limits.md"
    OPAQUE = (
        "how the driver builds acceleration structures or prepares generated commands, beyond what it gives that work",
        "",
    )
    OPAQUE_UNTOLD = "which of the dump's dispatches are those that pm4 does not imitate", "use a capture with calls"
    GENERATED = "the packets that the GPU generates, which are not in the dump", ""
    NO_SPIRV = "what pipelines without SPIR-V are given", ""
    EXACT_NEEDS_FACTS = "the packets one by one", "{facts}"
    EXACT_NEEDS_MODEL = "the packets one by one, since pm4 does not model this Mesa", "leave out --exact"
    SECONDARIES = "secondary command buffers that the dump does not hold or does not call", ""

    def __init__(self, what: str, remedy: str) -> None:
        self.what, self.remedy = what, remedy


Remark = Difference | Unverified


class Verdict(StrEnum):
    """The answer of `check` and of `diff`."""

    PASS = "pass"
    FAIL = "fail"
    INCONCLUSIVE = "inconclusive"

    @property
    def status(self) -> int:
        """The command line's exit status."""
        return {Verdict.PASS: 0, Verdict.FAIL: 1, Verdict.INCONCLUSIVE: 3}[self]


def changes_result(remarks: Iterable[Remark]) -> bool:
    return any(isinstance(remark, Difference) and remark.weight is Weight.RESULT for remark in remarks)


def unsure(remarks: Iterable[Remark]) -> list[Remark]:
    """The same remarks, from a reference that may itself be wrong."""
    return [
        remark._replace(weight=Weight.UNSURE) if changes_result([remark]) and isinstance(remark, Difference) else remark
        for remark in remarks
    ]
