"""The manual's commands and examples run, with small budgets, and its generated parts are current."""

import os
import re
import runpy
import shlex
from pathlib import Path

import pytest

from bowstring.cli.main import main
from bowstring.training import recipe

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(python|bash)\n(.*?)^```", re.DOTALL | re.MULTILINE)
HERE_DOCUMENT = re.compile(r"cat > (\S+) <<'EOF'\n(.*?)^EOF\n", re.DOTALL | re.MULTILINE)
MOST_STEPS = 1100


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    completed = recipe._completed

    def cut_down(options, *rest):
        steps = min(options.steps or MOST_STEPS, MOST_STEPS)
        return completed(options.model_copy(update={"steps": steps}), *rest)

    monkeypatch.setattr(recipe, "_completed", cut_down)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "examples").symlink_to(ROOT / "examples")


def run_shell(script):
    for name, text in HERE_DOCUMENT.findall(script):
        Path(name).write_text(text)
    for line in HERE_DOCUMENT.sub("", script).replace("\\\n", " ").splitlines():
        match shlex.split(line, comments=True):
            case ["cd", folder]:
                os.chdir(folder)
            case ["bowstring", "fleet", "plan", *words]:
                assert main(["fleet", "plan", *words, "--planners", "optimised", "--no-sweep"]) == 0, line
            case ["bowstring", *words]:
                expanded = (sorted(map(str, Path().glob(word))) if "*" in word else [word] for word in words)
                assert main([word for each in expanded for word in each]) == 0, line
            case words:
                assert not words, line


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.name
)
def test_a_pages_blocks_run_in_order(page, scratch):
    names = {"__name__": "__main__"}
    for language, script in BLOCK.findall(page.read_text()):
        if language == "python":
            exec(script, names)
        else:
            run_shell(script)


@pytest.mark.parametrize("example", sorted((ROOT / "examples").glob("*.py")), ids=lambda path: path.name)
def test_an_example_runs(example, scratch, capsys):
    runpy.run_path(str(example), run_name="__main__")
    assert "Mean return" in capsys.readouterr().out


def test_the_example_agent_is_short():
    assert len((ROOT / "examples/own_agent.py").read_text().splitlines()) < 80


def test_generated_pages_are_current():
    pages = runpy.run_path(str(ROOT / "docs/generate.py"))["pages"]()
    assert [file.name for file, text in pages.items() if file.read_text() != text] == []


def test_links_lead_somewhere():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\(([^)#:]+)[#)]", page.read_text())]
    assert links
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []
