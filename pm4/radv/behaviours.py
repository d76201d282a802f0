"""The ways in which later versions of RADV behave differently from 25.0.

The code asks for these, never for a version.
"""

from enum import StrEnum


class Behaviour(StrEnum):
    """One change. Its value says what it is, for people."""

    # User data and descriptors.
    FREES_SCRATCH_USER_DATA = "from gfx11 on, compute shaders set no user data aside for the address of scratch memory"
    POINTS_AT_DYNAMIC_BUFFERS = "dynamic buffers have a pointer of their own, and do not follow the push constants"
    DROPS_ROOM_FOR_FMASK = "a sampled image's descriptor has room for FMASK only where there can be one"
    PUSHES_STAGE_BY_STAGE = "only the push constants that shaders read are copied, and each stage gets its own in turn"
    TRIMS_TABLE_OF_SETS = "a table of sets ends with the last set that is bound"
    REBINDS_SETS = "binding a pipeline makes the sets dirty even if it was bound already"
    GIVES_LDS_LAYOUT = "an NGG shader is told in user data how its LDS is laid out"

    # Launches.
    SETS_STATE_BEFORE_FLUSH = "a launch sets all registers first, then flushes, and prefetches last"
    PAIRS_REGISTERS = "on gfx11 cards and on gfx12, scattered registers share a packet"
    SETS_UNIT_MASKS_PLAINLY = "masks of compute units are written as they are, with no index for the firmware"
    SHRINKS_LARGE_GROUPS = "on gfx6 and gfx7, a work-group that could hang is compiled smaller, and waits for nothing"
    FORGETS_ALL_AFTER_SECONDARIES = "after secondary command buffers, nothing is taken to be bound or emitted"
    FORGETS_EMITTED_PIPELINE = "a pipeline is emitted again whenever another was bound in between"

    DOUBTS_UNKNOWN_LINK = "a PCIe link of unknown speed counts as slow, so uploads stay in host memory"

    LEAVES_ONE_NOP = "the room for a jump at the end of a buffer is one NOP, and not four"

    CALLS_GFX6_SECONDARIES = "on gfx6, which cannot chain from a called IB, a secondary leaves no room for a jump"

    DROPS_GFX6_COMPUTE_QUEUE = "gfx6 has no compute queue"

    TRACES_ROWS_AS_GIVEN = "a single row of rays is no longer launched as tiles, and rays ignore conditional rendering"
    SHORTENS_TRAVERSAL_POINTER = "the pointer to the shader that traverses acceleration structures takes one register"
    GROWS_STRUCTURE_HEADER = "the header of an acceleration structure has the size of an update's dispatch too"
    KEEPS_CONSTANTS_AFTER_GENERATED = "push constants are not set again after generated commands"
    # Draws.
    TIGHTENS_CONSERVATIVE_DEPTH = "an overestimated triangle keeps its own range of depths"
    PLACES_SINGLE_SAMPLES = "a custom sample location is honoured with one sample too, and 8 of them take fewer packets"
    DIRTIES_ON_CHANGE = "state that follows from other state is emitted only if its own value has changed"
    EMITS_TARGETS_AT_ONCE = "the targets are emitted when rendering begins, and not at the first draw"
    RESTARTS_PER_DRAW = "primitive restart is set by each draw that needs it changed"
    REPEATS_SCISSORS = "where the chip loses its scissors, each draw sets them once a compute pipeline has been bound"
    COMPARES_SWIZZLE_MODES = "on gfx12, SDMA copies between images of two swizzle modes through a buffer"
    TRIMS_EPILOG = "an epilog is compiled for the channels that are needed, and for whether zero's sign matters"
    CENTRES_GUARDBAND = "the screen is offset to the viewport's centre, which widens the guard band"
    SIMPLIFIES_TESTS = "depth and stencil tests that can have no effect are switched off"
    SPEEDS_UP_DEPTH_ONLY = "a draw without colours pretends to export one, so that RB+ doubles its rate"
    SWITCHES_COLOUR_OFF = "the colour block is off in a pass without colour targets"
    CULLS_AFTER_TESSELLATION = "NGG culling goes by the primitive that reaches the rasteriser, not by the topology"
    AVOIDS_COARSE_SHADING_BUG = "on gfx11, a draw with 8 samples is never shaded coarsely"
    OVERRIDES_SHADING_RATE = "where coarse shading would be wrong, the rate is overridden, and samples are not iterated"
    COUNTS_SAMPLES_EXACTLY = "from gfx11 on, every occlusion query counts exactly"
    COUNTS_SAMPLES_WITHOUT_DEPTH = "from gfx11 on, a missing depth target is no longer said to have 8 samples"
    BINS_IN_RECTANGLES = "a bin's height is no longer its width"
    NARROWS_MORE_FORMATS = "RB+ narrows half floats and 10-bit integers too"
    COUNTS_IN_MEMORY = "on gfx11 too, shaders keep the counts of queries in memory, and not in GDS"
    SETS_PIXEL_INPUTS_PER_DRAW = "the inputs that a pixel shader is given are set by the draw, not with the shader"
    PICKS_PIXEL_INPUTS = "a pixel shader is given its coverage and its exact position only where they can matter"
    NEVER_SPLITS_RESTARTS = "up to gfx9, no draw with primitive restart is split among the shader engines"
    SHADES_RASTER_SAMPLES = "sample shading goes by the samples that are rasterised, not by those of the targets"
    BREAKS_BATCH_FIRST = "a batch of binned primitives ends before a new pixel shader is set, not after"
    TRIMS_GFX12_STATE = "gfx12's hierarchical stencil is not used, and its primitive filter is left alone"

    # Synchronisation and DMA.
    ACQUIRES_40_BITS = "ACQUIRE_MEM covers a range of 40 bits, except on the graphics queue from gfx11 on"
    ADDS_DEPENDENCIES_AS_SPECIFIED = (
        "a render pass gets an implicit barrier only for a change of layout that none covers"
    )
    KNOWS_GFX12_LACKS_GL1 = "on gfx12, a flush no longer names the GL1 cache, which is not there"
    FLUSHES_TARGETS_THROUGH_L2 = "writes to a target that is not coherent with L2 also invalidate L2"
    FLUSHES_L2_BEFORE_DMA = "where CP DMA bypasses L2, that is flushed before the transfer, not after it"
    TRUSTS_COMPUTE_DMA = "on a compute queue, CP DMA is not told to wait for its own end"
    SENDS_GFX12_DMA_THROUGH_L2 = "on gfx12, CP DMA names L2 as its route"
    PREDICATES_ON_32_BITS = "all chips from gfx11 on test a 32-bit condition directly"

    KEEPS_PREFETCHER_OUT = (
        "the micro engine writes clear values and a compute queue's events, and only a load by index waits for it"
    )
    SYNCS_FEEDBACK_AT_END = (
        "the prefetcher waits for a count of transform feedback when that is saved, not when it is used"
    )

    AVOIDS_GFX7_SHADER_EVENTS = "on gfx7, an event waits for the end of the pipe, and not for one kind of shader"

    PREEMPTS_WAITING_TASKS = "the task shaders' stream can be preempted while it waits for the graphics stream to start"
    # The preamble.
    SKIPS_CLEAR_STATE = "on gfx11 it sets each context register itself, without CLEAR_STATE"
    WAITS_BEFORE_RINGS = "from gfx11 on it waits for the GPU to be idle before it sets up the ring of attributes"
    RETUNES_PREAMBLE = "it has other cache policies and filters, and leaves some registers to the pipelines"

    FLUSHES_ALL_AFTER_SUBMIT = "the postamble flushes the targets too, and gfx7 gets one"

    # The driver's own work.
    RESOLVES_BY_SHADER = "the colour block no longer resolves: a draw does, or for layers one dispatch"
    RESOLVES_IN_HALF_FLOATS = "normalised formats of up to 10 bits have a resolve shader of their own"
    PASSES_ADDRESSES = "the shaders that clear HTILE and copy query results are given addresses, not descriptors"
    GUARDS_HIZ = (
        "on gfx12, HiZ is set up at first use and is off for draws that test stencil too; no event follows a draw"
    )
    COPIES_BOTH_ASPECTS = "one draw copies depth and stencil together, and only the copied aspects are bound"
    BLITS_TO_ONE_ASPECT = "a blit binds only the aspect that it writes"
    COPIES_RGB32_AS_IMAGE = "96-bit pixels are copied through an image of three times the width"
    CHANGES_ASPECTS_APART = (
        "depth and stencil change their layouts one after the other, unless the layout is one for any image"
    )
    ORDERS_DECOMPRESSION = "a change of layout does only the strongest decompression that it needs"
    FIXES_METADATA_IF_WHOLE = "after a dispatch has written a whole image, its metadata is reset with no wait"
    FAST_CLEARS_ANYWHERE = (
        "an image whose blocks can hold their own colour is fast-cleared in any layout, layer by layer too"
    )
    ENCODES_SRGB_CLEARS = "a dispatch that clears an sRGB image is given the encoded colour"
    CLEARS_ONLY_PRESENT_CHANNELS = "a clear's shader is given only the channels that the format has"
    UPLOADS_COMPRESSED = "a copy between a buffer and an image leaves DCC on if the raw format compresses alike"
    BLITS_WITH_ALL_CORNERS = "the vertex shader of a blit reads the lower edge of the source even if that is a 1D image"
    WRITES_ONLY_PRESENT_CHANNELS = "the shaders that copy, blit and resolve are compiled for the format's channels"
    FAST_CLEARS_SMALL_PIXELS = "on gfx11, formats of up to 16 bits are fast-cleared too"
    KNOWS_ZRANGE_BUG = "on gfx9, only an HTILE that holds stencil needs its precision changed after a clear to 0"
    DRAWS_TO_ANY_DEPTH = "up to gfx8 too, an image with depth and stencil can be a target whatever its usage"
    RESTORES_ONCE = "the driver sets the program's state aside once for a command, and restores only what it changed"
