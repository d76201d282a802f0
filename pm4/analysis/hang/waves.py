"""umr's waves, by shader and program counter, and the launch that each shader belongs to."""

from collections import Counter, defaultdict

from pm4.analysis.common.shader_code import ShaderCode, shaders_of
from pm4.analysis.hang.diagnosis import LISTED, Diagnosis, WaveGroup
from pm4.execution.effects import describe
from pm4.execution.registers import Launch, run_state
from pm4.hardware.compute import COMPUTE_REGISTERS
from pm4.hardware.generations import GFX12
from pm4.hardware.registers import registers_of
from pm4.stream.follow_ibs import Enter
from pm4.stream.hang_record import HangRecord, Wave
from pm4.stream.stream import Stream
from pm4.support.text import counted, listed

_LOW_BITS = (1 << 40) - 1  # All that PGM_LO holds.
_LONGEST_SHADER = 1 << 18
_STATES = {13: "halted", 12: "at a barrier", 14: "in the trap handler"}  # Bits of SQ_WAVE_STATUS before gfx12.


def _launches_by_shader(stream: Stream, vmids: set[int]) -> tuple[dict[int, list[tuple[str, Launch]]], bool]:
    """Those that may be of these address spaces, and whether that is known of them all."""
    table, found = registers_of(stream.gpu), defaultdict(list)
    pointers = {table[name].offset: name for name in table if "_PGM_LO" in name}
    spaces: dict[str, int | None] = {}
    for event in stream.events():
        if isinstance(event, Enter):
            caller = (event.caller.number("vmid") or spaces.get(event.caller.buffer)) if event.caller else None
            spaces[event.buffer.name] = event.buffer.vmid or caller
    for launch in run_state(stream.events()):
        if isinstance(launch, Launch) and (not vmids or spaces.get(launch.packet.buffer) in (None, *vmids)):
            for offset, name in pointers.items():
                value = launch.registers.get(offset)
                if value and (offset in COMPUTE_REGISTERS) == launch.is_dispatch:
                    found[value << 8].append(("CS" if launch.is_dispatch else name.rpartition("_")[2], launch))
    return found, bool(vmids) and all(
        spaces.get(launch.packet.buffer) for owners in found.values() for _, launch in owners
    )


def _shader_of(wave: Wave, starts: list[int]) -> int | None:
    """umr's own finding or, without that, the nearest shader that the packets name."""
    below = [start for start in starts if 0 <= (wave.pc & _LOW_BITS) - start < _LONGEST_SHADER]
    return wave.pc & ~_LOW_BITS | max(below) if wave.shader is None and below else wave.shader


def _instruction(shaders: list[ShaderCode], pc: int) -> str | None:
    return (
        next(
            (
                instruction.text
                for shader in shaders
                for instruction in shader.instructions
                if shader.address + instruction.offset == pc
            ),
            None,
        )
        or None
    )


def tell_waves(stream: Stream, record: HangRecord, result: Diagnosis) -> None:
    if not record.waves:
        return
    vmids = {wave.vmid for wave in record.waves if wave.vmid is not None}
    launches, are_vmids_known = _launches_by_shader(stream, vmids)
    result.shaders = [shader for shader in shaders_of(stream, only_with_waves=True) if shader.waves]
    groups: dict[tuple[int | None, int], list[Wave]] = defaultdict(list)
    found = {
        wave.pc: wave.shader for wave in record.waves if wave.shader is not None
    }  # umr looks only for halted ones.
    for wave in record.waves:
        groups[found.get(wave.pc) or _shader_of(wave, list(launches)), wave.pc].append(wave)
    for (shader, pc), waves in sorted(groups.items(), key=lambda group: -len(group[1])):
        owners = launches.get(shader & _LOW_BITS, []) if shader is not None else []
        result.waves.append(
            WaveGroup(
                shader,
                pc,
                len(waves),
                _instruction(result.shaders, pc) or waves[0].instruction,
                [launch.packet for _, launch in owners],
            )
        )
        if len(result.waves) <= LISTED:
            bits = _STATES.items() if stream.gpu.generation < GFX12 else ()
            states = Counter(name for wave in waves for bit, name in bits if (wave.status or 0) >> bit & 1)
            state = "".join(
                f", {name}" if count == len(waves) else f", {count} {name}" for name, count in states.items()
            )
            on = f", on `{text}`" if (text := result.waves[-1].instruction) else ""
            inside = "" if shader is None else f", in the shader at {shader:#x}"
            if waves[0].function:
                inside = f", in {waves[0].function}"
            if reasons := dict.fromkeys(wave.stop_reason for wave in waves if wave.stop_reason):
                state += f", stopped by {' or '.join(reasons)}"
            result.say("waves", f"{counted(len(waves), 'wave')}{state}, at {pc:#x}{on}{inside}")
    if len(groups) > LISTED:
        result.say(
            "waves",
            f"and {sum(wave.count for wave in result.waves[LISTED:])} more at {len(groups) - LISTED} other places",
        )
    for shader in list(dict.fromkeys(wave.shader for wave in result.waves if wave.launches))[:LISTED]:
        owners = launches[(shader or 0) & _LOW_BITS]
        stage, last = owners[-1]
        doubt = "" if are_vmids_known else ", if it is of the waves' process"
        which = (
            f"{last.packet.name} at {last.packet.place}: {describe(last)}"
            if len(owners) == 1
            else f"one of {listed([f'{launch.packet.name} at {launch.packet.place}' for _, launch in owners], 3)}"
        )
        result.say("waves", f"those in {shader:#x} come from {which}, whose {stage} has that address{doubt}", True)
