"""The kernel cache. Each run compiles or loads in a new process, as a user's command does."""

import os
import shutil
import subprocess
import sys
import time

import pytest
from support import ROOT

CALLER = """
from bjenv.engine.jit import large_kernel
from toy.far.callee import half

@large_kernel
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
NOTICE = "Compiling for first use, which may take a minute. Later runs will start at once.\n"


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


def test_a_change_in_bjenv_compiles_another_packages_kernel_again(run_kernel, tmp_path):
    """The import contracts leave a kernel no other source than its own package and bjenv."""
    shutil.copytree(ROOT / "bjenv", tmp_path / "bjenv", ignore=shutil.ignore_patterns("*.pyc"))
    (tmp_path / "toy/far/constants.py").write_text("from bjenv.game.extra import HALF")
    for half in (21, 10):
        (tmp_path / "bjenv/game/extra.py").write_text(f"HALF = {half}")
        assert run_kernel() == (2 * half, False)


def test_only_kernels_that_are_long_unused_are_deleted(run_kernel, tmp_path):
    run_kernel()
    (loaded,) = (tmp_path / "cache/bjenv-kernels").iterdir()
    recent, unused, foreign = loaded.with_name("a"), loaded.with_name("b"), tmp_path / "cache/c"
    for folder, days in ((loaded, 15), (recent, 13), (unused, 15), (foreign, 15)):
        folder.mkdir(exist_ok=True)
        os.utime(folder, (time.time() - days * 24 * 3600,) * 2)
    assert run_kernel() == (42, True)
    (tmp_path / "toy/far/constants.py").write_text("HALF = 10")
    assert run_kernel() == (20, False)
    assert [path.exists() for path in (loaded, recent, unused, foreign)] == [
        True,
        True,
        False,
        True,
    ]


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
