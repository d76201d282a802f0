"""Small inputs that were once read wrongly. The right values are from PAL's, KFD's and Linux's headers."""

import pytest

import pm4
from pm4.hardware.gpus import find_gpu
from tests.helpers import OUR_DATA, errors, need_radv, reference_document

CASES = OUR_DATA / "cases" / "packets"


@pytest.mark.parametrize(
    ("file", "gpu", "queue", "name", "fields"),
    [
        ("pred_exec_mi300", "gfx942", "compute", "PRED_EXEC", {"device_select": 1, "exec_count": 5}),
        ("sh_index_gfx7", "hawaii", "graphics", "SET_SH_REG_INDEX", {"index": 3}),
        ("const_ib_gfx6", "gfx6", "graphics", "INDIRECT_BUFFER_CONST", {"ib_size": 16}),
        ("dump_offset_gfx9", "gfx9", "graphics", "DUMP_CONST_RAM_OFFSET", {"addr_offset": 256}),
        ("ps4_opcodes", "liverpool", "graphics", "GET_LOD_STATS", {"buffer_size": 1 << 20}),
        ("acquire_dest_base", "gfx10", "graphics", "ACQUIRE_MEM", {"cb0_dest_base_ena": 1, "db_dest_base_ena": 1}),
        ("ce_dump_gfx9", "gfx9", "graphics", "DUMP_CONST_RAM", {"increment_ce": 1, "increment_cs": 0}),
        ("ce_dump_gfx9", "gfx8", "graphics", "DUMP_CONST_RAM", {"increment_ce": 0, "increment_cs": 1}),
        ("set_resources_xnack", "gfx9", "compute", "SET_RESOURCES", {"enb_xnack_retry_disable_check": 1}),
        ("map_queues_sdma", "gfx9", "compute", "MAP_QUEUES", {"extended_engine_sel": 1, "engine_sel": 0}),
        ("query_status_gfx8", "gfx8", "compute", "QUERY_STATUS", {"engine_sel": "SDMA0"}),
        ("gfx1250_fence", "gfx1250", "compute", "RELEASE_MEM", {"gl2_scope": 2, "glv_wb": 1}),
    ],
)
def test_a_packet(file, gpu, queue, name, fields):
    stream = pm4.decode(CASES / f"{file}.hex", gpu=gpu, queue=queue)
    first = next(iter(stream))
    assert (first.name, stream.findings) == (name, []) and fields.items() <= first.fields.items()


def test_the_cleaner_shader_of_vega():
    stream = pm4.decode(CASES / "cleaner_shader.txt")
    assert "CLEANER_SHADER_9_0" in [each.name for each in stream] and not errors(stream.findings)


def test_runtimes_habits_get_no_warning():
    for gpu in ("gfx9", "gfx10.3", "gfx11", "gfx12"):
        packet = pm4.packet("ACQUIRE_MEM", gpu=gpu, queue="compute", engine_sel=1, coher_size=2**64 - 1)
        assert pm4.lint([packet]) == []


def test_tonga_counts_threads():
    assert pm4.check(CASES / "tonga.gfxr", CASES / "tonga.pm4", exact=True).passed


@pytest.mark.parametrize("name", ["gfx9.4", "gfx942", "mi300"])
def test_mi300_has_its_own_registers(name):
    assert find_gpu(name).register_table == "gfx9.4"


@pytest.mark.parametrize(("gpu", "flushes"), [("phoenix", False), ("gfx1035", False), ("navi33", True)])
def test_only_a_card_flushes_its_host_path(gpu, flushes):
    ring = pm4.lower(CASES / "ring_graphics.json", gpu).rings[0]
    assert any(each.fields.get("operation") == "WRITE_THEN_WAIT" for each in ring.packets) == flushes


def test_the_rings_of_gfx6():
    compute, graphics = (
        pm4.lower(CASES / f"ring_{each}.json", "pitcairn").rings[0].packets for each in ("compute", "graphics")
    )
    names = [each.name for each in compute]
    assert compute[0].fields["engine_sel"] == "ME"
    assert names.count("SWITCH_BUFFER") == 1 and names[names.index("SWITCH_BUFFER") + 1] == "INDIRECT_BUFFER"
    assert next(each for each in graphics if each.name == "CONTEXT_CONTROL").dwords[1:] == (0x8000_0000, 0)


def launch(file, gpu=None):
    return next(pm4.state(pm4.lower(pm4.kernel_trace(CASES / file, [256]), gpu)))


def test_code_objects():
    assert launch("generic103.o", "navi21").dispatch.groups
    assert launch("gfx950_5k.o").dispatch.lds_bytes == 5120
    assert launch("gfx950_5k.o").registers["COMPUTE_PGM_RSRC2"].value >> 15 & 0x1FF == 4
    assert launch("gfx950_80k.o").dispatch.lds_bytes == 81920
    assert None not in (user_data := launch("preload.o").dispatch.user_data) and len(user_data) == 5


@pytest.mark.parametrize("gpu", ["hawaii", "tonga", "iceland", "vega20", "navi23"])
@pytest.mark.parametrize("name", ["transfers_compute", "grid_shapes"])
def test_a_chips_own_properties_are_radvs(gpu, name, tmp_path):
    need_radv()
    pm4.capture_trace(trace := reference_document(name), tmp_path / "capture", gpu)
    report = pm4.check(trace, tmp_path / "capture", exact=True)
    assert report.passed and report.gpu.name == gpu
