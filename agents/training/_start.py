"""Where a run writes, and what it starts from."""

import contextlib
import dataclasses
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from agents.storage.files import check_writable, claim
from agents.storage.places import beside, default_files, own_files
from agents.storage.weights import SUFFIX, read_weights
from agents.training._checkpoint import FINISHED, UNFINISHED, Checkpoint, read_checkpoint
from agents.training.settings import Settings
from bjenv.checks import InputError

_DISK_NEEDED = 80 << 20  # two checkpoints, the weights and the report, with room to spare


@contextlib.contextmanager
def claimed_file(
    out: str | os.PathLike[str] | None, settings: Settings, asked: dict[str, Any], resume: bool
) -> Iterator[Path]:
    """The weights file, which no other run may take meanwhile. A new run's default one is new."""
    paths: Iterable[Path] = [Path(out).expanduser()] if out else []
    if resume and not out:
        paths = _earlier_runs(settings, asked)
    must_be_new = not paths
    for path in paths or default_files(settings.agent_name, settings.rules):
        if must_be_new and path.exists():
            continue
        check_writable(path, _DISK_NEEDED)
        with claim(path.resolve()) as claimed:
            if claimed and not (must_be_new and path.exists()):  # another may just have finished
                yield path
                return
    raise InputError(f"another run is training {path}; wait for it, or give this one its own --out")


def new_run(path: Path, settings: Settings, command: str) -> Checkpoint:
    if (checkpoint := beside(path, UNFINISHED)).exists():
        raise InputError(f"{checkpoint} holds an unfinished run: go on with --resume, or delete it")
    return Checkpoint(settings, command)


def resumed_run(path: Path, asked: dict[str, Any], command: str = "") -> Checkpoint:
    """More rounds than the run was given extend it, finished or not."""
    finished = not beside(path, UNFINISHED).exists()
    source = beside(path, FINISHED if finished else UNFINISHED)
    if finished and not (source.exists() and path.exists()):
        lack = f", and extending {path.name} needs {source.name}" if path.exists() else ""
        raise InputError(f"nothing to resume: there is no {beside(path, UNFINISHED)}{lack}")
    saved = read_checkpoint(source)
    if finished and read_weights(path).curve != saved.curve:
        raise InputError(f"{source} is not from the run that made {path.name}")
    extends = asked.get("rounds", 0) > max(saved.settings.rounds, saved.done)
    for name, value in asked.items():
        if value != (was := getattr(saved.settings, name)) and not (name == "rounds" and extends):
            raise InputError(f"{source} was made with {name} {was}, not {value}")
    if extends:
        settings = dataclasses.replace(saved.settings, rounds=asked["rounds"])
        return dataclasses.replace(saved, settings=settings, command=f"{saved.command}; {command}")
    if finished:
        raise InputError(
            f"nothing to resume: {path} has finished its {saved.done:,} rounds; "
            "to extend it, give more --rounds"
        )
    return saved


def _earlier_runs(settings: Settings, asked: dict[str, Any]) -> list[Path]:
    """The default file to resume, if any: unfinished before finished, and the latest first.

    If none suits what is asked, it is the first, which then says why not.
    """
    found = [
        state.with_suffix(SUFFIX)
        for suffix in (UNFINISHED, FINISHED)
        for state in own_files(settings.agent_name, settings.rules, suffix)
    ]
    for path in found:
        with contextlib.suppress(InputError):
            resumed_run(path, asked)
            return [path]
    return found[:1]
