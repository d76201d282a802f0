"""The depth and stencil tests, and what else the depth block does."""

from collections.abc import Iterator, Sequence

from pm4.hardware.chips import Chip
from pm4.hardware.generations import GFX6, GFX7, GFX11, GFX12
from pm4.hardware.gpus import find_gpu
from pm4.hardware.registers import registers_of
from pm4.lowering.cs.emitter import Write
from pm4.lowering.cs.unknowns import Number, field_of
from pm4.lowering.state.graphics import Occlusion, Tests
from pm4.radv.behaviours import Behaviour
from pm4.radv.driver import Driver
from pm4.support.dwords import as_float, float_bits, log2
from pm4.trace.objects.images import CompareOp
from pm4.trace.state.draw_state import DrawState, Formats, Pair, StencilOps
from pm4.vk.formats import texel_format

_STENCIL_OPS = {
    "KEEP": 0, "ZERO": 1, "REPLACE": 3, "INCREMENT_AND_CLAMP": 5, "DECREMENT_AND_CLAMP": 6, "INVERT": 7,
    "INCREMENT_AND_WRAP": 8, "DECREMENT_AND_WRAP": 9,
}  # fmt: skip
_FACES = ("", "_bf")


def _without_dead_actions(face: StencilOps, depth_test: str, write_mask: int) -> StencilOps:
    """Those for cases that cannot arise, or that no bit would show, become KEEP."""
    can_pass = write_mask and face.compare != "NEVER"
    return StencilOps(
        fail=face.fail if write_mask and face.compare != "ALWAYS" else "KEEP",
        passed=face.passed if can_pass and depth_test != "NEVER" else "KEEP",
        depth_fail=face.depth_fail if can_pass and depth_test != "ALWAYS" else "KEEP",
        compare=face.compare,
    )


def _writes(face: StencilOps) -> bool:
    return {face.fail, face.passed, face.depth_fail} != {"KEEP"}


def effective_tests(values: DrawState, formats: Formats, simplifies: bool) -> Tests:
    """The tests as the driver sets them.

    To simplify is to drop what has no effect (vk_optimize_depth_stencil_state).
    """
    has_stencil = bool(values.stencil_test_enable) and formats.stencil != "UNDEFINED"
    front, back = values.stencil_op
    if not simplifies:
        return Tests(
            bool(values.depth_test_enable),
            bool(values.depth_write_enable),
            values.depth_compare_op,
            has_stencil,
            (front, back),
        )
    has_depth = bool(values.depth_test_enable) and formats.depth != "UNDEFINED"
    writes_depth, compare = (
        has_depth and bool(values.depth_write_enable),
        values.depth_compare_op if has_depth else "ALWAYS",
    )
    if not has_stencil:
        front, back = front._replace(compare="ALWAYS"), back._replace(compare="ALWAYS")
    has_depth &= {front.compare, back.compare} != {"NEVER"}
    writes_depth &= has_depth and compare != "EQUAL"
    front = _without_dead_actions(front, compare, values.stencil_write_mask[0])
    if not _writes(front):  # The driver looks at the back face only then.
        back = _without_dead_actions(back, compare, values.stencil_write_mask[1])
    matters = _writes(front) or _writes(back) or {front.compare, back.compare} != {"ALWAYS"}
    return Tests(
        has_depth and (writes_depth or compare != "ALWAYS"),
        writes_depth,
        compare,
        has_stencil and matters,
        (front, back),
    )


def tests(
    chip: Chip, driver: Driver, tests: Tests, depth_bounds_test_enable: int, depth_samples: int
) -> Iterator[Write]:
    if chip.generation >= GFX12:
        is_at_risk = depth_samples > 1 or not driver.does(Behaviour.SIMPLIFIES_TESTS)
        depends_on_depth = tests.has_stencil and any(face.passed != face.depth_fail for face in tests.faces)
        forced = {"force_stencil_read": 1, "force_stencil_valid": depends_on_depth and is_at_risk}
        yield Write("DB_RENDER_OVERRIDE", [forced], "always read stencil, to avoid a flaw")
    fields = {
        "z_enable": tests.has_depth,
        "z_write_enable": tests.writes_depth,
        "zfunc": CompareOp(tests.depth_compare).number,
        "depth_bounds_enable": depth_bounds_test_enable,
        "stencil_enable": tests.has_stencil,
        "backface_enable": tests.has_stencil,
        **{f"stencilfunc{end}": CompareOp(face.compare).number for end, face in zip(_FACES, tests.faces, strict=True)},
    }
    depth = f"the depth test is {tests.depth_compare}" if tests.has_depth else "there is no depth test"
    yield Write("DB_DEPTH_CONTROL", [fields], f"{depth}, and {'a' if tests.has_stencil else 'no'} stencil test", True)


