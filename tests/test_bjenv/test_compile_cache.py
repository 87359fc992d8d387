"""The kernel cache. Each run compiles or loads in a new process, as a user's command does."""

import os
import subprocess
import sys

import pytest

CALLER = """
from bjenv.engine.jit import large_kernel
from toy.far.callee import half

@large_kernel("the toy")
def answer(factor):
    return factor * half()
"""
CALLEE = """
from bjenv.engine.jit import helper
from toy.far import constants

@helper
def half():
    return constants.HALF
"""
SCRIPT = "from toy.near.caller import answer; print(answer(2))"
NOTICE = "Compiling the toy for its first use. Later runs will start at once.\n"


@pytest.fixture
def run_kernel(tmp_path):
    """Return a function that gives a toy kernel's answer, and whether it came from the cache."""
    files = {"near/caller": CALLER, "far/callee": CALLEE, "far/constants": "HALF = 21"}
    files |= dict.fromkeys(["__init__", "near/__init__", "far/__init__"], "")
    for name, text in files.items():
        path = tmp_path / "toy" / f"{name}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def run(setup=""):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        command = [sys.executable, "-B", "-c", f"{setup}\n{SCRIPT}"]
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.stderr in ("", NOTICE), done.stderr
        return int(done.stdout), not done.stderr

    return run


def cached_files(tmp_path):
    return [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]


def test_a_change_in_another_folder_compiles_again(run_kernel, tmp_path):
    assert [run_kernel(), run_kernel()] == [(42, False), (42, True)]
    (tmp_path / "toy/far/constants.py").write_text("HALF = 10")
    assert run_kernel() == (20, False)


@pytest.mark.parametrize("corrupt", [lambda b: b[:100], lambda b: b[:2000] + bytes(500) + b[2500:]])
def test_a_damaged_file_compiles_again_and_is_replaced(run_kernel, tmp_path, corrupt):
    run_kernel()
    for path in cached_files(tmp_path):
        path.write_bytes(corrupt(path.read_bytes()))
    assert [run_kernel(), run_kernel()] == [(42, False), (42, True)]


@pytest.mark.skipif(os.name == "nt", reason="it sets a POSIX limit")
def test_a_kernel_runs_when_the_disk_is_full(run_kernel, tmp_path):
    limit_file_size = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (50, 50))"
    assert run_kernel(limit_file_size) == (42, False)
    assert cached_files(tmp_path) == []


def test_a_kernel_runs_when_the_cache_folder_cannot_be_made(run_kernel, tmp_path):
    (tmp_path / "cache").write_text("a file is in the way")
    assert run_kernel() == (42, False)


def test_the_solver_gives_the_same_digits_when_it_compiles_and_when_it_loads(tmp_path):
    """Otherwise a first evaluation would differ from the same evaluation on a cluster."""
    code = (
        "from bjenv import solver\n"
        "print([solver.action_values('standard', [2, card], 2) for card in range(1, 11)])"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    first, second = (
        subprocess.check_output([sys.executable, "-c", code], env=environment) for _ in range(2)
    )
    assert first == second
