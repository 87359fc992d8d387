"""Measure how long commands take from start to exit, with and without their compiled kernels.

    python benchmarks/startup.py

`play` runs to its first suggestion and exits. `stats` reads a store of 100,000 rounds. A first
start has an empty kernel cache, and is compared with the start that follows it.
"""

import contextlib
import os
import shlex
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PLAYED_ROUNDS = 500
COPIES = 200
REPEATS = 7
FIRST_START_REPEATS = 3
CUSTOM_RULES = "2D H17 NDAS ENHC ES10"


def time_python(*arguments: str, stdin: str = "") -> float:
    """Run Python with these arguments, and return the seconds that it took."""
    command = [sys.executable, *arguments]
    start = time.perf_counter()
    subprocess.run(command, input=stdin.encode(), capture_output=True, check=True)
    return time.perf_counter() - start


def fill_store(home: Path) -> None:
    """Play some rounds, with mistakes, and then copy their rows to make a large store."""
    keys = "\n\n\ns\n" * 4 * PLAYED_ROUNDS
    time_python("-m", "bjapp", "play", "--rounds", str(PLAYED_ROUNDS), stdin=keys)
    with contextlib.closing(sqlite3.connect(home / "play.sqlite3")) as store, store:
        # A row starts with its id and its parent's id. A round's parent is the same in every copy,
        # but a decision's parent is the copy of its round.
        for table, parent_offset in (("rounds", 0), ("decisions", PLAYED_ROUNDS)):
            rows = store.execute(f"SELECT * FROM {table}").fetchall()
            copies = (
                (parent + copy * parent_offset, *columns)
                for copy in range(1, COPIES)
                for _, parent, *columns in rows
            )
            placeholders = ", ?" * (len(rows[0]) - 1)
            store.executemany(f"INSERT INTO {table} VALUES (NULL{placeholders})", copies)


def time_first_start(command: str) -> None:
    """Print how long a command takes with an empty kernel cache, and how long after that."""
    pairs = []
    for _ in range(FIRST_START_REPEATS):
        with tempfile.TemporaryDirectory() as cache:
            os.environ["NUMBA_CACHE_DIR"] = cache
            pairs.append([time_python("-m", "bjapp", command) for _ in range(2)])
    first, warm = map(statistics.median, zip(*pairs, strict=True))
    print(f"first {command}: {first / warm:.1f} times a warm start, {first:.1f} s and {warm:.1f} s")


def main() -> None:
    with tempfile.TemporaryDirectory() as home:
        os.environ["BJENV_HOME"] = home
        fill_store(Path(home))
        for command in (["play"], ["play", "--rules", CUSTOM_RULES], ["stats"]):
            times = []
            ratios = []
            for _ in range(REPEATS):
                times.append(time_python("-m", "bjapp", *command))
                ratios.append(times[-1] / time_python("-c", "import gymnasium, numba"))
            print(
                f"{shlex.join(command)}: {statistics.median(ratios):.1f} times "
                f"`import gymnasium, numba`, {statistics.median(times):.2f} s"
            )
        for name in ("play", "evaluate", "train"):
            time_first_start(name)


if __name__ == "__main__":
    main()