def stencil(
    chip: Chip,
    tests: Tests,
    stencil_reference: Pair,
    stencil_compare_mask: Pair,
    stencil_write_mask: Pair,
) -> Iterator[Write]:
    if not tests.has_stencil:
        return
    actions = {
        f"stencil{case}{face}": _STENCIL_OPS[action]
        for face, test in zip(_FACES, tests.faces, strict=True)
        for case, action in (("fail", test.fail), ("zpass", test.passed), ("zfail", test.depth_fail))
    }
    yield Write("DB_STENCIL_CONTROL", [actions], "say what happens to stencil when a test fails or passes", True)
    if chip.generation >= GFX12:
        reference, *masks = (
            front | back << 8 for front, back in (stencil_reference, stencil_compare_mask, stencil_write_mask)
        )
        yield Write("DB_STENCIL_REF", [reference], "give the value that stencil is compared with", True)
        yield Write(
            "DB_STENCIL_READ_MASK", masks, "say which bits of stencil are compared, and which are written", True
        )
        return
    each_face = zip(stencil_reference, stencil_compare_mask, stencil_write_mask, strict=True)
    values = [int.from_bytes([*face, 1], "little") for face in each_face]
    yield Write("DB_STENCILREFMASK", values, "give the stencil test's reference and masks, for each face", True)


def bounds(depth_bounds_test_enable: int, depth_bounds: Pair) -> Iterator[Write]:
    if depth_bounds_test_enable:
        yield Write(
            "DB_DEPTH_BOUNDS_MIN", depth_bounds, "drop fragments where the stored depth is outside these bounds", True
        )


def bias(depth_bias: tuple[int, int, int], formats: Formats) -> Iterator[Write]:
    constant, clamp, slope = depth_bias
    format = texel_format(formats.stencil if formats.depth == "UNDEFINED" else formats.depth)
    is_float = format.has_depth and not format.name.startswith("D16")
    unit = {
        "poly_offset_neg_num_db_bits": -23 if is_float else (-16 if format.has_depth else 0),
        "poly_offset_db_is_float_fmt": is_float,
    }
    yield Write(
        "PA_SU_POLY_OFFSET_CLAMP",
        [clamp, *[float_bits(16 * as_float(slope)), constant] * 2],
        "give the depth bias, for each face",
    )
    yield Write("PA_SU_POLY_OFFSET_DB_FMT_CNTL", [unit], "say what one step of depth is")


def occlusion(chip: Chip, driver: Driver, occlusion: Occlusion | None, samples: int) -> Iterator[Write]:
    """Count the samples that pass the tests, if a query wants that (radv_flush_occlusion_query_state)."""
    fields: dict[str, int] = {"zpass_increment_disable": chip.generation < GFX11}
    if occlusion:
        fields = {"perfect_zpass_counts": 1} | dict.fromkeys(
            ("zpass_enable", "slice_even_enable", "slice_odd_enable"), chip.generation >= GFX7
        )
        is_exact = occlusion is Occlusion.PRECISE or (
            chip.generation >= GFX11 and driver.does(Behaviour.COUNTS_SAMPLES_EXACTLY)
        )
        fields |= {"disable_conservative_zpass_counts": is_exact, "sample_rate": log2(samples)}
    yield Write(
        "DB_COUNT_CONTROL",
        [fields],
        "count the samples that pass the tests" if occlusion else "no occlusion query is counting",
        True,
    )


def shader_control(
    chip: Chip,
    driver: Driver,
    shader_control: Number,
    attachment_feedback_loop_enable: bool,
    line_mode: str,
    samples: int,
    color_write_mask: Sequence[int],
    color_blend_enable: Sequence[int],
    alpha_to_coverage_enable: int,
    alpha_to_one_enable: int,
) -> Iterator[Write]:
    register = registers_of(find_gpu(chip.name))["DB_SHADER_CONTROL"]
    fields: dict[str, Number] = {field.name: field_of(shader_control, field) for field in register.fields}
    if attachment_feedback_loop_enable or (chip.generation == GFX6 and line_mode == "RECTANGULAR_SMOOTH"):
        fields["z_order"] = 0  # After the shader.
    if chip.has_export_conflict_bug:
        blends = samples == 1 and any(
            mask and is_on for mask, is_on in zip(color_write_mask, color_blend_enable, strict=True)
        )
        fields |= {"override_intrinsic_rate_enable": blends, "override_intrinsic_rate": 2 * blends}
    if chip.generation < GFX11:
        fields["coverage_to_mask_enable"] = alpha_to_coverage_enable and alpha_to_one_enable
    yield Write(register.name, [fields], "say whether depth is tested before the pixel shader or after it", True)
    if chip.has_scissor_bug and driver.does(Behaviour.RETUNES_PREAMBLE):
        yield Write("DB_DFSM_CONTROL", [{"punchout_mode": "FORCE_OFF"}], "keep deferred shading off")
