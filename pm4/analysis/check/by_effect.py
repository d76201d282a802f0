"""`check` without `--exact`: the dump must do what the trace says, in whatever packets."""

from collections import Counter, defaultdict, deque
from collections.abc import Container, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain
from typing import cast

from pm4.analysis.check.gang import gang_differences
from pm4.analysis.check.opaque import OpaqueCalls
from pm4.analysis.check.ordering import Backends, Executed, OrderingCheck
from pm4.analysis.check.own_work import OwnWork
from pm4.analysis.check.report import Report, Row, Status, span
from pm4.analysis.check.shader_inputs import ModelReference
from pm4.analysis.check.sides import buffers_without_calls, context_of, has_the_traces_calls
from pm4.analysis.check.support import fence_differences, support_differences
from pm4.analysis.compare.addresses import AddressBook
from pm4.analysis.compare.differences import Difference, Problem, Remark, Unverified, Weight, changes_result
from pm4.analysis.compare.engine import Engine, Outcome
from pm4.analysis.compare.operands import WORKGROUP_SIZE
from pm4.analysis.compare.preambles import has_preamble
from pm4.analysis.compare.steps import Side, Step
from pm4.analysis.compare.wording import against_trace
from pm4.execution.effects import Poll, Store, Sync, describe
from pm4.execution.registers import Launch
from pm4.hardware.compute import SAFE_GROUP
from pm4.hardware.flush_bits import in_words
from pm4.hardware.generations import Queue
from pm4.lowering.lowered import Lowered
from pm4.lowering.pipeline.compute_program import may_hang
from pm4.packets.packet import Origin, Packet
from pm4.shader.model import ComputeShader
from pm4.stream.memory import CapturedMemory
from pm4.stream.stream import Stream
from pm4.support.dwords import ADDRESS_MASK, ceil_div
from pm4.support.findings import CommandRef, has_errors
from pm4.support.text import counted
from pm4.trace.commands.control import CmdBeginConditionalRendering, CmdEndConditionalRendering
from pm4.trace.record import BUFFERS, IMAGES
from pm4.trace.work import Ordering, Work
from pm4.vk.formats import can_be_target

_DETAILED_ROWS = 1000  # Describing a launch takes longer than checking it.
_IS_CONDITIONAL_AFTER: dict[type, bool] = {CmdBeginConditionalRendering: True, CmdEndConditionalRendering: False}


def _status(command: Executed, has_error: bool) -> Status:
    if not command.remarks:
        return "ok"
    remarks = [remark for remark, _ in command.remarks]
    if has_error:
        is_missing = any(isinstance(remark, Difference) and remark.problem is Problem.MISSING for remark in remarks)
        return "missing" if is_missing else "differs"
    return "unverified" if any(isinstance(remark, Unverified) and remark.remedy for remark in remarks) else "ok"


