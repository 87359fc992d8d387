"""The game that agents are evaluated in, and how its settings are chosen."""

from collections import ChainMap
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from bjenv import checks
from bjenv.checks import InputError
from bjenv.engine.jit import Array
from bjenv.engine.state import FIRST_BET, MAX_SEATS
from bjenv.envs.core import EPISODES
from bjenv.game.counting import HI_LO, CountingSystem
from bjenv.game.money import DEFAULT_BETS, MAX_BANKROLL, checked_bets, smallest_nonzero_bet
from bjenv.game.rules import Rules
from bjenv.tasks import Task

_MAX_EPISODE_ROUNDS = 10**7


class RulesMismatchWarning(UserWarning):
    """An agent is playing with other rules or settings than those that it was trained with."""


@dataclass(frozen=True)
class GameConfig:
    """The validated settings of the game that an agent plays.

    Attributes:
        rules: The table's rules.
        bets: The amounts that may be bet.
        count: The counting system that observations and results report.
        bankroll: The chips at the start of each episode, or None for unlimited chips.
        max_rounds: The longest episode, if there is a bankroll.
        others: The number of basic-strategy players who act before the agent.
        task: The benchmark task that this game is, if any. `rules` is then the first of the
            tables that score it.
    """

    rules: Rules
    bets: tuple[int, ...]
    count: CountingSystem
    bankroll: float | None = None
    max_rounds: int = 1000
    others: int = 0
    task: Task | None = None

    @classmethod
    def resolve(
        cls,
        agent_settings: Sequence[dict[str, Any]],
        episode: str | None = None,
        task: Task | None = None,
        **requested: Any,
    ) -> Self:
        """Take each setting from the caller, or else from the first agent that has it.

        Args:
            agent_settings: For each agent, the fields that it was trained or written for.
            episode: The env's option of that name. Any but "bankroll" means unlimited chips,
                even for an agent that was trained with a bankroll.
            task: A task, whose settings then hold, whatever the agents' own are.
            **requested: The fields that the caller asks for. None means that one is not given.

        Raises:
            InputError: If a value is invalid, the episode and the bankroll contradict, or a value
                would change the task.
        """
        if task:
            task.check_unchanged(episode=episode, **requested)
            if requested.get("others"):
                raise InputError(f"others would change the {task.name} task, which has one seat")
            own = vars(task) | {"rules": task.scored_tables()[0]}
            return replace(cls.resolve([{k: v for k, v in own.items() if v}]), task=task)
        given = {name: value for name, value in requested.items() if value is not None}
        settings = ChainMap(given, *agent_settings)
        config = cls(
            Rules.of(settings.get("rules", Rules())),
            checked_bets(settings.get("bets", DEFAULT_BETS)),
            CountingSystem.of(settings.get("count", HI_LO)),
            others=checks.integer("others", given.get("others", 0), 0, MAX_SEATS - 1),
        )
        if checks.one_of("episode", episode or "bankroll", EPISODES) != "bankroll":
            if "bankroll" in given or "max_rounds" in given:
                raise InputError(
                    f"bankroll and max_rounds need episode='bankroll', not {episode!r}"
                )
            return config
        if settings.get("bankroll") is None:
            if episode or "max_rounds" in given:
                raise InputError("episodes of a bankroll need its size: pass bankroll=")
            return config
        min_bet = smallest_nonzero_bet(config.bets)
        bankroll = checks.hundredths("bankroll", settings["bankroll"], min_bet, MAX_BANKROLL) / 100
        max_rounds = settings.get("max_rounds", config.max_rounds)
        return replace(
            config,
            bankroll=bankroll,
            max_rounds=checks.integer("max_rounds", max_rounds, 1, _MAX_EPISODE_ROUNDS),
        )

    @property
    def tables(self) -> tuple[Rules, ...]:
        """The rules of each table that is played. Only the transfer task has more than one."""
        return self.task.scored_tables() if self.task else (self.rules,)

    def bet_by_action(self) -> Array:
        """Return the amount that each action bets. The env replaces a move by the smallest bet."""
        return np.array([min(self.bets)] * FIRST_BET + list(self.bets))
