"""What only RADV's compiler and addrlib know of graphics pipelines and images. `pm4 capture` finds it out by probes."""

import msgspec

Extent = tuple[int, int]  # A byte offset into an image, and a size.
RegisterRun = tuple[str, list[int]]  # The first register's name, and the values.


class ProgramFacts(msgspec.Struct, omit_defaults=True):
    """The shader of one hardware stage. `stages` are the Vulkan stages that it holds; a copy shader holds none."""

    stages: int
    code_register: str
    user_data_prefix: str
    code_hash: str = ""
    code_size: int = 0
    prefetch_size: int = 0
    user_data: dict[str, int] = {}  # The first register of each input.
    inline_push_constants: list[int] = []
    instance: int = 0  # Equal for two programs only if the driver keeps one copy for both.


class PipelineFacts(msgspec.Struct, omit_defaults=True):
    programs: list[ProgramFacts]
    writes: list[RegisterRun]  # Those that set up its shaders, in the driver's order.
    registers: dict[str, int]  # Others that the compiler decides, such as DB_SHADER_CONTROL.
    vertex_descriptors: int = 0
    prolog_writes: list[RegisterRun] = []
    epilog_writes: list[RegisterRun] = []
    tessellation: dict[int, list[RegisterRun]] = {}  # By the number of control points in a patch.
    shades_once: bool = False  # Whether it was seen not to shade each sample.


class LevelFacts(msgspec.Struct, omit_defaults=True):
    """A mip level as a target: its registers, and where those that hold addresses point within the image."""

    registers: dict[str, int] = {}
    offsets: dict[str, int] = {}


class ImageFacts(msgspec.Struct, omit_defaults=True):
    """`metadata` has the DCC or HTILE of each level, for all layers. The first `compressed_levels` use theirs."""

    levels: list[LevelFacts] = []
    compressed_levels: int = 0
    metadata: list[Extent] = []
    all_htile: Extent | None = None
    dcc_tail: Extent | None = None  # On gfx8, what a fill of each level leaves out.
    cmask: Extent | None = None
    fmask: Extent | None = None
    values_offset: int = 0  # Of the clear values and predicates that follow the image.
    dcc_block: tuple[int, int] = (8, 8)  # The pixels that one key of DCC stands for.
    has_dcc_stores: bool = False
    tc_compatible_htile: bool = False  # Whether shaders can read it compressed ("TC-compatible").
