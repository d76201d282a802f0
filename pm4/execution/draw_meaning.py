"""What a draw's registers mean, in Vulkan's terms. State that cannot change the result is left out."""

from collections.abc import Iterator
from itertools import chain

from pm4.execution.registers import Launch
from pm4.hardware.fields import Value
from pm4.hardware.generations import GFX7
from pm4.hardware.registers import SH, registers_of
from pm4.support.dwords import as_float

MAX_TARGETS, _MAX_VIEWPORTS = 8, 16
_COMPARISONS = ("NEVER", "LESS", "EQUAL", "LESS_OR_EQUAL", "GREATER", "NOT_EQUAL", "GREATER_OR_EQUAL", "ALWAYS")
_FACES = {"front": "", "back": "_bf"}
Meaning = dict[str, object]
_Entries = Iterator[tuple[str, object]]


class DrawRegisters:
    """Reads fields by name. A register that nothing has set reads as 0, and is noted in `unset`."""

    def __init__(self, launch: Launch) -> None:
        self.launch, gpu = launch, launch.packet.layout.target.gpu
        self.table, self.chip = registers_of(gpu), gpu.chip
        self.unset: set[str] = set()

    def value(self, name: str, index: int = 0) -> int:
        value = self.launch.registers.get(self.table[name].offset + 4 * index)
        if value is None:
            self.unset.add(name)
        return value or 0

    def field(self, name: str, field: str) -> int:
        return self.table[name].field(field).number(self.value(name))

    def number(self, name: str, field: str = "") -> int:
        """A register or one of its fields. What this generation lacks reads as 0."""
        register = self.table.find(name)
        value = self.value(name) if register else 0
        return (
            next((own.number(value) for own in register.fields if own.name == field), 0)
            if register and field
            else value
        )

    def fields(self, name: str, fields: str) -> dict[str, Value]:
        """Those of them that this generation has."""
        register, wanted = self.table.find(name), fields.split()
        return (
            {field.name: field.read(self.value(name)) for field in register.fields if field.name in wanted}
            if register
            else {}
        )

    def floats(self, name: str, count: int, first: int = 0) -> list[float]:
        return [as_float(self.value(name, first + i)) for i in range(count)]

    def user_data(self) -> list[int | None]:
        """That of all graphics stages, in the order of the registers."""
        return [
            value
            for offset, value in sorted(self.launch.registers.items())
            if SH.holds(offset) and "SPI_SHADER_USER_DATA" in self.table.at(offset).name
        ]

    @property
    def primitive(self) -> str:
        return str(self.fields("VGT_PRIMITIVE_TYPE", "prim_type")["prim_type"]).removeprefix("DI_PT_")

    @property
    def runs_mesh_shader(self) -> bool:
        """Before gfx11 its draw looks like any other, and only the way of launching tells."""
        return "MESH" in self.launch.packet.name or bool(self.number("VGT_SHADER_STAGES_EN", "gs_fast_launch"))

    @property
    def is_drivers_own(self) -> bool:
        """Vulkan has no rectangles."""
        return self.primitive == "RECTLIST"

    def scissor(self, number: int = 0) -> tuple[int, int, int, int]:
        """The corner and the size of what all scissors together leave."""
        left, top, right, bottom = 0, 0, 1 << 16, 1 << 16
        for name in (f"PA_SC_VPORT_SCISSOR_{number}", "PA_SC_WINDOW_SCISSOR", "PA_SC_SCREEN_SCISSOR"):
            is_inclusive = self.chip.has_inclusive_scissors and "SCREEN" not in name
            if self.launch.registers.get(self.table[f"{name}_BR"].offset) is not None:
                first, second = (
                    self.launch.registers.get(self.table[f"{name}_TL"].offset) or 0,
                    self.value(f"{name}_BR"),
                )
                mask = 0xFFFF if self.chip.has_inclusive_scissors else 0x7FFF
                left, top = max(left, first & mask), max(top, first >> 16 & mask)
                right, bottom = min(right, (second & 0xFFFF) + is_inclusive), min(bottom, (second >> 16) + is_inclusive)
        return (left, top, right - left, bottom - top) if left < right and top < bottom else (0, 0, 0, 0)

    def colour_targets(self) -> dict[int, int]:
        """The write mask of each that is bound and written."""
        masks = ((slot, self.value("CB_TARGET_MASK") >> 4 * slot & 15) for slot in range(MAX_TARGETS))
        return {slot: mask for slot, mask in masks if mask and self.field(f"CB_COLOR{slot}_INFO", "format")}

    @property
    def viewports_set(self) -> int:
        """As many as may be in use."""
        return sum(
            self.table[f"PA_SC_VPORT_SCISSOR_{i}_BR"].offset in self.launch.registers for i in range(_MAX_VIEWPORTS)
        )


