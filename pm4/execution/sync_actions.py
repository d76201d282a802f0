"""What a synchronising packet asks for: which waits and cache actions, and over which addresses."""

from pm4.execution.memory import WAITS
from pm4.hardware import flush_bits
from pm4.packets.layout import Fields

_OF_FIELDS = {
    "gli_inv": flush_bits.INVALIDATE_INSTRUCTIONS,
    "sh_icache_action_ena": flush_bits.INVALIDATE_INSTRUCTIONS,
    "glk_inv": flush_bits.INVALIDATE_SCALAR,
    "sh_kcache_action_ena": flush_bits.INVALIDATE_SCALAR,
    "glv_inv": flush_bits.INVALIDATE_VECTOR,
    "tcl1_action_ena": flush_bits.INVALIDATE_VECTOR,
    "gl1_inv": flush_bits.INVALIDATE_GL1,
    "gl2_wb": flush_bits.WRITE_BACK_L2,
    "tc_wb_action_ena": flush_bits.WRITE_BACK_L2,
    "gl2_inv": flush_bits.INVALIDATE_L2,
    "tc_action_ena": flush_bits.INVALIDATE_L2 | flush_bits.WRITE_BACK_L2,
    "cb_action_ena": flush_bits.FLUSH_COLOUR,
    "db_action_ena": flush_bits.FLUSH_DEPTH,
}
_ALL_SHADERS = flush_bits.WAIT_COMPUTE | flush_bits.WAIT_PIXEL | flush_bits.WAIT_VERTEX
_OF_EVENTS = {
    "CS_PARTIAL_FLUSH": flush_bits.WAIT_COMPUTE,
    "CS_DONE": flush_bits.WAIT_COMPUTE,
    "PS_PARTIAL_FLUSH": flush_bits.WAIT_PIXEL | flush_bits.WAIT_VERTEX,
    "PS_DONE": flush_bits.WAIT_PIXEL | flush_bits.WAIT_VERTEX,
    "VS_PARTIAL_FLUSH": flush_bits.WAIT_VERTEX,
    "BOTTOM_OF_PIPE_TS": _ALL_SHADERS,
    "CACHE_FLUSH_TS": _ALL_SHADERS,
    "FLUSH_AND_INV_CB_DATA_TS": _ALL_SHADERS | flush_bits.FLUSH_COLOUR,
    "FLUSH_AND_INV_DB_DATA_TS": _ALL_SHADERS | flush_bits.FLUSH_DEPTH,
    "CACHE_FLUSH_AND_INV_TS_EVENT": _ALL_SHADERS | flush_bits.FLUSH_TARGETS,
}
RELEASES = ("RELEASE_MEM", "EVENT_WRITE_EOP", "EVENT_WRITE_EOS")
SYNCHRONISING = frozenset({"EVENT_WRITE", "ACQUIRE_MEM", "SURFACE_SYNC", *RELEASES, *WAITS})


_L2 = flush_bits.INVALIDATE_L2 | flush_bits.WRITE_BACK_L2
_NEAR_CACHES = flush_bits.INVALIDATE_VECTOR | flush_bits.INVALIDATE_GL1 | flush_bits.INVALIDATE_SCALAR
CACHE_ACTIONS = _L2 | _NEAR_CACHES
# Each of these narrows actions to some lines, such as metadata or volatile ones, or drops what was written.
_NARROWING = {
    "tc_md_action_ena": _L2,
    "tc_inv_metadata_action_ena": _L2,
    "tc_vol_action_ena": _L2,
    "gl2_discard": _L2,
    "gl2_us": _L2,
    "tcl1_vol_action_ena": flush_bits.INVALIDATE_VECTOR,
    "sh_kcache_vol_action_ena": flush_bits.INVALIDATE_SCALAR,
}
_BLOCK_BYTES, _ALL_BLOCKS = 256, 0xFFFF_FFFF


def actions_of(fields: Fields) -> int:
    """What a synchronising packet asks for. A release only starts its actions; a wait sees them done."""
    actions = _OF_EVENTS.get(str(fields.get("event_type")), 0)
    for name, action in _OF_FIELDS.items():
        if fields.get(name) not in (None, 0, "NOP"):
            actions |= action
    for name in _NARROWING.keys() & fields.keys():
        # Linux's fence on gfx9 asks for the metadata beside a write-back, and relies on getting both.
        is_beside = name == "tc_md_action_ena" and fields.get("tc_wb_action_ena")
        actions &= ~_NARROWING[name] if fields[name] and not is_beside else -1
    for name, narrowed in (("gl2_range", _L2), ("gl1_range", _NEAR_CACHES)):
        actions &= ~narrowed if fields.get(name) == "VOLATILE" else -1
    return actions


def range_of(fields: Fields) -> range | None:
    """The addresses that its cache actions are confined to, if they are."""
    size, base = (fields.get(f"coher_{part}", fields.get(f"gcr_{part}")) for part in ("size", "base"))
    if not isinstance(size, int) or not isinstance(base, int) or (size >= _ALL_BLOCKS and not base):
        return None
    return range(base * _BLOCK_BYTES, (base + size) * _BLOCK_BYTES)
