"""What several of these tests build their inputs from."""

import pm4

GO = "DISPATCH_DIRECT dim_x=1 dim_y=1 dim_z=1 compute_shader_en=1"

DRAW = "DRAW_INDEX_AUTO index_count=3"

COPY = "DMA_DATA src_address=0x1000 dst_address=0x2000 byte_count=64"

ALL = "ACQUIRE_MEM coher_size=0xffffffffffffff"

RELEASE = "RELEASE_MEM event_index=END_OF_PIPE event_type=BOTTOM_OF_PIPE_TS data_sel=VALUE_32BIT"

WAIT = "WAIT_REG_MEM function=EQUAL mem_space=MEMORY mask=1"

BASE, INDIRECT = "SET_BASE base_index=INDIRECT_ARGUMENTS address", "DRAW_INDIRECT"


def sh(**registers):
    return "".join(f"SET_SH_REG COMPUTE_{name}={value}\n" for name, value in registers.items())


def given(*values, before=""):
    """A dispatch with this user data. None is a register that is not set."""
    data = {f"USER_DATA_{i}": value for i, value in enumerate(values) if value is not None}
    return before + sh(PGM_RSRC2=f"{{user_sgpr={len(values)}}}", **data) + GO


def outcome(a, b):
    """Whether they differ in what they do."""
    a, b = (pm4.encode(each, gpu="navi21") if isinstance(each, str) else each for each in (a, b))
    there, back = pm4.diff(a, b, gpu="navi21"), pm4.diff(b, a, gpu="navi21")
    assert there.is_same == back.is_same and all(count > 0 for count in there.unverified.values())
    return "differs" if there.verdict is pm4.Verdict.FAIL else "same"
