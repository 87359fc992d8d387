"""The weights format, which docs/formats.md describes, and the activations that it may name."""

import copy
import dataclasses
import itertools
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydantic_core import core_schema
from pydantic_core.core_schema import CoreSchema

from agents.multi_rule_network import array_shapes, rule_features
from agents.simulator.policy import LINEAR_SHAPES
from agents.storage.archive import (
    CURVE_SCHEMA,
    CurvePoint,
    curve_to_json,
    read_archive,
    write_archive,
)
from agents.storage.schema import (
    ANY_VALUE,
    COUNTING_SYSTEM_SCHEMA,
    KNOWN_RULES_SCHEMA,
    converted,
    json_object,
    reporting_damage,
    validate,
)
from bjenv import checks
from bjenv.checks import InputError
from bjenv.engine.jit import Array
from bjenv.engine.state import FIRST_BET
from bjenv.envs import observation as obs
from bjenv.envs.observation import RULE_NAMES
from bjenv.game.counting import CountingSystem
from bjenv.game.money import MAX_BANKROLL, checked_bets
from bjenv.game.rules import RULE_SPECS, Rules, non_default_rules

_VERSION = 2
MULTI_RULE_MODEL = "any-table"  # the name that files give the multi-rule network
_CARD_INPUTS = obs.NAMES_BY_OBSERVE["cards"][obs.SIZES["hand"] :]
NETWORK_INPUTS = (*obs.NAMES, *RULE_NAMES, *_CARD_INPUTS)  # a network may read any of these
EDGE_QUANTILE_COUNT = 1024  # the length of the array `edge_quantiles`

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


def _checked_rounds(rounds: Any) -> Any:
    checks.integer("rounds", rounds or 0, 0)  # an exported model records none
    return rounds


_NAMES_SCHEMA = converted(lambda names: tuple(map(str, names)))
# The required keys of the header, in the order that they are written. Those that only record how
# the weights were made may hold any value, so that an odd one does not make good weights unusable.
_HEADER_FIELDS: dict[str, CoreSchema] = {
    "model": core_schema.literal_schema(["linear", "network", MULTI_RULE_MODEL]),
    "algorithm": ANY_VALUE,
    "rules": converted(Rules.of, KNOWN_RULES_SCHEMA),
    "observe": core_schema.literal_schema(list(obs.SIZES)),
    "observation_names": _NAMES_SCHEMA,
    "count": COUNTING_SYSTEM_SCHEMA,
    "bets": converted(checked_bets),
    "seed": ANY_VALUE,
    "rounds": converted(_checked_rounds),
    "command": ANY_VALUE,
    "commit": ANY_VALUE,
    "details": ANY_VALUE,  # its schema depends on the model: see `_details_schema`
}
_HEADER_SCHEMA = json_object(_HEADER_FIELDS, optional={"curve": CURVE_SCHEMA})


@dataclass(frozen=True)
class Weights:
    """The contents of a weights file.

    Attributes:
        model: "linear", "network" or `MULTI_RULE_MODEL`, which decides what `arrays` holds.
        algorithm: The name of the algorithm that trained it.
        rules: The rules that it was trained on. For a model of many rule sets, they are only the
            default table.
        observe: The `observe` option that it plays from.
        observation_names: A network's inputs, in the order of its first layer's columns.
        count: The counting system of the true count that it observes.
        bets: The amounts that it was trained to bet.
        seed: The seed of its training, if known.
        rounds: The number of rounds that it was trained on, if known.
        command: The command or call that made it.
        commit: The commit of the code that made it, if known.
        details: Whatever else the model needs or the algorithm records.
        arrays: The parameters, by name.
        curve: The learning curve.
        path: The file that it was read from.
        known_rules: The names of the rules that existed when it was trained.
    """

    model: str
    algorithm: str
    rules: Rules
    observe: str
    observation_names: tuple[str, ...]
    count: CountingSystem
    bets: tuple[int, ...]
    seed: int | None
    rounds: int | None
    command: str
    commit: str | None
    details: dict[str, Any]
    arrays: dict[str, Array]
    curve: tuple[CurvePoint, ...] = ()
    path: Path | None = None
    known_rules: frozenset[str] = frozenset(RULE_SPECS)

    def header(self) -> dict[str, Any]:
        """Return a new copy of the file's header, without its format, version and checksum."""
        return {name: getattr(self, name) for name in _HEADER_FIELDS} | {
            "rules": dataclasses.asdict(self.rules),
            "count": dataclasses.asdict(self.count),
            "details": copy.deepcopy(self.details),
            "curve": curve_to_json(self.curve),
        }

    def game_settings(self) -> dict[str, Any]:
        """Return the training settings that the agent needs at play time."""
        settings: dict[str, Any] = {"bets": self.bets, "count": self.count}
        observes_rules = not set(self.observation_names).isdisjoint(RULE_NAMES)
        has_many_tables = observes_rules and not (
            self.model == "network" and self.details.get("single_table")
        )
        if self.model != MULTI_RULE_MODEL and not has_many_tables:
            settings["rules"] = self.rules
        if self.model == "network":
            names = ("bankroll", "max_rounds")
            settings |= {name: self.details[name] for name in names if name in self.details}
        return settings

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
        """Return the weight and the bias of each layer of a "network" model."""
        count = sum(name.endswith(".bias") for name in self.arrays)
        return [(self.arrays[f"{i}.weight"], self.arrays[f"{i}.bias"]) for i in range(count)]

    def save(self, path: Path) -> None:
        """Write the file, with its arrays in single precision."""
        arrays = {name: array.astype(np.float32) for name, array in self.arrays.items()}
        # The format shows "cards" by the names of the inputs alone. An earlier release does not
        # know those names, and so it asks for an upgrade.
        observe = "hand" if self.observe == "cards" else self.observe
        write_archive(path, "weights", _VERSION, self.header() | {"observe": observe}, arrays)


