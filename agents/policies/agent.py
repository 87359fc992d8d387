"""What every agent offers.

From an edge to a bet.
"""

import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, SupportsFloat

import numpy as np

from agents.policies.decisions import (
    from_observations,
    insurance_decisions,
    new_decisions,
    play_decision,
    to_masks,
    unseen_in,
)
from agents.simulator.run import Ramp
from agents.storage.weights import QUANTILES
from bjenv import checks
from bjenv.checks import InputError
from bjenv.engine.jit import Array
from bjenv.engine.state import BETTING, FIRST_BET
from bjenv.envs import observation as obs
from bjenv.envs.observation import LAYOUTS_BY_SIZE, ObservationLayout
from bjenv.game.actions import MOVES
from bjenv.game.cards import CardLike, CardsLike
from bjenv.game.counting import HI_LO
from bjenv.game.money import smallest_nonzero_bet
from bjenv.game.rules import Rules
from bjenv.game.situation import (
    Situation,
    Unseen,
    checked_situation,
    checked_unseen,
    full_shoe,
    insurance_unseen,
)


@dataclass(frozen=True)
class Advice:
    action: str  #: a move's lower-case name, or "bet"
    values: Mapping[str, float] = field(default_factory=dict)  #: the agent's own estimates, if any
    bet: int | None = None
    edge: float | None = None  #: the round's expected win per unit bet, if the agent has a view
    spots: int = 1  #: how many hands to play, each with that bet


class Agent(ABC):
    """A player for one set of rules and bets. `agents.load` makes them.

    It is not for subclassing: a policy of your own needs only `predict`, or to be a function.
    """

    _sees = "shoe"  # the shortest observation that it can play from
    _count = HI_LO  # which such an observation must report
    _estimates = False  # whether `_scores` are expected wins, and not just a ranking
    _usual_rounds = 5_000_000  # that an evaluation plays unless told otherwise

    def __init__(self, name: str, rules: Rules, bets: tuple[int, ...]) -> None:
        self.name, self.rules, self.bets = name, rules, bets
        self._ladder, self._least = np.unique(bets), smallest_nonzero_bet(bets)

    def __repr__(self) -> str:
        return f"<agent {self.name} for {self.rules}>"

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
        action_masks: Any = None,
    ) -> tuple[Any, Any]:
        """The action for an observation, or an array of them for a batch."""
        given = np.asarray(observation, np.float32)
        batch = np.atleast_2d(given)[:, : self._layout_of(given).shared]
        decisions = from_observations(batch, self._count)
        masks = to_masks(decisions, len(self.bets))
        if action_masks is not None:
            if np.size(action_masks) != masks.size:
                raise InputError(
                    f"action_masks has shape {np.shape(action_masks)}, but {self.name} plays "
                    f"with {masks.shape[1]} actions; pass the env's bets to agents.load"
                )
            offered = np.asarray(action_masks, bool).reshape(masks.shape)
            # A mask narrows what the observation allows. One that leaves nothing, as a seat's
            # does out of turn, has the last word.
            masks &= offered
            stuck = np.flatnonzero(~masks.any(axis=1))
            masks[stuck, offered[stuck].argmax(axis=1)] = True
            decisions["legal"] = masks[:, :FIRST_BET] @ (1 << np.arange(FIRST_BET))
        actions = self._act(decisions, masks, batch)
        return (actions if given.ndim == 2 else actions[0]), None

    def advise(
        self,
        hand: CardsLike,
        up: CardLike,
        unseen: Unseen = None,
        *,
        legal: Iterable[str | int] | None = None,
        hands: int = 1,
    ) -> Advice:
        """The move for a hand. The arguments are those of `solver.action_values`."""
        return self._advise(checked_situation(self.rules, hand, up, unseen, legal, hands))

    def advise_insurance(self, unseen: Unseen = None) -> Advice:
        """Whether to "insure" or "decline"."""
        counts = insurance_unseen(self.rules, unseen)
        return self._advice(insurance_decisions(counts[None]))

    def advise_bet(
        self,
        unseen: Unseen = None,
        bankroll: SupportsFloat | None = None,
        *,
        min_bet: int | None = None,
        max_bet: int | None = None,
    ) -> Advice:
        """A bet from the agent's ramp or, given a bankroll, the Kelly bet for its edge.

        The bet is one of `bets`, or any whole amount within `min_bet` and `max_bet` if given.
        """
        counts = checked_unseen(self.rules, unseen)
        counts = counts if counts.any() else full_shoe(self.rules)  # an empty shoe is shuffled
        decisions = new_decisions(counts[None], BETTING)
        least = self._least if min_bet is None else checks.integer("min_bet", min_bet, 1)
        most = max(int(self._ladder[-1]), least) if max_bet is None else max_bet
        most = checks.integer("max_bet", most, least)
        if bankroll is not None:
            if not (checks.is_number(bankroll) and float(bankroll) >= least):
                raise InputError(f"a bankroll of {bankroll} cannot cover a bet of {least:,}")
            most = int(min(most, float(bankroll)))
        edges = self._edges(unseen_in(decisions))
        edge = None if edges is None else float(edges[0])
        if edge is not None and bankroll is not None:
            wanted = min(kelly_bet(edge, float(bankroll)), most)
        else:
            wanted = self._wanted_bets(decisions, None)[0] * least / self._least
        if min_bet is None and max_bet is None:
            bet = self.bets[self._nearest_bets(np.array([wanted]), np.array(self.bets) <= most)[0]]
        else:
            bet = min(max(round(wanted), least), most)
        return Advice("bet", bet=bet, edge=edge)

    @abstractmethod
    def _scores(self, decisions: Array, observations: Array | None) -> Array:
        """[decision, move], for play and insurance: the best legal one is made."""

    def _layout_of(self, observations: Array) -> ObservationLayout:
        layout = (
            LAYOUTS_BY_SIZE.get(observations.shape[-1]) if observations.ndim in (1, 2) else None
        )
        size = obs.SIZES[self._sees]
        if not layout or layout.shared < size:
            raise InputError(
                f"{self.name} needs observations of {size} entries, as observe={self._sees!r} "
                f"gives them, not an array of shape {observations.shape}"
            )
        return layout

    def _rebuilt(self, rules: Rules, bets: tuple[int, ...]) -> "Agent":
        """The same agent at another table."""
        return type(self)(self.name, rules, bets)

    def _edges(self, unseen: Array) -> Array | None:
        """The expected win of a round from each shoe. None for an agent that bets flat."""
        return None

    def _edges_to_come(self) -> Array | None:
        """A sample of `_edges` over the rounds of this table."""
        return None

    def _compiled(self) -> Array | None:
        """A new POLICY array, if the simulator can play for this agent."""
        return None

    def _compiled_ramp(self) -> Ramp:
        return Ramp(self._ladder if len(self._ramp) else np.array([self._least]), self._ramp)

    @functools.cached_property
    def _ramp(self) -> Array:
        edges = self._edges_to_come() if len(self._ladder) > 1 else None
        if edges is None:
            return np.zeros(0)
        return ramp_thresholds(self._ladder, best_bet_scale(self._ladder, edges))

    def _wanted_bets(self, decisions: Array, observations: Array | None) -> Array:
        edges = self._edges(unseen_in(decisions)) if len(self._ramp) else None
        if edges is None:
            return np.full(len(decisions), self._least)
        return np.array(self._ladder[np.searchsorted(self._ramp, edges, side="right")])

    def _nearest_bets(self, wanted: Array, allowed: Array) -> Array:
        gaps = np.abs(np.array(self.bets) - wanted[:, None])
        return np.array(np.where(allowed, gaps, np.inf).argmin(axis=1))

    def _act(self, decisions: Array, masks: Array, observations: Array | None = None) -> Array:
        def of(chosen: Array) -> tuple[Array, Array | None]:
            return decisions[chosen], None if observations is None else observations[chosen]

        actions = np.array(masks.argmax(axis=1))  # right where there is no choice
        choosing = masks.sum(axis=1) > 1
        betting = choosing & (decisions["phase"] == BETTING)
        if betting.any():
            wanted = self._wanted_bets(*of(betting))
            actions[betting] = FIRST_BET + self._nearest_bets(wanted, masks[betting, FIRST_BET:])
        if (playing := choosing & ~betting).any():
            scores = np.where(masks[playing, :FIRST_BET], self._scores(*of(playing)), -np.inf)
            actions[playing] = scores.argmax(axis=1)
        return actions

    def _advise(self, at: Situation) -> Advice:
        return self._advice(play_decision(at))

    def _advice(self, decision: Array) -> Advice:
        scores, legal = self._scores(decision, None)[0], to_masks(decision)[0]
        values = {MOVES[move]: float(scores[move]) for move in np.flatnonzero(legal)}
        return Advice(max(values, key=values.__getitem__), values if self._estimates else {})


