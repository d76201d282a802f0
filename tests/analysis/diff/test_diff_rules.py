"""Each of `diff`'s comparisons, on two listings or two traces that differ in just that."""

from dataclasses import replace

import pytest

import pm4
from tests.analysis.builders import POINTER, with_kernel
from tests.analysis.diff.listings import ALL, BASE, COPY, DRAW, GO, INDIRECT, RELEASE, WAIT, given, outcome, sh
from tests.helpers import commands_of, example_document

TRIANGLES, EDGES = "SET_UCONFIG_REG VGT_PRIMITIVE_TYPE=4\n", "SET_CONTEXT_REG PA_SC_EDGERULE"
TARGET = "SET_CONTEXT_REG CB_TARGET_MASK=15\nSET_CONTEXT_REG CB_COLOR0_INFO={format=10}\nSET_CONTEXT_REG CB_COLOR0_BASE"
SCISSORS = "SET_CONTEXT_REG PA_SC_VPORT_SCISSOR_0_BR=0x80008\nSET_CONTEXT_REG PA_SC_VPORT_SCISSOR_1_BR=0x8000"
FROM = "DISPATCH_INDIRECT compute_shader_en=1"
IF = "COND_EXEC address=0x1000 exec_count=5"


SCRATCH = sh(TMPRING_SIZE="{waves=32 wavesize=1}")
LISTINGS = [
    (given(None, None, 0x44000), given(None, None, 0x45000), "same"),
    (given(None, None, 0x44000), given(None, None, 0x44000), "same"),
    (given(None, None, 0x44000), given(None, None, 0x44002), "differs"),
    (given(None, None, 0x44000), given(None, None, None), "differs"),
    (given(None, None, 4), given(None, None, 8), "differs"),
    (given(None, None, 4), given(None, None, None), "differs"),
    (given(None, 1, 4), given(1, None, 4), "same"),
    (given(1, 2, 4, before=SCRATCH), given(3, 4, 4, before=SCRATCH), "same"),
    (given(1, 2, 4), given(3, 4, 4), "differs"),
    (given(None, None, 0x44000, 7), given(None, None, 0x45000, 0x46000, 7), "same"),
    (given(None, None, 0x44000, 7), given(None, None, 0x44000, 0x46000, 8), "differs"),
    (sh(PGM_RSRC1="{vgprs=1}") + GO, sh(PGM_RSRC1="{vgprs=2}") + GO, "same"),
    (sh(PGM_RSRC1="{vgprs=1 priority=1}") + GO, sh(PGM_RSRC1="{vgprs=2}") + GO, "same"),
    (
        sh(START_X=1, RESOURCE_LIMITS=1) + GO + " force_start_at_000=1",
        sh(START_X=2, RESOURCE_LIMITS=2) + GO + " force_start_at_000=1",
        "same",
    ),
    (
        sh(RESOURCE_LIMITS=1) + GO,
        sh(RESOURCE_LIMITS=1) + "LOAD_SH_REG_INDEX reg_offset=0x215 num_dwords=1\n" + GO,
        "same",
    ),
    (sh(RESOURCE_LIMITS=1) + GO, GO, "same"),
    (sh(RESOURCE_LIMITS=1) + GO, sh(RESOURCE_LIMITS=1) + GO + "\n" + sh(RESOURCE_LIMITS=2), "same"),
    (sh(RESOURCE_LIMITS=1), sh(RESOURCE_LIMITS=1, START_X=0), "differs"),
    ("SET_BASE base_index=INDIRECT_ARGUMENTS address=0x1000\nDISPATCH_INDIRECT compute_shader_en=1", GO, "differs"),
    (DRAW, DRAW, "same"),
    (DRAW, DRAW + " use_opaque=1", "differs"),
    (DRAW, "DRAW_INDEX_2 index_count=3 max_size=3", "differs"),
    (
        "DRAW_INDEX_2 index_count=3 index_address=0x1000",
        "DRAW_INDEX_2 index_count=3 index_address=0x2000",
        "same",
    ),
    (
        f"SET_SH_REG SPI_SHADER_USER_DATA_PS_0=0x44000\n{DRAW}",
        f"SET_SH_REG SPI_SHADER_USER_DATA_PS_0=0x45000\n{DRAW}",
        "same",
    ),
    (f"SET_SH_REG SPI_SHADER_USER_DATA_PS_0=1\n{DRAW}", f"SET_SH_REG SPI_SHADER_USER_DATA_PS_0=2\n{DRAW}", "differs"),
    (f"SET_CONTEXT_REG CB_TARGET_MASK=0x44000\n{DRAW}", f"SET_CONTEXT_REG CB_TARGET_MASK=0x45000\n{DRAW}", "differs"),
    (f"{GO}\n{ALL} glv_inv=1\n{GO}", f"{GO}\nACQUIRE_MEM coher_size=1 glv_inv=1\n{GO}", "differs"),
    (f"{GO}\nACQUIRE_MEM coher_size=2 glv_inv=1\n{GO}", f"{GO}\nACQUIRE_MEM coher_size=1 glv_inv=1\n{GO}", "same"),
    (f"{GO}\nACQUIRE_MEM coher_size=1 glk_inv=1\n{GO}", f"{GO}\nACQUIRE_MEM coher_size=1 glv_inv=1\n{GO}", "differs"),
    (f"{ALL} glv_inv=1\n{GO}\n{ALL} glv_inv=1", GO, "same"),
    (f"{ALL} glv_inv=1", f"{ALL} glk_inv=1", "differs"),
    (COPY, "DMA_DATA src_sel=DATA dst_address=0x2000 byte_count=64", "differs"),
    (f"{COPY}\n{COPY}", f"{COPY}\n" + COPY.replace("0x1000", "0x3000"), "differs"),
    (
        f"{COPY}\nDMA_DATA src_address=0x1020 dst_address=0x1000 byte_count=4",
        f"{COPY}\nDMA_DATA src_address=0x1020 dst_address=0x2000 byte_count=4",
        "differs",
    ),
    (f"{RELEASE} address=16 data=1", f"{RELEASE} address=16 data=2", "differs"),
    (f"{RELEASE} address=16\n{WAIT} address=16", f"{RELEASE} address=32\n{WAIT} address=32", "same"),
    (f"{RELEASE} address=16\n{COPY}\n{WAIT} address=48", f"{RELEASE} address=32\n{COPY}\n{WAIT} address=32", "differs"),
    (f"{RELEASE} address=16", f"{RELEASE} address=16 gl2_wb=1", "differs"),
    (f"{WAIT} address=16 reference=1", f"{WAIT} address=16", "differs"),
    (f"{WAIT} address=16\n{WAIT} address=16", f"{WAIT} address=16\n{WAIT} address=32", "differs"),
    (f"{RELEASE.replace('BOTTOM_OF_PIPE_TS', 'CACHE_FLUSH_AND_INV_TS_EVENT')} address=16\n{GO}", GO, "same"),
    ("COPY_DATA src_sel=MEMORY dst_sel=MEMORY dst_address=16",) * 2 + ("same",),
    (sh(RESOURCE_LIMITS=1) + GO, sh(RESOURCE_LIMITS=1 << 31 | 1) + GO, "same"),
    (sh(RESOURCE_LIMITS=1), "LOAD_SH_REG_INDEX reg_offset=0x215 num_dwords=1", "differs"),
    (sh(RESOURCE_LIMITS=1) + DRAW, sh(RESOURCE_LIMITS=2) + DRAW, "same"),
    (f"SET_CONTEXT_REG CB_TARGET_MASK=1\n{GO}", f"SET_CONTEXT_REG CB_TARGET_MASK=2\n{GO}", "same"),
    (f"SET_CONTEXT_REG PA_SC_EDGERULE=1\n{DRAW}", f"SET_CONTEXT_REG PA_SC_EDGERULE=2\n{DRAW}", "differs"),
    (f"{BASE}=16\n{INDIRECT}\n{INDIRECT}", f"{BASE}=16\n{INDIRECT}\n{BASE}=32\n{INDIRECT}", "differs"),
    (f"{BASE}=16\n{DRAW}\n{DRAW}", f"{BASE}=16\n{DRAW}\n{BASE}=32\n{DRAW}", "same"),
    (sh(PGM_LO=1) + f"{GO}\n{GO}", sh(PGM_LO=1) + f"{GO}\n{sh(PGM_LO=2)}{GO}", "differs"),
    (sh(PGM_LO=1) + f"{GO}\n{GO}", sh(PGM_LO=2) + f"{GO}\n{GO}", "same"),
    (f"{GO}\n{IF}\n{GO}", f"{GO}\n{GO}", "differs"),
    (f"{GO}\nDISPATCH_DIRECT dim_x=1 dim_y=1 dim_z=1", f"{GO}\n{GO}", "differs"),
    (f"{ALL} glv_inv=1\n{GO}", f"{ALL} glk_inv=1", "differs"),
    (f"{BASE}=16\n{FROM}\n{BASE}=32\n{FROM}", f"{BASE}=32\n{FROM}\n{BASE}=48\n{FROM}", "same"),
    (f"{WAIT} address=16", f"{WAIT.replace('EQUAL', 'NOT_EQUAL')} address=16", "differs"),
    (f"{TRIANGLES.replace('=4', '=0')}{EDGES}=1\n{DRAW}", f"{EDGES}=2\n{DRAW}", "differs"),
    (f"{TARGET}=1\n{DRAW}\n{TARGET}=2\n{DRAW}", f"{TARGET}=3\n{DRAW}\n{TARGET}=4\n{DRAW}", "same"),
    (f"{TRIANGLES}{SCISSORS}8\n{DRAW}", f"{TRIANGLES}{SCISSORS}9\n{DRAW}", "differs"),
]


