"""The weights format, as docs/formats.md describes it."""

import copy
import dataclasses
import itertools
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from agents.simulator.any_table import array_shapes
from agents.simulator.linear import SHAPES
from agents.storage.activations import activations_in
from agents.storage.archive import read_archive, write_archive
from agents.storage.curve import CurvePoint, curve_from_json, curve_to_json
from bjenv import checks
from bjenv.checks import InputError
from bjenv.engine.jit import Array
from bjenv.engine.state import FIRST_BET
from bjenv.envs import observe
from bjenv.envs.layout import RULE_NAMES, Layout
from bjenv.game.counting import CountingSystem
from bjenv.game.rule_numbers import rule_numbers
from bjenv.game.rules import Rules

VERSION = 2
SUFFIX = ".safetensors"
ANY_TABLE = "any-table"
MODELS = ("linear", "network", ANY_TABLE)
NETWORK_INPUTS = Layout("shoe", show_rules=True).names  # a network may read any of these
QUANTILES = 1024  # of the edge


@dataclass(frozen=True)
class Weights:
    model: str
    algorithm: str
    rules: Rules  # that it learned; if it learned all, those that it plays unless told otherwise
    observe: str
    observation_names: tuple[str, ...]  # a network's inputs, in its own order
    count: CountingSystem
    bets: tuple[int, ...]
    seed: int | None
    rounds: int | None
    command: str
    commit: str | None
    details: dict[str, Any]  # what else the algorithm records
    arrays: dict[str, Array]
    curve: tuple[CurvePoint, ...] = ()
    path: Path | None = None  # that it was read from

    def header(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _HEADER} | {
            "rules": dataclasses.asdict(self.rules),
            "count": dataclasses.asdict(self.count),
            "details": copy.deepcopy(self.details),
            "curve": curve_to_json(self.curve),
        }

    def terms(self) -> dict[str, Any]:
        """What it learned under, as far as that ties it down."""
        own: dict[str, Any] = {"bets": self.bets, "count": self.count}
        if self.model != ANY_TABLE and not set(self.observation_names) & set(RULE_NAMES):
            own["rules"] = self.rules
        if self.model == "network":
            own |= {n: self.details[n] for n in ("bankroll", "max_rounds") if n in self.details}
        return own

    def layers(self) -> list[tuple[Array, Array]]:
        count = sum(name.endswith(".bias") for name in self.arrays)
        return [(self.arrays[f"{n}.weight"], self.arrays[f"{n}.bias"]) for n in range(count)]

    def save(self, path: Path) -> None:
        arrays = {name: array.astype(np.float32) for name, array in self.arrays.items()}
        write_archive(path, "weights", VERSION, self.header(), arrays)


_HEADER = [f.name for f in dataclasses.fields(Weights) if f.name not in ("arrays", "curve", "path")]


def read_weights(path: Path) -> Weights:
    header, arrays = read_archive(path, "weights", VERSION)
    try:
        fields = {name: header[name] for name in _HEADER}
        fields["rules"] = Rules.of(fields["rules"])
        fields["count"] = CountingSystem(**fields["count"])
        fields["bets"] = checks.checked_bets(fields["bets"])
        fields["observation_names"] = tuple(map(str, fields["observation_names"]))
        curve = curve_from_json(header.get("curve", []))
        weights = Weights(**fields, arrays=arrays, curve=curve, path=path)
        checks.one_of("observe", weights.observe, observe.SIZES)
        checks.whole("rounds", weights.rounds or 0, 0)
        _check_arrays(weights)
    except KeyError as error:
        raise InputError(f"{path} is damaged: it lacks {error}") from None
    except (TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged: {error}") from None
    if unknown := _unknown_inputs(weights):
        raise InputError(
            f"{path} reads {checks.shown(unknown[0])}, which is not in this bjenv's observation "
            "layout; upgrade bjenv"
        )
    return weights


def _unknown_inputs(weights: Weights) -> list[str]:
    if weights.model == ANY_TABLE:
        known = rule_numbers(weights.rules)
        return [name for name in map(str, weights.details["inputs"]) if name not in known]
    if weights.model == "network":
        return [name for name in weights.observation_names if name not in NETWORK_INPUTS]
    return []


def _check_arrays(weights: Weights) -> None:
    shapes: dict[str, tuple[int, ...]] = {}
    if checks.one_of("model", weights.model, MODELS) == "linear":
        shapes |= SHAPES
    elif weights.model == ANY_TABLE:
        shapes |= array_shapes(weights.arrays, len(weights.details["inputs"]))
    else:
        activations_in(weights.details, len(weights.layers()))
        if "bankroll" in weights.details:
            checks.hundredths("bankroll", weights.details["bankroll"], 1, checks.MAX_BANKROLL)
        hidden = [len(bias) for _, bias in weights.layers()[:-1]]
        widths = [len(weights.observation_names), *hidden, FIRST_BET + len(weights.bets)]
        for n, (inputs, outputs) in enumerate(itertools.pairwise(widths)):
            shapes |= {f"{n}.weight": (outputs, inputs), f"{n}.bias": (outputs,)}
    if "edge" in weights.arrays:
        shapes |= {"edge": SHAPES["edge"], "edge_quantiles": (QUANTILES,)}
    for name, shape in shapes.items():
        if weights.arrays[name].shape != shape or not np.isfinite(weights.arrays[name]).all():
            raise InputError(f"{name} must hold finite numbers in the shape {shape}")


def current_commit() -> str | None:
    """The commit of this checkout, with "-dirty" if it has changes. None in an install."""
    root = Path(__file__).parents[2]
    if not (root / ".git").exists():
        return None
    command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    try:
        done = subprocess.run(command, cwd=root, capture_output=True, text=True, timeout=10)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return done.stdout.strip() or None
