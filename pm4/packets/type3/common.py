"""Enums and groups of fields that several families of packets share."""

from pm4.hardware.generations import GFX7, GFX8, GFX11_5, GFX12
from pm4.packets.language.parts import ANYWHERE, Bits, Declared, EnumOf, OneBit, RegisterOperand, Where, choice, only

Compare = choice("ALWAYS", "LESS", "LESS_EQUAL", "EQUAL", "NOT_EQUAL", "GREATER_EQUAL", "GREATER")
EngineSel = choice("ME", "PFP", "CE")
PollSpace = choice("REGISTER", "MEMORY")
CachePolicy = choice("LRU", "STREAM", "NOA", "BYPASS")
Temporal = choice("RT", "NT", "HT", "LU")
EventType = EnumOf("VGT_EVENT_INITIATOR", "event_type")

DispatchInitiator = RegisterOperand("dispatch_initiator", "COMPUTE_DISPATCH_INITIATOR")
DrawInitiator = RegisterOperand("draw_initiator", "VGT_DRAW_INITIATOR")


def caching(low: int, prefix: str = "", suffix: str = "", on: Where = ANYWHERE) -> dict[str, Declared]:
    """How L2 treats an access. gfx12 gave the same two bits another meaning."""
    return {
        f"{prefix}cache_policy{suffix}": Bits(low, low + 1, CachePolicy, on & only(GFX7, GFX11_5)),
        f"{prefix}temporal{suffix}": Bits(low, low + 1, Temporal, on & only(GFX12)),
    }


def atc_caching_volatile(low: int, prefix: str = "") -> dict[str, Declared]:
    """`caching`, between the `atc` and `volatile` bits of gfx7 and gfx8."""
    return {
        f"{prefix}atc": OneBit(low - 1, on=only(GFX7, GFX8)),
        **caching(low, prefix),
        f"{prefix}volatile": OneBit(low + 2, on=only(GFX7, GFX8)),
    }
