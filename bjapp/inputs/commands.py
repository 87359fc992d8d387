"""Commands, spelt as this user would type them."""

import os
import shlex
import sys
from pathlib import Path

from bjenv.game.rules import Rules, changes


def flag_of(rule: str) -> str:
    return "--" + rule.replace("_", "-")


def rule_flags(rules: Rules) -> list[str]:
    """The flags that give these rules."""
    if rules.preset:
        return [] if rules == Rules() else ["--rules", rules.preset]
    flags = []
    for name, value in changes(rules).items():
        if isinstance(value, bool):
            flags.append(flag_of(name if value else f"no_{name}"))
        else:
            flags += [flag_of(name), str(value)]
    return flags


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


def untrained_notes(rules: Rules) -> list[str]:
    why = "No agent is trained for these rules, so the solver advises. To train one:"
    return [why, command_line("train", *rule_flags(rules))]
