"""Registers that Mesa's tables lack. Nearly all are touched only by the kernel's rings.

The offsets are facts from Linux's asic_reg headers, in dwords. From gfx9 on a block's base comes from the
chip itself, so these names assume the bases that every chip with a published table has.
"""

from pm4.hardware.generations import GFX6, GFX7, GFX8, GFX9, GFX10, GFX10_3, GFX11, GFX11_5, GFX12, Generation

_VMIDS = range(16)
_GDS = 0x3300
_INVALIDATION_ENGINES = 18

# The first invalidation semaphore, then the page table base of VMID 0.
_GRAPHICS_HUB = {
    GFX9: (0x2891, 0x28EB),
    GFX10: (0x2891, 0x28EB),
    GFX10_3: (0x286D, 0x28C7),
    GFX11: (0x28F9, 0x2953),
    GFX11_5: (0x28FD, 0x2957),
    GFX12: (0x2895, 0x28EF),
}
# RADV writes these on one generation before the first whose table names them.
_NAMED_LATE = {
    GFX6: {0x2E0A: "COMPUTE_PIPELINESTAT_ENABLE"},
    GFX8: {0xA20C: "PA_SU_SMALL_PRIM_FILTER_CNTL"},
    GFX11: {0xA1B7: "SPI_BARYC_SSAA_CNTL"},
}


# Likewise for fields, as rows of a register's table.
FIELDS_NAMED_LATE = {(GFX10_3, "COMPUTE_DISPATCH_INITIATOR"): ["17 17 disable_disp_prempt_en"]}


def extra_registers(generation: Generation) -> dict[int, str]:
    """Names by byte offset."""
    names = _since_gfx9(generation) if generation >= GFX9 else _before_gfx9(generation)
    names |= _NAMED_LATE.get(generation, {})
    if GFX7 <= generation < GFX12:
        for vmid in _VMIDS:
            names[_GDS + 2 * vmid] = f"GDS_VMID{vmid}_BASE"
            names[_GDS + 2 * vmid + 1] = f"GDS_VMID{vmid}_SIZE"
            names[_GDS + 0x20 + vmid] = f"GDS_GWS_VMID{vmid}"
            names[_GDS + 0x30 + vmid] = f"GDS_OA_VMID{vmid}"
    return {index * 4: name for index, name in names.items()}


def _before_gfx9(generation: Generation) -> dict[int, str]:
    names = {0x51E: "VM_INVALIDATE_REQUEST", 0xBCC: "HDP_DEBUG0", 0x1520: "HDP_MEM_COHERENCY_FLUSH_CNTL"}
    for vmid in _VMIDS:
        names[0x54F + vmid if vmid < 8 else 0x50E + vmid - 8] = f"VM_CONTEXT{vmid}_PAGE_TABLE_BASE_ADDR"
    if generation == GFX6:
        return names | {0x217A: "CP_COHER_CNTL2"}
    lookup = 0xE00 if generation == GFX8 else 0xF50
    names |= {lookup + vmid: f"IH_VMID_{vmid}_LUT" for vmid in _VMIDS}
    return names | {0x1537: "GPU_HDP_FLUSH_REQ", 0x1538: "GPU_HDP_FLUSH_DONE"}


def _since_gfx9(generation: Generation) -> dict[int, str]:
    names = {0xE26: "GPU_HDP_FLUSH_REQ", 0xE27: "GPU_HDP_FLUSH_DONE"}
    if generation <= GFX10_3:
        names[0xFF1] = "HDP_READ_CACHE_INVALIDATE"
    prefix = "VM" if generation == GFX9 else "GCVM"
    semaphores, page_tables = _GRAPHICS_HUB[generation]
    for group, role in enumerate(("SEM", "REQ", "ACK")):
        for engine in range(_INVALIDATION_ENGINES):
            index = semaphores + group * _INVALIDATION_ENGINES + engine
            names[index] = f"{prefix}_INVALIDATE_ENG{engine}_{role}"
    for vmid in _VMIDS:
        names[page_tables + 2 * vmid] = f"{prefix}_CONTEXT{vmid}_PAGE_TABLE_BASE_ADDR_LO32"
        names[page_tables + 2 * vmid + 1] = f"{prefix}_CONTEXT{vmid}_PAGE_TABLE_BASE_ADDR_HI32"
        names[0x10A0 + vmid] = f"IH_VMID_{vmid}_LUT"
    return names
