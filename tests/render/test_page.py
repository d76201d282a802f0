"""The pages in headless Chromium and Firefox, opened as files."""

import json
import socket

import pytest
from axe_playwright_python.sync_playwright import Axe
from marionette_driver.marionette import Marionette

from tests.browser import chromium
from tests.helpers import EXAMPLES, OUR_DATA, ROOT, example_document, program, shared


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def opened(browser, cli, tmp_path):
    """Opens the page of a command, and at the end holds it to having had no error and no request."""
    problems = []

    def open_page(*arguments, **options):
        assert cli(*arguments, "--html", tmp_path / "page.html").status == 0
        page = browser.new_page(**options)
        page.on("pageerror", problems.append)
        page.on("request", lambda request: request.url.startswith("file:") or problems.append(request.url))
        page.goto((tmp_path / "page.html").as_uri())
        return page

    yield open_page
    assert problems == []


def lit(page, pane):
    return " ".join(page.locator(f"#{pane} .linked").all_inner_texts())


def test_an_argument_lights_its_command_packet_and_register(opened):
    page = opened("explain", EXAMPLES / "vector_add.json")
    page.click("#arguments tbody tr:nth-child(4)")
    assert "vkCmdPushConstants" in lit(page, "commands")
    assert "COMPUTE_USER_DATA_3=1000" in lit(page, "packets")
    assert "000003e8" in lit(page, "registers")
    page.click("#commands-1")
    assert "COMPUTE_USER_DATA_2" in lit(page, "packets") and "binding 2" in lit(page, "arguments")


def test_the_keys_step_through_every_phase(opened):
    page, phases = opened("explain", EXAMPLES / "vector_add.json"), []
    while page.is_enabled("#next"):
        phases.append(page.inner_text("#phases [aria-current=true]"))
        page.keyboard.press("ArrowRight")
    assert list(dict.fromkeys(phases)) == ["record", "submit", "ring", "IB", "dispatch"]
    assert page.inner_text("#phases [aria-current=true]") == "done"


def test_a_barrier_shows_its_caches_and_a_work_item_its_ids(opened):
    page = opened("explain", EXAMPLES / "reduce.json")
    page.click("#lanes [data-item='5']")
    page.focus("#groups")
    page.keyboard.press("ArrowRight")
    assert "global_id (69,0,0)" in page.inner_text("#ids")
    page.click("#commands-3")
    assert "invalidate the vector cache" in page.get_attribute("#caches svg", "aria-label")
    page.click("#dwords button:nth-child(2)")
    assert "event_type=CS_PARTIAL_FLUSH" in page.inner_text("#bits")


def test_search_in_a_long_ib_draws_only_the_rows_in_view(opened):
    page = opened("decode", shared("hardware/ibs/navi10-vmid2-8000000a0000-10240dw.bin"), "--gpu", "gfx10")
    assert page.locator("#packets .row").count() < 50
    page.keyboard.press("/")
    page.keyboard.type("dispatch_direct")
    assert page.inner_text("#matches").startswith("1 of")
    assert "dim_x=24" in page.inner_text("#packets")


def test_a_recording_fits_a_phone_in_the_dark(opened):
    page = opened(
        "explain", shared("apps/llama.navi21.gfxr"), viewport={"width": 360, "height": 740}, color_scheme="dark"
    )
    page.click("#phases :text-is('dispatch')")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(20, 22, 27)"


def test_names_stay_text(opened, tmp_path):
    name = "</script><img src=x onerror=alert(1)>{{7*7}}"
    (tmp_path / "<b>.json").write_text(json.dumps(example_document("vector_add")).replace('"main"', json.dumps(name)))
    page = opened("explain", tmp_path / "<b>.json")
    assert page.locator("img, b").count() == 0
    assert name in page.text_content("#commands") and "<b>.json" in page.inner_text("h1")


PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True}
LONG_IB = "hardware/ibs/navi10-vmid2-8000000a0000-10240dw.bin"
TRIANGLE = ("explain", "--example", "triangle", "--dump", ROOT / "captures" / "triangle" / "navi21.pm4")
IS_CUT = "row => row.scrollWidth > row.clientWidth || row.scrollHeight > row.clientHeight"


def press(page, phase, times=1):
    for _ in range(times):
        page.click(f"#phases :text-is('{phase}')")


def test_a_tap_on_a_phone_shows_the_row_whole(opened):
    page = opened("explain", EXAMPLES / "vector_add.json", **PHONE)
    page.tap("#arguments tbody tr:nth-child(4) td")
    assert not page.locator("#packets .whole").evaluate(IS_CUT)
    assert "0x000003e8 (1000)" in lit(page, "registers")
    page.tap("#packets .row:has-text('DISPATCH_DIRECT')")
    assert not page.locator("#packets .picked").evaluate(IS_CUT)
    assert page.inner_text("#step-text").startswith("Dispatch 1 is")
    assert page.locator("#lanes [data-item='0']").bounding_box()["width"] >= 16


