"""A draw summed up from the registers that it finds."""

from pm4.execution.registers import Launch
from pm4.hardware.registers import registers_of

_UNSET = (None,)


def describe_draw(launch: Launch) -> str:
    fields, table = launch.packet.fields, registers_of(launch.packet.layout.target.gpu)
    parts = [f"{fields['index_count']} indices" if "index_count" in fields else "counts from memory or a grid"]
    for stage in ("VS", "ES", "PS"):
        low, high = (table.find(f"SPI_SHADER_PGM_{half}_{stage}") for half in ("LO", "HI"))
        if low and (value := launch.registers.get(low.offset, _UNSET)[0]) is not None:
            upper = (launch.registers.get(high.offset, _UNSET)[0] or 0) if high else 0
            parts.append(f"{stage} at {value << 8 | (upper & 0xFF) << 40:#x}")
    return ", ".join(parts)
