"""The waits and cache actions of a GPU, as bits: what lowering leaves pending, and what a stream is seen to do."""

# Plain bits and not an IntFlag, whose operators would take a third of lowering's time.
(
    WAIT_COMPUTE,
    WAIT_PIXEL,
    WAIT_VERTEX,
    WAIT_DMA,
    INVALIDATE_INSTRUCTIONS,
    INVALIDATE_SCALAR,
    INVALIDATE_VECTOR,
    INVALIDATE_GL1,
    INVALIDATE_L2,  # Which writes it back first.
    WRITE_BACK_L2,
    INVALIDATE_METADATA,
    FLUSH_COLOUR,
    FLUSH_COLOUR_METADATA,
    FLUSH_DEPTH,
    FLUSH_DEPTH_METADATA,
    FLUSH_VGT,
    START_STATISTICS,
    STOP_STATISTICS,
) = (1 << bit for bit in range(18))

FLUSH_TARGETS = FLUSH_COLOUR | FLUSH_DEPTH
ALL_OF_COLOUR, ALL_OF_DEPTH = FLUSH_COLOUR | FLUSH_COLOUR_METADATA, FLUSH_DEPTH | FLUSH_DEPTH_METADATA
GRAPHICS_ONLY = ALL_OF_COLOUR | ALL_OF_DEPTH | INVALIDATE_METADATA | WAIT_PIXEL | WAIT_VERTEX | FLUSH_VGT
GRAPHICS_ONLY |= START_STATISTICS | STOP_STATISTICS

ACTION_NAMES = {
    WAIT_COMPUTE: "wait for dispatches",
    WAIT_PIXEL: "wait for pixel shaders",
    WAIT_VERTEX: "wait for vertex shaders",
    WAIT_DMA: "wait for DMA",
    INVALIDATE_INSTRUCTIONS: "invalidate the instruction cache",
    INVALIDATE_SCALAR: "invalidate the scalar cache",
    INVALIDATE_VECTOR: "invalidate the vector cache",
    INVALIDATE_GL1: "invalidate GL1",
    WRITE_BACK_L2: "write back L2",
    INVALIDATE_L2: "invalidate L2",
    FLUSH_COLOUR: "flush colour targets",
    FLUSH_DEPTH: "flush depth targets",
}


def in_words(actions: int) -> str:
    """The actions as a phrase."""
    return ", ".join(name for bit, name in ACTION_NAMES.items() if actions & bit)
