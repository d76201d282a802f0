"""Holding a draw to the trace: its packet, the meaning of its registers, its targets and its shaders' inputs."""

from pm4.analysis.check.expected import DrawDemand
from pm4.analysis.check.model_draws import ModelDraws
from pm4.analysis.check.pointees import Pointees
from pm4.analysis.check.verdict import AddressUse, Verdict
from pm4.execution.draw_meaning import DrawRegisters, draw_meaning, format_value
from pm4.execution.effects import ObservedWork
from pm4.execution.registers import DrawLaunch
from pm4.hardware.registers import registers_of
from pm4.lowering.cs.unknowns import GpuAddress
from pm4.lowering.lowered import Lowered
from pm4.packets.packet import Packet
from pm4.radv.user_data import UserSgpr
from pm4.support.dwords import ADDRESS_MASK, DWORD_MASK

_COUNTS = {
    "index_count": "the count",
    "count": "the number of draws",
    "stride": "the stride",
    "source_select": "the source of indices",
    "use_opaque": "the use of a byte count",
    "count_indirect_enable": "the use of a count buffer",
}
_PARAMETERS = {
    UserSgpr.BASE_VERTEX: "the first vertex",
    UserSgpr.DRAW_ID: "the draw's number",
    UserSgpr.BASE_INSTANCE: "the first instance",
    UserSgpr.VIEW_INDEX: "the view",
}
_SLOT_FIELDS = ("base_vtx_loc", "start_vtx_loc", "start_inst_loc", "draw_index_loc", "draw_index_enable")
_TARGET_SHIFT = 8
_NEEDS_FACTS = "{} of draws, which only the compiler's facts can place"


def _counts(packet: Packet) -> dict[str, int]:
    """One indirect draw takes the packet for several if its shader reads the draw's number."""
    numbers = {"count": 1} | packet.numbers()
    numbers["stride"] = packet.number("stride") * (numbers["count"] > 1)
    return {what: numbers.get(field, 0) for field, what in _COUNTS.items()}


