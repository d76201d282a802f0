"""What comparing one demand with a dump's work came to."""

from dataclasses import dataclass, field
from typing import NamedTuple

from pm4.analysis.check.expected import ConditionDemand
from pm4.execution.conditions import UNKNOWN_CONDITION, Condition
from pm4.lowering.cs.unknowns import GpuAddress
from pm4.radv.user_data import UserData
from pm4.support.dwords import ADDRESS_MASK


class AddressUse(NamedTuple):
    """The dump has `found` for what the trace places at `placed`. `mask` has the bits that it shows."""

    what: str
    placed: GpuAddress
    found: int
    mask: int = ADDRESS_MASK


@dataclass(slots=True)
class Verdict:
    """`taken` counts the effects. `user_data` is the layout that the registers were found to have."""

    taken: int = 1
    problems: list[str] = field(default_factory=list)
    unverified: list[str] = field(default_factory=list)
    addresses: list[AddressUse] = field(default_factory=list)
    user_data: UserData | None = None

    def hold_to_condition(self, wanted: ConditionDemand | None, found: Condition | None) -> None:
        if wanted is None:
            self.problems += [f"it should always run, and the dump runs it {found}"] if found else []
        elif found is None:
            self.problems.append("it should run under a condition, and the dump always runs it")
        elif found == UNKNOWN_CONDITION:
            self.problems.append("it should run under a condition of one dword, and the dump tests something else")
        elif found.is_inverted != wanted.is_inverted:
            self.problems.append(f"its condition is the wrong way round: the dump runs it {found}")
        else:
            self.addresses.append(AddressUse("the condition", wanted.address, found.address, found.mask))
