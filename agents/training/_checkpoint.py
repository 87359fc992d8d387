"""The checkpoint format, as docs/formats.md describes it."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from agents.storage.archive import read_archive, write_archive
from agents.storage.curve import CurvePoint, curve_from_json, curve_to_json
from agents.training.settings import Settings
from bjenv.checks import InputError
from bjenv.engine.jit import Array

VERSION = 2
UNFINISHED, FINISHED = ".checkpoint", ".state"  # suffixes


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
            Settings.from_json(header["settings"]), str(header["command"]), curve, state
        )
    except KeyError as error:
        raise InputError(f"{path} is damaged: it lacks {error}") from None
    except (TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged: {error}") from None
