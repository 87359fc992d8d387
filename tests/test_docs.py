"""The code in the docs and the docstrings runs, their commands parse, and their links work."""

import doctest
import importlib
import re
import shlex

import pytest
from support import ROOT

import agents
import bjenv
from agents.strategy.files import parse_strategy
from agents.strategy.notes import strategy_notes
from bjapp.cli import arguments
from bjenv import multiseat, sb3, solver, wrappers
from bjenv.game import rules_input

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MODULES_WITH_EXAMPLES = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts)
    for package in ("bjenv", "agents")
    for path in sorted((ROOT / package).rglob("*.py"))
    if ">>>" in path.read_text("utf-8")
]


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE
    )


def commands(page):
    lines = (line for block in blocks(page, "sh") for line in block.splitlines())
    found = (re.match(r"(?:bjenv (\w+)|python (play|train)\.py)(.*)", line) for line in lines)
    return [[m[1] or m[2], *shlex.split(m[3], comments=True)] for m in found if m]


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_the_python_runs(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in blocks(page, "python"):
        exec(
            re.sub(r"\.learn\([\d_]{7,}\)", ".learn(1)", block), names
        )  # without minutes of training
        printed = capsys.readouterr().out
        for promised in re.findall(r"^print\(.*\)  # (.*)", block, re.MULTILINE):
            assert promised.removesuffix("...") in printed


@pytest.mark.parametrize("module", MODULES_WITH_EXAMPLES)
def test_the_docstrings_examples(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    packages = {"agents": agents, "bjenv": bjenv}
    results = doctest.testmod(
        importlib.import_module(module), extraglobs=packages, verbose=False, report=False
    )
    assert results.failed == 0


def test_the_citation_and_the_changelog_have_the_current_version():
    assert f"\nversion: {bjenv.__version__}\n" in (ROOT / "CITATION.cff").read_text("utf-8")
    assert f"\n## {bjenv.__version__.removesuffix('.0')}" in (ROOT / "CHANGELOG.md").read_text(
        "utf-8"
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_files_and_links(page):
    for words in commands(page):
        assert arguments.parse(words).command == words[0]
    for block in blocks(page, "toml"):
        if "[bets]" in block:
            file = parse_strategy("page.toml", lambda _, block=block: block.encode())
            assert (bool(file.strategy.deviations), strategy_notes(file, file.rules)) == (True, [])
        else:
            assert rules_input.parse_rules_file(block.encode()) != bjenv.Rules()
    for target in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text("utf-8")):
        assert (page.parent / target).exists()


def test_the_readmes_commands_run(bjenv, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for words in commands(PAGES[0]):
        if "--web" not in words:  # the browser tests start that
            short = ["--rounds", "2000"] if words[0] in ("train", "evaluate") else []
            short += ["--regret-shoes", "2"] if words[0] == "evaluate" else []
            assert bjenv(*words, *short) or (tmp_path / words[-1]).exists()


def test_every_public_name_is_in_the_docs():
    text = "".join(page.read_text("utf-8") for page in PAGES)
    modules = (bjenv, solver, wrappers, multiseat, sb3, agents, agents.text)
    assert [n for m in modules for n in m.__all__ if not re.search(rf"[`.]{n}\b", text)] == []
