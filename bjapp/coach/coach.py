"""The coach, which suggests bets and moves and explains them.

Two agents serve each player. The hint agent makes the suggestions. The reference agent plays the
strategy that the player is graded against, `Coaching.level`. The grades, the chart and the drills
use its moves.
"""

import functools
import itertools
import math
from collections.abc import Mapping
from dataclasses import replace
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

import agents
from agents import Agent
from agents.evaluation.charts import cell_name
from agents.planning.plan import quick_counting_strategy
from agents.registry import strategy_agent
from agents.strategy.agent import StrategyAgent
from agents.strategy.model import CountingMethod, Deviation, deviations_for, total_row
from bjapp.coach import reasons
from bjapp.coach.grading import BetHint, Hint
from bjapp.coach.reasons import HandAnalysis
from bjapp.coach.settings import Coaching
from bjenv import Action, CountingSystem, Rules, TableView
from bjenv.game import rule_queries
from bjenv.game.actions import MOVES
from bjenv.game.cards import value_name
from bjenv.game.counting import HI_LO
from bjenv.game.shoes import shuffles_every_round
from bjenv.game.situation import Situation, checked_situation, count_values, full_shoe, hand_row
from bjenv.solver.values import solve_hand

_TOSS_UP = 0.01  # Two moves whose values differ by less than this share of the bet are a toss-up.
THREE_CARDS = ", 3 cards"  # ends the name of a drill item for a hand that can only hit or stand

_cached_strategy_agent = functools.lru_cache(maxsize=64)(strategy_agent)


class Coach:
    """The coach for one rule set and counting system. It keeps no state about any player.

    `agent` gives the hints by default. Without one, the trained advisor does.
    """

    def __init__(self, rules: Rules, count: CountingSystem, agent: Agent | None = None) -> None:
        self.rules, self.count, self.chosen_agent = rules, count, agent
        self.exact = agents.load("exact", rules)
        self.advisor = agents.load("advisor", rules)
        self.basic = agents.load("basic", rules)
        self.default_hint_agent = agent or self.advisor
        self.counting_helps = not shuffles_every_round(rules)
        # With a single bet, the advisor estimates the edge without first fitting a bet ramp.
        self._edge_estimator = agents.load(self.advisor, bets=[1])

    @functools.cached_property
    def counting_agent(self) -> Agent:
        """The agent of the "count" level: `hilo`, or generated index plays for another system."""
        if self.count == HI_LO:
            return agents.load("hilo", self.rules)
        strategy = quick_counting_strategy(self.rules, self.count)
        return StrategyAgent(self.count.name, self.rules, (1,), strategy)

    def reference_agent(self, coaching: Coaching) -> Agent:
        if coaching.strategy_file:
            return _cached_strategy_agent(coaching.strategy_file, self.rules)
        if coaching.level == "count":
            return self.counting_agent
        return self.exact if coaching.level == "perfect" else self.basic

    def hint_agent(self, coaching: Coaching) -> Agent:
        if coaching.beginner or (coaching.strategy_file and not self.chosen_agent):
            return self.reference_agent(coaching)
        return self.default_hint_agent

    def chart_caveat(self, coaching: Coaching) -> str | None:
        """Return why the suggestions may differ from the player's chart, if they may."""
        agent = self.hint_agent(coaching)
        if agent is self.reference_agent(coaching) or coaching.hints != "before":
            return None
        how = "also use the cards left in the shoe" if _uses_shoe(agent) else "are its own"
        return f"The suggestions of {agent.name} {how}, so they can differ from the chart."

    def counting_method(self, coaching: Coaching) -> CountingMethod:
        """Return this player's counting method, which follows any written strategy in use."""
        if coaching.strategy_file:
            return coaching.strategy_file.strategy.counting
        return counting_method_of(self.hint_agent(coaching), self.count)

    def edge(self, view: TableView) -> float:
        """Estimate a perfect player's expected win per unit bet in the next round."""
        return self._edge_estimator.advise_bet(view.shoe.unseen).edge or 0.0

    def bet_hint(
        self,
        agent: Agent,
        view: TableView,
        chips: Decimal,
        min_bet: int,
        max_bet: int,
        hide_count: bool = False,
    ) -> BetHint:
        unseen = view.shoe.unseen
        advice = agent.advise_bet(unseen, chips, min_bet=min_bet, max_bet=max_bet)
        amount = advice.bet or 0
        if not (isinstance(agent, StrategyAgent) and agent.strategy.bets):
            return BetHint(agent.name, amount, reasons.explain_bet(advice.edge, amount, min_bet))
        counting = agent.strategy.counting
        count = counting.estimate(self.rules.decks, unseen)
        bet = agent.strategy.bet_at(count)
        if len(agent.strategy.bets) == 1:
            reason = f"the strategy always bets {bet}"
        elif hide_count:
            reason = f"the ramp says {bet} at this count"
        else:
            shown_count = reasons.floored_count_text(count)
            reason = f"the ramp says {bet} at a {counting.name} of {shown_count}"
        if bet.spots > 1:
            reason += ", and this game has one spot"
        elif bet.amount != amount:
            reason += ", as far as limits and chips allow"
        return BetHint(agent.name, amount, reason)

    def hint(self, view: TableView, coaching: Coaching, hint_agent: Agent | None = None) -> Hint:
        """Analyse the pending decision. `hint_agent` replaces the player's default one."""
        assert view.turn is not None
        assert view.hand is not None
        hint_agent = hint_agent or self.hint_agent(coaching)
        reference_agent = self.reference_agent(coaching)
        decision_type = _InsuranceDecision if view.phase == "insurance" else _HandDecision
        decision = decision_type(self, view, coaching)
        suggestion = decision.move_by(hint_agent)
        right_move = decision.move_by(reference_agent)
        explanations = {right_move: decision.explain(reference_agent, right_move)}
        if suggestion != right_move or isinstance(hint_agent, StrategyAgent):
            explanations[suggestion] = decision.explain(hint_agent, suggestion)
        reason = explanations[suggestion]
        if coaching.hide_count:  # whether the two agents agree may depend on the count
            reason = decision.explain(hint_agent, suggestion)
        return Hint(
            coaching=coaching,
            cell=decision.cell,
            item=decision.drill_item(right_move),
            situation=decision.description,
            cards=" ".join(map(str, view.hand.cards)),
            bet=view.players[view.turn].bet,
            true_count=view.shoe.true_count,
            hint_agent=hint_agent.name,
            suggestion=suggestion,
            right_move=right_move,
            reasons=explanations,
            reason=reason,
            values=decision.values,
            shown_values=decision.shown_values,
            analysis=decision.analysis if isinstance(decision, _HandDecision) else None,
        )


