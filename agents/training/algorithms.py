"""The Stable-Baselines3 algorithms that can be trained, and their hyperparameters.

The command line's parser imports this module, so it must not load Numba or torch.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from bjenv import checks
from bjenv.checks import InputError

if TYPE_CHECKING:
    from bjenv.config import GameConfig

Hyperparameters = dict[str, Any]


@dataclass(frozen=True)
class Algorithm:
    """How to train one of Stable-Baselines3's algorithms."""

    model_class: str  # as "module:name"
    # The arguments of that class, to which `_SHARED_DEFAULTS` are added. A value's type says what a
    # user may give in its place: a pair of floats is a linear schedule, and a tuple of integers
    # holds the widths of layers.
    defaults: Hyperparameters
    raw_reward_defaults: Hyperparameters = field(default_factory=dict)  # without luck-free rewards
    policy_class: str | None = None  # as "module:name", if it is not the model's `MlpPolicy`


# These suit bets of 1 to 8, and `resolve_hyperparameters` adapts them to others.
_SHARED_DEFAULTS: Hyperparameters = {
    "n_envs": 2048,
    "net_arch": (128, 64),
    "reward_scale": 0.25,
    "risk_aversion": 1 / 700,
    "gamma": 1.0,  # an episode is one round
}
# The defaults that differ when an episode has many rounds. A round's own reward comes within a few
# steps, and those of later rounds are nearly all noise to it.
_LONG_EPISODE_DEFAULTS: Hyperparameters = {"gamma": 0.99, "gae_lambda": 0.85}

ALGORITHMS = {
    "ppo": Algorithm(
        "sb3_contrib:MaskablePPO",
        defaults={
            "critic_layers": (64, 64),
            # A luck-free reward depends on the whole round, which one observation does not show. So
            # lambda is 1, and a rollout is long enough to cut few rounds short.
            "gae_lambda": 1.0,
            "n_steps": 32,
            "batch_size": 4096,
            "n_epochs": 1,
            "learning_rate": (3e-3, 0.0),
            # With less, the policy settles on the smallest bet before its play makes a raise pay.
            "ent_coef": (0.06, 0.0),
            "clip_range": 0.2,
        },
        # The critic's value of the next state is then far less noisy than the return.
        raw_reward_defaults={"gae_lambda": 0.3},
    ),
    "dqn": Algorithm(
        "agents.training.masked_dqn:MaskedDQN",
        policy_class="agents.training.masked_dqn:MaskedDQNPolicy",
        defaults={
            "n_steps": 6,  # as for PPO's lambda, a target must reach the end of the round
            "train_freq": 8,
            "gradient_steps": 8,
            "batch_size": 2048,
            "learning_rate": (2e-3, 0.0),
            "buffer_size": 2048 * 64,
            "target_update_interval": 2048 * 32,
            "exploration_initial_eps": 0.3,
            "exploration_final_eps": 0.005,
            "exploration_fraction": 0.7,
        },
        raw_reward_defaults={"n_steps": 1},
    ),
}


def algo_names() -> list[str]:
    """Return the choices of `--algo`: the default learner, and then the `ALGORITHMS`."""
    return ["rollout", *ALGORITHMS]


HYPERPARAMETER_HELP = {
    "n_envs": "the number of parallel envs",
    "net_arch": "the widths of the hidden layers",
    "reward_scale": "the factor by which rewards are multiplied",
    "risk_aversion": "the env's option of that name",
    "gamma": "the discount factor",
    "critic_layers": "the widths of the critic's hidden layers",
    "n_steps": "PPO: the steps in each env between updates; DQN: the steps of a return",
    "batch_size": "the minibatch size",
    "n_epochs": "the passes over each rollout",
    "learning_rate": "one rate, or the first and the last",
    "ent_coef": "the entropy coefficient: one, or the first and the last",
    "gae_lambda": "the lambda of generalised advantage estimation",
    "clip_range": "how far one update may move the policy",
    "train_freq": "the steps in each env between updates",
    "gradient_steps": "the minibatches in an update",
    "buffer_size": "the steps, of all envs together, that the replay buffer keeps",
    "target_update_interval": "the steps, of all envs together, between updates of the target",
    "exploration_initial_eps": "the first probability of a random action",
    "exploration_final_eps": "the last probability of a random action",
    "exploration_fraction": "the share of the run over which that probability changes",
}

_PROPORTIONAL_TO_ENVS = ("batch_size", "buffer_size", "target_update_interval")
_ABOVE_ZERO = ("reward_scale", "clip_range", "exploration_fraction")
_AT_MOST_ONE = ("gamma", "gae_lambda", "exploration_initial_eps", "exploration_final_eps")
_MIN_ROUNDS_PER_ENV = 4000  # a short run uses fewer envs, so that it still has many updates
_MAX_LAYERS, _MAX_WIDTH, _MAX_ENVS, _MAX_STEPS = 8, 1024, 1 << 20, 1 << 26


def hyperparameter_examples() -> Hyperparameters:
    """Return every hyperparameter, each with a default that shows its type."""
    examples: Hyperparameters = dict(_SHARED_DEFAULTS)
    for algorithm in ALGORITHMS.values():
        for name, default in algorithm.defaults.items():
            examples.setdefault(name, default)
    return examples


