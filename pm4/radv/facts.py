"""Facts: what only RADV's compiler and addrlib know. `pm4 capture` finds them out by probes, and stores them."""

import msgspec

from pm4.hardware.device_sizes import DeviceSizes
from pm4.radv.user_data import UserData

Extent = tuple[int, int]  # A byte offset into an image, and a size.
Registers = dict[str, int]  # Values by name.


class _Stored(msgspec.Struct, omit_defaults=True):
    """A record that captures store, so its keys have to stay as they are."""


class Statistics(_Stored, frozen=False):
    """What the compiler reports of a shader, and the ids that the hardware gives its waves."""

    vgprs: int
    sgprs: int
    lds_size: int = 0
    scratch_size: int = 0
    subgroups_per_simd: int = 0  # The driver's own figure for occupancy.
    group_ids: tuple[bool, bool, bool] = (False, False, False)
    local_id_dimensions: int = 1
    group_info: bool = False


class ProgramFacts(_Stored):
    """The shader of one hardware stage. `stages` are the Vulkan stages that it holds; a copy shader holds none."""

    stages: int = 0
    user_data: UserData = UserData()
    code_hash: str = ""  # Of the first `code_size` bytes.
    code_size: int = 0
    prefetch_size: int = 0
    wave_size: int = 64
    instance: int = 0  # Equal for two programs only if the driver keeps one copy for both.
    statistics: Statistics | None = None


class PipelineFacts(_Stored):
    """A compiled pipeline of any kind. `programs` are in the order of the hardware's stages."""

    programs: list[ProgramFacts]
    registers: Registers = {}  # Those whose values the compiler decides.
    gpu: str = ""  # Given only where a trace holds the facts.
    push_bytes: int | None = None  # Up to the last push constant that it reads, where a probe can see that.
    vertex_descriptors: int = 0
    prolog: Registers = {}  # What is written again when the first shader starts at a prolog.
    epilog: Registers = {}
    tessellation: dict[int, Registers] = {}  # By the number of control points in a patch.
    task: "PipelineFacts | None" = None  # A task shader is set up as a compute shader is, on a stream of its own.
    is_task_linear: bool = False  # Whether it launches mesh shaders in one dimension only.
    has_ray_stack: bool = False
    generated: dict[str, Extent] = {}  # Where generated packets lie in their memory, by `generation_fingerprint`.
    shades_once: bool = False  # Whether it was seen not to shade each sample.


class LevelFacts(_Stored):
    """A mip level as a target: its registers, and where those that hold addresses point within the image."""

    registers: Registers = {}
    offsets: dict[str, int] = {}


class ImageFacts(_Stored):
    """An image's layout. `metadata` has the DCC or HTILE of each level; the first `compressed_levels` use theirs."""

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
    tc_compatible_htile: bool = False  # Whether shaders can read it compressed.


class Facts(_Stored):
    """All that one driver said of one trace on one GPU.

    Pipelines and images go by fingerprints, so the facts of one that has changed since are not used.
    """

    gpu: str = ""
    driver: str = ""  # As it describes itself.
    pipelines: dict[str, PipelineFacts] = {}
    meta: dict[str, PipelineFacts] = {}  # By `MetaShader.key`.
    parts: dict[str, list[str]] = {}  # The hashes of prologs, epilogs and traversal shaders, by `ShaderPart.key`.
    images: dict[str, ImageFacts] = {}
    descriptors: dict[str, str] = {}  # Of image views, each as one hex number, for an image at address 0.
    sdma_windows: dict[
        str, dict[str, int]
    ] = {}  # The fields in which SDMA is told of an image, by `window_fingerprint`.
    ignores_device: bool = False  # Release 1.1 probed a compute program's pipelines without its device's features.
    unprobed: list[str] = []  # The pipelines that were used, and that the probes could not cope with.
    settings: list[str] = []  # Those of RADV_DEBUG and RADV_PERFTEST that were in force.
    # Where the replay's objects lay. That says nothing of another run.
    buffer_addresses: dict[str, int] = {}
    image_addresses: dict[str, int] = {}
    device_sizes: DeviceSizes | None = None  # Not stored here: the reader takes them from the capture's device.

    @property
    def covers_parts(self) -> bool:
        """Release 1.1 hashed a pipeline's own shaders alone."""
        return not self.ignores_device

    def without_addresses(self) -> "Facts":
        return msgspec.structs.replace(self, buffer_addresses={}, image_addresses={})