class DrawMatch:
    def __init__(self, lowered: Lowered, models: ModelDraws, pointees: Pointees) -> None:
        self._models, self._pointees = models, pointees
        self._addresses, self._table, self._is_recorded = (
            lowered.addresses,
            registers_of(lowered.gpu),
            lowered.trace.recorded,
        )

    def judge(self, demand: DrawDemand, work: ObservedWork) -> Verdict:
        wanted = demand.model.packet
        if not isinstance(work, DrawLaunch) or work.packet.name.removesuffix("_MULTI") != wanted.name.removesuffix(
            "_MULTI"
        ):
            return Verdict(problems=[f"it should be a {wanted.name}, and the dump has {work.packet.name} here"])
        verdict, mine, theirs = Verdict(), DrawRegisters(demand.model), DrawRegisters(work)
        counts = _counts(work.packet)
        for what, count in _counts(wanted).items():
            if count != counts.get(what):
                verdict.problems.append(f"{what} should be {count}, and the dump has {counts.get(what)}")
        found = draw_meaning(theirs, demand.viewports)
        for what, value in draw_meaning(mine, demand.viewports).items():
            if what in found and format_value(value) != format_value(found[what]):
                verdict.problems.append(
                    f"{what} should be {format_value(value)}, and the dump has {format_value(found[what])}"
                )
        if theirs.unset - mine.unset:
            verdict.unverified.append("state that the dump never sets, and that was taken to be zero")
        self._buffers(demand, mine, theirs, verdict)
        verdict.hold_to_condition(demand.condition, work.condition)
        return verdict

    def _buffers(self, demand: DrawDemand, mine: DrawRegisters, theirs: DrawRegisters, verdict: Verdict) -> None:
        work, found = demand.work, theirs.launch.packet
        if work.indirect and theirs.launch.indirect_base is not None:
            address = theirs.launch.indirect_base + found.number("data_offset")
            verdict.addresses.append(AddressUse("the arguments", self._addresses.of(work.indirect), address))
        elif work.indirect:
            verdict.problems.append("the dump does not say where the arguments are")
        if work.counter and work.indirect:
            verdict.addresses.append(
                AddressUse("the count", self._addresses.of(work.counter), found.number("count_address"))
            )
        elif work.counter:
            verdict.unverified.append("where a draw's byte count is loaded from")
        if not work.is_indexed:
            return
        if work.indirect:
            seen = self._base("the indices", "VGT_DMA_BASE", 0, mine, theirs)
            assert seen is not None
            sizes = [each.value("VGT_DMA_MAX_SIZE") for each in (mine, theirs)]
        else:
            seen = AddressUse(
                "the indices", self._models.address_of(demand.model, "index_address"), found.number("index_address")
            )
            sizes = [each.number("max_size") for each in (demand.model.packet, found)]
        verdict.addresses.append(seen)
        if sizes[0] != sizes[1]:
            verdict.problems.append(
                f"the index buffer should have {sizes[0]} indices left, and the dump has {sizes[1]}"
            )

    def _base(self, what: str, name: str, shift: int, mine: DrawRegisters, theirs: DrawRegisters) -> AddressUse | None:
        """The address in a register that has its bits from `shift` up, and in the one for its high bits, if any."""
        if (placed := self._models.address_in(mine.launch, self._table[name], shift)) is None:
            return None
        found, mask = theirs.value(name) << shift, DWORD_MASK << shift
        if high := self._table.find(f"{name}_HI") or self._table.find(f"{name}_EXT"):
            placed = GpuAddress(placed.stand_in | mine.value(high.name) << 32 + shift, placed.symbol, placed.offset)
            found, mask = found | theirs.value(high.name) << 32 + shift, ADDRESS_MASK >> shift << shift
        return AddressUse(what, placed, found, mask)

    def follow(self, demand: DrawDemand, launch: DrawLaunch, verdict: Verdict) -> None:
        """What is worth looking at only once a draw has been paired."""
        mine, theirs = DrawRegisters(demand.model), DrawRegisters(launch)
        for name, image in demand.images.items():
            if seen := self._base(f"the target {image}", name, _TARGET_SHIFT, mine, theirs):
                verdict.addresses.append(seen)
                if not self._is_recorded:  # A real program's images may share memory.
                    self._pointees.need(demand.site, ("target", seen.found), image, seen.what, verdict)
                if seen.placed.symbol and seen.placed.symbol.startswith("the "):
                    verdict.unverified.append("the layout of targets, which only the driver's facts give")
        if demand.pipeline.is_estimated:
            self._without_facts(demand, mine, theirs, verdict)
        else:
            self._with_facts(demand, mine, theirs, verdict)

    def _without_facts(self, demand: DrawDemand, mine: DrawRegisters, theirs: DrawRegisters, verdict: Verdict) -> None:
        """A vertex shader is always given its first vertex. Whatever else it declares may have been compiled away."""
        vertex, given = demand.pipeline.first_program, theirs.user_data()
        if not demand.work.indirect and (first := mine.value(vertex.register_of(UserSgpr.BASE_VERTEX))) not in given:
            verdict.problems.append(f"the first vertex should be {first}, and no user data of the dump is")
        shaders = [shader for each in demand.pipeline.all_programs for shader in each.shaders]
        kinds = {
            "the code": True,
            "the first instance": UserSgpr.BASE_INSTANCE in vertex.slots,
            "the vertex buffers": bool(demand.vertex_input.attributes),
            "the bindings": any(each.sets for each in shaders),
            "the push constants": any(each.push_dwords or each.other_push_dwords for each in shaders),
        }
        verdict.unverified += [_NEEDS_FACTS.format(kind) for kind, is_there in kinds.items() if is_there]

    def _with_facts(self, demand: DrawDemand, mine: DrawRegisters, theirs: DrawRegisters, verdict: Verdict) -> None:
        pipeline = demand.pipeline
        set_up = (
            self._table.at(self._table[each.first].offset + 4 * i).name
            for each in pipeline.writes
            for i in range(len(each.values))
        )
        held = {
            name: name
            for name in (*set_up, "SPI_SHADER_COL_FORMAT", "SPI_SHADER_Z_FORMAT", "CB_SHADER_MASK", "DB_SHADER_CONTROL")
            if "_PGM_LO_" not in name
        }
        held |= {
            program.register_of(slot): what
            for program in pipeline.all_programs
            for slot, what in _PARAMETERS.items()
            if slot in program.slots
        }
        for name, what in held.items():
            if mine.value(name) != theirs.value(name):
                verdict.problems.append(
                    f"{what} should be {mine.value(name):#x}, and the dump has {theirs.value(name):#x}"
                )
        for field in _SLOT_FIELDS:
            if (wanted := demand.model.packet.number(field)) != (found := theirs.launch.packet.number(field)):
                verdict.problems.append(f"{field} should be {wanted}, and the dump has {found}")
        for program in pipeline.all_programs:
            base = self._table[program.user_data_register(0)].offset
            values = [theirs.launch.registers.get(base + 4 * i, (None,))[0] for i in range(32)]
            code = (
                theirs.value(program.register_of(UserSgpr.PROLOG))
                if UserSgpr.PROLOG in program.slots
                else theirs.value(program.code_register) << 8
            )
            self._pointees.stage(demand, program, theirs.launch, code & DWORD_MASK, values, verdict)
