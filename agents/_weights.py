"""The weights format, as docs/formats.md describes it."""

import dataclasses
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from agents import _linear
from agents._archive import read_archive, write_archive
from agents._betting import QUANTILES
from bjenv import _checks
from bjenv._counting import CountingSystem
from bjenv._kernels import observe
from bjenv._kernels.jit import Array
from bjenv._kernels.state import FIRST_BET
from bjenv._rules import Rules

VERSION = 1
SUFFIX = ".safetensors"
ACTIVATIONS = ("relu", "tanh")


@dataclass(frozen=True)
class Weights:
    model: str  # "linear" or "network"
    algorithm: str
    rules: Rules
    observe: str
    count: CountingSystem
    bets: tuple[int, ...]
    seed: int | None
    rounds: int | None
    command: str
    commit: str | None
    details: dict[str, Any]  # what else the algorithm records
    arrays: dict[str, Array]
    path: Path | None = None  # that it was read from

    def header(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _HEADER} | {
            "rules": dataclasses.asdict(self.rules),
            "count": dataclasses.asdict(self.count),
            "observation_names": observe.NAMES[: observe.SIZES[self.observe]],
        }

    def layers(self) -> list[tuple[Array, Array]]:
        count = sum(name.endswith(".bias") for name in self.arrays)
        return [(self.arrays[f"{n}.weight"], self.arrays[f"{n}.bias"]) for n in range(count)]

    def save(self, path: Path) -> None:
        arrays = {name: array.astype(np.float32) for name, array in self.arrays.items()}
        write_archive(path, "weights", VERSION, self.header(), arrays)


_HEADER = [f.name for f in dataclasses.fields(Weights) if f.name not in ("arrays", "path")]


def read_weights(path: Path) -> Weights:
    header, arrays = read_archive(path, "weights", VERSION)
    try:
        fields = {name: header[name] for name in _HEADER}
        fields["rules"] = Rules.of(fields["rules"])
        fields["count"] = CountingSystem(**fields["count"])
        fields["bets"] = _checks.checked_bets(fields["bets"])
        weights = Weights(**fields, arrays=arrays, path=path)
        if tuple(header["observation_names"]) != weights.header()["observation_names"]:
            raise ValueError("its observation layout is not that of bjenv/Blackjack-v0")
        _checks.whole("rounds", weights.rounds or 0, 0)
        _check_arrays(weights)
    except KeyError as error:
        raise ValueError(f"{path} is damaged: it lacks {error}") from None
    except (TypeError, ValueError) as error:
        raise ValueError(f"{path} is damaged: {error}") from None
    return weights


def _check_arrays(weights: Weights) -> None:
    shapes: dict[str, tuple[int, ...]] = {}
    if _checks.one_of("model", weights.model, ["linear", "network"]) == "linear":
        shapes |= _linear.SHAPES
    else:
        _checks.one_of("activation", weights.details["activation"], ACTIVATIONS)
        widths = [observe.SIZES[weights.observe], *(len(bias) for _, bias in weights.layers())]
        widths[max(len(widths) - 1, 1) :] = [FIRST_BET + len(weights.bets)]
        for n, (inputs, outputs) in enumerate(zip(widths, widths[1:], strict=False)):  # noqa: RUF007
            shapes |= {f"{n}.weight": (outputs, inputs), f"{n}.bias": (outputs,)}
    if "edge" in weights.arrays:
        shapes |= {"edge": _linear.SHAPES["edge"], "edge_quantiles": (QUANTILES,)}
    for name, shape in shapes.items():
        if weights.arrays[name].shape != shape or not np.isfinite(weights.arrays[name]).all():
            raise ValueError(f"{name} must hold finite numbers in the shape {shape}")


def current_commit() -> str | None:
    """The commit of this checkout, with "-dirty" if it has changes. None in an install."""
    root = Path(__file__).parent.parent
    if not (root / ".git").exists():
        return None
    command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    try:
        done = subprocess.run(command, cwd=root, capture_output=True, text=True, timeout=10)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return done.stdout.strip() or None
