"""The checkpoint format, as docs/formats.md describes it.

Where a run writes, and what it starts from.
"""

import contextlib
import dataclasses
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from agents.storage.archive import (
    CurvePoint,
    curve_from_json,
    curve_to_json,
    read_archive,
    write_archive,
)
from agents.storage.files import (
    WEIGHTS_SUFFIX,
    check_writable,
    companion_file,
    default_files,
    existing_files,
    try_lock,
)
from agents.storage.weights import read_weights
from agents.training.config import TrainingConfig
from bjenv.checks import InputError
from bjenv.engine.jit import Array

VERSION = 2
UNFINISHED, FINISHED = ".checkpoint", ".state"  # suffixes


@dataclass(frozen=True)
class Checkpoint:
    """A run between two stages."""

    settings: TrainingConfig
    command: str
    curve: tuple[CurvePoint, ...] = ()
    state: dict[str, Array] = field(default_factory=dict)  # the learner's

    @property
    def done(self) -> int:
        return self.curve[-1].rounds if self.curve else 0

    def save(self, path: Path) -> None:
        header = {
            "settings": self.settings.to_json(),
            "command": self.command,
            "curve": curve_to_json(self.curve),
        }
        write_archive(path, "checkpoint", VERSION, header, self.state)


def read_checkpoint(path: Path) -> Checkpoint:
    header, state = read_archive(path, "checkpoint", VERSION)
    try:
        curve = curve_from_json(header["curve"])
        if bool(curve) != bool(state):
            raise InputError("its curve and its arrays do not go together")
        if not all(np.isfinite(array).all() for array in state.values()):
            raise InputError("its arrays must hold finite numbers")
        return Checkpoint(
            TrainingConfig.from_json(header["settings"]), str(header["command"]), curve, state
        )
    except KeyError as error:
        raise InputError(f"{path} is damaged: it lacks {error}") from None
    except (TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged: {error}") from None


_DISK_NEEDED = 80 << 20  # two checkpoints, the weights and the report, with room to spare


@contextlib.contextmanager
def locked_output_file(
    out: str | os.PathLike[str] | None,
    settings: TrainingConfig,
    asked: dict[str, Any],
    resume: bool,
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
        with try_lock(path.resolve()) as claimed:
            if claimed and not (must_be_new and path.exists()):  # another may just have finished
                yield path
                return
    raise InputError(f"another run is training {path}; wait for it, or give this one its own --out")


def new_run(path: Path, settings: TrainingConfig, command: str) -> Checkpoint:
    if (checkpoint := companion_file(path, UNFINISHED)).exists():
        raise InputError(f"{checkpoint} holds an unfinished run: go on with --resume, or delete it")
    return Checkpoint(settings, command)


def resumed_run(path: Path, asked: dict[str, Any], command: str = "") -> Checkpoint:
    """More rounds than the run was given extend it, finished or not."""
    finished = not companion_file(path, UNFINISHED).exists()
    source = companion_file(path, FINISHED if finished else UNFINISHED)
    if finished and not (source.exists() and path.exists()):
        lack = f", and extending {path.name} needs {source.name}" if path.exists() else ""
        raise InputError(f"nothing to resume: there is no {companion_file(path, UNFINISHED)}{lack}")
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


def _earlier_runs(settings: TrainingConfig, asked: dict[str, Any]) -> list[Path]:
    """The default file to resume, if any: unfinished before finished, and the latest first.

    If none suits what is asked, it is the first, which then says why not.
    """
    found = [
        state.with_suffix(WEIGHTS_SUFFIX)
        for suffix in (UNFINISHED, FINISHED)
        for state in existing_files(settings.agent_name, settings.rules, suffix)
    ]
    for path in found:
        with contextlib.suppress(InputError):
            resumed_run(path, asked)
            return [path]
    return found[:1]
