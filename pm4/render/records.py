"""What all JSON output shares."""

import json

from pm4.hardware.fields import Style
from pm4.hardware.gpus import Gpu
from pm4.hardware.registers import registers_of
from pm4.packets.packet import Packet
from pm4.support.findings import CommandRef, Finding

VERSION = 1


def line(kind: str, **values: object) -> str:
    return json.dumps({"kind": kind, **values}) + "\n"


def address_json(address: int | None) -> str | None:
    return None if address is None else hex(address)


def command_json(command: CommandRef | None) -> dict[str, object] | None:
    return command and {"commandBuffer": command.command_buffer, "index": command.position, "cmd": command.cmd}


def finding_json(finding: Finding) -> dict[str, object]:
    values = {name: getattr(finding, name) for name in ("severity", "code", "buffer", "offset", "message")}
    return values | ({"command": command_json(finding.command)} if finding.command else {})


def header_line(gpu: Gpu, assumptions: list[str], **more: object) -> str:
    return line(
        "header", version=VERSION, gpu=gpu.name, generation=str(gpu.generation), assumptions=assumptions, **more
    )


def packet_json(packet: Packet | None) -> dict[str, object] | None:
    if packet is None:
        return None
    fields: dict[str, object] = dict(packet.fields)
    for cell in packet.layout.cells:
        for field in cell.shown_fields:
            if field.style is Style.ADDRESS:
                fields[field.name] = hex(packet.number(field.name))
            elif field.style is Style.REGISTER:
                offset = field.base + 4 * packet.number(field.name)
                fields[f"{field.name}_name"] = registers_of(packet.layout.target.gpu).at(offset).name
    registers = [
        {"name": register.name, "value": register.value, "fields": register.fields} for register in packet.registers
    ]
    return {
        "buffer": packet.buffer, "offset": packet.offset, "name": packet.name, "dwords": packet.dwords,
        "fields": fields, "registers": registers,
    }  # fmt: skip