def _assembly(read: DrawRegisters) -> _Entries:
    name = read.launch.packet.name
    yield "the topology", read.primitive
    if "INDIRECT" not in name:
        yield "the number of instances", read.value("VGT_NUM_INSTANCES")
    if name.startswith("DRAW_INDEX") and name != "DRAW_INDEX_AUTO":
        yield "the bits of an index", (16, 32, 8, 0)[read.value("VGT_INDEX_TYPE") & 3]
        restart = "GE_MULTI_PRIM_IB_RESET_EN" if read.chip.has_ngg else "VGT_MULTI_PRIM_IB_RESET_EN"
        yield "primitive restart", bool(read.value(restart) & 1)
    if read.primitive == "PATCH":
        yield (
            "the control points of a patch",
            read.fields("VGT_PRIMITIVE_TYPE", "num_input_cp") or read.fields("VGT_LS_HS_CONFIG", "hs_num_input_cp"),
        )
        yield "the tessellation", read.fields("VGT_TF_PARAM", "type partitioning topology")
    if read.launch.packet.number("use_opaque"):
        yield "the size of a vertex", read.value("VGT_STRMOUT_DRAW_OPAQUE_VERTEX_STRIDE")
        yield "the counter's offset", read.value("VGT_STRMOUT_DRAW_OPAQUE_OFFSET")


def _viewport(read: DrawRegisters) -> _Entries:
    x_scale, x, y_scale, y, z_scale, z = read.floats("PA_CL_VPORT_XSCALE", 6)
    yield "viewport 0", f"{2 * x_scale} x {2 * y_scale} about ({x}, {y}), with depth times {z_scale} plus {z}"
    yield "the depth range of viewport 0", read.floats("PA_SC_VPORT_ZMIN_0", 2)
    read.value("PA_SC_VPORT_SCISSOR_0_BR")  # So that it is noted if nothing has set it.
    yield "scissor 0", "{2} x {3} at ({0}, {1})".format(*read.scissor())
    clamp = "DB_VIEWPORT_CONTROL" if read.chip.has_inclusive_scissors else "DB_RENDER_OVERRIDE"
    yield "depth clamping", not read.field(clamp, "disable_viewport_clamp")


