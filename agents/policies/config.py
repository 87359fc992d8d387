"""A seat's view of whoever plays in it: an agent of ours, or a researcher's own policy."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from agents.policies.agent import Agent
from agents.policies.decisions import to_masks
from agents.policies.trained import TrainedAgent
from agents.simulator.run import simulate
from bjenv import checks
from bjenv.checks import InputError
from bjenv.engine.jit import Array
from bjenv.engine.state import FIRST_BET, MAX_SEATS
from bjenv.envs.core import EPISODES
from bjenv.envs.observation import ObservationLayout
from bjenv.game.counting import CountingSystem, CountLike
from bjenv.game.money import DEFAULT_BETS, MAX_BANKROLL, checked_bets, smallest_nonzero_bet
from bjenv.game.rules import Rules, RulesLike


class RulesMismatchWarning(UserWarning):
    """A trained agent was loaded for rules that it was not trained on."""


@dataclass(frozen=True)
class GameConfig:
    """What all the players at a table share."""

    rules: Rules
    bets: tuple[int, ...]
    count: CountingSystem
    bankroll: float | None = None  # with one, they play until it is lost or for `max_rounds`
    max_rounds: int = 1000
    others: int = 0  # basic-strategy players, who act first

    def amounts(self) -> Array:
        """[action]: what it bets. A move is illegal then, and is replaced by the smallest bet."""
        return np.array([min(self.bets)] * FIRST_BET + list(self.bets))

    @classmethod
    def agreed(
        cls,
        own: Sequence[Mapping[str, Any]],
        rules: RulesLike | None,
        bets: Iterable[int] | None,
        count: CountLike | None,
        episode: str | None = None,
        bankroll: float | None = None,
        max_rounds: int | None = None,
    ) -> "GameConfig":
        """What is not given comes from the first player that has its own, and else is the usual."""

        def first(name: str, given: Any, usual: Any) -> Any:
            found = (terms[name] for terms in own if name in terms)
            return next(found, usual) if given is None else given

        terms = cls(
            Rules.of(first("rules", rules, "standard")),
            checked_bets(first("bets", bets, DEFAULT_BETS)),
            CountingSystem.of(first("count", count, "hi-lo")),
        )
        chips = first("bankroll", bankroll, None)
        if checks.one_of("episode", episode or "bankroll", EPISODES) != "bankroll":
            if bankroll is not None or max_rounds is not None:
                raise InputError(
                    f"bankroll and max_rounds need episode='bankroll', not {episode!r}"
                )
            return terms
        if chips is None:
            if episode or max_rounds is not None:
                raise InputError("episodes of a bankroll need its size: pass bankroll=")
            return terms
        least = smallest_nonzero_bet(terms.bets)
        return replace(
            terms,
            bankroll=checks.hundredths("bankroll", chips, least, MAX_BANKROLL) / 100,
            max_rounds=checks.integer(
                "max_rounds", first("max_rounds", max_rounds, 1000), 1, 10**7
            ),
        )


class NeedsMemoryError(InputError):
    """A policy that remembers was asked about one decision, out of the blue."""


@dataclass
class Memory:
    """Of a batch of tables, whose rows stay the same."""

    starts: Array  # [table]: whether its memory begins anew
    state: Any = None  # the policy's own


class Player(ABC):
    entrant: Any  # the agent or policy itself
    name: str
    terms: GameConfig
    usual_rounds: int  # that an evaluation plays unless told otherwise
    layout = ObservationLayout()
    keeps_rows = False  # whether it must see each table in every call, even one that has finished
    in_caller = False  # whether it must run in the caller's thread

    @abstractmethod
    def act(self, observations: Array, masks: Array, memory: Memory) -> Array:
        """Its actions in the environment, which need not be legal."""

    @abstractmethod
    def decide(self, decisions: Array) -> Array:
        """Its moves. An illegal one counts as standing, as in the environment."""

    def check_decides(self) -> None:  # noqa: B027
        """Raise `NeedsMemoryError` if `decide` would."""

    def prepare_bets(self) -> None:  # noqa: B027
        """Work out the bet ramp now, so that each worker need not."""

    def check_seat(self) -> None:
        """Refuse terms that it cannot play under."""
        if self.terms.others:
            raise InputError(
                f"{self.name} plays through the environment, which seats no other players; "
                "the advisors, basic, hilo and strategy files can have them"
            )

    def simulate(
        self, keys: Array, rounds: int, guesses: Array | None, **more: Any
    ) -> Array | None:
        """A chunk's rounds, if compiled code can play for it. `more` goes to `play_compiled`."""
        return None


class OwnPlayer(Player):
    entrant: Agent

    def __init__(self, agent: Agent, terms: GameConfig) -> None:
        self.entrant, self.name, self.usual_rounds = agent, agent.name, agent._usual_rounds
        self.terms = terms

    def act(self, observations: Array, masks: Array, memory: Memory) -> Array:
        return np.array(self.entrant.predict(observations, action_masks=masks)[0])

    def decide(self, decisions: Array) -> Array:
        return self.entrant._act(decisions, to_masks(decisions, len(self.entrant.bets)))

    def prepare_bets(self) -> None:
        _ = self.entrant._ramp

    def values(self, decisions: Array) -> Array:
        """[decision, move]: what an advisor expects each move to win, per unit bet."""
        return self.entrant._scores(decisions, None)

    def edges(self, unseen: Array) -> Array | None:
        return self.entrant._edges(unseen)

    def check_seat(self) -> None:
        terms, spots = self.terms, self.entrant._compiled_ramp().spots
        most = 1 if spots is None else int(spots.max())
        if terms.others + most > MAX_SEATS:
            raise InputError(
                f"a table has {MAX_SEATS} seats, too few for {terms.others} others "
                f"and {self.name}'s {most} spots"
            )
        if terms.bankroll is not None and terms.others + most > 1:
            raise InputError(
                "bankrolls are played out at one seat, with one spot; "
                "for the risk of a trip, give its hours or trip_rounds"
            )
        if self.entrant._compiled() is None:
            super().check_seat()

    def simulate(
        self, keys: Array, rounds: int, guesses: Array | None, **more: Any
    ) -> Array | None:
        agent, terms = self.entrant, self.terms
        if (policy := agent._compiled()) is None:
            return None
        ramp = agent._compiled_ramp()
        return simulate(
            agent.rules,
            policy,
            keys,
            rounds,
            ramp,
            terms.count,
            guesses,
            others=terms.others,
            **more,
        )


def agent_terms(agent: Agent) -> dict[str, Any]:
    """The table that it was loaded for, and the count and any bankroll that it learned on."""
    learned = agent._weights.terms() if isinstance(agent, TrainedAgent) else {}
    return learned | {"rules": agent.rules, "bets": agent.bets}