class EffectCheck:
    """Checks one part of a trace. `book` has what earlier parts have shown of addresses."""

    def __init__(self, lowered: Lowered, stream: Stream, book: AddressBook, report: Report, waives_code: bool) -> None:
        self._lowered, self._stream, self._report = lowered, stream, report
        self._context = context = context_of(lowered, stream, book, report.findings)
        self._by_calls = has_the_traces_calls(lowered.trace, stream)
        self._others_buffers = buffers_without_calls(stream) if self._by_calls else set()
        self._check_packets(context.subject)
        self._leave_out_others_work(context.subject)
        self._own_work = OwnWork(lowered, context, stream, self._works_of)
        self._opaque = OpaqueCalls(lowered, context, self._by_calls)
        self._engine = Engine(context, ModelReference(lowered, context, stream, waives_code))
        self._in_doubt = {ref.command_buffer for ref in lowered.not_lowered}
        self._task_streams = {ib.packets[0].buffer for ib in lowered.ibs if ib.role == "task"}
        self._backends = Backends(context.table)
        self._details: dict[int, str] = {}
        self.pairs: list[tuple[Packet, Packet]] = []  # The model's packet and the dump's, for each piece of work.

    def _check_packets(self, subject: Side) -> None:
        """No trace asks for a byte swap or for address 0, and a capture has each IB at the size that was called."""
        report, certain = self._report, {"misaligned-address"}
        if self._stream.dump.format == "capture":
            certain.add("ib-mismatch")
        report.findings[:] = [
            finding._replace(severity="error") if finding.code in certain else finding for finding in report.findings
        ]
        for step in (*subject.steps, *subject.bookkeeping):
            if isinstance(step.work, Store) and step.work.size and not step.work.destination:
                report.add("error", "null-address", f"{step.packet.name} writes to address 0", step.packet, step.call)

    def _leave_out_others_work(self, subject: Side) -> None:
        if any(step.packet.buffer in self._others_buffers for step in subject.steps):
            subject.steps = [step for step in subject.steps if step.packet.buffer not in self._others_buffers]
            self._report.note(
                "drivers-submission", "some submissions hold none of the program's calls, and are left out"
            )

    def _works_of(self, step: Step) -> Sequence[Work]:
        call = step.call
        if call is None or call.position is None or call.command_buffer not in self._lowered.trace.command_buffers:
            return ()
        is_of_tasks = step.packet.buffer in self._task_streams
        return self._lowered.works(call.command_buffer, Queue.GRAPHICS if is_of_tasks else step.queue).get(
            call.position, ()
        )

    def run(self) -> None:
        outcomes: list[tuple[Outcome, int | None]] = []
        for group in self._engine.groups(self._by_calls):
            if self._lowered.opaque:
                group = self._opaque.set_aside(group)
            for outcome in group if len(group) == 1 and not group[0].remarks else self._own_work.judged(group):
                outcomes.append(self._noted(outcome))
        executed = self._by_command(outcomes)
        OrderingCheck(self._lowered, self._context).run(executed)
        for command in executed:
            self._record(command)
        self._check_images()
        self._check_support()
        self._check_addresses()
        used = {need.at for command in executed for need in command.needs}
        if spare := sum(
            isinstance(effect, Sync) and i not in used for i, effect in enumerate(self._context.subject.effects)
        ):
            self._report.spare_synchronisation += spare

    def _noted(self, outcome: Outcome) -> tuple[Outcome, int | None]:
        """What has to be read off a launch while it has its registers."""
        expected, found, remarks = outcome
        if found is None:
            is_of_submit = (
                expected and expected.call and expected.call.command_buffer not in self._lowered.trace.command_buffers
            )
            if (
                expected
                and is_of_submit
                and not (self._by_calls and self._lowered.is_gang_handshake(expected.packet.buffer))
            ):
                return Outcome(None, None, []), None  # What the model's preamble writes is of use only to that.
            is_uncalled = (
                self._lacks_a_called_ib
                and expected
                and expected.call
                and self._lowered.trace.command_buffers[expected.call.command_buffer].level == "secondary"
            )
            return Outcome(expected, None, [Unverified.SECONDARIES]) if is_uncalled else outcome, None
        if expected:
            self.pairs.append((expected.packet, found.packet))
            if expected.queue is not found.queue and found.packet.buffer in self._with_stated_queue:
                is_surely_paired = expected.is_anchor or not self._lowered.needing_facts
                queue = Difference("the queue", str(expected.queue), str(found.queue))
                remarks = [queue if is_surely_paired else Unverified.OWN_WORK, *remarks]
        if (
            isinstance(found.work, Launch)
            and not found.transfer
            and len(self._report.rows) + len(self._details) < _DETAILED_ROWS
        ):
            self._details[found.first] = describe(found.work)
        if remarks and expected:
            if Unverified.NO_SPIRV in remarks:
                remarks = [
                    remark for remark in remarks if not isinstance(remark, Difference) or remark.expected is not None
                ]
            outcome = Outcome(
                expected, found, [remark for remark in remarks if not self._is_excused(remark, expected, found)]
            )
        return outcome, self._backends(found.work) if isinstance(found.work, Launch) else None

    @cached_property
    def _lacks_a_called_ib(self) -> bool:
        held = {buffer.address & ADDRESS_MASK for buffer in self._stream.dump.buffers if buffer.address is not None}
        calls = (packet for packet in self._stream if packet.name == "INDIRECT_BUFFER" and not packet.number("chain"))
        return any(packet.number("address") & ADDRESS_MASK not in held for packet in calls)

    @cached_property
    def _with_stated_queue(self) -> set[str]:
        return {
            buffer.name
            for buffer in self._stream.dump.buffers
            if buffer.queue and not self._stream.given_queue and self._stream.dump.format != "raw"
        }

    def _is_excused(self, remark: Remark, expected: Step, found: Step) -> bool:
        if not isinstance(remark, Difference):
            return False

        # Later drivers keep such a chip from hanging by running several work-items on each lane.
        is_folded = (
            remark.subject is WORKGROUP_SIZE
            and found.state is not None
            and found.state.workgroup_size == (SAFE_GROUP, 1, 1)
        )
        return is_folded and any(
            may_hang(cast(ComputeShader, program.shader), self._context.gpu.chip)
            for program in self._lowered.programs_of(cast(Origin, expected.packet.origin), is_dispatch=True)
        )

    def _executions(self, with_steps: Container[CommandRef | None]) -> Iterator[Executed]:
        """Each call that has steps or asks for work, in the order of execution."""
        trace = self._lowered.trace

        def of_buffer(name: str, queue: Queue) -> Iterator[Executed]:
            works, is_conditional = self._lowered.works(name, queue), False
            yield Executed(CommandRef(name, None, "vkBeginCommandBuffer"), queue, ())
            for call, command in trace.commands(name):
                is_conditional = _IS_CONDITIONAL_AFTER.get(type(command), is_conditional)
                if call.position in works or call in with_steps:
                    yield Executed(call, queue, works.get(call.position or 0, ()), is_conditional)
                for secondary in command.called():
                    yield from of_buffer(secondary, queue)
            yield Executed(CommandRef(name, None, "vkEndCommandBuffer"), queue, ())

        for number, submit in enumerate(trace.submits, trace.first_submit):
            for name in submit.command_buffers:
                if name is submit.command_buffers[0]:
                    yield Executed(CommandRef("submits", number, submit.cmd), self._lowered.queue_of(name), ())
                yield from of_buffer(name, self._lowered.queue_of(name))

    def _by_command(self, outcomes: list[tuple[Outcome, int | None]]) -> list[Executed]:
        """The outcomes under the commands of the model's steps.

        One that has none goes with the dump's recorded call.
        """
        for outcome, _ in outcomes:
            if outcome.expected is None and outcome.found:
                remarks = (self._own_work.stray(outcome) if changes_result(outcome.remarks) else outcome).remarks
                call = outcome.found.call if self._by_calls else None
                self._say(remarks, outcome.found.packet, call, is_in_doubt=bool(self._in_doubt))
        waiting: dict[CommandRef | None, deque[tuple[Outcome, int | None]]] = defaultdict(deque)
        for entry in outcomes:
            if entry[0].expected:
                waiting[entry[0].expected.call].append(entry)
        executions, executed = list(self._executions(waiting)), []
        runs = Counter(command.call for command in executions)
        for command in executions:
            call = command.call
            own = waiting.get(call) or deque()
            if not (command.works or own):
                continue
            executed.append(command)
            for _ in range(ceil_div(len(own), runs[call])):  # One that is run again has as many steps again.
                (expected, found, remarks), flushes = own.popleft()
                if remarks:
                    command.remarks += [(remark, found.packet if found else None) for remark in remarks]
                if expected and found and Unverified.OWN_WORK not in remarks:
                    command.steps.append((expected, found, flushes))
            runs[call] -= 1
            if call in self._lowered.generated_otherwise:
                what = "the generated commands"
                command.remarks.append((Difference(what, "of the trace's layout and count", "facts for others"), None))
            if call in self._lowered.opaque:
                self._opaque.judge(command)
        for (expected, found, remarks), _ in chain(*waiting.values()):
            self._say(
                remarks, found.packet if found else None, expected.call if expected else None, bool(self._in_doubt)
            )
        return executed

    def _say(
        self, remarks: Iterable[Remark], packet: Packet | None, call: CommandRef | None, is_in_doubt: bool = False
    ) -> list[str]:
        """Put remarks into the report, and give the messages of those that are errors."""
        report, errors = self._report, []
        for remark in dict.fromkeys(remarks):
            if isinstance(remark, Unverified):
                report.not_compared[remark] += 1
                continue
            message = against_trace(remark)
            if remark.weight is Weight.RESULT and not is_in_doubt:
                report.add("error", remark.problem.value, message, packet, call)
                errors.append(message)
            elif remark.weight in (Weight.RESULT, Weight.UNSURE):
                report.note("unsure", message, packet, call)
                report.not_compared[Unverified.NOT_LOWERED if is_in_doubt else Unverified.UNKNOWN_STATE] += 1
            else:
                report.note("drivers-choice", message, packet, call)
        return errors

    def _record(self, command: Executed) -> None:
        report = self._report
        errors: list[str] = []
        for remark, packet in dict.fromkeys(command.remarks):
            # A command that is not lowered may have changed any state, and may be why a barrier seems unmet.
            is_of_state = isinstance(remark, Difference) and (remark.register is not None or not command.steps)
            errors += self._say(
                [remark], packet, command.call, is_of_state and command.call.command_buffer in self._in_doubt
            )
        report.compared += 1
        report.equal += not errors
        if errors or report.has_room_for_good_rows:
            detail = errors[0] if errors else self._detail(command)
            report.add_row(Row(command.call, _status(command, bool(errors)), span(self._packets(command)), detail))

    def _packets(self, command: Executed) -> list[Packet]:
        """Those of the dump that do its work, or else those that meet its needs."""
        packets = [found.packet for _, found, _ in command.steps]
        if command.opaque_steps or packets:
            return [step.packet for step in command.opaque_steps] + packets
        places = sorted({need.at for need in command.needs if need.at is not None})
        return [self._context.subject.effects[at].packet for at in places]

    def _detail(self, command: Executed) -> str:
        if len(self._report.rows) >= _DETAILED_ROWS:
            return ""
        if command.opaque_steps and not command.steps:
            return f"{counted(len(command.opaque_steps), 'step')} of the driver's own"
        if not command.steps:
            is_barrier = any(isinstance(work, Ordering) for work in command.works)
            return in_words(sum({need.action for need in command.needs})) or ("needs no packets" if is_barrier else "")
        found = next(
            (found for _, found, _ in reversed(command.steps) if isinstance(found.work, Launch)), command.steps[-1][1]
        )
        more = f", and {len(command.steps) - 1} more" if len(command.steps) > 1 else ""
        return f"{self._details.get(found.first) or found}{more}"

    def _check_images(self) -> None:
        """A replay's facts cover all its images. A recorded program may make others in another run."""
        lowered = self._lowered
        if lowered.facts.images and not (lowered.trace.recorded or lowered.trace.notes):
            for surface in lowered.surfaces:
                if surface.is_estimated and can_be_target(surface.image.format):
                    found = "facts only for images that were made otherwise"
                    self._say([Difference(f"image {surface.name}", "as the trace describes it", found)], None, None)

    def _check_support(self) -> None:
        lowered, context = self._lowered, self._context
        for remark, wait in fence_differences(context.subject):
            self._say([remark], wait, None)
        for remark, launch, call in gang_differences(context) if context.trust.is_same_driver else ():
            self._say([remark], launch, call)
        is_untold = bool(lowered.opaque) and not self._by_calls
        is_known = not (is_untold or lowered.not_lowered or lowered.needing_facts or lowered.doubts_facts)
        if (
            context.trust.is_same_driver
            and is_known
            and has_preamble(context.subject)
            and not has_errors(self._report.findings)
        ):
            events = self._stream.events(as_run=True)
            has_facts = all(program.has_facts for program in lowered.programs.values())
            context.trust = context.trust._replace(knows_compiler=has_facts)
            for remark, packet, call in support_differences(context, lowered.runs(), events, self._is_left_out):
                self._say([remark], packet, call)

    def _is_left_out(self, packet: Packet) -> bool:
        """Whether a packet of either side is of another's submission, or of a call that pm4 does not imitate."""
        if not packet.origin and packet.buffer in self._others_buffers:
            return True
        if not self._lowered.opaque:
            return False
        call = packet.origin.command if packet.origin else self._stream.call_at(packet.buffer, packet.offset)
        return self._opaque.has_own_barriers(call)

    def _check_addresses(self) -> None:
        """What the trace leaves open is only held to itself, unless the capture shows where its allocation starts."""
        addresses, context = self._lowered.addresses, self._context
        for symbol, (start, memory) in context.open_symbols.items():
            if symbol in addresses.allocations and isinstance(memory, CapturedMemory):
                if (mapped := memory.buffer_at(start)) is None or mapped.start != start:
                    self._say(
                        [Difference(f"the start of {symbol}", "that of an allocation", f"{start:#x}")], None, None
                    )
                if addresses.open_objects[symbol] is not BUFFERS:
                    continue
            if symbol in addresses.open_objects:
                self._report.not_compared[Unverified.OPEN_ADDRESSES] += 1
        sized = {
            symbol: addresses.sizes[symbol]
            for symbol, section in addresses.open_objects.items()
            if section is not IMAGES
        }
        self._say(context.book.overlaps(sized), None, None)
        # The driver may read a condition or a grid's size, but writes only its own memory.
        for step in context.subject.bookkeeping:
            if (
                not isinstance(step.work, Poll | Launch)
                and not self._lowered.trace.recorded
                and (name := self._own_work.object_at(step.work.destination))
            ):
                self._say([Difference(f"{step.work}, which touches {name}", problem=Problem.EXTRA)], step.packet, None)
