"""Every AQL packet fills a slot of 64 bytes."""

from pm4.hardware.fields import Field, Style
from pm4.hardware.generations import Queue
from pm4.packets.language.masked import MaskedPacket
from pm4.packets.language.parts import (
    Address,
    Bits,
    Declared,
    Dword,
    Dwords,
    Group,
    HexBits,
    OneBit,
    Part,
    Qword,
    choice,
)

SLOT_DWORDS = 16
_TYPE, _FORMAT = Field("type", 0, 7), Field("amd_format", 16, 23)
_Scope = choice("NONE", "AGENT", "SYSTEM")
_ORDERING = {
    "barrier": OneBit(8),
    "acquire_fence_scope": Bits(9, 10, _Scope),
    "release_fence_scope": Bits(11, 12, _Scope),
}
_COMPLETION = Qword(completion_signal=Address())
_ANYTHING = Group(*(Dword(**{f"word{i}": Bits(0, 31, style=Style.HEX, quiet=True)}) for i in range(1, SLOT_DWORDS)))


class AqlPacket(MaskedPacket):
    """The schema of an AQL packet."""

    queue = Queue.AQL


def _aql(
    name: str, kind: int, meaning: str, *parts: Part, vendor_format: int | None = None, **flags: Declared
) -> AqlPacket:
    fixed = {_TYPE: kind} | ({} if vendor_format is None else {_FORMAT: vendor_format})
    return AqlPacket(name, fixed, meaning, *parts, flags=_ORDERING | flags)


def _unused(dwords: int) -> Group:
    return Group(*(Dword() for _ in range(dwords)))


_DEPENDENCIES = _unused(1), *(Qword(**{f"dep_signal{i}": Address()}) for i in range(5)), _unused(2), _COMPLETION

KERNEL_DISPATCH = _aql(
    "KERNEL_DISPATCH",
    2,
    "Launch a kernel over a grid of work-items.",
    Dword(workgroup_size_x=Bits(0, 15), workgroup_size_y=Bits(16, 31)),
    Dword(workgroup_size_z=Bits(0, 15)),
    Dwords("grid_size_x", "grid_size_y", "grid_size_z", "private_segment_size", "group_segment_size"),
    Qword(kernel_object=Address(64)),
    Qword(kernarg_address=Address(16)),
    Qword(correlation_id=Bits(0, 63, quiet=True)),
    _COMPLETION,
    dimensions=Bits(16, 17),
)
BARRIER_AND = _aql("BARRIER_AND", 3, "Hold the queue until all of these signals are 0.", *_DEPENDENCIES)
BARRIER_OR = _aql("BARRIER_OR", 5, "Hold the queue until one of these signals is 0.", *_DEPENDENCIES)
AGENT_DISPATCH = _aql(
    "AGENT_DISPATCH",
    4,
    "Call one of an agent's built-in functions.",
    _unused(1),
    Qword(return_address=Address()),
    *(Qword(**{f"arg{i}": HexBits(0, 63)}) for i in range(4)),
    _unused(2),
    _COMPLETION,
    function=Bits(16, 31),
)
PM4_IB = _aql(
    "PM4_IB",
    0,
    "AMD's own: run a buffer of PM4, through the INDIRECT_BUFFER packet in dwords 1 to 4.",
    Dword(pm4_header=HexBits()),
    Qword(address=Address(4)),
    Dword(ib_size=Bits(0, 19), valid=OneBit(23), vmid=Bits(24, 27), cache_policy=Bits(28, 29)),
    Dwords("dw_cnt_remain"),
    _unused(8),
    _COMPLETION,
    vendor_format=1,
)
BARRIER_VALUE = _aql(
    "BARRIER_VALUE",
    0,
    "AMD's own: hold the queue until a signal passes a test.",
    _unused(1),
    Qword(signal=Address()),
    Qword(value=HexBits(0, 63)),
    Qword(mask=HexBits(0, 63)),
    Dword(cond=Bits(0, 31, choice("EQ", "NE", "LT", "GTE"))),
    _unused(5),
    _COMPLETION,
    vendor_format=2,
)
EXT_KERNEL_DISPATCH = _aql(
    "EXT_KERNEL_DISPATCH",
    0,
    "AMD's own, for gfx1250: launch a kernel over a grid of clusters of work-groups.",
    Dword(workgroup_size_x=Bits(0, 15), workgroup_size_y=Bits(16, 31)),
    Dword(workgroup_size_z=Bits(0, 15)),
    Dwords("cluster_count_x"),
    Dword(cluster_count_y=Bits(0, 15), cluster_count_z=Bits(16, 31)),
    Dword(
        cluster_size_x=Bits(0, 7),
        cluster_size_y=Bits(8, 15),
        cluster_size_z=Bits(16, 23),
        perf_hint=Bits(24, 31, quiet=True),
    ),
    Dwords("private_segment_size", "group_segment_size"),
    Qword(kernel_object=Address(64)),
    Qword(kernarg_address=Address(16)),
    Qword(dep_signal=Address()),
    _COMPLETION,
    vendor_format=3,
    dimensions=Bits(24, 25),
)
VENDOR_SPECIFIC = _aql(
    "VENDOR_SPECIFIC",
    0,
    "A vendor's packet of another format, or a slot that was never written.",
    _ANYTHING,
    setup=HexBits(16, 31),
)
INVALID = _aql(
    "INVALID",
    1,
    "A slot that is not ready, or that the GPU has taken; the rest is what it last held.",
    _ANYTHING,
    setup=HexBits(16, 31),
)
