"""Helpers that the commands share: reading the common flags, and suggesting commands to run."""

import itertools
import math
import os
import re
import shlex
import sys
from argparse import Namespace
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import bjenv
from agents.storage.files import check_writable
from bjenv import Rules, parsing
from bjenv.checks import InputError
from bjenv.game import rules_input
from bjenv.game.rules import RULE_SPECS

_MAX_SWEEP_SIZE = 200
_SCRIPTS = ("play.py", "train.py")
REPORT_SIGNATURE = b"<title>bjenv"
_SIGNATURE_BYTES = 1 << 20  # a PDF names its creator near its end


def given_rules(args: Namespace, agents: Sequence[Any] = ()) -> Rules | None:
    """Return the rules that the flags set, or None. The last value of a repeated flag is used.

    Without `--rules`, a rule's flag changes the table of the first of `agents` that has its own.
    """
    changes = {name: values[-1] for name, values in _rule_flags(args).items()}
    base = _base_rules(args, agents)
    return base and rules_input.with_changes(base, changes)


def swept_rules(args: Namespace, agents: Sequence[Any] = ()) -> list[Rules | None]:
    """Return `given_rules` for each combination of the values that the rule flags list."""
    grid = {
        name: [item for value in values for item in str(value).split(",")]
        for name, values in _rule_flags(args).items()
    }
    size = math.prod(len(values) for values in grid.values())
    if size > _MAX_SWEEP_SIZE:
        raise InputError(f"a sweep may have at most {_MAX_SWEEP_SIZE} tables, not {size:,}")
    base = _base_rules(args, agents)
    rule_sets = [
        base and rules_input.with_changes(base, dict(zip(grid, combination, strict=True)))
        for combination in itertools.product(*grid.values())
    ]
    return list(dict.fromkeys(rule_sets))


def given_count(args: Namespace) -> "bjenv.CountingSystem | None":
    if args.count is None:
        return None
    from bjenv.game.counting import read_count  # imported late, because it loads Numba

    return read_count(args.count)


def output_file(
    name: str, signatures: Mapping[str, bytes] = {}, inputs: Sequence[str | None] = ()
) -> Path:
    """Return the path of an output file, after checking that the command may write it.

    `signatures` has, for each suffix that the command writes, a pattern that its own files match.
    No other file is replaced, and nor is any of the command's `inputs`.
    """
    path = Path(os.path.expanduser(name))
    signature = signatures.get(path.suffix.lower())
    if signatures and not signature:
        raise InputError(f"cannot write {path}: the name must end in {' or '.join(signatures)}")
    check_writable(path)
    if signature and path.exists():
        read = {os.path.realpath(os.path.expanduser(source)) for source in inputs if source}
        with path.open("rb") as file:
            start = file.read(_SIGNATURE_BYTES)
        if os.path.realpath(path) in read or (start and not re.search(signature, start)):
            raise InputError(
                f"cannot replace {path}: it is this command's input, or a file of another kind; "
                "choose another name, or delete it"
            )
    return path


def flag_name(name: str) -> str:
    return "--" + name.replace("_", "-")


def command_line(command: str, *arguments: str) -> str:
    """Return a command to suggest. It avoids `bjenv` if the user ran a script in the checkout."""
    script = Path(sys.argv[0])
    if script.name not in _SCRIPTS:
        words = ["bjenv", command, *arguments]
    elif f"{command}.py" in _SCRIPTS:
        words = [_python_command(), str(script.with_name(f"{command}.py")), *arguments]
    else:
        words = [_python_command(), "-m", "bjapp", command, *arguments]
    words = list(map(parsing.printable, words))
    if os.name == "nt":
        return " ".join(f'"{word}"' if " " in word else word for word in words)
    return shlex.join(words)


def _python_command() -> str:
    """Return the shortest way to start the running interpreter."""
    python = Path(sys.executable)
    if str(python.parent) in os.environ.get("PATH", "").split(os.pathsep):
        return "python"
    return str(python.relative_to(Path.cwd()) if python.is_relative_to(Path.cwd()) else python)


def _rule_flags(args: Namespace) -> dict[str, list[Any]]:
    return {name: getattr(args, name) for name in RULE_SPECS if getattr(args, name)}


def _base_rules(args: Namespace, agents: Sequence[Any]) -> Rules | None:
    """Return the rules that the rule flags change, or None if there are neither flags nor rules."""
    if args.rules is not None:
        return rules_input.read_rules(args.rules)
    if not _rule_flags(args):
        return None
    if not any(agents):
        return Rules()
    from agents.registry import own_rules  # imported late, because it loads Numba

    return own_rules([agent for agent in agents if agent])
