"""What a training run is asked to do, and what every learner offers.

PPO's and DQN's settings. The defaults suit a game that is mostly luck.
"""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from agents.storage.archive import CurvePoint
from agents.storage.files import ANY_RULES
from agents.training.hyperparameters import checked_hyperparameters, hyperparameters_for
from agents.workers import Workers
from bjenv import checks
from bjenv.checks import InputError
from bjenv.engine.jit import Array
from bjenv.envs import observation as obs
from bjenv.game.counting import CountingSystem
from bjenv.game.rules import Rules, RulesLike

DEFAULT_ROUNDS = {"rollout": 20_000_000, "ppo": 50_000_000, "dqn": 30_000_000}
MULTI_RULE_ROUNDS = 1_500_000_000
MIN_ROUNDS, MAX_ROUNDS = 1_000, 10**12


@dataclass(frozen=True)
class TrainingConfig:
    """These fix the result: the same settings train the same weights."""

    algo: str
    rules: Rules | str  # or ANY
    observe: str  # "shoe": the unseen cards; "count": the true count alone; "hand": neither
    count: CountingSystem
    rounds: int
    seed: int
    tuning: dict[str, Any] = dataclasses.field(default_factory=dict)  # what differs from the usual

    def __post_init__(self) -> None:
        checks.one_of("algo", self.algo, DEFAULT_ROUNDS)
        checks.one_of("observe", self.observe, obs.SIZES)
        checks.integer("rounds", self.rounds, MIN_ROUNDS, MAX_ROUNDS)
        checks.integer("seed", self.seed, 0)
        if self.rules == ANY_RULES and self.algo != "rollout":
            raise InputError(
                f"only the rollout learner learns any rules; {self.algo} needs a table"
            )
        if self.tuning:
            hyperparameters_for(self.algo, self.rounds, self.tuning)

    @property
    def table(self) -> Rules:
        """Where its agent sits unless told otherwise."""
        return self.rules if isinstance(self.rules, Rules) else Rules()

    @property
    def agent_name(self) -> str:
        name = "advisor" if self.algo == "rollout" else self.algo
        seen = {
            "shoe": "",
            "hand": "-hand",
            "count": "-" + self.count.name.replace("hi-lo", "hilo"),
        }
        return name + seen[self.observe]

    def to_json(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "TrainingConfig":
        parts: dict[str, Any] = {
            "rules": rules_to_learn(fields["rules"]),
            "count": CountingSystem(**fields["count"]),
            "tuning": checked_hyperparameters(fields.get("tuning", {})),
        }
        return cls(**(fields | parts))


def rules_to_learn(rules: RulesLike) -> Rules | str:
    return (
        ANY_RULES
        if isinstance(rules, str) and rules.strip().lower() == ANY_RULES
        else Rules.of(rules)
    )


class Learner(Protocol):
    """A run is a series of stages, and may be saved between any two."""

    def stage(self, done: int, workers: Workers, report: Callable[[int], None]) -> CurvePoint:
        """Go on from `done` rounds for a while, reporting the rounds played so far."""

    def state(self) -> dict[str, Array]: ...

    def restore(self, state: dict[str, Array]) -> None: ...

    def result(self) -> tuple[str, dict[str, Array], dict[str, Any]]:
        """The weights file's model, arrays and details."""

    def close(self) -> None: ...
