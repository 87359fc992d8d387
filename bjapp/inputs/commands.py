"""Commands, spelt as this user would type them."""

import os
import shlex
import sys
from pathlib import Path


def flag_of(rule: str) -> str:
    return "--" + rule.replace("_", "-")


def command_line(command: str, *words: str) -> str:
    """A command as this user would type it: a script in the checkout, and else `bjenv`."""
    script = Path(sys.argv[0])
    start = ["bjenv", command]
    if script.name in ("play.py", "train.py"):
        python = Path(sys.executable)
        on_path = str(python.parent) in os.environ.get("PATH", "").split(os.pathsep)
        near = python.relative_to(Path.cwd()) if python.is_relative_to(Path.cwd()) else python
        start = ["python" if on_path else str(near)]
        has_script = command in ("play", "train")
        start += (
            [str(script.with_name(f"{command}.py"))] if has_script else ["-m", "bjapp", command]
        )
    if os.name == "nt":
        return " ".join(f'"{word}"' if " " in word else word for word in [*start, *words])
    return shlex.join([*start, *words])
