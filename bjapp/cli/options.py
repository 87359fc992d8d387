"""The options that every command shares, read into rules and a counting system.

Commands, spelt as this user would type them.
"""

import itertools
import math
import os
import shlex
import sys
from argparse import Namespace
from pathlib import Path

import bjenv
from agents.storage.files import check_writable
from bjenv import Rules
from bjenv.checks import InputError
from bjenv.game import rules_input
from bjenv.game.rules import RULE_SPECS

MAX_SWEEP = 200


def given_rules(arguments: Namespace) -> Rules | None:
    """None if the command line says nothing about the rules."""
    flags = {name: values[-1] for name in RULE_SPECS if (values := getattr(arguments, name))}
    if arguments.rules is None and not flags:
        return None
    base = Rules() if arguments.rules is None else rules_input.read_rules(arguments.rules)
    return rules_input.with_changes(base, flags)


def swept_rules(arguments: Namespace) -> list[Rules | None]:
    """A table for each combination, where flags list several values."""
    lists = {
        name: [[part] for value in values for part in value.split(",")]
        for name in RULE_SPECS
        if (values := getattr(arguments, name))
    }
    if (size := math.prod(map(len, lists.values()))) > MAX_SWEEP:
        raise InputError(f"a sweep may have at most {MAX_SWEEP} tables, not {size:,}")
    tables = (
        given_rules(Namespace(**vars(arguments) | dict(zip(lists, values, strict=True))))
        for values in itertools.product(*lists.values())
    )
    return list(dict.fromkeys(tables))


def given_count(arguments: Namespace) -> "bjenv.CountingSystem | None":
    if arguments.count is None:
        return None
    from bjenv.game.counting import read_count  # which loads Numba

    return read_count(arguments.count)


def output_file(text: str, *suffixes: str) -> Path:
    """A file to write later, checked now."""
    path = Path(os.path.expanduser(text))
    if suffixes and path.suffix.lower() not in suffixes:
        raise InputError(f"cannot write {path}: the name must end in {' or '.join(suffixes)}")
    check_writable(path)
    return path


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
