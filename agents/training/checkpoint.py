"""Checkpoints, whose format docs/formats.md describes, and the files that a run starts from."""

import contextlib
import dataclasses
import itertools
import json
import os
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from agents.storage.archive import check_replaceable, is_archive, read_archive, write_archive
from agents.storage.files import WEIGHTS_SUFFIX, check_writable, companion_file, try_lock
from agents.storage.schema import CurvePoint, StoredCurve, reporting_damage, stored_curve
from agents.storage.upgrade import upgrade_checkpoint
from agents.storage.weights import read_weights
from agents.training.config import StoredSettings, TrainingConfig
from bjenv.checks import InputError
from bjenv.engine.jit import Array

CHECKPOINT_SUFFIX = ".checkpoint"  # an unfinished run
FINAL_STATE_SUFFIX = ".state"  # a finished run's last checkpoint, from which it can be extended
MODEL_SUFFIX, REPORT_SUFFIX = ".zip", ".html"

_VERSION = 4
_DISK_BYTES_NEEDED = 80 << 20  # two checkpoints, the weights and the report, with room to spare


class _CheckpointHeader(msgspec.Struct):
    settings: StoredSettings
    command: str
    curve: StoredCurve


@dataclass(frozen=True)
class Checkpoint:
    """A training run as it stands between two stages."""

    config: TrainingConfig
    command: str  # the one that started the run, followed by any that extended it
    curve: tuple[CurvePoint, ...] = ()
    state: dict[str, Array] = field(default_factory=dict)  # the learner's; empty at the start
    source: Path | None = None  # the file that it was read from

    @property
    def rounds_done(self) -> int:
        return self.curve[-1].rounds if self.curve else 0

    def save(self, path: Path) -> None:
        header = {
            "settings": self.config.to_json(),
            "command": self.command,
            "curve": stored_curve(self.curve),
        }
        write_archive(path, "checkpoint", _VERSION, header, self.state)


def read_checkpoint(path: Path, requested: dict[str, Any] | None = None) -> Checkpoint:
    """Read and validate a checkpoint. The learner checks the names and shapes of its arrays."""
    fields, state = read_archive(path, "checkpoint", _VERSION)
    with reporting_damage(path):
        fields, state = upgrade_checkpoint(fields, state, requested or {})
        header = msgspec.convert(fields, _CheckpointHeader)
        config = header.settings.training_config()
        if bool(header.curve) != bool(state):
            raise InputError("it must have both a curve and arrays, or neither")
        if not all(np.isfinite(array).all() for array in state.values()):
            raise InputError("its arrays must hold finite numbers")
    curve = tuple(CurvePoint(*point) for point in header.curve)
    return Checkpoint(config, header.command, curve, state, path)


@contextlib.contextmanager
def open_run(
    out: str | os.PathLike[str] | None, requested: dict[str, Any], resume: bool, command: str
) -> Iterator[tuple[Path, Checkpoint]]:
    """Yield a run's weights file, locked against other runs, and the checkpoint to start from.

    Without `out`, a new run gets the first unused default file, and a resumed run gets that of an
    earlier run that has the `requested` options.
    """
    # For a resumed run, this config only locates the checkpoint. Two fields are left out of it,
    # because they cannot be checked until the checkpoint has told which algorithm it is.
    left_out: dict[str, Any] = {"hyperparameters": {}, "luck_free": None} if resume else {}
    config = TrainingConfig.of(**requested | left_out)
    stem = config.default_stem()
    chosen = Path(os.path.expanduser(out)) if out else None
    if resume and not chosen:
        chosen = _find_run_to_resume(stem, requested)
    with _locked_file(chosen, stem) as path:
        unfinished = companion_file(path, CHECKPOINT_SUFFIX)
        if unfinished.exists() and not resume:
            raise InputError(
                f"{unfinished} holds an unfinished run: go on with --resume, or delete it"
            )
        start = _resumed_run(path, requested, command) if resume else Checkpoint(config, command)
        check_run_files(path, start.config)
        yield path, start


def check_run_files(path: Path, config: TrainingConfig) -> None:
    """Refuse a run that would replace anything but weights, and the files of their own run."""
    check_replaceable(path, "weights")
    check_companion(path, FINAL_STATE_SUFFIX, is_archive)
    if config.algo != "rollout":
        check_companion(path, MODEL_SUFFIX, lambda model: _is_model_of(model, path))


