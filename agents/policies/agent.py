"""The interface that every agent implements, and the way that an agent turns an edge into a bet.

`Policy` is what the evaluator, the planner and the charts need of an agent. `Agent` adds the
methods that give advice about a single hand or bet.
"""

import collections
import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Self, SupportsFloat

import numpy as np

from agents.policies.compiled import CompiledPolicy
from agents.policies.decisions import (
    insurance_decisions,
    new_decisions,
    play_decision,
    read_observations,
    to_masks,
    unseen_in,
)
from agents.simulator.run import Ramp
from agents.storage.weights import EDGE_QUANTILE_COUNT
from bjenv import checks
from bjenv.checks import InputError
from bjenv.config import GameOptions
from bjenv.engine.jit import Array
from bjenv.engine.state import BETTING, FIRST_BET, NUM_MOVES
from bjenv.envs.observation import (
    LAYOUTS_BY_SIZE,
    RULE_NAMES,
    SIZES,
    ObservationLayout,
    decode_rules,
)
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

# The variance of a round's result, in squared bets. It is nearly the same at every table.
ROUND_VARIANCE = 1.3
_MAX_CACHED_TABLES = 1024  # enough for the transfer task
# The candidates for `best_bet_scale`, in smallest bets per unit of edge, for a spread of 1 to 8.
_BET_SCALES, _USUAL_SPREAD = np.geomspace(20, 20_000, 140), 8


class RulesMismatchWarning(UserWarning):
    """An agent is playing with other rules or settings than those that it was trained with."""


class NeedsHistoryError(InputError):
    """A policy that depends on earlier observations was asked about a decision in isolation."""


@dataclass(frozen=True)
class Advice:
    """An agent's recommendation for one decision.

    Attributes:
        action: The lower-case name of a move, or "bet".
        values: The agent's estimate of each legal move's expected win per unit bet. It is empty
            if the agent only ranks the moves.
        bet: The amount to bet, if the action is "bet".
        edge: The round's expected win per unit bet, if the agent estimates it.
        spots: How many hands to play, each with that bet.
    """

    action: str
    values: Mapping[str, float] = field(default_factory=dict)
    bet: int | None = None
    edge: float | None = None
    spots: int = 1


