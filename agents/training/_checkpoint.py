"""The checkpoint format, as docs/formats.md describes it."""

import dataclasses
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from agents.storage.archive import read_archive, write_archive
from agents.training.settings import CurvePoint, Settings
from bjenv import checks
from bjenv.checks import InputError
from bjenv.engine.jit import Array

VERSION = 1
SUFFIX = ".checkpoint"


@dataclass(frozen=True)
class Checkpoint:
    """A run between two stages."""

    settings: Settings
    command: str
    curve: tuple[CurvePoint, ...] = ()
    state: dict[str, Array] = field(default_factory=dict)  # the learner's

    @property
    def done(self) -> int:
        return self.curve[-1].rounds if self.curve else 0

    def conflict(self, asked: dict[str, Any]) -> str | None:
        """How the run differs from the settings that a caller asks for, if it does."""
        for name, value in asked.items():
            if value != (was := getattr(self.settings, name)):
                return f"was made with {name} {was}, not {value}"
        return None

    def save(self, path: Path) -> None:
        header = {
            "settings": self.settings.to_json(),
            "command": self.command,
            "curve": [dataclasses.astuple(point) for point in self.curve],
        }
        write_archive(path, "checkpoint", VERSION, header, self.state)


def read_checkpoint(path: Path) -> Checkpoint:
    header, state = read_archive(path, "checkpoint", VERSION)
    try:
        curve = tuple(_point(*point) for point in header["curve"])
        if bool(curve) != bool(state):
            raise InputError("its curve and its arrays do not go together")
        if not all(np.isfinite(array).all() for array in state.values()):
            raise InputError("its arrays must hold finite numbers")
        return Checkpoint(
            Settings.from_json(header["settings"]), str(header["command"]), curve, state
        )
    except KeyError as error:
        raise InputError(f"{path} is damaged: it lacks {error}") from None
    except (TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged: {error}") from None


def _point(rounds: Any, mean: Any, stderr: Any) -> CurvePoint:
    if not (checks.is_number(mean) and checks.is_number(stderr) and 0 <= stderr < np.inf):
        raise InputError("its curve must hold numbers")
    return CurvePoint(checks.whole("each stage's rounds", rounds, 1), mean, stderr)
