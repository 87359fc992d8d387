"""The rules of the code's layout that import-linter cannot check. See docs/architecture.md."""

import ast
import functools
import importlib
import inspect
import re
import subprocess
import sys
from collections import Counter
from enum import Enum

import pytest
from support import ROOT

from agents import Agent
from bjenv.engine.state import RULES
from bjenv.game.rules import RULE_SPECS

PACKAGES = ("bjenv", "agents", "bjapp")
PUBLIC_MODULES = (
    "bjenv",
    "bjenv.solver",
    "bjenv.wrappers",
    "bjenv.multiseat",
    "bjenv.sb3",
    "agents",
)
SOURCES = {
    path.relative_to(ROOT): ast.parse(path.read_text("utf-8"))
    for folder in (*PACKAGES, "benchmarks")
    for path in (ROOT / folder).rglob("*.py")
}


def subpackage_of(path):
    return path.parts[:2]


def is_private(name):
    return name.startswith("_") and not name.startswith("__")


def nodes(kind):
    for path, tree in SOURCES.items():
        yield from ((path, node) for node in ast.walk(tree) if isinstance(node, kind))


def test_no_module_imports_a_private_name():
    imported = [
        (str(path), alias.name)
        for path, node in nodes(ast.ImportFrom)
        for alias in node.names
        if node.module.split(".")[0] in PACKAGES
    ]
    assert len(imported) > 500
    assert [(path, name) for path, name in imported if is_private(name)] == []


def test_no_subpackage_uses_the_private_attributes_of_another():
    owners = {}
    for path, node in nodes(ast.FunctionDef | ast.Attribute | ast.Name):
        if isinstance(node, ast.FunctionDef) or isinstance(node.ctx, ast.Store):
            name = getattr(node, "name", None) or getattr(node, "attr", None) or node.id
            owners.setdefault(name, set()).add(subpackage_of(path))
    assert ("agents", "policies") in owners["_best_actions"]
    assert [
        (str(path), node.attr)
        for path, node in nodes(ast.Attribute)
        if is_private(node.attr)
        and ast.unparse(node.value) not in ("self", "super()")
        and node.attr in owners  # any other belongs to a library
        and subpackage_of(path) not in owners[node.attr]
    ] == []


def test_only_the_rulebook_reads_a_rule():
    """The decks and the penetration describe the shoe, which any module may know."""
    rules = {*RULE_SPECS, *RULES.names} - {"decks", "penetration"}
    readers = {
        path.as_posix()
        for path, node in nodes(ast.Attribute)
        if node.attr in rules and re.search("(rules|record)$", ast.unparse(node.value))
    }
    assert readers == {"bjenv/engine/rulebook.py"}
    for script in (ROOT / "bjapp/web/static").glob("*.js"):
        assert not re.search(rf"rules\.({'|'.join(rules)})", script.read_text("utf-8"))


def test_every_subpackage_has_a_docstring_and_is_in_the_docs():
    page = (ROOT / "docs/architecture.md").read_text("utf-8")
    for path, tree in SOURCES.items():
        if path.name == "__init__.py" and len(path.parts) == 3:
            assert ast.get_docstring(tree), path
            assert f"`{path.parent.name}`" in page, path


@pytest.mark.parametrize(
    ("command", "unneeded"),
    [("stats", "numba"), ("play --seed 1", "torch matplotlib PIL fastapi distributed")],
)
def test_a_command_does_not_import_slow_libraries_that_it_does_not_need(command, unneeded):
    code = (
        f"import sys; from bjapp.cli import main; assert main({command.split()}) == 0; "
        f"print([name for name in {unneeded.split()} if name in sys.modules])"
    )
    out = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, input="", text=True)
    assert out.splitlines()[-1] == "[]"


def test_no_two_classes_share_a_name():
    names = Counter(node.name for path, node in nodes(ast.ClassDef) if path.parts[0] in PACKAGES)
    assert [name for name, count in names.items() if count > 1] == []


def public_callables():
    """Yield each public function and class, and each method that such a class adds.

    A method that overrides a library's is described by that library.
    """
    for module in map(importlib.import_module, PUBLIC_MODULES):
        for name in module.__all__:
            member = getattr(module, name)
            if inspect.isfunction(member) or inspect.isclass(member):
                yield name, member
            for attribute in vars(member) if inspect.isclass(member) else ():
                method = getattr(member, attribute, None)
                libraries = [c for c in member.__mro__ if not c.__module__.startswith(PACKAGES)]
                is_own = not any(hasattr(library, attribute) for library in libraries)
                is_property = isinstance(method, functools.cached_property)
                if (
                    inspect.isroutine(method)
                    and is_own
                    and not is_property
                    and not attribute.startswith("_")
                ):
                    yield f"{name}.{attribute}", method


def test_help_explains_every_argument_of_the_public_api():
    missing = []
    for name, member in public_callables():
        doc = inspect.getdoc(member)
        if not doc:
            missing.append(name)
        # Users get an agent from `agents.load`, and an enum is built by its library.
        elif not (inspect.isclass(member) and issubclass(member, Agent | Enum | BaseException)):
            parameters = inspect.signature(member).parameters.keys() - {
                "self",
                "args",
                "kwargs",
                "_trips",
            }
            missing += [
                f"{name}({p})" for p in sorted(parameters) if not re.search(rf"\b{p}\b", doc)
            ]
    assert missing == []
