"""The editor, in a real browser, and what its server refuses."""

import threading

import pytest
from playwright.sync_api import expect

from pm4.serve.app import application, server
from pm4.serve.launch import Launch
from pm4.support import limits
from tests.browser import chromium
from tests.helpers import EXAMPLES, need_any_radv, program

MATMUL = (EXAMPLES / "matmul.comp").read_text()
LAUNCH = {"source": MATMUL, "language": "glsl", "global_size": [64, 64]}
PATIENCE = 60_000


@pytest.fixture
def app():
    program("glslangValidator")
    return application(Launch(**LAUNCH), {"glsl": MATMUL, "opencl": ""})


@pytest.fixture
def page(app):
    need_any_radv()
    listening, problems = server(app, 0), []
    threading.Thread(target=listening.serve_forever, daemon=True).start()
    host, port = listening.socket.getsockname()
    assert host == "127.0.0.1"
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1700, "height": 1000})
        page.on("pageerror", problems.append)
        page.goto(f"http://{host}:{port}/")
        yield page
    listening.shutdown()
    assert problems == []


def test_a_change_reaches_every_pane_and_is_marked(page):
    shown = page.frame_locator("iframe").first
    expect(shown.locator("#grid-text")).to_contain_text("4 x 4 x 1 = 16 groups", timeout=PATIENCE)
    shown.locator("#links :text-is('barrier()')").click()
    expect(shown.locator("#machine_code .linked").first).to_contain_text("s_barrier")
    page.fill("#global", "128,64")
    expect(shown.locator("#packets .changed", has_text="DISPATCH_DIRECT")).to_contain_text("dim_x=8", timeout=PATIENCE)
    expect(shown.locator("#links .picked")).to_have_text("barrier()")
    assert shown.locator("#machine_code .changed").count() == 0
    page.select_option("#other-gpu", "navi31")
    expect(page.frame_locator("iframe").nth(1).locator("header")).to_contain_text("navi31", timeout=PATIENCE)
    page.fill("#source", MATMUL.replace("float sum = 0;", "float sum = nothing;"))
    expect(page.locator("#gutter .wrong")).to_have_text("16", timeout=PATIENCE)


@pytest.mark.parametrize(
    ("headers", "status"),
    [({"Host": "example.test"}, 400), ({"Origin": "http://example.test"}, 403), ({"Origin": "null"}, 403),
     ({"Sec-Fetch-Site": "cross-site"}, 403), ({"Content-Type": "text/plain"}, 415)],
)  # fmt: skip
def test_other_hosts_and_origins_are_refused(app, headers, status):
    given = {"Content-Type": "application/json"} | headers
    assert app.test_client().post("/explain", data="{}", headers=given).status_code == status


def test_a_large_request_and_a_path_are_refused(app):
    client = app.test_client()
    assert client.post("/explain", json=LAUNCH | {"source": " " * limits.REQUEST_BYTES}).status_code == 413
    assert client.get("/static/editor.js").status_code == 404


@pytest.mark.parametrize("directive", ["#include", "# inc\\\nlude", "#/**/include", "%:include", "#embed"])
def test_a_source_cannot_read_a_file(app, directive, tmp_path):
    (tmp_path / "private").write_text("the_secret")
    source = MATMUL.replace(
        "\n", f'\n#extension GL_GOOGLE_include_directive : require\n{directive} "{tmp_path}/private"\n', 1
    )
    response = app.test_client().post("/explain", json=LAUNCH | {"source": source})
    assert response.status_code == 422 and "the_secret" not in response.text and "read a file" in response.text
