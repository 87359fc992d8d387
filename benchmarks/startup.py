"""How long commands take from start to end, once compiled: `python benchmarks/startup.py`.

`play` runs to its first suggestion and leaves. `stats` reads a store of 100,000 rounds.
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

PLAYED, COPIES, REPEATS = 500, 200, 7
OWN_TABLE = "2D H17 NDAS ENHC ES10"


def seconds(*words: str, keys: str = "") -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, *words], input=keys.encode(), capture_output=True, check=True)
    return time.perf_counter() - start


def fill_store(home: Path) -> None:
    """Play some rounds, badly, and copy them."""
    seconds("-m", "bjapp", "play", "--rounds", str(PLAYED), keys="\n\n\ns\n" * 4 * PLAYED)
    with contextlib.closing(sqlite3.connect(home / "play.sqlite3")) as store, store:
        for table in ("rounds", "decisions"):
            rows = store.execute(f"SELECT * FROM {table}").fetchall()
            store.executemany(
                f"INSERT INTO {table} VALUES (NULL{', ?' * (len(rows[0]) - 1)})",
                (
                    (owner + copy * PLAYED if table == "decisions" else owner, *rest)
                    for copy in range(1, COPIES)
                    for _, owner, *rest in rows
                ),
            )


def main() -> None:
    with tempfile.TemporaryDirectory() as home:
        os.environ["BJENV_HOME"] = home
        fill_store(Path(home))
        for command in (["play"], ["play", "--rules", OWN_TABLE], ["stats"]):
            pairs = [
                (seconds("-m", "bjapp", *command), seconds("-c", "import gymnasium, numba"))
                for _ in range(REPEATS)
            ]
            ratio = statistics.median(ours / imports for ours, imports in pairs)
            took = statistics.median(ours for ours, _ in pairs)
            print(
                f"{shlex.join(command)}: {ratio:.1f} times `import gymnasium, numba`, {took:.2f} s"
            )


if __name__ == "__main__":
    main()