def _raster(read: DrawRegisters) -> _Entries:
    yield (
        "clipping",
        read.fields("PA_CL_CLIP_CNTL", "dx_clip_space_def zclip_near_disable zclip_far_disable clip_disable"),
    )
    yield "culling", read.fields("PA_SU_SC_MODE_CNTL", "cull_front cull_back face")
    yield "the provoking vertex", "last" if read.field("PA_SU_SC_MODE_CNTL", "provoking_vtx_last") else "first"
    is_outline = read.field("PA_SU_SC_MODE_CNTL", "poly_mode")
    yield (
        "the polygon mode",
        read.fields("PA_SU_SC_MODE_CNTL", "polymode_front_ptype polymode_back_ptype") if is_outline else "FILL",
    )
    if is_outline or read.value("VGT_GS_OUT_PRIM_TYPE") & 3 == 1:
        yield "the line width", read.field("PA_SU_LINE_CNTL", "width") / 8
        is_stippled = read.field("PA_SC_MODE_CNTL_0", "line_stipple_enable")
        yield (
            "the line stipple",
            read.fields("PA_SC_LINE_STIPPLE", "line_pattern repeat_count") if is_stippled else "off",
        )
    yield "scissoring", bool(read.field("PA_SC_MODE_CNTL_0", "vport_scissor_enable"))
    samples = 1 << read.field("PA_SC_AA_CONFIG", "msaa_num_samples") * read.field("PA_SC_MODE_CNTL_0", "msaa_enable")
    yield "the number of samples", samples
    yield (
        "the sample mask",
        [read.value("PA_SC_AA_MASK_X0Y0_X1Y0", i // 2) >> 16 * (i % 2) & (1 << samples) - 1 for i in range(4)],
    )
    yield "alpha to coverage", bool(read.field("DB_ALPHA_TO_MASK", "alpha_to_mask_enable"))
    is_counting = (
        read.field("DB_COUNT_CONTROL", "zpass_enable")
        if read.chip.generation >= GFX7
        else not read.value("DB_COUNT_CONTROL") & 1
    )
    yield "counting for occlusion queries", bool(is_counting)


def _stencil_face(read: DrawRegisters, face: str, depth: str) -> Meaning:
    suffix, shift = _FACES[face], (8 if face == "back" else 0)
    if read.table.find("DB_STENCIL_REF"):
        reference, compared, written = (
            read.value(f"DB_STENCIL_{part}") >> shift & 0xFF for part in ("REF", "READ_MASK", "WRITE_MASK")
        )
    else:
        reference, compared, written, _ = read.value(f"DB_STENCILREFMASK{suffix.upper()}").to_bytes(4, "little")
    test = _COMPARISONS[read.field("DB_DEPTH_CONTROL", f"stencilfunc{suffix}")]
    cases = {
        "fail": test != "ALWAYS",
        "zpass": "NEVER" not in (test, depth),
        "zfail": test != "NEVER" and depth != "ALWAYS",
    }
    actions = {
        case: str(field)
        for case, can_be in cases.items()
        if can_be and written
        for field in read.fields("DB_STENCIL_CONTROL", f"stencil{case}{suffix}").values()
        if field != "STENCIL_KEEP"
    }
    meaning: Meaning = {} if test == "ALWAYS" else {"test": test}
    if test not in ("ALWAYS", "NEVER"):
        meaning |= {"with": reference & compared, "mask": compared}
    meaning |= {"reference": reference & written} if any("REPLACE" in action for action in actions.values()) else {}
    return meaning | actions | ({"write mask": written} if actions else {})


def _depth_stencil(read: DrawRegisters) -> _Entries:
    has_depth, has_stencil = (read.field(f"DB_{part}_INFO", "format") for part in ("Z", "STENCIL"))
    yield "the depth target", read.fields("DB_Z_INFO", "format num_samples") if has_depth else "none"
    yield "the stencil target", "bound" if has_stencil else "none"
    if has_depth or has_stencil:
        size = read.fields("DB_DEPTH_SIZE_XY", "x_max y_max") or read.fields("DB_DEPTH_SIZE", "x_max y_max")
        yield (
            "the depth target's size and view",
            size | read.fields("DB_DEPTH_VIEW", "slice_start slice_max mipid") | read.fields("DB_DEPTH_VIEW1", "mipid"),
        )
    is_on = has_depth and read.field("DB_DEPTH_CONTROL", "z_enable")
    depth = _COMPARISONS[read.field("DB_DEPTH_CONTROL", "zfunc")] if is_on else "ALWAYS"
    has_stencil = has_stencil and read.field("DB_DEPTH_CONTROL", "stencil_enable")
    sides = _FACES if read.field("DB_DEPTH_CONTROL", "backface_enable") else ("front", "front")
    faces = [_stencil_face(read, face, depth) if has_stencil else {} for face in sides]
    yield from ((f"the stencil test of {name} faces", face or "off") for name, face in zip(_FACES, faces, strict=True))
    if any(face.get("test") != "NEVER" for face in faces):
        yield "the depth test", depth
        yield (
            "writing depth",
            bool(is_on and depth not in ("NEVER", "EQUAL") and read.field("DB_DEPTH_CONTROL", "z_write_enable")),
        )
    if has_depth:
        yield (
            "the depth bounds",
            read.floats("DB_DEPTH_BOUNDS_MIN", 2) if read.field("DB_DEPTH_CONTROL", "depth_bounds_enable") else "off",
        )
        switches = read.fields(
            "PA_SU_SC_MODE_CNTL", "poly_offset_front_enable poly_offset_back_enable poly_offset_para_enable"
        )
        yield (
            "the depth bias",
            [switches, *read.floats("PA_SU_POLY_OFFSET_CLAMP", 5)] if any(switches.values()) else "off",
        )


def _blend(read: DrawRegisters, slot: int) -> object:
    name = f"CB_BLEND{slot}_CONTROL"
    if not read.field(name, "enable"):
        return "off"
    halves = ("color", "alpha" if read.field(name, "separate_alpha_blend") else "color")
    equations = [
        list(map(str, read.fields(name, f"{half}_srcblend {half}_comb_fcn {half}_destblend").values()))
        for half in halves
    ]
    return [equation[1:2] if "MIN_" in equation[1] or "MAX_" in equation[1] else equation for equation in equations]


def _colour(read: DrawRegisters) -> _Entries:
    targets = read.colour_targets()
    yield "the colour targets' write masks", targets
    for slot in targets:
        prefix = f"CB_COLOR{slot}_"
        yield (
            f"the format of colour target {slot}",
            read.fields(prefix + "INFO", "format number_type comp_swap")
            | read.fields(prefix + "ATTRIB", "num_fragments"),
        )
        view = read.fields(prefix + "VIEW", "slice_start slice_max mip_level") | read.fields(
            prefix + "VIEW2", "mip_level"
        )
        yield (
            f"the size and view of colour target {slot}",
            read.fields(prefix + "ATTRIB2", "mip0_width mip0_height") | view,
        )
        yield f"the blending of colour target {slot}", (blend := _blend(read, slot))
        if "CONSTANT" in str(blend):
            yield "the blend constants", read.floats("CB_BLEND_RED", 4)
    if targets:
        yield "the colour block's mode and logic operation", read.fields("CB_COLOR_CONTROL", "mode rop3")


def _unless_unset(read: DrawRegisters, entries: _Entries, hang_together: bool = False) -> _Entries:
    """Where the entries `hang_together`, each rests on the registers of those before it too."""
    read.unset.clear()
    for what, value in entries:
        yield what, "unknown" if read.unset else value
        if not hang_together:
            read.unset.clear()


def _discarding(read: DrawRegisters) -> _Entries:
    yield "discarding all primitives", bool(read.field("PA_CL_CLIP_CNTL", "dx_rasterization_kill"))


def draw_meaning(read: DrawRegisters, marks_unknown: bool = False) -> Meaning:
    """Of the first viewport. With `marks_unknown`, what rests on a register that nothing has set is unknown."""
    groups = [(_assembly(read), False), (_discarding(read), False)]
    if not read.field("PA_CL_CLIP_CNTL", "dx_rasterization_kill"):
        groups += [
            (_viewport(read), False),
            (_raster(read), False),
            (_depth_stencil(read), True),
            (_colour(read), True),
        ]
    return dict(chain.from_iterable(_unless_unset(read, *group) if marks_unknown else group[0] for group in groups))


def format_value(value: object) -> str:
    """A value of a meaning as text."""
    if isinstance(value, dict):
        return " ".join(f"{name}={format_value(member)}" for name, member in value.items()) or "none"
    if isinstance(value, list):
        return f"({', '.join(map(format_value, value))})"
    if isinstance(value, bool):
        return "on" if value else "off"
    return str(value)
