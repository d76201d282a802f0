"""What several of these tests build their inputs from."""

import pm4
from tests.helpers import barrier, document
from tools.traces.calls import call

A, B = 0x10_0000_0000, 0x20_0000_0000


def trace_of(*commands, **more):
    buffers = {"a": {"size": 8192, "address": A}, "b": {"size": 8192, "address": B}}
    pools = {"q": {"queryCount": 1}}
    return document(buffers=buffers, events={"e": {}}, queryPools=pools, queue="graphics", commands=[*commands]) | more


def fill(size=8, data=7):
    return call("FillBuffer", dstBuffer="a", size=size, data=data)


def copy(size=8, source=0, buffer="b"):
    return call("CopyBuffer", srcBuffer=buffer, dstBuffer="a", regions=[{"srcOffset": source, "size": size}])


def dma(size=8, to=A, source=None, data=7):
    origin = f"src_sel=DATA data={data}" if source is None else f"src_sel=ADDRESS_L2 src_address={source}"
    return f"DMA_DATA dst_sel=ADDRESS_L2 dst_address={to} {origin} byte_count={size}\n"


def write(*data, to=A):
    return f"WRITE_DATA dst_sel=MEMORY address={to} data=[{','.join(map(str, data))}]\n"


def release(kind="VALUE_32BIT", data=1, event="BOTTOM_OF_PIPE_TS", to=0x30_0000_0000):
    return f"RELEASE_MEM event_index=END_OF_PIPE event_type={event} data_sel={kind} address={to} data={data}\n"


def halves(address):
    return address & 0xFFFF_FFFF, address >> 32


def shader(items, address, *more, groups=None, ids=1, code=16):
    """One of a driver's own: a group of 64 cut to so many work-items, or whole groups."""
    data = " ".join(f"COMPUTE_USER_DATA_{i}={value}" for i, value in enumerate((*halves(address), *more), 2))
    x, y, z = groups or (1, 1, 1)
    return (
        f"SET_SH_REG COMPUTE_PGM_RSRC2={{user_sgpr={len(more) + 4} tgid_x_en={ids}}}\n"
        f"SET_SH_REG COMPUTE_NUM_THREAD_X={64 | items << 16}\n"
        "SET_SH_REG COMPUTE_NUM_THREAD_Y=0x10001 COMPUTE_NUM_THREAD_Z=0x10001\n"
        f"SET_SH_REG COMPUTE_PGM_LO={code}\nSET_SH_REG {data}\n"
        f"DISPATCH_DIRECT dim_x={x} dim_y={y} dim_z={z} compute_shader_en=1 partial_tg_en={int(not groups)}\n"
    )


def checked(trace, listing):
    return pm4.check(trace, pm4.encode(listing, gpu="navi21"), gpu="navi21")


UPDATE = call("UpdateBuffer", dstBuffer="a", data=[7, 7])

SET, RESET = (call(f"{verb}Event", event="e", stageMask="ALL_COMMANDS") for verb in ("Set", "Reset"))

TIME = call("WriteTimestamp", pipelineStage="ALL_COMMANDS", queryPool="q", query=0)

EVENT, FENCE = 0x30_0000_0000, "CACHE_FLUSH_AND_INV_TS_EVENT"

DRAW, DMA_DONE = "DRAW_INDEX_AUTO index_count=3\n", "DMA_DATA cp_sync=1\n"

THEN_COPY = barrier("TRANSFER", "TRANSFER_WRITE", "TRANSFER", "TRANSFER_READ")

UPLOAD = call("CopyBufferToImage", srcBuffer="b", dstImage="i", regions=[{"imageExtent": {"width": 8, "height": 8}}])