def check_companion(path: Path, suffix: str, is_from_a_run: Callable[[Path], bool]) -> None:
    """Refuse to replace a file beside these weights, unless the run that made them wrote it."""
    file = companion_file(path, suffix)
    if file.exists() and not (is_archive(path) and file.is_file() and is_from_a_run(file)):
        raise InputError(
            f"training would replace {file}, which does not belong to {path.name}; "
            "choose another --out, or move that file"
        )


def _resumed_run(path: Path, requested: dict[str, Any], command: str = "") -> Checkpoint:
    """Return the checkpoint from which to resume the run that has this weights file.

    Each `requested` option must match the checkpoint, except that a larger `rounds` extends the
    run, whether it has finished or not. The `command` is then recorded too.
    """
    checkpoint_path = companion_file(path, CHECKPOINT_SUFFIX)
    finished = not checkpoint_path.exists()
    source = companion_file(path, FINAL_STATE_SUFFIX) if finished else checkpoint_path
    if finished and not (source.exists() and path.exists()):
        hint = f", and extending {path.name} needs {source.name}" if path.exists() else ""
        raise InputError(f"nothing to resume: there is no {checkpoint_path}{hint}")
    saved = read_checkpoint(source, requested)
    if finished and read_weights(path).curve != saved.curve:
        raise InputError(f"{source} is not from the run that made {path.name}")

    extends = requested.get("rounds", 0) > max(saved.config.rounds, saved.rounds_done)
    for name, value in requested.items():
        if not _matches(saved.config, name, value) and not (name == "rounds" and extends):
            raise InputError(
                f"{source} was made with {name} {saved.config.option(name)}, not {value}"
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


@contextlib.contextmanager
def _locked_file(chosen: Path | None, stem: Path) -> Iterator[Path]:
    endings = (f"-{number}" if number > 1 else "" for number in itertools.count(1))
    default_files = (Path(f"{stem}{ending}{WEIGHTS_SUFFIX}") for ending in endings)
    for path in [chosen] if chosen else default_files:
        if not chosen and _has_finished_run(path):
            continue
        check_writable(path, _DISK_BYTES_NEEDED)
        with try_lock(path.resolve()) as locked:
            # Another run may have written the file since the check above.
            if locked and (chosen or not _has_finished_run(path)):
                yield path
                return
    raise InputError(f"another run is training {path}; wait for it, or give this one its own --out")


def _has_finished_run(path: Path) -> bool:
    suffixes = (WEIGHTS_SUFFIX, FINAL_STATE_SUFFIX, MODEL_SUFFIX, REPORT_SUFFIX)
    return any(companion_file(path, suffix).exists() for suffix in suffixes)


def _is_model_of(model: Path, weights: Path) -> bool:
    """Return whether a Stable-Baselines3 file has had just the training that the weights have."""
    try:
        with zipfile.ZipFile(model) as archive:
            steps = json.loads(archive.read("data"))["num_timesteps"]
    except (zipfile.BadZipFile, KeyError, ValueError):
        return False
    return bool(steps == read_weights(weights).details.get("steps"))


def _matches(config: TrainingConfig, name: str, value: Any) -> bool:
    """Return whether a config has this value. A hyperparameter may be given its default."""
    if name != "hyperparameters" or config.algo == "rollout":
        return bool(config.option(name) == value)
    requested = dataclasses.replace(config, hyperparameters=value)
    return requested.resolved_hyperparameters() == config.resolved_hyperparameters()


def _find_run_to_resume(stem: Path, requested: dict[str, Any]) -> Path | None:
    """Search the default files: unfinished runs before finished ones, and the newest first.

    If none matches the request, the first is returned, so that resuming it reports the mismatch.
    """
    candidates = []
    for suffix in (CHECKPOINT_SUFFIX, FINAL_STATE_SUFFIX):
        files = stem.parent.glob(f"{stem.name}*{suffix}")
        newest_first = sorted(files, key=os.path.getmtime, reverse=True)
        candidates += [file.with_suffix(WEIGHTS_SUFFIX) for file in newest_first]
    for path in candidates:
        with contextlib.suppress(InputError):
            _resumed_run(path, requested)
            return path
    return candidates[0] if candidates else None