class Policy(ABC):
    """A way of playing and betting, for one set of rules and allowed bets.

    Of this class, only `predict`, `name`, `rules` and `bets` are public. The other members are the
    interface between bjenv's agents and its evaluator, and may change between releases.

    A subclass must implement `move_scores`. To vary its bet, it also implements `edges` and
    `edge_sample`, or else `preferred_bets`. To run in the compiled simulator instead of the vector
    env, it implements `simulator_policy`. Otherwise it should lower `default_rounds`, as the env is
    slower. A batch of `decisions` is an array of `DECISION` records.
    """

    min_observe = "shoe"  # the `observe` option with the least information that it can play from
    observed_count = HI_LO  # the system that an `observe="count"` observation must report
    layout = ObservationLayout()  # the observation that the evaluator gives it
    scores_are_values = False  # whether `move_scores` are expected wins, and not only a ranking
    default_rounds = 5_000_000  # the length of an evaluation, unless the caller gives one
    recurrent = False  # whether each row of a batch must stay the same env from call to call
    adapts_to_rules = True  # whether `at_table` gives an agent that plays differently
    pays_for_each_decision = False  # whether each takes a call, which may be slow or cost money
    thread_safe = True
    training_rewards: str | None = None  # as `Evaluation` describes it

    def __init__(self, name: str, rules: Rules, bets: tuple[int, ...]) -> None:
        self.name, self.rules, self.bets = name, rules, bets
        self._sorted_bets = np.unique(bets)
        self._min_bet = smallest_nonzero_bet(bets)
        self._at_observed_rules: dict[bytes, Self] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_compiled"}

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
        action_masks: Any = None,
    ) -> tuple[Any, Any]:
        """Choose actions for the environment, as a Stable-Baselines3 model does.

        Args:
            observation: One observation of a bjenv environment, or a batch of them. If it ends
                with the rules, the agent plays by those, and not by its own.
            state: The state that a recurrent policy returned from its previous call.
            episode_start: For a recurrent policy, whether to reset the state of each env.
            deterministic: Accepted for compatibility. The best action is always taken.
            action_masks: The legal actions. Without them, the observation tells which moves are
                legal, and every bet is taken to be affordable.

        Returns:
            The action, or an array of actions for a batch, and the next state. The state is None
            unless the agent wraps a recurrent policy.
        """
        given = np.asarray(observation, np.float32)
        layout = self._checked_layout(given)
        batch = given if given.ndim == 2 else given[None]
        masks = self._new_masks(action_masks, len(batch))
        decisions = read_observations(batch, layout.shared_size, self.observed_count, masks)
        if layout.show_rules and self.adapts_to_rules:
            actions = np.zeros(len(batch), np.int64)
            for agent, rows in self._by_observed_rules(batch[:, -len(RULE_NAMES) :]):
                actions[rows] = agent._predicted(decisions[rows], masks[rows], batch[rows])
        else:
            actions = self._predicted(decisions, masks, batch)
        return (actions if given.ndim == 2 else actions[0]), None

    def decide(self, decisions: Array) -> Array:
        """Return a legal action for each decision. Charts and regret ask an agent this way."""
        return self._best_actions(decisions, to_masks(decisions, len(self.bets)), None)

    @abstractmethod
    def move_scores(self, decisions: Array, observations: Array | None = None) -> Array:
        """Score the moves, insurance included. The legal move with the highest score is made.

        The result is [decision, move], with a column for each of the seven `Action`s. If the
        decisions came from an env, `observations` are those that they were read from.
        """

    def preferred_bets(self, decisions: Array, observations: Array | None = None) -> Array:
        """Return the amount to bet at each decision. The nearest affordable bet is then made."""
        edges = self.edges(unseen_in(decisions)) if len(self._edge_thresholds) else None
        if edges is None:
            return np.full(len(decisions), self._min_bet)
        steps = np.searchsorted(self._edge_thresholds, edges, side="right")
        return np.array(self._sorted_bets[steps])

    def edges(self, unseen: Array) -> Array | None:
        """Estimate a round's win per unit bet for each shoe, [shoe, value - 1], if it can."""
        return None

    def edge_sample(self) -> Array | None:
        """Return a sample of `edges` over this table's rounds, to which the bet ramp is fitted."""
        return None

    def bet_ramp(self) -> Ramp:
        """Return the bets for the compiled simulator. The first call fits the ramp."""
        thresholds = self._edge_thresholds
        return Ramp(self._sorted_bets if len(thresholds) else np.array([self._min_bet]), thresholds)

    def simulator_policy(self) -> Array | None:
        """Return a new `POLICY` record, or None if the compiled simulator cannot run this agent."""
        return None

    def needs_history(self) -> bool:
        """Return whether its actions depend on earlier observations, so that `decide` fails."""
        return self.layout.observe == "cards"

    def for_one_seat(self) -> Self:
        """Return this agent, or a copy if it may keep a memory that seats must not share."""
        return self

    @property
    def keeps_count(self) -> bool:
        """Whether all that it knows of the shoe is the count of `observed_count`."""
        return self.min_observe == "count"

    def game_options(self) -> GameOptions:
        """Return the options that it is evaluated with, unless others are given."""
        options = GameOptions(rules=self.rules, bets=self.bets)
        if self.keeps_count:
            options["count"] = self.observed_count
        return options

    def at_table(self, rules: Rules, bets: tuple[int, ...]) -> Self:
        """Return the same agent for other rules or bets, or this one if they are its own."""
        return self if (rules, bets) == (self.rules, self.bets) else self._copy_for(rules, bets)

    def _copy_for(self, rules: Rules, bets: tuple[int, ...]) -> Self:
        """A subclass whose constructor takes more arguments overrides this."""
        return type(self)(self.name, rules, bets)

    def _by_observed_rules(self, entries: Array) -> Iterator[tuple[Self, Array]]:
        """Yield this agent at each table that the rules' entries describe, with those rows."""
        rows_by_table = collections.defaultdict(list)
        for row, encoded in enumerate(entries):
            rows_by_table[encoded.tobytes()].append(row)
        agents = self._at_observed_rules
        for key, rows in rows_by_table.items():
            if key not in agents:
                if len(agents) == _MAX_CACHED_TABLES:
                    agents.popitem()
                agents[key] = self.at_table(decode_rules(entries[rows[0]], self.rules), self.bets)
            yield agents[key], np.array(rows)

    @functools.cached_property
    def _edge_thresholds(self) -> Array:
        """The edge from which each bet after the smallest is made. It is empty for flat bets."""
        edges = self.edge_sample() if len(self._sorted_bets) > 1 else None
        if edges is None:
            return np.zeros(0)
        return ramp_thresholds(self._sorted_bets, best_bet_scale(self._sorted_bets, edges))

    @functools.cached_property
    def _compiled(self) -> CompiledPolicy | None:
        policy = self.simulator_policy()
        return None if policy is None else CompiledPolicy(policy, self.bets, self.bet_ramp())

    def _predicted(self, decisions: Array, masks: Array, observations: Array) -> Array:
        if self._compiled:
            return self._compiled.best_actions(decisions, masks)
        return self._best_actions(decisions, masks, observations)

    def _new_masks(self, action_masks: Any, rows: int) -> Array:
        """Return a copy of the caller's masks, [row, action]. None allows every action."""
        shape = rows, NUM_MOVES + len(self.bets)
        if action_masks is None:
            return np.ones(shape, bool)
        try:
            return np.array(action_masks, bool, order="C").reshape(shape)
        except ValueError:
            raise InputError(
                f"action_masks has shape {np.shape(action_masks)}, but {self.name} plays "
                f"with {shape[1]} actions; pass the env's bets to agents.load"
            ) from None

    def _checked_layout(self, observations: Array) -> ObservationLayout:
        is_batch_or_single = observations.ndim in (1, 2)
        layout = LAYOUTS_BY_SIZE.get(observations.shape[-1]) if is_batch_or_single else None
        size = SIZES[self.min_observe]
        if not layout or layout.shared_size < size:
            raise InputError(
                f"{self.name} needs observations of {size} entries, as "
                f"observe={self.min_observe!r} gives them, not an array of shape "
                f"{observations.shape}"
            )
        if self.layout.observe == "cards" and layout != self.layout:
            size = len(self.layout.names)
            raise InputError(f"{self.name} needs observe='cards', with {size} entries")
        return layout

    def _best_actions(self, decisions: Array, masks: Array, observations: Array | None) -> Array:
        def select(rows: Array) -> tuple[Array, Array | None]:
            return decisions[rows], None if observations is None else observations[rows]

        actions = np.array(masks.argmax(axis=1))  # already right where only one action is legal
        has_choice = masks.sum(axis=1) > 1
        betting = has_choice & (decisions["phase"] == BETTING)
        playing = has_choice & ~betting
        if betting.any():
            allowed = masks[betting, FIRST_BET:]
            actions[betting] = FIRST_BET + self._choose_bets(*select(betting), allowed)
        if playing.any():
            scores = self.move_scores(*select(playing))
            actions[playing] = np.where(masks[playing, :NUM_MOVES], scores, -np.inf).argmax(axis=1)
        return actions

    def _choose_bets(self, decisions: Array, observations: Array | None, allowed: Array) -> Array:
        """Return the index in `bets` of each decision's bet, from among the allowed ones."""
        return self._nearest_bets(self.preferred_bets(decisions, observations), allowed)

    def _nearest_bets(self, amounts: Array, allowed: Array) -> Array:
        """Return the index in `bets` of the allowed bet that is nearest to each amount."""
        distances = np.abs(np.array(self.bets) - amounts[:, None])
        return np.array(np.where(allowed, distances, np.inf).argmin(axis=1))