@pytest.mark.parametrize(("a", "b", "expected"), LISTINGS)
def test_listings(a, b, expected):
    assert outcome(a, b) == expected


def renamed(trace, old, new):
    return pm4.load_trace(pm4.load_trace(trace).to_json().replace(f'"{old}"', f'"{new}"').encode())


def test_buffers_that_have_other_names_stand_for_each_other():
    fill = {"cmd": "vkCmdFillBuffer", "dstBuffer": "out", "size": 16, "data": 0}
    trace = commands_of(fill | {"dstOffset": 16})
    assert outcome(trace, renamed(trace, "out", "result")) == "same"
    assert outcome(commands_of(fill), renamed(trace, "out", "result")) == "differs"


def test_pushed_addresses_go_by_their_buffers():
    def pushing(buffer, base):
        trace = with_kernel(POINTER + "void main() { b.v[0] = n; }", [{"address": buffer}, 5])
        for i, each in enumerate(trace["buffers"].values()):
            each["address"] = (base << 36) + (i << 24)
        return trace

    assert outcome(pushing("a", 1), pushing("a", 2)) == "same"
    assert outcome(pushing("a", 1), pushing("b", 1)) == "differs"


def test_a_null_descriptor_differs():
    trace = example_document("vector_add")
    trace["descriptorSets"]["args"]["bindings"]["0"] = {}
    assert outcome(trace, example_document("vector_add")) == "differs"


