"""The manual's examples are run, and its generated pages are current."""

import doctest
import re

import pytest

import pm4
from tests.helpers import ROOT, run_shell, shell_sessions
from tools import reference, stubs

PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]


def blocks(path, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", path.read_text())


SESSIONS = [entry for page in PAGES if page.name != "tutorial.md" for entry in shell_sessions(page, "console")]


@pytest.mark.parametrize(("command", "shown"), SESSIONS, ids=[command[:60] for command, _ in SESSIONS])
def test_a_command_prints_what_is_shown(command, shown):
    assert run_shell(command) == shown.strip() != ""


def test_the_python_examples(monkeypatch):
    monkeypatch.chdir(ROOT)
    result = doctest.testfile(str(ROOT / "docs" / "api.md"), module_relative=False)
    assert result.attempted and not result.failed


def test_the_sample_trace_and_listing(monkeypatch):
    monkeypatch.chdir(ROOT)
    assert pm4.explain(blocks(ROOT / "docs" / "traces.md", "json")[0].encode()).dispatches[0].groups == (4, 1, 1)
    names = [packet.name for packet in pm4.decode(pm4.encode(blocks(ROOT / "docs" / "formats.md", "text")[0]))]
    assert names == ["SET_SH_REG", "WRITE_DATA", "DISPATCH_DIRECT", *["NOP"] * 4]


def test_generated_pages_are_current():
    assert [path.name for path, text in reference.pages().items() if path.read_text() != text] == []
    assert stubs.PATH.read_text() == stubs.text()


def test_links_lead_somewhere():
    links = [path.parent / link for path in PAGES for link in re.findall(r"\]\((?!http)([^)#]+)", path.read_text())]
    assert [link for link in links if not link.exists()] == []
