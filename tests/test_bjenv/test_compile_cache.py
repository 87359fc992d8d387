"""A small package of kernels is compiled in new processes, as a user's commands would be."""

import os
import subprocess
import sys

import pytest

CALLER = """
from bjenv.engine.jit import kernel
from toy.far.callee import half

@kernel
def answer():
    return 2 * half()
"""
CALLEE = """
from bjenv.engine.jit import helper
from toy.far import figure

@helper
def half():
    return figure.HALF
"""
ASK = "from toy.near.caller import answer; print(answer(), len(answer.stats.cache_hits))"


@pytest.fixture
def ask(tmp_path):
    """Gives the kernel's answer, and whether it came from the cache."""
    files = {"near/caller": CALLER, "far/callee": CALLEE, "far/figure": "HALF = 21"}
    for name, text in (
        dict.fromkeys(["__init__", "near/__init__", "far/__init__"], "") | files
    ).items():
        (path := tmp_path / "toy" / f"{name}.py").parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def run(first=""):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        command = [sys.executable, "-B", "-c", f"{first}\n{ASK}"]
        answer, hits = subprocess.check_output(command, cwd=tmp_path, env=environment).split()
        return int(answer), bool(int(hits))

    return run


def cached_files(tmp_path):
    return [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]


def test_a_change_in_another_folder_compiles_again(ask, tmp_path):
    assert [ask(), ask()] == [(42, False), (42, True)]
    (tmp_path / "toy/far/figure.py").write_text("HALF = 10")
    assert ask() == (20, False)


@pytest.mark.parametrize("harm", [lambda b: b[:100], lambda b: b[:2000] + bytes(500) + b[2500:]])
def test_a_damaged_file_compiles_again_and_is_replaced(ask, tmp_path, harm):
    ask()
    for path in cached_files(tmp_path):
        path.write_bytes(harm(path.read_bytes()))
    assert [ask(), ask()] == [(42, False), (42, True)]


@pytest.mark.skipif(os.name == "nt", reason="it sets a POSIX limit")
def test_a_full_disk_only_means_compiling(ask, tmp_path):
    assert ask("import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (50, 50))") == (
        42,
        False,
    )
    assert cached_files(tmp_path) == []


def test_no_folder_for_the_cache_only_means_compiling(ask, tmp_path):
    (tmp_path / "cache").write_text("a file is in the way")
    assert ask() == (42, False)


def test_the_solver_gives_the_same_digits_when_it_compiles_and_when_it_loads(tmp_path):
    """Else the first evaluation would differ from the same one on a cluster."""
    code = (
        "from bjenv import solver\n"
        "print([solver.action_values('standard', [2, card], 2) for card in range(1, 11)])"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    first, second = (
        subprocess.check_output([sys.executable, "-c", code], env=environment) for _ in range(2)
    )
    assert first == second
