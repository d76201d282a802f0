"""`Command`: the one record of a Vulkan command, which says what it refers to, binds and does."""

from collections.abc import Sequence
from typing import ClassVar, Literal

from pm4.support.findings import CommandRef
from pm4.trace.objects.device import Objects
from pm4.trace.record import Record
from pm4.trace.state.bind_state import BindState
from pm4.trace.work import Unmodelled, Work


class Command(Record):
    """A subclass named `CmdX` is the record of `vkCmdX`, and of the calls in `also`."""

    also: ClassVar[tuple[str, ...]] = ()
    cmd: str

    def check(self, trace: Objects) -> None:
        """Raise `Broken` for a rule that it breaks whatever is bound. Its references are known to be there."""

    def apply(self, bound: BindState, ref: CommandRef) -> None:
        """Change what is bound, or refuse the command for what is."""

    def called(self) -> Sequence[str]:
        """The command buffers that it runs."""
        return ()

    def work(self, trace: Objects) -> Sequence[Work]:
        """What it makes the GPU do. Every record has to say so, or it is reported as not modelled."""
        return (Unmodelled(),)

    def parts_of_work(self, bound: BindState) -> list[Work]:
        """Its work in the plainest terms. `bound` is as it is after the command."""
        parts: list[Work] = []
        for work in self.work(bound.trace):
            parts += work.parts(bound)
        return parts


class StateCommand(Command):
    """A command that only changes what later ones do."""

    def work(self, trace: Objects) -> Sequence[Work]:
        return ()


class NotLowered(Command):
    """A command that has no record. Only its name and its place are kept."""

    lowered: Literal[False]


class GraphicsCommand(StateCommand):
    """A command that draws or that works on images or graphics state."""
