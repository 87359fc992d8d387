"""The hyperparameters of PPO and DQN, with defaults that suit a game of very noisy rewards.

The command line's parser imports this module, so it must not load Numba.
"""

import dataclasses
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from bjenv import checks
from bjenv.checks import InputError

HYPERPARAMETER_HELP = {
    "layers": "the widths of the hidden layers",
    "tables": "the number of tables played at once",
    "steps": "the steps at each table between updates",
    "batch": "the minibatch size",
    "learning_rate": "one rate, or the first and the last",
    "exploration": "PPO's entropy coefficient or DQN's epsilon: one, or the first and the last",
    "reward_scale": "the factor by which rewards are multiplied",
    "critic_layers": "PPO: the widths of the critic's hidden layers",
    "epochs": "PPO: the passes over each rollout",
    "gae_lambda": "PPO: the lambda of generalised advantage estimation",
    "clip_range": "PPO: how far one update may move the policy",
    "memory": "DQN: the steps of each env that the replay buffer keeps",
    "target_every": "DQN: the steps of each env between updates of the target network",
}
INTEGER_HYPERPARAMETERS = ("tables", "steps", "batch", "epochs", "memory", "target_every")

_ALGO_SPECIFIC = {
    "ppo": {"critic_layers", "epochs", "gae_lambda", "clip_range"},
    "dqn": {"memory", "target_every"},
}
_MIN_ROUNDS_PER_TABLE = 4000  # a short run uses fewer tables, so that it still has many updates
_MAX_LAYERS = 8


@dataclass(frozen=True)
class Hyperparameters:
    """The values of the hyperparameters that `HYPERPARAMETER_HELP` describes.

    A pair is a linear schedule from the start of training to its end.
    """

    steps: int
    learning_rate: tuple[float, float]
    exploration: tuple[float, float]
    layers: tuple[int, ...] = (128, 64)
    tables: int = 2048
    batch: int = 4096
    reward_scale: float = 1.0
    critic_layers: tuple[int, ...] = (64, 64)
    epochs: int = 1
    gae_lambda: float = 0.3  # the critic's value of the next state is less noisy than the return
    clip_range: float = 0.2
    memory: int = 256
    target_every: int = 32

    def scheduled_values(self, progress: float) -> tuple[float, float]:
        """Return the learning rate and the exploration after this fraction of the run."""
        learning_rate, exploration = (
            first + (last - first) * min(progress, 1)
            for first, last in (self.learning_rate, self.exploration)
        )
        return learning_rate, exploration

    def used_by(self, algo: str) -> dict[str, Any]:
        """Return the hyperparameters that apply to an algorithm, by name."""
        unused = {
            name for other, names in _ALGO_SPECIFIC.items() if other != algo for name in names
        }
        return {name: value for name, value in vars(self).items() if name not in unused}


_DEFAULTS = {
    "ppo": Hyperparameters(steps=32, learning_rate=(3e-3, 0), exploration=(0.08, 0.015)),
    # On unscaled rewards, DQN's Huber loss would fit something between their mean and median.
    "dqn": Hyperparameters(
        steps=8, learning_rate=(2e-3, 0), exploration=(0.5, 0.3), reward_scale=1 / 8
    ),
}


def resolve_hyperparameters(
    algo: str, rounds: int, overrides: Mapping[str, Any]
) -> Hyperparameters:
    """Return a run's defaults with `overrides`, which come from `checked_hyperparameters`."""
    if algo not in _DEFAULTS:
        raise InputError(
            f"{next(iter(overrides))} is a hyperparameter of ppo or dqn, not of {algo}"
        )
    defaults = _DEFAULTS[algo]
    if unused := [name for name in overrides if name not in defaults.used_by(algo)]:
        raise InputError(f"{unused[0]} is not a hyperparameter of {algo}")
    max_tables = 2 ** int(math.log2(max(rounds / _MIN_ROUNDS_PER_TABLE, 4)))
    tables = overrides.get("tables", min(defaults.tables, max_tables))
    steps = overrides.get("steps", defaults.steps)
    batch = overrides.get("batch", min(defaults.batch, min(2, steps) * tables))
    if not 2 <= batch <= steps * tables:
        raise InputError(
            f"batch must be from 2 to steps × tables, {steps * tables:,}, not {batch:,}"
        )
    return dataclasses.replace(defaults, **{**overrides, "tables": tables, "batch": batch})


def checked_hyperparameters(overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Check each name and value, and convert the values to the types of `Hyperparameters`."""
    if not isinstance(overrides, Mapping):
        raise InputError(
            f"hyperparameters must map names to values, not {checks.short_repr(overrides)}"
        )
    return {
        checks.one_of("a hyperparameter", name, HYPERPARAMETER_HELP): _checked_value(name, value)
        for name, value in overrides.items()
    }


def _checked_value(name: str, value: Any) -> Any:
    is_list = isinstance(value, Iterable) and not isinstance(value, str)
    values = checks.take_bounded(value, _MAX_LAYERS) if is_list else [value]
    if name in ("layers", "critic_layers"):
        checks.integer(f"the number of {name}", len(values), 1, _MAX_LAYERS)
        return tuple(checks.integer(f"each of {name}", width, 1, 1024) for width in values)
    is_schedule = name in ("learning_rate", "exploration")
    if not 1 <= len(values) <= (2 if is_schedule else 1):
        expected = "one number, or a first and a last" if is_schedule else "one number"
        raise InputError(f"{name} must be {expected}, not {checks.short_repr(value)}")
    if is_schedule:
        return _checked_float(name, values[0], 1), _checked_float(name, values[-1], 1)
    if name == "gae_lambda":
        return _checked_float(name, values[0], 1)
    if name in INTEGER_HYPERPARAMETERS:
        return checks.integer(name, values[0], 1, 1 << 20)
    number = _checked_float(name, values[0], 1000)
    if number == 0:
        raise InputError(f"{name} must be above 0")
    return number


def _checked_float(name: str, value: Any, high: int) -> float:
    if checks.is_number(value) and 0 <= value <= high:
        return float(value)
    raise InputError(f"{name} must be a number from 0 to {high:,}, not {checks.short_repr(value)}")
