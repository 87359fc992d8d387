"""Checkpoints, whose format docs/formats.md describes, and the files that a run starts from."""

import contextlib
import dataclasses
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from agents.storage.archive import (
    CURVE_SCHEMA,
    CurvePoint,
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
from agents.storage.schema import converted, json_object, reporting_damage, validate
from agents.storage.weights import read_weights
from agents.training.config import CONFIG_SCHEMA, TrainingConfig
from bjenv.checks import InputError
from bjenv.engine.jit import Array

CHECKPOINT_SUFFIX = ".checkpoint"  # an unfinished run
FINAL_STATE_SUFFIX = ".state"  # a finished run's last checkpoint, from which it can be extended

_VERSION = 3
_HEADER_SCHEMA = json_object(
    {"settings": CONFIG_SCHEMA, "command": converted(str), "curve": CURVE_SCHEMA}
)
_DISK_BYTES_NEEDED = 80 << 20  # two checkpoints, the weights and the report, with room to spare


@dataclass(frozen=True)
class Checkpoint:
    """A training run as it stands between two stages.

    Attributes:
        config: The run's configuration.
        command: The command that started the run, followed by any that extended it.
        curve: The learning curve so far.
        state: The learner's `state_dict`. It is empty before the first stage ends.
    """

    config: TrainingConfig
    command: str
    curve: tuple[CurvePoint, ...] = ()
    state: dict[str, Array] = field(default_factory=dict)

    @property
    def rounds_done(self) -> int:
        return self.curve[-1].rounds if self.curve else 0

    def save(self, path: Path) -> None:
        """Write the checkpoint atomically."""
        header = {
            "settings": self.config.to_json(),
            "command": self.command,
            "curve": curve_to_json(self.curve),
        }
        write_archive(path, "checkpoint", _VERSION, header, self.state)


def read_checkpoint(path: Path) -> Checkpoint:
    """Read and validate a checkpoint. The learner checks the names and shapes of its arrays."""
    header, state = read_archive(path, "checkpoint", _VERSION)
    with reporting_damage(path):
        fields = validate(_HEADER_SCHEMA, header)
        if bool(fields["curve"]) != bool(state):
            raise InputError("it must have both a curve and arrays, or neither")
        if not all(np.isfinite(array).all() for array in state.values()):
            raise InputError("its arrays must hold finite numbers")
    return Checkpoint(fields["settings"], fields["command"], fields["curve"], state)


@contextlib.contextmanager
def locked_output_file(
    out: str | os.PathLike[str] | None,
    config: TrainingConfig,
    requested: dict[str, Any],
    resume: bool,
) -> Iterator[Path]:
    """Choose a run's weights file, and lock it against other runs.

    Args:
        out: The file that the caller named. Without one, a new run gets the first unused default
            file, and a resumed run gets the default file of an earlier run.
        config: The config that gives the default files their names.
        requested: The fields of the config that the caller set.
        resume: Whether the run is resumed.
    """
    chosen = None
    if out:
        chosen = Path(os.path.expanduser(out))
    elif resume:
        chosen = _find_run_to_resume(config, requested)
    must_be_new = chosen is None
    for path in [chosen] if chosen else default_files(config.agent_name, config.rules):
        if must_be_new and path.exists():
            continue
        check_writable(path, _DISK_BYTES_NEEDED)
        with try_lock(path.resolve()) as locked:
            # Another run may have written the file since the check above.
            if locked and not (must_be_new and path.exists()):
                yield path
                return
    raise InputError(f"another run is training {path}; wait for it, or give this one its own --out")


def new_run(path: Path, config: TrainingConfig, command: str) -> Checkpoint:
    """Return the empty checkpoint of a new run, unless an unfinished run has this weights file."""
    checkpoint = companion_file(path, CHECKPOINT_SUFFIX)
    if checkpoint.exists():
        raise InputError(f"{checkpoint} holds an unfinished run: go on with --resume, or delete it")
    return Checkpoint(config, command)


def resume_source(path: Path) -> Path:
    """Return the file that a run resumes from: its checkpoint, or its final state without one."""
    checkpoint = companion_file(path, CHECKPOINT_SUFFIX)
    return checkpoint if checkpoint.exists() else companion_file(path, FINAL_STATE_SUFFIX)


def resumed_run(path: Path, requested: dict[str, Any], command: str = "") -> Checkpoint:
    """Return the checkpoint from which to resume the run that has this weights file.

    Args:
        path: The weights file.
        requested: The fields of the config that the caller set. Each must match the checkpoint,
            except that a larger `rounds` extends the run, whether it has finished or not.
        command: The command to record if the run is extended.
    """
    checkpoint_path = companion_file(path, CHECKPOINT_SUFFIX)
    source = resume_source(path)
    finished = source != checkpoint_path
    if finished and not (source.exists() and path.exists()):
        hint = f", and extending {path.name} needs {source.name}" if path.exists() else ""
        raise InputError(f"nothing to resume: there is no {checkpoint_path}{hint}")
    saved = read_checkpoint(source)
    if finished and read_weights(path).curve != saved.curve:
        raise InputError(f"{source} is not from the run that made {path.name}")

    extends = requested.get("rounds", 0) > max(saved.config.rounds, saved.rounds_done)
    # Checkpoints before version 3 have no bets or luck_free, so those may be chosen now.
    newer = requested.keys() & {"bets", "luck_free"}
    unset = {name: requested[name] for name in newer if vars(saved.config)[name] is None}
    saved = dataclasses.replace(saved, config=dataclasses.replace(saved.config, **unset))
    for name, value in requested.items():
        if not _matches(saved.config, name, value) and not (name == "rounds" and extends):
            raise InputError(
                f"{source} was made with {name} {getattr(saved.config, name)}, not {value}"
            )
    if extends:
        config = dataclasses.replace(saved.config, rounds=requested["rounds"])
        return dataclasses.replace(saved, config=config, command=f"{saved.command}; {command}")
    if finished:
        raise InputError(
            f"nothing to resume: {path} has finished its {saved.rounds_done:,} rounds; "
            "to extend it, give more --rounds"
        )
    return saved


def _matches(config: TrainingConfig, name: str, value: Any) -> bool:
    """Return whether a config has this value. Hyperparameters may go by other names."""
    if name != "hyperparameters" or config.algo == "rollout":
        return bool(getattr(config, name) == value)
    requested = dataclasses.replace(config, hyperparameters=value)
    return requested.resolved_hyperparameters() == config.resolved_hyperparameters()


def _find_run_to_resume(config: TrainingConfig, requested: dict[str, Any]) -> Path | None:
    """Search the default files: unfinished runs before finished ones, and the newest first.

    If none matches the request, the first is returned, so that resuming it reports the mismatch.
    """
    candidates = [
        checkpoint.with_suffix(WEIGHTS_SUFFIX)
        for suffix in (CHECKPOINT_SUFFIX, FINAL_STATE_SUFFIX)
        for checkpoint in existing_files(config.agent_name, config.rules, suffix)
    ]
    for path in candidates:
        with contextlib.suppress(InputError):
            resumed_run(path, requested)
            return path
    return candidates[0] if candidates else None
