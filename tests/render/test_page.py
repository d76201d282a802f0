"""The pages in headless Chromium."""

import json

import pytest
from playwright.sync_api import sync_playwright

from tests.helpers import EXAMPLES, example_document, program, shared

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def browser():
    path = program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)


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


def test_a_barrier_shows_its_caches_and_a_work_item_its_ids(opened):
    page = opened("explain", EXAMPLES / "reduce.json")
    page.click("#grid [data-item='5']")
    page.focus("#grid svg")
    page.keyboard.press("ArrowDown")
    assert "global_id (69,0,0)" in page.inner_text("#ids")
    page.click("#commands-3")
    assert "invalidate the vector cache" in page.get_attribute("#caches svg", "aria-label")
    page.click("#dwords button:nth-child(2)")
    assert "event_type=CS_PARTIAL_FLUSH" in page.inner_text("#bits")


def test_search_in_a_long_ib_draws_only_the_rows_in_view(opened):
    page = opened("decode", shared("hardware/ibs/navi10-vmid2-8000000a0000-10240dw.bin"), "--gpu", "gfx10")
    assert page.locator("#packets .row").count() < 30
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
