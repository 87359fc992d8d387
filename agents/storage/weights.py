"""The weights format, which docs/formats.md describes, and the activations that it may name."""

import copy
import dataclasses
import itertools
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from agents.multi_rule_network import array_shapes, rule_features
from agents.simulator.policy import LINEAR_SHAPES
from agents.storage.archive import check_replaceable, read_archive, write_archive
from agents.storage.schema import (
    CurvePoint,
    NewerFileError,
    StoredCurve,
    StoredGame,
    reporting_damage,
    stored_curve,
    stored_game,
)
from agents.storage.upgrade import upgrade_weights
from bjenv import checks
from bjenv.checks import InputError
from bjenv.config import GameConfig, GameOptions
from bjenv.engine.jit import Array
from bjenv.engine.state import FIRST_BET
from bjenv.envs import observation as obs
from bjenv.envs.observation import RULE_NAMES
from bjenv.game.rules import RULE_SPECS, Rules, non_default_rules

_VERSION = 3
MULTI_RULE_MODEL = "any-table"  # the name that files give the multi-rule network
_CARD_INPUTS = obs.NAMES_BY_OBSERVE["cards"][obs.SIZES["hand"] :]
NETWORK_INPUTS = (*obs.NAMES, *RULE_NAMES, *_CARD_INPUTS)  # a network may read any of these
EDGE_QUANTILE_COUNT = 1024  # the length of the array `edge_quantiles`
_PROVENANCE = ("seed", "rounds", "command", "commit")  # play needs none, so odd values are kept

Activation = tuple[str, float]  # a name in `ACTIVATIONS`, and its parameter or 0
IDENTITY: Activation = ("identity", 0.0)
# Torch's activation functions in NumPy. Each takes the input and one parameter.
ACTIVATIONS: dict[str, Callable[[Array, float], Array]] = {
    "identity": lambda x, _: x,
    "relu": lambda x, _: np.maximum(x, 0),
    "leakyrelu": lambda x, slope: np.where(x > 0, x, slope * x),
    "elu": lambda x, alpha: np.where(x > 0, x, alpha * np.expm1(np.minimum(x, 0))),
    "tanh": lambda x, _: np.tanh(x),
    "sigmoid": lambda x, _: _sigmoid(x),
    "silu": lambda x, _: x * _sigmoid(x),
    "gelu": lambda x, _: x * _normal_cdf(x),
    "gelu-tanh": lambda x, _: x * _sigmoid(np.sqrt(8 / np.pi) * (x + 0.044715 * x**3)),
    "softplus": lambda x, beta: np.logaddexp(0, beta * x) / beta,
    "mish": lambda x, _: x * np.tanh(np.logaddexp(0, x)),
}


class _WeightsHeader(StoredGame):
    model: Literal["linear", "network", "any-table"]
    observation_names: tuple[str, ...]
    details: dict[str, Any]
    curve: StoredCurve
    rounds: Annotated[float, msgspec.Meta(ge=0)] | None


class _NetworkDetails(msgspec.Struct):
    activations: list[Activation]
    masked: bool = True


@dataclass(frozen=True)
class Weights:
    """The contents of a weights file. docs/formats.md describes the fields."""

    model: str  # "linear", "network" or `MULTI_RULE_MODEL`, which decides what `arrays` holds
    algorithm: str
    game: GameConfig  # for a model of many rule sets, its rules are only the default table
    observation_names: tuple[str, ...]
    seed: int | None
    rounds: int | None
    command: str
    commit: str | None
    details: dict[str, Any]
    arrays: dict[str, Array]
    curve: tuple[CurvePoint, ...] = ()
    path: Path | None = None  # the file that it was read from
    known_rules: frozenset[str] = frozenset(RULE_SPECS)  # those that existed when it was trained

    def header(self) -> dict[str, Any]:
        """Return a new copy of the file's header, without its format, version and checksum."""
        details = copy.deepcopy(self.details)
        if self.game.bankroll is not None:
            details |= {"bankroll": self.game.bankroll, "max_rounds": self.game.max_rounds}
        return {
            "model": self.model,
            "algorithm": self.algorithm,
            **stored_game(self.game),
            "observation_names": self.observation_names,
            **{name: getattr(self, name) for name in _PROVENANCE},
            "details": details,
            "curve": stored_curve(self.curve),
        }

    @property
    def suits_any_table(self) -> bool:
        """Whether it was trained on many rule sets, and is told which one it plays."""
        observes_rules = self.game.show_rules and not self.details.get("single_table")
        return self.model == MULTI_RULE_MODEL or observes_rules

    @property
    def training_rewards(self) -> str | None:
        """The rewards that it learned from, as `Evaluation` describes them."""
        if self.details.get("shaped"):
            return "shaped"
        # The default learner takes the luck out of its own rollouts.
        luck_free = self.details.get("luck_free", self.algorithm == "rollout" or None)
        return None if luck_free is None else "luck-free" if luck_free else "plain"

    def game_options(self) -> GameOptions:
        """Return the options that it is evaluated with, unless others are given."""
        options = self.game.table_options()
        if self.suits_any_table:
            del options["rules"]
        return options

    def unknown_rules(self, rules: Rules) -> list[str]:
        """Return what this table sets that did not exist when these weights were trained."""
        unknown = [name for name in non_default_rules(rules) if name not in self.known_rules]
        if self.model == MULTI_RULE_MODEL:
            # A new value of an old rule shows as a feature that the network has no input for.
            standard = rule_features(Rules())
            changed = (name for name, x in rule_features(rules).items() if x != standard[name])
            unknown += [name for name in changed if name not in self.details["inputs"]]
        return unknown

    def save(self, path: Path) -> None:
        """Write the file, with its arrays in single precision. It replaces only a weights file."""
        check_replaceable(path, "weights")
        with np.errstate(over="ignore"):
            arrays = {name: array.astype(np.float32) for name, array in self.arrays.items()}
        _check_arrays(dataclasses.replace(self, arrays=arrays))
        write_archive(path, "weights", _VERSION, self.header(), arrays)