def _copy(source, destination, count=63):
    return pm4.packet("COPY_LINEAR", src_address=source, dst_address=destination, count=count)


@pytest.mark.parametrize(
    ("other", "is_same"),
    [
        ([_copy(0x3000, 0x4000), _copy(0x3000, 0x4000)], True),
        ([_copy(0x3000, 0x4000), _copy(0x4000, 0x3000)], False),
        ([_copy(0, 0x2000), _copy(0, 0x2000)], False),
        ([_copy(0x1000, 0x2000), _copy(0x1000, 0x2000, 64)], False),
        ([_copy(0x1000, 0x2000), pm4.packet("CONSTANT_FILL", dst_address=0x2000, count=63)], False),
    ],
)
def test_sdma(other, is_same):
    comparison = pm4.diff([_copy(0x1000, 0x2000)] * 2, other)
    assert comparison.is_same == is_same and not any("AQL" in what for what in comparison.unverified)


def test_a_stream_that_cannot_be_read_is_not_the_same():
    data = pm4.encode(GO, gpu="navi21")
    assert outcome(data, data + data[:8]) == "differs"


def test_work_that_only_one_has_leaves_the_rest_paired():
    rest = f"{COPY}\n{GO}\n{DRAW}"
    a, b = (pm4.encode(each, gpu="navi21") for each in (rest, f"{GO.replace('dim_x=1', 'dim_x=2')}\n{rest}"))
    (found,) = pm4.diff(a, b, gpu="navi21").differences
    assert (found.kind, found.message.startswith("only B has a dispatch of 2 x 1 x 1")) == ("dispatch", True)


def test_two_compilers_draws_still_differ_in_registers_that_are_no_user_data():
    a, b = (pm4.decode(pm4.encode(f"{EDGES}={i}\n{DRAW}", gpu="navi21"), gpu="navi21").dump for i in (1, 2))
    assert outcome(a, replace(b, driver="radv, Mesa 26.1.6")) == "differs"