def read_weights(path: Path) -> Weights:
    """Read and validate a weights file.

    Raises:
        InputError: If the file is missing or damaged, or needs a newer bjenv.
    """
    header, arrays = read_archive(path, "weights", _VERSION)
    with reporting_damage(path):
        fields = validate(_HEADER_SCHEMA, header)
        if fields["model"] == "network" and set(fields["observation_names"]) & set(_CARD_INPUTS):
            fields["observe"] = "cards"
        known_rules = frozenset(header["rules"])
        weights = Weights(**fields, arrays=arrays, path=path, known_rules=known_rules)
        validate(json_object({"details": _details_schema(weights)}), header)
        _check_arrays(weights)
    if unknown := _unknown_inputs(weights):
        raise InputError(
            f"{path} reads {checks.short_repr(unknown[0])}, which is not in this bjenv's "
            "observation layout; upgrade bjenv"
        )
    return weights


def read_activations(details: dict[str, Any], layer_count: int) -> list[Activation]:
    """Return the activation that follows each layer of a network, from its valid `details`."""
    if "activations" in details:
        return [(name, float(parameter)) for name, parameter in details["activations"]]
    return [(details["activation"], 0.0)] * (layer_count - 1) + [IDENTITY]


def network_outputs(arrays: dict[str, Array], details: dict[str, Any], inputs: Array) -> Array:
    """Return the scores of a "network" model for a batch of inputs."""
    layer_count = sum(name.endswith(".bias") for name in arrays)
    x = inputs
    for i, (activation, parameter) in enumerate(read_activations(details, layer_count)):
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


def _details_schema(weights: Weights) -> CoreSchema:
    if weights.model == "linear":
        return ANY_VALUE
    if weights.model == MULTI_RULE_MODEL:
        return json_object({"inputs": _NAMES_SCHEMA})
    # A network lists an activation for each layer, or names one for all its hidden layers.
    name = core_schema.literal_schema(list(ACTIVATIONS))
    required: dict[str, CoreSchema] = {"activation": name}
    if isinstance(weights.details, dict) and "activations" in weights.details:
        pair = core_schema.tuple_schema([name, converted(float)])
        count = len(weights.layers())
        required = {
            "activations": core_schema.list_schema(pair, min_length=count, max_length=count)
        }
    bankroll = converted(lambda chips: checks.hundredths("bankroll", chips, 1, MAX_BANKROLL))
    return json_object(
        required, optional={"bankroll": bankroll, "masked": core_schema.bool_schema(strict=True)}
    )


def _check_arrays(weights: Weights) -> None:
    for name, shape in _expected_shapes(weights).items():
        if weights.arrays[name].shape != shape or not np.isfinite(weights.arrays[name]).all():
            raise InputError(f"{name} must hold finite numbers in the shape {shape}")


def _expected_shapes(weights: Weights) -> dict[str, tuple[int, ...]]:
    shapes: dict[str, tuple[int, ...]] = {}
    if weights.model == "linear":
        shapes |= LINEAR_SHAPES
    elif weights.model == MULTI_RULE_MODEL:
        shapes |= array_shapes(weights.arrays, len(weights.details["inputs"]))
    else:
        hidden = [len(bias) for _, bias in weights.layers()[:-1]]
        widths = [len(weights.observation_names), *hidden, FIRST_BET + len(weights.bets)]
        for i, (inputs, outputs) in enumerate(itertools.pairwise(widths)):
            shapes |= {f"{i}.weight": (outputs, inputs), f"{i}.bias": (outputs,)}
    if "edge" in weights.arrays:
        shapes |= {"edge": LINEAR_SHAPES["edge"], "edge_quantiles": (EDGE_QUANTILE_COUNT,)}
    return shapes


def _unknown_inputs(weights: Weights) -> list[str]:
    if weights.model == MULTI_RULE_MODEL:
        known = rule_features(weights.rules)
        return [name for name in map(str, weights.details["inputs"]) if name not in known]
    if weights.model == "network":
        return [name for name in weights.observation_names if name not in NETWORK_INPUTS]
    return []


def _sigmoid(x: Array) -> Array:
    return np.array((1 + np.tanh(x / 2)) / 2)


def _normal_cdf(x: Array) -> Array:
    """NumPy has no erf, so this is Abramowitz and Stegun's formula 26.2.17, good to 1e-7."""
    t = 1 / (1 + 0.2316419 * np.abs(x))
    coefficients = [1.330274429, -1.821255978, 1.781477937, -0.356563782, 0.319381530, 0]
    tail = np.exp(-x * x / 2) / np.sqrt(2 * np.pi) * np.polyval(coefficients, t)
    return np.array(np.where(x < 0, tail, 1 - tail))