def read_weights(path: Path) -> Weights:
    """Read and validate a weights file of any version."""
    fields, arrays = read_archive(path, "weights", _VERSION)
    with reporting_damage(path):
        fields, arrays = upgrade_weights(fields, arrays)
        header = msgspec.convert(fields, _WeightsHeader)
        details = header.details
        game = header.config(
            show_rules=not set(header.observation_names).isdisjoint(RULE_NAMES),
            episode="bankroll" if "bankroll" in details else None,
            bankroll=details.pop("bankroll", None),
            max_rounds=details.pop("max_rounds", None),
        )
        weights = Weights(
            model=header.model,
            algorithm=fields["algorithm"],
            game=game,
            observation_names=header.observation_names,
            **{name: fields[name] for name in _PROVENANCE},
            details=details,
            arrays=arrays,
            curve=tuple(CurvePoint(*point) for point in header.curve),
            path=path,
            known_rules=frozenset(header.rules),
        )
        _check_inputs(weights)
        _check_arrays(weights)
    return weights


def network_outputs(arrays: dict[str, Array], details: dict[str, Any], inputs: Array) -> Array:
    """Return the scores of a "network" model for a batch of inputs."""
    x = inputs
    for i, (activation, parameter) in enumerate(details["activations"]):
        x = ACTIVATIONS[activation](x @ arrays[f"{i}.weight"].T + arrays[f"{i}.bias"], parameter)
    return x


def current_commit() -> str | None:
    """Return this checkout's commit, with "-dirty" if it has changes, or None in an install."""
    root = Path(__file__).parents[2]
    if not (root / ".git").exists():
        return None
    command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    try:
        result = subprocess.run(command, cwd=root, capture_output=True, text=True, timeout=10)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return result.stdout.strip() or None


def _check_inputs(weights: Weights) -> None:
    if weights.model == "network":
        unknown = set(weights.observation_names) - set(NETWORK_INPUTS)
    elif weights.game.observe == "cards":
        raise InputError("only a network can observe cards")
    elif weights.model == MULTI_RULE_MODEL:
        inputs = msgspec.convert(weights.details["inputs"], set[str])
        unknown = inputs - set(rule_features(Rules()))
    else:
        return
    for name in unknown:
        raise NewerFileError(f"reads {checks.short_repr(name)}")


def _check_arrays(weights: Weights) -> None:
    shapes: dict[str, tuple[int, ...]] = {}
    if weights.model == "linear":
        shapes |= LINEAR_SHAPES
    elif weights.model == MULTI_RULE_MODEL:
        shapes |= array_shapes(weights.arrays, len(weights.details["inputs"]))
    else:
        activations = msgspec.convert(weights.details, _NetworkDetails).activations
        layer_count = sum(name.endswith(".bias") for name in weights.arrays)
        if len(activations) != layer_count:
            raise InputError(f"activations must have an entry for each of {layer_count} layers")
        for name, _ in activations:
            checks.one_of("an activation", name, ACTIVATIONS)
        hidden = [weights.arrays[f"{i}.bias"].size for i in range(layer_count - 1)]
        widths = [len(weights.observation_names), *hidden, FIRST_BET + len(weights.game.bets)]
        for i, (inputs, outputs) in enumerate(itertools.pairwise(widths)):
            shapes |= {f"{i}.weight": (outputs, inputs), f"{i}.bias": (outputs,)}
    if "edge" in weights.arrays:
        shapes |= {"edge": LINEAR_SHAPES["edge"], "edge_quantiles": (EDGE_QUANTILE_COUNT,)}
    for name, shape in shapes.items():
        if weights.arrays[name].shape != shape or not np.isfinite(weights.arrays[name]).all():
            raise InputError(f"{name} must hold finite numbers in the shape {shape}")


def _sigmoid(x: Array) -> Array:
    return np.array((1 + np.tanh(x / 2)) / 2)


def _normal_cdf(x: Array) -> Array:
    """NumPy has no erf, so this is Abramowitz and Stegun's formula 26.2.17, good to 1e-7."""
    t = 1 / (1 + 0.2316419 * np.abs(x))
    coefficients = [1.330274429, -1.821255978, 1.781477937, -0.356563782, 0.319381530, 0]
    tail = np.exp(-x * x / 2) / np.sqrt(2 * np.pi) * np.polyval(coefficients, t)
    return np.array(np.where(x < 0, tail, 1 - tail))