def test_search_reads_whole_packets_and_keeps_the_place(opened, cli):
    name, dump = "SPI_SHADER_USER_DATA_GS_20", (shared(LONG_IB), "--gpu", "gfx10")
    hits = sum(each["kind"] == "packet" for each in cli("decode", *dump, "--register", name, "--json").records)
    page = opened("decode", *dump)
    for query in (name, "spi_*_g?_20"):
        page.fill("#search", query)
        assert page.inner_text("#matches").startswith(f"{hits} of") and hits == 51
    page.fill("#search", "force_start_at_000")
    assert page.inner_text("#matches").startswith("1 of")
    page.press("#search", "Enter")
    page.click("#registers .row:has-text('COMPUTE_NUM_THREAD_X')")
    assert "COMPUTE_NUM_THREAD_X" in lit(page, "packets")
    page.fill("#search", "")
    assert "COMPUTE_NUM_THREAD_X" in page.inner_text("#packets .whole")


def test_a_draw_shows_its_stages_state_and_targets(opened):
    page = opened(*TRIANGLE)
    press(page, "draw", 2)
    assert all(each in page.inner_text("#stages") for each in ("TRILIST", "vertex shader", "pixel shader", "8_8_8_8"))
    assert "256 x 256 at (0, 0)" in page.inner_text("#draw-state") and "vkCmdDraw" in lit(page, "commands")
    page.fill("#search", "vkCmdSetScissor")
    assert "SCISSOR" in page.inner_text("#packets")


def test_an_argument_lights_the_memory_behind_its_pointer_and_follows_the_keys(opened):
    page = opened("explain", EXAMPLES / "vector_add.json")
    page.click("#arguments tbody tr:nth-child(2)")
    assert "binding 1: buffer" in lit(page, "memory")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("ArrowDown")
    assert page.inner_text("#arguments .picked").startswith("n")
    page.focus("#commands")
    page.keyboard.press("ArrowDown")
    assert "vkCmdDispatch" in page.inner_text("#commands .picked")
    assert page.inner_text("#step-text").startswith("vkCmdDispatch writes")


def test_the_ring_fills_at_the_submit_and_is_empty_at_the_end(opened):
    page = opened("explain", EXAMPLES / "vector_add.json", "--gpu", "vega10")
    assert page.locator("#queue-drawing rect[y='20'].pick").count() == 0
    press(page, "submit")
    assert page.locator("#queue-drawing rect[y='20'].pick").count() == 2
    writes_back = []
    while page.is_enabled("#next"):
        page.click("#next")
        if "write back L2" in page.inner_text("#step-text"):
            writes_back.append("write back L2" in page.get_attribute("#caches svg", "aria-label"))
    assert writes_back and all(writes_back)
    assert "rptr = wptr" in page.text_content("#queue-drawing")


def test_each_submit_has_its_own_ibs_and_its_own_preamble(opened, cli):
    recording = shared("apps/llama.navi21.gfxr")
    submissions, page = cli("explain", recording, "--json").records[0]["submissions"], opened("explain", recording)
    for ibs in submissions[:10]:
        press(page, "submit")
        drawn = [each.split(" ")[0] for each in page.locator("#queue-drawing text").all_text_contents() if "·" in each]
        assert drawn == [each["name"] for each in ibs]
    submit = page.inner_text("#commands .picked")
    press(page, "dispatch")
    page.locator("#registers").press("End")
    assert lit(page, "commands") == submit


def test_any_group_can_be_picked_and_the_grid_keeps_its_shape(opened):
    page = opened("explain", EXAMPLES / "vector_add.spv", "--global", "4096,100", "--local", "64,1")
    first, last = (page.locator(f"[data-group='{x},0,0']").bounding_box() for x in (0, 63))
    assert first["y"] == last["y"]
    page.fill("#group-y", "99")
    page.click("[data-group='63,99,0']")
    assert "global_id (4032,99,0)" in page.inner_text("#ids")


def test_the_theme_outlives_a_reload(opened):
    page = opened("explain", EXAMPLES / "vector_add.json")
    page.click("#theme")
    page.reload()
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(20, 22, 27)"


def test_a_hang_opens_at_the_stop_and_goes_no_further(opened):
    page = opened("hang", shared("dumps/devcoredump-constructed.phoenix.txt"))
    assert "stopped about here DISPATCH_DIRECT" in page.inner_text("#packets .picked") and page.is_disabled("#next")
    assert "gfx_0.0.0 timed out" in page.inner_text("#lead") and "rptr 522" in page.text_content("#queue-drawing")
    page.fill("#search", "not in the dump")
    assert "IB not in the dump INDIRECT_BUFFER" in page.inner_text("#packets")