class Agent(Policy):
    """A player for one set of rules and bets. Get one from `agents.load`.

    Use `predict` with an environment, and `advise`, `advise_insurance` and `advise_bet` to ask
    about a single decision. A policy of your own need not subclass this: `agents.load` and
    `agents.evaluate` take any function, torch module or object with a `predict` method.

    Attributes:
        name: The name that results and the game show.
        rules: The rules that it plays by.
        bets: The amounts that it may bet. Action 7 + i bets `bets[i]`.
    """

    def __repr__(self) -> str:
        return f"<agent {self.name} for {self.rules}>"

    def advise(
        self,
        hand: CardsLike,
        up: CardLike,
        unseen: Unseen = None,
        *,
        legal: Iterable[str | int] | None = None,
        hands: int = 1,
    ) -> Advice:
        """Recommend a move, with the agent's estimate of each move's value if it has them.

        `hand`, `up`, `unseen`, `legal` and `hands` are as in `bjenv.solver.action_values`.
        """
        return self._advise(checked_situation(self.rules, hand, up, unseen, legal, hands))

    def advise_insurance(self, unseen: Unseen = None) -> Advice:
        """Recommend "insure" or "decline". `unseen` is as in `bjenv.solver.insurance_value`."""
        counts = insurance_unseen(self.rules, unseen)
        return self._advice_from_scores(insurance_decisions(counts[None]))

    def advise_bet(
        self,
        unseen: Unseen = None,
        bankroll: SupportsFloat | None = None,
        *,
        min_bet: int | None = None,
        max_bet: int | None = None,
    ) -> Advice:
        """Recommend a `bet` for the next round, with the `edge` if the agent estimates it.

        Args:
            unseen: As in `bjenv.solver.round_value`. The default is a full shoe.
            bankroll: The player's chips. With them, an agent that estimates its edge bets full
                Kelly, `bankroll × edge ÷ 1.3`, or the smallest bet if the edge is negative. Without
                them, the bet comes from the agent's ramp.
            min_bet: The table's minimum. The ramp is scaled so that it starts at this amount. If
                either limit is given, the bet is any whole amount within the limits. Otherwise it
                is one of `bets`.
            max_bet: The table's maximum. The default is the largest of `bets`, or `min_bet` if that
                is larger, so give both limits to keep a bet spread.
        """
        decisions = new_decisions(self._next_shoe(unseen)[None], BETTING)
        low = self._min_bet if min_bet is None else checks.integer("min_bet", min_bet, 1)
        high = max(int(self._sorted_bets[-1]), low) if max_bet is None else max_bet
        high = checks.integer("max_bet", high, low)
        if bankroll is not None:
            if not (checks.is_number(bankroll) and float(bankroll) >= low):
                raise InputError(f"a bankroll of {bankroll} cannot cover a bet of {low:,}")
            high = int(min(high, float(bankroll)))
        edges = self.edges(unseen_in(decisions))
        edge = None if edges is None else float(edges[0])
        if edge is not None and bankroll is not None:
            amount = min(float(bankroll) * max(edge, 0) / ROUND_VARIANCE, high)  # Kelly
        else:
            amount = self.preferred_bets(decisions)[0] * low / self._min_bet
        if min_bet is None and max_bet is None:
            bet = self.bets[self._nearest_bets(np.array([amount]), np.array(self.bets) <= high)[0]]
        else:
            bet = min(max(round(amount), low), high)
        return Advice("bet", bet=bet, edge=edge)

    def _next_shoe(self, unseen: Unseen) -> Array:
        """Return the cards that the next round is dealt from. An empty shoe is shuffled first."""
        counts = checked_unseen(self.rules, unseen)
        return counts if counts.any() else full_shoe(self.rules)

    def _advise(self, situation: Situation) -> Advice:
        return self._advice_from_scores(play_decision(situation))

    def _advice_from_scores(self, decision: Array) -> Advice:
        scores, legal = self.move_scores(decision)[0], to_masks(decision)[0]
        values = {MOVES[move]: float(scores[move]) for move in np.flatnonzero(legal)}
        return Advice(max(values, key=values.__getitem__), values if self.scores_are_values else {})


