"""The docs' code runs, their tables are the stored ones, and their links lead somewhere."""

import re
import shlex
import shutil

import measure
import numpy as np
import pytest
import tables
from PIL import Image
from tables import PAGES, ROOT

from lcs_agents.cli import main

CODE_AND_OUTPUT = r"```python\n(.*?)```(?:\n\n```text\n(.*?)```)?"
BLOCKS = [
    pytest.param(*block, id=f"{page.stem}-{number}")
    for page in PAGES
    for number, block in enumerate(re.findall(CODE_AND_OUTPUT, page.read_text("utf-8"), re.S))
]


@pytest.mark.parametrize(("code", "output"), BLOCKS)
def test_a_code_block_runs_and_prints_what_is_shown(code, output, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(code, {"__name__": "__main__"})
    assert not output or capsys.readouterr().out.split() == output.split()


@pytest.mark.filterwarnings("error::UserWarning")
def test_the_tutorials_commands_run_in_order_and_draw_its_picture(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "examples", "examples")
    commands = re.findall(r"^lcs-gym (.+)", (ROOT / "docs/tutorial.md").read_text("utf-8"), re.M)
    assert [main(shlex.split(command)) for command in commands] == [0] * 4
    drawn, shown = (
        np.array(Image.open(folder / "strengths.png").convert("L").resize((60, 30)), float)
        for folder in (tmp_path, ROOT / "docs/images")
    )
    assert np.abs(drawn - shown).mean() < 1


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_page_shows_the_stored_figures(page):
    text = page.read_text("utf-8")
    assert tables.with_tables(text, tables.stored()) == text


def test_each_benchmark_is_stored_with_its_commit_and_shown_once():
    shown = [found[1] for page in PAGES for found in tables.PLACE.findall(page.read_text("utf-8"))]
    assert sorted(shown) == sorted(tables.stored()) == sorted(measure.NAMES)
    assert all(re.fullmatch("[0-9a-f]{7,}", t["commit"]) for t in tables.stored().values())


def test_measuring_resumes_and_rewrites_an_edited_table(tmp_path, monkeypatch):
    page, calls = tmp_path / "page.md", []
    page.write_text("<!-- table: env_speed.tasks -->\n| edited |\n<!-- end -->\n")
    monkeypatch.setattr(tables, "PAGES", [page])
    monkeypatch.setattr(tables, "FIGURES", tmp_path / "figures.json")
    monkeypatch.setattr(measure, "commit", lambda: "abc")
    monkeypatch.setattr("env_speed.tasks", lambda: calls.append(1) or [["a"], [1234.5]])
    monkeypatch.setattr("sys.argv", ["measure.py", "env_speed"])
    for code, measured in (("old", 1), ("old", 1), ("new", 2)):
        monkeypatch.setattr(measure, "code_digest", lambda module, code=code: code)
        measure.main()
        assert len(calls) == measured
    assert "-->\n| a |\n|---|\n| 1,230 |\n<!--" in page.read_text()


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_to_files_and_headings(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