def test_a_report_marks_its_trace_point_and_a_log_has_only_the_diagnosis(opened):
    page = opened("hang", OUR_DATA / "cases" / "hang" / "secondary")
    page.fill("#search", "trace point")
    assert "last trace point passed" in page.inner_text("#packets")
    page = opened("hang", OUR_DATA / "cases" / "hang" / "dmesg.txt")
    assert "fence 41" in page.inner_text("#lead") and page.is_hidden("#panes")


@pytest.mark.parametrize("scheme", ["light", "dark"])
@pytest.mark.parametrize("arguments", [TRIANGLE, ("explain", "--example", "reduce")], ids=["draw", "dispatch"])
def test_axe_finds_nothing(arguments, scheme, opened):
    page = opened(*arguments, color_scheme=scheme, bypass_csp=True)
    page.click("summary")
    page.click("#commands-3")
    results = Axe().run(page)
    assert not results.violations_count, results.generate_report()


def test_firefox_with_touch(cli, tmp_path):
    cli("explain", "--example", "vector_add", "--html", tmp_path / "page.html")
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    firefox = Marionette(
        bin=program("firefox-esr", "firefox"), headless=True, port=port, gecko_log=str(tmp_path / "log")
    )
    try:
        firefox.start_session()
        firefox.set_window_rect(width=500, height=1200)
        firefox.navigate((tmp_path / "page.html").as_uri())
        row = firefox.find_element("css selector", "#arguments tbody tr:nth-child(4) td")
        firefox.execute_script("arguments[0].scrollIntoView({block: 'center'})", [row])
        firefox.actions.sequence("pointer", "finger", {"pointerType": "touch"}).click(row).pause(500).perform()
        assert firefox.find_element("css selector", "#packets .whole").text.endswith("COMPUTE_USER_DATA_3=1000")
        firefox.find_element("id", "theme").click()
        firefox.refresh()
        assert firefox.execute_script("return document.documentElement.style.colorScheme") == "dark"
    finally:
        firefox.cleanup()


GODOT = "graphics/godot_mobile.navi21"


def test_the_tree_leads_to_a_draw_with_its_objects(opened):
    page = opened("explain", shared(f"{GODOT}.gfxr"), "--dump", shared(f"{GODOT}.pm4.xz"))
    page.fill("#tree-search", "drawindexed")
    page.locator("#tree .row:has-text('vkCmdDrawIndexed')").first.click()
    said = page.locator("#draw-objects dt").all_inner_texts()
    assert {"pipeline", "targets", "buffers that it reads", "the driver's work before it", "submitted by"} <= set(said)
    assert "vkCmdDrawIndexed" in page.inner_text("#commands .picked")


def test_the_panes_follow_the_pick_and_nothing_moves(opened):
    page = opened(*TRIANGLE)
    top = page.locator("#commands").bounding_box()["y"]
    page.click("#commands .row:has-text('vkCmdDraw')")
    assert page.inner_text("#draw-text").startswith("Draw 1") and "Driver's colour clear" not in page.inner_text(
        "#draw-text"
    )
    page.click("#commands .row:has-text('vkCmdEndRendering')")
    assert page.is_hidden("#draw-pane") and page.locator("#registers .row").count() == 0
    assert page.locator("#commands").bounding_box()["y"] + page.evaluate("scrollY") == top


def test_a_launch_is_found_by_its_title_and_a_reload_keeps_the_place(opened):
    page = opened("explain", shared("apps/llama.navi21.gfxr"))
    page.fill("#search", "Dispatch 30")
    page.press("#search", "Enter")
    assert page.inner_text("#matches").startswith("1 of")
    page.reload()
    assert page.inner_text("#grid-text").startswith("Dispatch 30:")


def test_a_partial_group_has_only_its_own_lanes(opened):
    page = opened("hang", shared("dumps/devcoredump-constructed.phoenix.txt"))
    page.fill("#group-x", "29")
    assert page.locator("#lanes [data-item]").count() == 16


def test_state_that_a_fragment_never_sets_is_unknown(opened):
    page = opened("decode", shared(LONG_IB), "--gpu", "gfx10")
    press(page, "draw")
    assert "unknown" in page.inner_text("#stages") and "waves of" not in page.inner_text("#stages")


def test_the_focus_stays_in_the_stepper(opened):
    page = opened("explain", EXAMPLES / "triangle.json")
    press(page, "done")
    page.click("#back")
    page.click("#next")
    assert page.evaluate("document.activeElement.id") == "back"


def test_an_argument_and_a_barrier_light_their_lines_of_code(opened):
    page = opened("explain", ROOT / "captures" / "matmul" / "navi31.pm4")
    page.click("#arguments tbody tr:nth-child(2)")
    assert (
        "B[(start" in lit(page, "source")
        and "Binding 1" in lit(page, "spirv")
        and "s_load" in lit(page, "machine_code")
    )
    page.click("#links :text-is('barrier()')")
    assert "OpControlBarrier" in lit(page, "spirv") and "s_barrier" in lit(page, "machine_code")
    assert lit(page, "packets") == ""
