"""Where weights files are."""

import hashlib
import itertools
import os
import warnings
from collections.abc import Iterator
from pathlib import Path

from agents.storage.files import data_folder, write_atomically
from agents.storage.weights import SUFFIX
from bjenv.checks import InputError
from bjenv.game.rules import Rules

ANY = "any"  # in place of rules, for a run that learns them all
_SHIPPED = Path(__file__).parents[1] / "weights"


def shipped_file(name: str) -> Path:
    return _SHIPPED / f"{name}{SUFFIX}"


def note_latest(path: Path) -> None:
    try:
        write_atomically(_latest_note(), os.fsencode(path.resolve()))
    except OSError as error:  # the weights themselves are safe
        warnings.warn(f"the agent 'latest' cannot be set to {path}: {error}", stacklevel=1)


def latest_file() -> Path:
    """The weights that training wrote last."""
    if (note := _latest_note()).exists():
        path = Path(os.fsdecode(note.read_bytes().rstrip(b"\r\n").replace(b"\0", b"")))
        if not path.is_file():
            raise InputError(f"the latest agent was written to {path}, and is no longer there")
        return path
    if found := list(note.parent.glob(f"*{SUFFIX}")):  # bjenv 0.1 kept no note
        return max(found, key=lambda path: path.stat().st_mtime)
    raise InputError("there is no latest agent, as none has been trained yet")


def own_files(name: str, rules: Rules | str, suffix: str = SUFFIX) -> list[Path]:
    """What training has written for this agent and table in the data folder, latest first."""
    stem = _stem(name, rules)
    return sorted(stem.parent.glob(f"{stem.name}*{suffix}"), key=lambda path: -path.stat().st_mtime)


def default_files(name: str, rules: Rules | str) -> Iterator[Path]:
    """The names that training tries in turn."""
    stem = _stem(name, rules)
    yield Path(f"{stem}{SUFFIX}")
    for number in itertools.count(2):
        yield Path(f"{stem}-{number}{SUFFIX}")


def beside(path: Path, suffix: str) -> Path:
    """The checkpoint, report or other file that goes with a weights file."""
    return path.with_name(path.name.removesuffix(SUFFIX) + suffix)


def _stem(name: str, rules: Rules | str) -> Path:
    preset = rules if isinstance(rules, str) else rules.preset
    label = preset or hashlib.sha256(str(rules).encode()).hexdigest()[:8]
    return data_folder() / "agents" / f"{name}-{label}"


def _latest_note() -> Path:
    return data_folder() / "agents" / "latest.txt"
