"""The examples in the docs run, and print what the docs say."""

import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_python_examples(page, capsys):
    code = "\n".join(blocks(page, "python"))
    exec(code, {})
    said = re.findall(r"^print\(.*\)  # (.*)$", code, re.M)
    assert said and capsys.readouterr().out.splitlines() == said


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "console")], ids=lambda p: p.name)
def test_console_examples(page):
    for example in re.split(r"^\$ ", "".join(blocks(page, "console")), flags=re.M)[1:]:
        command, shown = example.split("\n", 1)
        printed = subprocess.run(command, shell=True, capture_output=True, text=True)
        pattern = ".*".join(map(re.escape, shown.strip().split("[...]")))
        assert re.fullmatch(pattern, printed.stdout.strip(), re.S), printed


def test_links_lead_somewhere():
    for page in PAGES:
        for link in re.findall(r"\]\(([^):#]+)[)#]", page.read_text()):
            assert (page.parent / link).exists(), f"{page.name}: {link}"


def test_the_example_tables_are_what_their_script_writes(tmp_path):
    runpy.run_path("examples/generate.py")["main"](tmp_path)
    for table in ROOT.glob("examples/*.csv"):
        assert (tmp_path / table.name).read_text() == table.read_text()
