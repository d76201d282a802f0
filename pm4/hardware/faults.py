"""What a page fault's status register says. The clients' names are facts from Linux's gmc, gfxhub and mmhub code."""

from typing import NamedTuple

from pm4.hardware.chips import CHIPS
from pm4.hardware.generations import GFX9, GFX10, GFX10_3, GFX11, GFX11_5, GFX12, Generation
from pm4.hardware.gpus import Gpu, find_gpu, llvm_target
from pm4.hardware.relatives import RELATIVES

_SHARED = {4: "CPF", 5: "CPC", 6: "CPG", 7: "RLC", 8: "TCP", 9: "SQC (inst)", 10: "SQC (data)", 11: "SQG"}
_NAVI = _SHARED | {0: "CB/DB", 2: "GE1", 3: "GE2", 13: "SDMA0", 14: "SDMA1", 15: "GCR"}
_GRAPHICS_HUB = dict.fromkeys((GFX10, GFX10_3, GFX11, GFX11_5), _NAVI | {16: "SDMA2", 17: "SDMA3"}) | {
    GFX9: _SHARED | {0: "CB", 1: "DB", 2: "IA", 3: "WD", 12: "PA"},
    GFX12: _NAVI | {0: "CB", 1: "DB", 11: "SQG/PC/SC", 18: "WGS", 19: "DSM", 20: "PA"},
}
# The multimedia hub differs from chip to chip. A client is `number:name`, or `number:reader/writer`.
_MULTIMEDIA_HUB = {
    "raven raven2 picasso": (
        "0:MP1 1:MP0 2:VCN 3:VCNU 4:HDP 5:DCE/XDP 7:/DCE 8:/DCEDWB0 9:/DCEDWB1 13:UTCL2/ 19:TLS/ 26:OSS 27:SDMA0 "
    ),
    "renoir cezanne lucienne barcelo green_sardine": (
        "0:MP1 1:MP0 2:HDP 3:/XDP 4:DCEDMC/ 5:DCEVGA/ 7:/DCEDMC 8:/DCEVGA 9:/DCEDWB 13:UTCL2/ 19:TLS/ 26:OSS "
        "27:SDMA0 28:VCN 29:VCNU 30:JPEG "
    ),
    "vega10": (
        "0:MP0 1:UVD 2:UVDU 3:HDP/DBGU0 4:/HDP 5:/XDP 13:UTCL2/ 14:OSS 15:SDMA1/SDMA0 32:VCE0 33:VCE0U 34:XDMA "
        "35:DCE 36:MP1/DCEDWB 37:/MP1 46:SDMA0/SDMA1 "
    ),
    "vega12": (
        "0:MP0 1:VCE0 2:VCE0U 3:HDP/DBGU0 4:/HDP 5:/XDP 13:UTCL2/ 14:OSS 15:SDMA1/SDMA0 32:DCE 33:XDMA/DCEDWB "
        "34:UVD/XDMA 35:UVDU/UVD 36:MP1/UVDU 37:/MP1 47:SDMA0/SDMA1 "
    ),
    "vega20": (
        "0:XDMA 1:DCE 2:VCE0/DCEDWB 3:VCE0U/VCE0 4:UVD/VCE0U 5:UVD1U/UVD1 6:/UVD1U 8:/XDP 13:OSS 14:HDP 15:SDMA0 "
        "32:UVD 33:UVDU 34:MP1/DBGU1 35:MP0/MP1 36:/MP0 44:UTCL2/ 46:SDMA1 "
    ),
    "arcturus mi100": (
        "1:XDP 2:MP1 14:HDP 171:JPEG 172:VCN 173:VCNU 203:JPEG1 204:VCN1 205:VCN1U 256:SDMA0 257:SDMA1 258:SDMA2 "
        "259:SDMA3 260:SDMA4 261:SDMA5 262:SDMA6 263:SDMA7 384:OSS "
    ),
    "aldebaran mi200 gfx90a": (
        "2:MP1 3:MP0 36:MPIO 107:JPEG0 108:VCN0 109:VCNU0 139:JPEG1 140:VCN1 141:VCNU1 161:XDP 174:HDP 256:SDMA0 "
        "257:SDMA1 258:SDMA2 259:SDMA3 260:SDMA4 384:OSS "
    ),
    "navi10 navi12 navi14 cyan_skillfish": (
        "3:DCEDMC 4:DCEVGA/DCEXFC 5:MP0/DCEVGA 6:MP1/DCEDWB 7:/MP0 8:/MP1 11:/XDP 13:VMC/ 14:HDP 15:OSS 16:VCNU "
        "17:JPEG 18:VCN "
    ),
    "navi21 navi22 navi23 sienna_cichlid navy_flounder dimgrey_cavefish": (
        "2:/DCEDWB 3:DCEDMC 4:DCEVGA 5:MP0 6:MP1 7:/XDP 8:VMC/ 9:VCNU0 10:JPEG 11:/VCN0 12:VCNU1 13:VCN1 14:HDP "
        "15:OSS 43:VCN0/ "
    ),
    "navi24 beige_goby": ("2:/DCEDWB 3:DCEDMC 4:DCEVGA 5:MP0 6:MP1 7:/XDP 8:VMC/ 9:VCNU0 11:VCN0 14:HDP 15:OSS "),
    "vangogh rembrandt yellow_carp raphael mendocino raphael_mendocino": (
        "0:MP0 1:MP1 2:DCEDMC 3:DCEVGA 4:/DCEDWB 5:/XDP 13:UTCL2/ 26:OSS 27:HDP 28:VCN 29:VCNU 30:JPEG "
    ),
    "navi31 navi32 navi33 gfx1250 gfx1251": (
        "0:VMC/ 3:/DCEDWB 4:DCEDMC 5:DCEVGA 6:MP0 7:MP1 8:MPIO 14:/XDP 15:/OSSSYS 16:HDP 17:LSDMA 18:JPEG 19:VCNU0 "
        "20:/VCN0 21:VSCH 22:VCNU1 23:VCN1 52:VCN0/ "
    ),
    "phoenix phoenix2 hawk_point": (
        "0:VMC/ 3:/DCEDWB 4:DCEDMC 5:DCEVGA 6:MP0 7:MP1 8:MPM 18:/XDP 21:/OSSSYS 22:HDP 23:LSDMA 24:JPEG 27:VSCH "
        "28:VCNU 29:VCN "
    ),
    "gfx1150 strix strix1 strix_point krackan krackan1 gfx1152 gfx1153": (
        "0:VMC/ 3:/DCEDWB 4:DCEDMC 6:MP0 7:MP1 8:MPM 21:/OSSSYS 24:HDP 25:LSDMA 26:JPEG 27:VPE 28:VSCH 29:VCNU 30:VCN "
    ),
    "strix_halo gfx1151": (
        "0:VMC/ 3:/DCEDWB 4:DCEDMC 6:MP0 7:MP1 8:MPM 21:/OSSSYS 24:HDP 25:LSDMA 26:JPEG0 27:VPE0 28:VSCH 29:VCNU0 "
        "30:VCN0 58:JPEG1 59:VPE1 61:VCNU1 62:VCN1 "
    ),
    "navi44 navi48 gfx1200 gfx1201 gfx12": (
        "0:VMC/ 3:/DCEDWB 4:DCEDMC 6:MP0 7:MP1 8:MPIO 14:/XDP 15:/OSSSYS 16:LSDMA 17:JPEG 18:/VCNWR 19:VCNU "
        "22:VSCH 23:HDP 55:VCNRD/ "
    ),
}
_ROLES = {
    ("TCP", "TC"): "a shader's access to a buffer or an image",
    ("SQC (data)",): "a shader's scalar load, of a descriptor or of constants",
    ("SQC (inst)",): "the fetch of a shader's instructions",
    ("SQG",): "the launch of a shader",
    ("CPF",): "the command processor fetching packets or indirect arguments, and no shader",
    ("CPC",): "the command processor of a compute queue, and no shader",
    ("CPG",): "the command processor of a graphics queue, and no shader",
    ("CB", "DB"): "a render backend's access to a target or its metadata, and no shader",
    ("GE", "IA", "WD", "PA"): "the geometry engine, which fetches indices, and no shader",
    ("SDMA", "LSDMA"): "the copy engine, and no shader",
    ("VCN", "UVD", "VCE", "JPEG", "VPE"): "a video engine, and no shader",
    ("DCE",): "the display engine, and no shader",
}


class FaultStatus(NamedTuple):
    """The fields of a page fault's status register."""

    client_id: int
    access: str
    vmid: int
    has_more: bool
    walker_error: int = 0  # These two tell of trouble in the page tables themselves.
    mapping_error: int = 0


def read_status(status: int, generation: Generation | None) -> FaultStatus:
    if generation is not None and generation < GFX9:
        return FaultStatus(status >> 12 & 0x1FF, "write" if status >> 24 & 1 else "read", status >> 25 & 15, False)
    return FaultStatus(
        status >> 9 & 0x1FF,
        "write" if status >> 18 & 1 else "read",
        status >> 20 & 15,
        bool(status & 1),
        status >> 1 & 7,
        status >> 8 & 1,
    )


def _names(gpu: Gpu) -> set[str]:
    """A chip's name, and those of the others that have its LLVM target. A generation's name says nothing of the hub."""
    if gpu.name == str(gpu.generation):
        return {gpu.name}
    return {gpu.name, *(name for name in RELATIVES | CHIPS if llvm_target(find_gpu(name)) == gpu.name)}


def client_name(status: FaultStatus, hub: str | None, gpu: Gpu | None) -> str | None:
    """Without a GPU, only a name on which all generations agree."""
    if hub == "mmhub":
        tables = (text for chips, text in _MULTIMEDIA_HUB.items() if gpu and _names(gpu) & set(chips.split()))
        names = dict(pair.split(":") for pair in next(tables, "").split()).get(str(status.client_id), "").split("/")
        return names[-(status.access == "write")] or None
    return (_GRAPHICS_HUB.get(gpu.generation, {}) if gpu else _SHARED).get(status.client_id)


def role_of(client: str) -> str | None:
    return next((role for starts, role in _ROLES.items() if client.startswith(starts)), None)


def is_shaders(client: str) -> bool:
    return client.startswith(("TC", "SQ"))


def tells_nothing(status: int | None) -> bool:
    """0 is a register that was already cleared, and all ones is one that could not be read."""
    return status in (None, 0, 0xFFFF_FFFF)