def needs_history_error(agent: Policy) -> NeedsHistoryError:
    """Return the error for asking an agent that depends on earlier observations about one hand."""
    return NeedsHistoryError(
        f"{agent.name} plays from its memory of the shoe, so it cannot be asked about one hand: "
        "evaluate it, or play with it"
    )


def edge_quantiles(edges: Array) -> Array:
    """Summarize a large sample of edges by evenly spaced quantiles."""
    return np.quantile(edges, (np.arange(EDGE_QUANTILE_COUNT) + 0.5) / EDGE_QUANTILE_COUNT)


def best_bet_scale(bets: Array, edges: Array) -> float:
    """Return the multiple of the edge to bet for the best SCORE, given ascending `bets`."""

    def sharpe_ratio(scale: float) -> float:
        steps = np.searchsorted(ramp_thresholds(bets, scale), edges, side="right")
        placed = bets[steps].astype(float)
        return float(np.mean(placed * edges) / np.sqrt(np.mean(placed**2) or 1))

    min_bet = smallest_nonzero_bet(bets)
    # A wider spread needs larger scales too, or its top bet would never be reached.
    step, extra_spread = _BET_SCALES[1] / _BET_SCALES[0], bets[-1] / min_bet / _USUAL_SPREAD
    larger = _BET_SCALES[-1] * step ** np.arange(1, math.log(extra_spread, step))
    return float(max(min_bet * np.append(_BET_SCALES, larger), key=sharpe_ratio))


def ramp_thresholds(bets: Array, scale: float) -> Array:
    """Return the edges at which the bet nearest to `scale` × edge steps up to the next one."""
    return np.array((bets[1:] + bets[:-1]) / 2 / scale)