def checked_hyperparameters(given: Mapping[str, Any]) -> Hyperparameters:
    """Check each name and value, and convert the values to the types of the defaults."""
    if not isinstance(given, Mapping):
        raise InputError(
            f"hyperparameters must map names to values, not {checks.short_repr(given)}"
        )
    given = dict(given)
    if isinstance(net_arch := given.get("net_arch"), Mapping) and set(net_arch) == {"pi", "vf"}:
        if "critic_layers" in given:
            raise InputError("give critic_layers or net_arch's vf, not both")
        given |= {"net_arch": net_arch["pi"], "critic_layers": net_arch["vf"]}
    examples = hyperparameter_examples()
    return {
        checks.one_of("a hyperparameter", name, examples): _checked(name, value, examples[name])
        for name, value in given.items()
    }


def resolve_hyperparameters(
    algo: str, given: Hyperparameters, rounds: int, game: "GameConfig", luck_free: bool
) -> Hyperparameters:
    """Return all the hyperparameters of a run. `given` comes from `checked_hyperparameters`."""
    if algo not in ALGORITHMS:
        algorithms = " or ".join(ALGORITHMS)
        raise InputError(f"{next(iter(given))} is a hyperparameter of {algorithms}, not of {algo}")
    values = _SHARED_DEFAULTS | ALGORITHMS[algo].defaults
    if game.episode != "round":
        values |= {name: value for name, value in _LONG_EPISODE_DEFAULTS.items() if name in values}
    if not luck_free:
        values |= ALGORITHMS[algo].raw_reward_defaults
    most_envs = 2 ** int(math.log2(max(rounds / _MIN_ROUNDS_PER_ENV, 4)))
    n_envs = given.get("n_envs") or min(values["n_envs"], most_envs)
    checks.integer("n_envs", n_envs, 1, _MAX_ENVS)
    if unused := [name for name in given if name not in values]:
        raise InputError(f"{unused[0]} is not a hyperparameter of {algo}")

    for name in values.keys() & _PROPORTIONAL_TO_ENVS:
        values[name] = max(values[name] * n_envs // values["n_envs"], 2)
    amounts = {bet for bet in game.bets if bet}
    unit = max(min(amounts), max(amounts) / 8)
    values["reward_scale"] /= unit
    # With one amount there is no bet to size, and risk aversion would only discourage doubling.
    values["risk_aversion"] *= (len(amounts) > 1) / unit
    if game.task:
        asked = given.get("risk_aversion")
        values["risk_aversion"] = game.of(game.task, risk_aversion=asked).risk_aversion
    values |= given | {"n_envs": n_envs}

    if "n_epochs" in values and "batch_size" not in given:
        values["batch_size"] = min(values["batch_size"], n_envs * values["n_steps"])
    steps = n_envs * values.get("train_freq", values.get("n_steps", 1))
    checks.integer("the number of steps between updates", steps, 2, _MAX_STEPS)
    if "gradient_steps" in values and "gradient_steps" not in given:
        # The ratio of the samples trained on to the steps collected stays that of the defaults.
        defaults = _SHARED_DEFAULTS | ALGORITHMS[algo].defaults
        samples = defaults["gradient_steps"] * defaults["batch_size"]
        ratio = samples / (defaults["n_envs"] * defaults["train_freq"])
        values["gradient_steps"] = max(int(ratio * steps / values["batch_size"]), 1)
    if "n_epochs" in values and steps % values["batch_size"] == 1:
        raise InputError(
            f"a batch_size of {values['batch_size']:,} leaves one of the {steps:,} steps of a "
            "rollout alone in a minibatch, where its advantage cannot be normalized"
        )
    if "n_epochs" in values and not 2 <= values["batch_size"] <= steps:
        raise InputError(
            f"batch_size must be from 2 to n_steps × n_envs, {steps:,}, "
            f"not {values['batch_size']:,}"
        )
    return values


def _checked(name: str, value: Any, example: Any) -> Any:
    if isinstance(example, bool):
        return checks.boolean(name, value)
    is_list = isinstance(value, Iterable) and not isinstance(value, str | Mapping)
    values = checks.take_bounded(value, _MAX_LAYERS) if is_list else [value]
    if isinstance(example, tuple) and isinstance(example[0], int):
        checks.integer(f"the length of {name}", len(values), 1, _MAX_LAYERS)
        return tuple(checks.integer(f"each of {name}", width, 1, _MAX_WIDTH) for width in values)
    is_schedule = isinstance(example, tuple)
    if not 1 <= len(values) <= (2 if is_schedule else 1):
        expected = "one number, or a first and a last" if is_schedule else "one number"
        raise InputError(f"{name} must be {expected}, not {checks.short_repr(value)}")
    if is_schedule:
        return checks.number(name, values[0], 0, 1), checks.number(name, values[-1], 0, 1)
    if isinstance(example, int):
        return checks.integer(name, values[0], 1, _MAX_STEPS)
    number = checks.number(name, values[0], 0, 1 if name in _AT_MOST_ONE else 1000)
    if number == 0 and name in _ABOVE_ZERO:
        raise InputError(f"{name} must be above 0")
    return number
