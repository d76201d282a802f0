"""Enums and groups of fields that several families of packets share."""

from pm4.hardware.generations import GFX7, GFX8, GFX11_5, GFX12
from pm4.packets.language.parts import ANYWHERE, Bit, Bits, Declared, EnumOf, RegisterValue, Where, choice, only

Compare = choice("ALWAYS", "LESS", "LESS_EQUAL", "EQUAL", "NOT_EQUAL", "GREATER_EQUAL", "GREATER")
Engine = choice("ME", "PFP", "CE")
Space = choice("REGISTER", "MEMORY")
CachePolicy = choice("LRU", "STREAM", "NOA", "BYPASS")
Temporal = choice("RT", "NT", "HT", "LU")
EventType = EnumOf("VGT_EVENT_INITIATOR", "event_type")

DispatchInitiator = RegisterValue("dispatch_initiator", "COMPUTE_DISPATCH_INITIATOR")
DrawInitiator = RegisterValue("draw_initiator", "VGT_DRAW_INITIATOR")


def caching(low: int, prefix: str = "", suffix: str = "", on: Where = ANYWHERE) -> dict[str, Declared]:
    """How L2 treats an access. gfx12 gave the same two bits another meaning."""
    return {
        f"{prefix}cache_policy{suffix}": Bits(low, low + 1, CachePolicy, on & only(GFX7, GFX11_5)),
        f"{prefix}temporal{suffix}": Bits(low, low + 1, Temporal, on & only(GFX12)),
    }


def flanked_caching(low: int, prefix: str = "") -> dict[str, Declared]:
    """`caching`, with the bit on each side of it that gfx7 and gfx8 have."""
    return {
        f"{prefix}atc": Bit(low - 1, on=only(GFX7, GFX8)),
        **caching(low, prefix),
        f"{prefix}volatile": Bit(low + 2, on=only(GFX7, GFX8)),
    }
