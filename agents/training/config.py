"""The configuration of a training run, and the form in which a checkpoint stores it."""

import dataclasses
from dataclasses import dataclass
from typing import Any

from pydantic_core import core_schema

from agents.storage.files import ANY_RULES
from agents.storage.schema import (
    ANY_VALUE,
    COUNTING_SYSTEM_SCHEMA,
    KNOWN_RULES_SCHEMA,
    converted,
    json_object,
)
from agents.training.algorithms import (
    algo_names,
    checked_hyperparameters,
    resolve_hyperparameters,
)
from bjenv import checks
from bjenv.checks import InputError
from bjenv.envs import observation as obs
from bjenv.game.counting import CountingSystem
from bjenv.game.money import DEFAULT_BETS, checked_bets
from bjenv.game.rules import Rules, RulesLike
from bjenv.tasks import Task

# The default lengths of the default learner's runs.
ROLLOUT_ROUNDS = 20_000_000
MULTI_RULE_ROUNDS = 1_500_000_000
_ROLLOUT_TASKS = ("play", "bet")  # it needs one table, unlimited chips and no memory
_MIN_ROUNDS, _MAX_ROUNDS = 1_000, 10**12

# The names that checkpoints and weights files use for these things. They cannot change.
HYPERPARAMETERS_KEY = "tuning"
STATE_VALUES_KEY = "worths"
ROLLOUTS_KEY = "replays"


@dataclass(frozen=True)
class TrainingConfig:
    """Everything that determines a run's result: the same config trains the same weights.

    Attributes:
        algo: "rollout", or a key of `ALGORITHMS`.
        rules: The table to train on, or `ANY_RULES` for the multi-rule network.
        observe: "shoe" for the unseen cards, "count" for the true count alone, "hand" for neither.
        count: The counting system of that true count.
        rounds: The length of the run.
        seed: The seed of all its randomness.
        hyperparameters: Those that the caller set, for one of the `ALGORITHMS`.
        bets: The amounts that the agent may bet, or None for 1 to 8.
        luck_free: Whether it learns from the env's luck-free rewards. None means no. Like `bets`,
            it is None only in a checkpoint from before that option.
        task: The name of the benchmark task that it trains on, if any. The rules, `observe`,
            `count` and `bets` are then the task's. For the transfer task, the rules are only the
            trained agent's default table.
    """

    algo: str
    rules: Rules | str
    observe: str
    count: CountingSystem
    rounds: int
    seed: int
    hyperparameters: dict[str, Any] = dataclasses.field(default_factory=dict)
    bets: tuple[int, ...] | None = None
    luck_free: bool | None = None
    task: str | None = None

    def __post_init__(self) -> None:
        checks.one_of("algo", self.algo, algo_names())
        if self.task is None:
            checks.one_of("observe", self.observe, obs.SIZES)
        else:
            self._check_task(Task.of(self.task))
        checks.integer("rounds", self.rounds, _MIN_ROUNDS, _MAX_ROUNDS)
        checks.integer("seed", self.seed, 0)
        if self.rules == ANY_RULES and self.algo != "rollout":
            raise InputError(
                f"only the rollout learner learns any rules; {self.algo} needs a table"
            )
        if self.luck_free and self.algo == "rollout":
            raise InputError("the rollout learner never uses the env's luck-free rewards")
        if self.hyperparameters:
            self.resolved_hyperparameters()  # this raises if they do not suit the algorithm

    def _check_task(self, task: Task) -> None:
        task.check_unchanged(observe=self.observe, count=self.count, bets=self.bets)
        if self.algo == "rollout" and task.name not in _ROLLOUT_TASKS:
            raise InputError(
                f"the rollout learner can train on the {' and '.join(_ROLLOUT_TASKS)} tasks; "
                f"for the {task.name} task, choose the algo ppo"
            )
        if self.algo == "dqn" and task.bankroll:
            raise InputError(
                "dqn's masks assume that every bet is affordable; "
                f"for the {task.name} task, choose the algo ppo"
            )

    @property
    def layout(self) -> obs.ObservationLayout:
        """The observation that the agent learns from."""
        return obs.ObservationLayout(
            self.observe, bool(self.task) and Task.of(self.task).show_rules
        )

    @property
    def amounts(self) -> tuple[int, ...]:
        """The amounts that the agent may bet."""
        return self.bets or DEFAULT_BETS

    @property
    def table(self) -> Rules:
        """The trained agent's default rules. For the multi-rule network, the standard ones."""
        return self.rules if isinstance(self.rules, Rules) else Rules()

    @property
    def agent_name(self) -> str:
        """The start of the default file name, such as "advisor-hilo" or "ppo"."""
        name = "advisor" if self.algo == "rollout" else self.algo
        if self.task:
            return f"{name}-{self.task}"
        suffixes = {
            "shoe": "",
            "hand": "-hand",
            "count": "-" + self.count.name.replace("hi-lo", "hilo"),
        }
        return name + suffixes[self.observe]

    def resolved_hyperparameters(self) -> dict[str, Any]:
        """Return all the hyperparameters of one of the `ALGORITHMS`, by their standard names."""
        task = Task.of(self.task) if self.task else None
        return resolve_hyperparameters(
            self.algo, self.hyperparameters, self.rounds, self.amounts, bool(self.luck_free), task
        )

    def to_json(self) -> dict[str, Any]:
        """Return the config in the form that `CONFIG_SCHEMA` reads."""
        fields = dataclasses.asdict(self)
        fields[HYPERPARAMETERS_KEY] = fields.pop("hyperparameters")
        return fields


def rules_or_any(rules: RulesLike) -> Rules | str:
    """Convert rules as `Rules.of` does, but return `ANY_RULES` for the word "any"."""
    if isinstance(rules, str) and rules.strip().lower() == ANY_RULES:
        return ANY_RULES
    return Rules.of(rules)


def _config_from_json(fields: dict[str, Any]) -> TrainingConfig:
    hyperparameters = fields.pop(HYPERPARAMETERS_KEY, {})
    return TrainingConfig(**fields, hyperparameters=hyperparameters)


# `TrainingConfig` itself checks the fields that may hold any value here.
CONFIG_SCHEMA = converted(
    _config_from_json,
    json_object(
        {
            "algo": ANY_VALUE,
            "rules": converted(rules_or_any, KNOWN_RULES_SCHEMA),
            "observe": ANY_VALUE,
            "count": COUNTING_SYSTEM_SCHEMA,
            "rounds": ANY_VALUE,
            "seed": ANY_VALUE,
        },
        optional={
            HYPERPARAMETERS_KEY: converted(checked_hyperparameters),
            "bets": core_schema.nullable_schema(converted(checked_bets)),
            "luck_free": core_schema.nullable_schema(core_schema.bool_schema(strict=True)),
            "task": ANY_VALUE,
        },
        extra="forbid",
    ),
)
