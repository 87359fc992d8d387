"""The configuration of a training run, and the form in which a checkpoint stores it."""

import dataclasses
import hashlib
import itertools
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from agents.storage.archive import MAX_BYTES
from agents.storage.files import ANY_RULES, data_folder
from agents.storage.schema import StoredGame, stored_game
from agents.training.algorithms import (
    ALGORITHMS,
    algo_names,
    checked_hyperparameters,
    resolve_hyperparameters,
)
from bjenv import checks
from bjenv.checks import InputError
from bjenv.config import GameConfig
from bjenv.engine.state import NUM_MOVES
from bjenv.envs.observation import SIZES, ObservationLayout
from bjenv.game.rules import Rules, RulesLike

_MAX_MEMORY, _BYTES_PER_ENV = 8 << 30, 5000


@dataclass(frozen=True)
class TrainingConfig:
    """Everything that determines a run's result: the same config trains the same weights."""

    algo: str  # "rollout", or a key of `ALGORITHMS`
    game: GameConfig
    any_rules: bool  # whether it trains the multi-rule network, whose default table is the game's
    rounds: int
    seed: int
    hyperparameters: dict[str, Any]  # only those that the caller set
    luck_free: bool

    @classmethod
    def of(
        cls,
        algo: str = "rollout",
        rules: Rules | str | None = None,
        rounds: int | None = None,
        seed: int = 0,
        hyperparameters: dict[str, Any] | None = None,
        luck_free: bool | None = None,
        **game_options: Any,
    ) -> Self:
        """Fill in the defaults of `agents.train`'s options."""
        any_rules = rules == ANY_RULES
        if rounds is None:
            rounds = 1_500_000_000 if any_rules else 20_000_000
        game = GameConfig.of(rules=None if any_rules else rules, **game_options)
        luck_free = algo in ALGORITHMS if luck_free is None else luck_free
        return cls(algo, game, any_rules, rounds, seed, hyperparameters or {}, luck_free)

    def __post_init__(self) -> None:
        checks.one_of("algo", self.algo, algo_names())
        checks.integer("rounds", self.rounds, 1_000, 10**12)
        checks.integer("seed", self.seed, 0)
        if self.game.task:
            self._check_task(self.game.task)
        else:
            checks.one_of("observe", self.game.observe, SIZES)
        if self.any_rules and self.algo != "rollout":
            raise InputError(
                f"only the rollout learner learns any rules; {self.algo} needs a table"
            )
        if self.luck_free and self.algo == "rollout":
            raise InputError("the rollout learner never uses the env's luck-free rewards")
        if self.hyperparameters:
            self._check_size(self.resolved_hyperparameters())

    def _check_size(self, values: dict[str, Any]) -> None:
        """Refuse hyperparameters that need too large a checkpoint, or too much memory."""
        inputs = len(ObservationLayout(self.game.observe, self.game.show_rules).names)
        actions = NUM_MOVES + len(self.game.bets)
        networks = [(inputs, *values["net_arch"], actions)]
        if "critic_layers" in values:
            networks.append((inputs, *values["critic_layers"], 1))
        parameters = sum((a + 1) * b for widths in networks for a, b in itertools.pairwise(widths))
        is_off_policy = "buffer_size" in values
        copies = 3 + is_off_policy  # the weights, Adam's two moments, and any target network
        if 4 * copies * parameters > MAX_BYTES - (1 << 20):
            raise InputError(
                f"a network of {parameters:,} parameters needs a checkpoint of over "
                f"{MAX_BYTES >> 20} MB; give net_arch fewer or narrower layers"
            )
        # A stored step has two observations, or else an observation, a mask and a copy of each.
        step_bytes = 8 * (inputs if is_off_policy else inputs + actions)
        steps = values["buffer_size"] if is_off_policy else values["n_envs"] * values["n_steps"]
        needs = {
            "n_envs": _BYTES_PER_ENV * values["n_envs"],
            "buffer_size" if is_off_policy else "n_envs × n_steps": step_bytes * steps,
            "batch_size": 12 * values.get("batch_size", steps) * sum(map(sum, networks)),
        }
        if sum(needs.values()) > _MAX_MEMORY:
            raise InputError(
                f"this run would need about {sum(needs.values()) / 2**30:,.0f} GB of memory, "
                f"and the limit is {_MAX_MEMORY >> 30}; lower {max(needs, key=needs.__getitem__)}"
            )

    def _check_task(self, task: str) -> None:
        if self.any_rules:
            raise InputError(f"the rules 'any' would change the {task} task; leave out either")
        remedy = f"for the {task} task, choose the algo ppo"
        if self.algo == "rollout" and (self.game.bankroll or len(self.game.tables) > 1):
            raise InputError(f"the rollout learner needs one table and unlimited chips; {remedy}")
        if self.algo == "dqn" and self.game.bankroll:
            raise InputError(f"dqn's masks assume that every bet is affordable; {remedy}")

    @property
    def default_game(self) -> GameConfig:
        """The game that the weights record. Many tables are recorded as the standard one."""
        tables = self.game.tables if len(self.game.tables) == 1 else (Rules(),)
        return dataclasses.replace(self.game, tables=tables)

    @property
    def rules(self) -> Rules | str:
        return ANY_RULES if self.any_rules else self.default_game.rules

    def default_stem(self) -> Path:
        """Return the default weights file without its suffix, such as agents/advisor-hilo-vegas."""
        game, rules = self.game, self.rules
        name = "advisor" if self.algo == "rollout" else self.algo
        if game.task:
            name += f"-{game.task}"
        elif game.observe == "count":
            name += "-" + game.count.name.replace("hi-lo", "hilo")
        elif game.observe == "hand":
            name += "-hand"
        preset = rules if isinstance(rules, str) else rules.preset
        label = preset or hashlib.sha256(str(rules).encode()).hexdigest()[:8]
        return data_folder() / "agents" / f"{name}-{label}"

    def option(self, name: str) -> Any:
        """Return the value of one of `agents.train`'s options."""
        return getattr(self if hasattr(self, name) else self.game, name)

    def resolved_hyperparameters(self) -> dict[str, Any]:
        return resolve_hyperparameters(
            self.algo, self.hyperparameters, self.rounds, self.game, self.luck_free
        )

    def to_json(self) -> dict[str, Any]:
        """Return the config in the form of `StoredSettings`."""
        own = {name: value for name, value in vars(self).items() if name != "game"}
        return own | stored_game(self.default_game) | {"task": self.game.task}


class StoredSettings(StoredGame, forbid_unknown_fields=True):
    algo: str
    any_rules: bool
    rounds: int
    seed: int
    hyperparameters: dict[str, Any]
    luck_free: bool
    task: str | None

    def training_config(self) -> TrainingConfig:
        game = GameConfig.of(self.task) if self.task else self.config()
        given = checked_hyperparameters(self.hyperparameters)
        return TrainingConfig(
            self.algo, game, self.any_rules, self.rounds, self.seed, given, self.luck_free
        )


def rules_or_any(rules: RulesLike) -> Rules | str:
    """Convert rules as `Rules.of` does, but return `ANY_RULES` for the word "any"."""
    if isinstance(rules, str) and rules.strip().lower() == ANY_RULES:
        return ANY_RULES
    return Rules.of(rules)
