"""The walls that import-linter cannot see. A room is a folder; docs/architecture.md lists them."""

import ast
import re

from support import ROOT

from bjenv.engine.state import RULES
from bjenv.game.rules import FIELDS

PACKAGES = ("bjenv", "agents", "bjapp")
SOURCES = {
    path.relative_to(ROOT): ast.parse(path.read_text("utf-8"))
    for folder in (*PACKAGES, "benchmarks")
    for path in (ROOT / folder).rglob("*.py")
}


def room_of(parts):
    return tuple(parts[:2])


def is_private(name):
    return name.startswith("_") and not name.startswith("__")


def nodes(kind):
    for path, tree in SOURCES.items():
        yield from ((path, node) for node in ast.walk(tree) if isinstance(node, kind))


def test_no_room_imports_anothers_underscore_names():
    imported = [(p, a.name) for p, node in nodes(ast.Import) for a in node.names]
    imported += [(p, f"{n.module}.{a.name}") for p, n in nodes(ast.ImportFrom) for a in n.names]
    assert len(imported) > 1000
    assert [
        (str(path), name)
        for path, name in imported
        if (parts := name.split("."))[0] in PACKAGES
        and any(map(is_private, parts))
        and room_of(parts) != room_of(path.parts)
    ] == []


def test_no_room_reaches_into_anothers_objects():
    owners = {}
    for path, node in nodes(ast.FunctionDef | ast.Attribute | ast.Name):
        if isinstance(node, ast.FunctionDef) or isinstance(node.ctx, ast.Store):
            name = getattr(node, "name", None) or getattr(node, "attr", None) or node.id
            owners.setdefault(name, set()).add(room_of(path.parts))
    assert ("agents", "policies") in owners["_act"]
    assert [
        (str(path), node.attr)
        for path, node in nodes(ast.Attribute)
        if is_private(node.attr)
        and ast.unparse(node.value) not in ("self", "super()")
        and node.attr in owners  # else it is a library's
        and room_of(path.parts) not in owners[node.attr]
    ] == []


def test_only_the_rulebook_reads_a_rule():
    """The decks and the penetration describe the shoe, which anyone may know."""
    rules = {*FIELDS, *RULES.names} - {"decks", "penetration"}
    readers = {
        path.as_posix()
        for path, node in nodes(ast.Attribute)
        if node.attr in rules and re.search("(rules|record)$", ast.unparse(node.value))
    }
    assert readers == {"bjenv/engine/rulebook.py", "bjenv/game/rules.py"}
    for script in (ROOT / "bjapp/web/static").glob("*.js"):
        assert not re.search(rf"rules\.({'|'.join(rules)})", script.read_text("utf-8"))


def test_every_room_says_what_it_is_for_and_is_in_the_docs():
    page = (ROOT / "docs/architecture.md").read_text("utf-8")
    for path, tree in SOURCES.items():
        if path.name == "__init__.py" and len(path.parts) == 3:
            assert ast.get_docstring(tree), path
            assert f"`{path.parent.name}`" in page, path