def at_table(agent: Agent, rules: Rules, bets: tuple[int, ...]) -> Agent:
    return agent if (rules, bets) == (agent.rules, agent.bets) else agent._rebuilt(rules, bets)


ROUND_VARIANCE = 1.3  # of a round's result, in squared bets; nearly the same at every table
# The rates to try, in smallest bets for each unit of edge. A spread wider than the usual one needs
# higher rates too, or its top bet is never reached.
_RATES, _USUAL_SPREAD = np.geomspace(20, 20_000, 140), 8


def edge_quantiles(edges: Array) -> Array:
    return np.quantile(edges, (np.arange(QUANTILES) + 0.5) / QUANTILES)


def best_bet_scale(bets: Array, edges: Array) -> float:
    """The bet for each unit of edge that gives the best SCORE over the `edges` to come."""

    def merit(rate: float) -> float:
        placed = bets[np.searchsorted(ramp_thresholds(bets, rate), edges, side="right")].astype(
            float
        )
        return float(np.mean(placed * edges) / np.sqrt(np.mean(placed**2) or 1))

    least = smallest_nonzero_bet(bets)
    step, wider = _RATES[1] / _RATES[0], bets[-1] / least / _USUAL_SPREAD
    higher = _RATES[-1] * step ** np.arange(1, math.log(wider, step))
    return float(max(least * np.append(_RATES, higher), key=merit))


def ramp_thresholds(bets: Array, rate: float) -> Array:
    """The edge from which to make each of the ascending `bets` after the first."""
    return np.array((bets[1:] + bets[:-1]) / 2 / rate)


def kelly_bet(edge: float, bankroll: float) -> float:
    """The bet under which a bankroll grows fastest."""
    return bankroll * edge / ROUND_VARIANCE if edge > 0 else 0.0