class _Decision:
    """A pending decision, with its exact values. No explanation reveals a hidden count."""

    cell: str
    description: str
    values: Mapping[str, float]
    shown_values: Mapping[str, float]

    def __init__(self, coach: Coach, view: TableView, coaching: Coaching) -> None:
        self.coach, self.rules, self.view, self.coaching = coach, coach.rules, view, coaching

    def move_by(self, agent: Agent) -> str:
        """Return the agent's move. The solver's is read from `values`, to avoid solving twice."""
        if agent is self.coach.exact:
            return max(self.values, key=self.values.__getitem__)
        return suggested_move(agent, self.view)

    def drill_item(self, right_move: str) -> str:
        """Return the drill item whose question has the same answer as this decision."""
        return self.cell

    def _explain_index(self, agent: StrategyAgent, deviation: Deviation) -> str:
        reason = f"the index is to {MOVES[deviation.move]} {deviation.condition}"
        if not self.coaching.shows_count:
            return reason
        counting = agent.strategy.counting
        count = counting.estimate(self.rules.decks, self.view.shoe.unseen)
        return f"{reason}, and the {counting.name} is {reasons.floored_count_text(count)}"

    def _fresh_shoe(self) -> NDArray[np.int64]:
        """Return the counts of a full shoe, less the player's hand and the up card."""
        assert self.view.hand is not None
        dealt = (*self.view.hand.cards, *self.view.dealer.cards)
        return np.array(full_shoe(self.rules) - count_values(card.value for card in dealt))


class _InsuranceDecision(_Decision):
    cell = description = "insurance"

    def __init__(self, coach: Coach, view: TableView, coaching: Coaching) -> None:
        super().__init__(coach, view, coaching)
        self.values = coach.exact.advise_insurance(view.shoe.unseen).values
        self.shown_values = self.values
        if not coaching.shows_count:
            self.shown_values = coach.exact.advise_insurance(self._fresh_shoe()).values

    def explain(self, agent: Agent, move: str) -> str:
        if isinstance(agent, StrategyAgent) and agent.strategy.insure is not None:
            return self._explain_index(agent, Deviation(0, 1, Action.INSURE, agent.strategy.insure))
        if move == "insure" and not self.coaching.shows_count:
            return _explain_hidden(agent, "decline")
        if move == "insure" and self.values["insure"] <= 0:
            is_close = self.values["insure"] > -_TOSS_UP
            return "it is a toss-up" if is_close else f"that is {agent.name}'s own choice"
        unseen = np.array(self.view.shoe.unseen)
        if not (self.coaching.shows_count and unseen.any()):
            unseen = self._fresh_shoe()
        return reasons.explain_insurance(unseen, move)


