"""The weights format, as docs/formats.md describes it.

The activations that a network in a weights file may have, as torch defines them.
"""

import copy
import dataclasses
import itertools
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from agents.multi_rule_network import array_shapes, rule_features
from agents.simulator.policy import LINEAR_SHAPES
from agents.storage.archive import (
    CurvePoint,
    curve_from_json,
    curve_to_json,
    read_archive,
    write_archive,
)
from bjenv import checks
from bjenv.checks import InputError
from bjenv.engine.jit import Array
from bjenv.engine.state import FIRST_BET
from bjenv.envs import observation as obs
from bjenv.envs.observation import RULE_NAMES, ObservationLayout
from bjenv.game.counting import CountingSystem
from bjenv.game.money import MAX_BANKROLL, checked_bets
from bjenv.game.rules import RULE_SPECS, Rules, non_default_rules

VERSION = 2
MULTI_RULE_MODEL = "any-table"
MODELS = ("linear", "network", MULTI_RULE_MODEL)
NETWORK_INPUTS = ObservationLayout("shoe", show_rules=True).names  # a network may read any of these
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
    known_rules: frozenset[str] = frozenset(RULE_SPECS)  # the rules that existed at its training

    def header(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _HEADER} | {
            "rules": dataclasses.asdict(self.rules),
            "count": dataclasses.asdict(self.count),
            "details": copy.deepcopy(self.details),
            "curve": curve_to_json(self.curve),
        }

    def game_settings(self) -> dict[str, Any]:
        """What it learned under, as far as that ties it down."""
        own: dict[str, Any] = {"bets": self.bets, "count": self.count}
        if self.model != MULTI_RULE_MODEL and not set(self.observation_names) & set(RULE_NAMES):
            own["rules"] = self.rules
        if self.model == "network":
            own |= {n: self.details[n] for n in ("bankroll", "max_rounds") if n in self.details}
        return own

    def unknown_rules(self, rules: Rules) -> list[str]:
        """Return what this table sets that did not exist when these weights were trained."""
        unknown = [name for name in non_default_rules(rules) if name not in self.known_rules]
        if self.model == MULTI_RULE_MODEL:
            # A new value of an old rule shows as a feature that the network has no input for.
            standard = rule_features(Rules())
            changed = (name for name, x in rule_features(rules).items() if x != standard[name])
            unknown += [name for name in changed if name not in self.details["inputs"]]
        return unknown

    def layers(self) -> list[tuple[Array, Array]]:
        count = sum(name.endswith(".bias") for name in self.arrays)
        return [(self.arrays[f"{n}.weight"], self.arrays[f"{n}.bias"]) for n in range(count)]

    def save(self, path: Path) -> None:
        arrays = {name: array.astype(np.float32) for name, array in self.arrays.items()}
        write_archive(path, "weights", VERSION, self.header(), arrays)


_HEADER = [
    f.name
    for f in dataclasses.fields(Weights)
    if f.name not in ("arrays", "curve", "path", "known_rules")
]


def read_weights(path: Path) -> Weights:
    header, arrays = read_archive(path, "weights", VERSION)
    try:
        fields = {name: header[name] for name in _HEADER}
        fields["rules"] = Rules.of(fields["rules"])
        fields["count"] = CountingSystem(**fields["count"])
        fields["bets"] = checked_bets(fields["bets"])
        fields["observation_names"] = tuple(map(str, fields["observation_names"]))
        curve = curve_from_json(header.get("curve", []))
        weights = Weights(
            **fields, arrays=arrays, curve=curve, path=path, known_rules=frozenset(header["rules"])
        )
        checks.one_of("observe", weights.observe, obs.SIZES)
        checks.integer("rounds", weights.rounds or 0, 0)
        _check_arrays(weights)
    except KeyError as error:
        raise InputError(f"{path} is damaged: it lacks {error}") from None
    except (TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged: {error}") from None
    if unknown := _unknown_inputs(weights):
        raise InputError(
            f"{path} reads {checks.short_repr(unknown[0])}, which is not in this bjenv's "
            "observation layout; upgrade bjenv"
        )
    return weights


def _unknown_inputs(weights: Weights) -> list[str]:
    if weights.model == MULTI_RULE_MODEL:
        known = rule_features(weights.rules)
        return [name for name in map(str, weights.details["inputs"]) if name not in known]
    if weights.model == "network":
        return [name for name in weights.observation_names if name not in NETWORK_INPUTS]
    return []


def _check_arrays(weights: Weights) -> None:
    shapes: dict[str, tuple[int, ...]] = {}
    if checks.one_of("model", weights.model, MODELS) == "linear":
        shapes |= LINEAR_SHAPES
    elif weights.model == MULTI_RULE_MODEL:
        shapes |= array_shapes(weights.arrays, len(weights.details["inputs"]))
    else:
        activations_in(weights.details, len(weights.layers()))
        if "bankroll" in weights.details:
            checks.hundredths("bankroll", weights.details["bankroll"], 1, MAX_BANKROLL)
        hidden = [len(bias) for _, bias in weights.layers()[:-1]]
        widths = [len(weights.observation_names), *hidden, FIRST_BET + len(weights.bets)]
        for n, (inputs, outputs) in enumerate(itertools.pairwise(widths)):
            shapes |= {f"{n}.weight": (outputs, inputs), f"{n}.bias": (outputs,)}
    if "edge" in weights.arrays:
        shapes |= {"edge": LINEAR_SHAPES["edge"], "edge_quantiles": (QUANTILES,)}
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


Activation = tuple[str, float]  # its name, and its one setting if it has any


def _sigmoid(x: Array) -> Array:
    return np.array((1 + np.tanh(x / 2)) / 2)


def _normal_share(x: Array) -> Array:
    """Below x. Abramowitz and Stegun's 26.2.17, good to 1e-7; NumPy has no erf."""
    t = 1 / (1 + 0.2316419 * np.abs(x))
    terms = [1.330274429, -1.821255978, 1.781477937, -0.356563782, 0.319381530, 0]
    tail = np.exp(-x * x / 2) / np.sqrt(2 * np.pi) * np.polyval(terms, t)
    return np.array(np.where(x < 0, tail, 1 - tail))


ACTIVATIONS: dict[str, Callable[[Array, float], Array]] = {
    "identity": lambda x, _: x,
    "relu": lambda x, _: np.maximum(x, 0),
    "leakyrelu": lambda x, slope: np.where(x > 0, x, slope * x),
    "elu": lambda x, alpha: np.where(x > 0, x, alpha * np.expm1(np.minimum(x, 0))),
    "tanh": lambda x, _: np.tanh(x),
    "sigmoid": lambda x, _: _sigmoid(x),
    "silu": lambda x, _: x * _sigmoid(x),
    "gelu": lambda x, _: x * _normal_share(x),
    "gelu-tanh": lambda x, _: x * _sigmoid(np.sqrt(8 / np.pi) * (x + 0.044715 * x**3)),
    "softplus": lambda x, beta: np.logaddexp(0, beta * x) / beta,
    "mish": lambda x, _: x * np.tanh(np.logaddexp(0, x)),
}


def activations_in(details: dict[str, Any], layers: int) -> list[Activation]:
    """The one after each layer. Version 1 names one for all but the last."""
    if "activations" not in details:
        usual = checks.one_of("activation", details["activation"], ACTIVATIONS)
        return [(usual, 0.0)] * (layers - 1) + [("identity", 0.0)]
    listed = details["activations"]
    checks.integer("the number of activations", len(listed), layers, layers)
    return [(checks.one_of("activation", name, ACTIVATIONS), float(at)) for name, at in listed]
