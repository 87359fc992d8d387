"""The hyperparameters of PPO and DQN. The command line imports this, so it must not load Numba."""

import dataclasses
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from bjenv import checks
from bjenv.checks import InputError

HYPERPARAMETER_HELP = {
    "layers": "the hidden layers' widths",
    "tables": "tables played at once",
    "steps": "steps at each table between updates",
    "batch": "steps in a gradient's batch",
    "learning_rate": "one rate, or the first and the last",
    "exploration": "PPO's entropy bonus or DQN's share of random moves: one, or first and last",
    "reward_scale": "what rewards are multiplied by",
    "critic_layers": "PPO: the critic's hidden widths",
    "epochs": "PPO: passes over each rollout",
    "gae_lambda": "PPO: how far advantages look past the critic",
    "clip_range": "PPO: how far one update may move the policy",
    "memory": "DQN: steps of each table that the buffer keeps",
    "target_every": "DQN: steps of each table between copies to the target network",
}
INTEGER_HYPERPARAMETERS = ("tables", "steps", "batch", "epochs", "memory", "target_every")
_ONLY = {
    "ppo": {"critic_layers", "epochs", "gae_lambda", "clip_range"},
    "dqn": {"memory", "target_every"},
}
_ROUNDS_A_TABLE = 4000  # at least, so that a short run still has many updates


@dataclass(frozen=True)
class Hyperparameters:
    """`HELP` says what each is. Pairs run from the start of training to its end."""

    steps: int
    learning_rate: tuple[float, float]
    exploration: tuple[float, float]
    layers: tuple[int, ...] = (128, 64)
    tables: int = 2048
    batch: int = 4096
    reward_scale: float = 1.0
    critic_layers: tuple[int, ...] = (64, 64)
    epochs: int = 1
    gae_lambda: float = 0.3  # the critic's view of the next hand is less noisy than its result
    clip_range: float = 0.2
    memory: int = 256
    target_every: int = 32

    def at(self, progress: float) -> tuple[float, float]:
        """The learning rate and the exploration, so far through the run."""
        rate, exploration = (
            first + (last - first) * min(progress, 1)
            for first, last in (self.learning_rate, self.exploration)
        )
        return rate, exploration

    def of(self, algo: str) -> dict[str, Any]:
        """The settings that this algorithm has."""
        others = set().union(*(names for name, names in _ONLY.items() if name != algo))
        return {name: value for name, value in vars(self).items() if name not in others}


_USUAL = {
    "ppo": Hyperparameters(steps=32, learning_rate=(3e-3, 0), exploration=(0.08, 0.015)),
    # DQN's Huber loss would fit something between a mean and a median to full-sized rewards.
    "dqn": Hyperparameters(
        steps=8, learning_rate=(2e-3, 0), exploration=(0.5, 0.3), reward_scale=1 / 8
    ),
}


def hyperparameters_for(algo: str, rounds: int, changes: Mapping[str, Any]) -> Hyperparameters:
    """`changes` come from `checked_changes`."""
    if algo not in _USUAL:
        raise InputError(f"{next(iter(changes))} is a setting of ppo or dqn, not of {algo}")
    usual = _USUAL[algo]
    for name in changes.keys() - usual.of(algo).keys():
        raise InputError(f"{name} is not a setting of {algo}")
    fitting = 2 ** int(math.log2(max(rounds / _ROUNDS_A_TABLE, 4)))
    tables, steps = (
        changes.get("tables", min(usual.tables, fitting)),
        changes.get("steps", usual.steps),
    )
    sizes = {"tables": tables, "batch": min(usual.batch, min(2, steps) * tables)}
    tuning = dataclasses.replace(usual, **{**sizes, **changes})
    if not 2 <= tuning.batch <= steps * tables:
        raise InputError(
            f"batch must be from 2 to steps × tables, {steps * tables:,}, not {tuning.batch:,}"
        )
    return tuning


def checked_hyperparameters(changes: Mapping[str, Any]) -> dict[str, Any]:
    if not isinstance(changes, Mapping):
        raise InputError(f"tuning must map settings to values, not {checks.short_repr(changes)}")
    return {
        checks.one_of("a setting", name, HYPERPARAMETER_HELP): _checked(name, changes[name])
        for name in changes
    }


def _checked(name: str, value: Any) -> Any:
    several = isinstance(value, Iterable) and not isinstance(value, str)
    values = checks.take_bounded(value, 8) if several else [value]
    if name in ("layers", "critic_layers"):
        checks.integer(f"the number of {name}", len(values), 1, 8)
        return tuple(checks.integer(f"each of {name}", width, 1, 1024) for width in values)
    most = 2 if name in ("learning_rate", "exploration") else 1
    if not 1 <= len(values) <= most:
        wanted = "one number, or a first and a last" if most == 2 else "one number"
        raise InputError(f"{name} must be {wanted}, not {checks.short_repr(value)}")
    if most == 2:
        return _share(name, values[0], 1), _share(name, values[-1], 1)
    if name == "gae_lambda":
        return _share(name, values[0], 1)
    if name in INTEGER_HYPERPARAMETERS:
        return checks.integer(name, values[0], 1, 1 << 20)
    if not (number := _share(name, values[0], 1000)):
        raise InputError(f"{name} must be above 0")
    return number


def _share(name: str, value: Any, most: int) -> float:
    if checks.is_number(value) and 0 <= value <= most:
        return float(value)
    raise InputError(f"{name} must be a number from 0 to {most:,}, not {checks.short_repr(value)}")