class _HandDecision(_Decision):
    def __init__(self, coach: Coach, view: TableView, coaching: Coaching) -> None:
        super().__init__(coach, view, coaching)
        rules = coach.rules
        situation = checked_situation(rules, **_advise_arguments(view))
        self.basic_move = suggested_move(coach.basic, view)
        hands = [view.dealer, *(hand for player in view.players for hand in player.hands)]
        on_table = count_values(card.value for hand in hands for card in hand.cards)
        self.analysis = analyse_hand(rules, situation, on_table)
        self.values = self.analysis.values
        if not coaching.shows_count:
            self.analysis = analyse_hand(rules, replace(situation, unseen=self._fresh_shoe()))
        self.shown_values = self.analysis.values
        self.cell = cell_name(situation.row, situation.up)
        self.description = describe_for_beginner(situation) if coaching.beginner else self.cell

    def explain(self, agent: Agent, move: str) -> str:
        basic_move = self.basic_move
        if isinstance(agent, StrategyAgent):
            if deviation := deciding_deviation(agent, self.analysis.situation, move):
                return self._explain_index(agent, deviation)
            if move != basic_move:
                return f"the strategy's own chart says so, where the usual move is {basic_move}"
        if move == basic_move:
            return reasons.explain_move(self.analysis, move, self.coaching.beginner)
        if not self.coaching.shows_count:
            return _explain_hidden(agent, basic_move)
        gain = self.values[move] - self.values[basic_move]
        if gain < -_TOSS_UP:
            return f"that is {agent.name}'s own choice, where the usual move is {basic_move}"
        if gain <= 0:
            return f"it is a toss-up with the usual {basic_move}"
        return reasons.explain_composition(self.analysis, move, basic_move)

    def drill_item(self, right_move: str) -> str:
        situation = self.analysis.situation
        total = total_row(situation.row)
        opening_moves = rule_queries.opening_moves(self.rules, situation.row, situation.up)
        # As dealt, the hand might have been doubled, split or surrendered instead.
        had_fewer_moves = situation.legal != opening_moves and right_move in ("hit", "stand")
        if had_fewer_moves and hands_in_row(total, 3):
            return cell_name(total, situation.up) + THREE_CARDS
        return self.cell


@functools.cache
def hands_in_row(row: int, size: int) -> list[tuple[int, ...]]:
    return [hand for hand in itertools.product(range(1, 11), repeat=size) if hand_row(hand) == row]


def counting_method_of(agent: Agent | None, count: CountingSystem) -> CountingMethod:
    """Return the agent's own way of keeping this count, or else the usual one."""
    if isinstance(agent, StrategyAgent) and agent.strategy.counting.system == count:
        return agent.strategy.counting
    return CountingMethod.default(count)


def suggested_move(agent: Agent, view: TableView) -> str:
    if view.phase == "insurance":
        return agent.advise_insurance(view.shoe.unseen).action
    return agent.advise(**_advise_arguments(view)).action


def deciding_deviation(
    agent: StrategyAgent, situation: Situation, move: str | None = None
) -> Deviation | None:
    """Return the index play that explains the agent's move with this hand, if there is one.

    Its move must be made at some count, and the hand's move must vary with the count unless the
    play applies at every count. One that makes `move` is preferred.
    """
    row, up = situation.row, situation.up
    deviations = deviations_for(agent.strategy.deviations, row, up)
    counts = [-math.inf, *(index for deviation in deviations for index in deviation.indexes)]
    moves = {agent.move_at(row, up, situation.legal, count) for count in counts}
    deciding = [
        deviation
        for deviation in deviations
        if deviation.move in moves and (len(moves) > 1 or not deviation.indexes)
    ]
    return max(deciding, key=lambda d: (MOVES[d.move] == move, d.move), default=None)


def analyse_hand(
    rules: Rules, situation: Situation, on_table: NDArray[np.int64] | None = None
) -> HandAnalysis:
    values, unseen = solve_hand(rules, situation, on_table)
    return HandAnalysis(rules, replace(situation, unseen=unseen), values)


def describe_for_beginner(situation: Situation) -> str:
    """Name a hand by its cards, as in "A and 7 against a 9"."""
    cards = [value_name(value) for value in situation.hand]
    up = {1: "an ace", 8: "an 8"}.get(situation.up, f"a {situation.up}")
    return f"{', '.join(cards[:-1])} and {cards[-1]} against {up}"


def _uses_shoe(agent: Agent) -> bool:
    return agent.min_observe != "hand"


def _explain_hidden(agent: Agent, usual_move: str) -> str:
    """Explain an unusual move in words that do not depend on the hidden count."""
    if _uses_shoe(agent):
        return f"for {agent.name}, the cards already seen tip it from the usual {usual_move}"
    return f"that is {agent.name}'s own choice, where the usual move is {usual_move}"


def _advise_arguments(view: TableView) -> dict[str, Any]:
    """Return the pending decision as arguments for `Agent.advise` or `checked_situation`."""
    assert view.turn is not None
    assert view.hand is not None
    return {
        "hand": view.hand.cards,
        "up": view.dealer.cards[0],
        "unseen": view.shoe.unseen,
        "legal": view.legal_moves,
        "hands": len(view.players[view.turn].hands),
    }
