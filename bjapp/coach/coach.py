"""The coach: who suggests, which strategy a player is held to, and why each move is right.

A decision on the table: its exact values, and the reason for whichever move is advised.
"""

import functools
import math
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
from agents.strategy.model import CountingMethod, Deviation, deviations_for
from bjapp.coach import reasons
from bjapp.coach.grading import BetHint, Hint
from bjapp.coach.reasons import HandOdds
from bjapp.coach.settings import Coaching
from bjenv import Action, CountingSystem, Rules, TableView
from bjenv.game.actions import MOVES
from bjenv.game.cards import value_name
from bjenv.game.counting import HI_LO
from bjenv.game.shoes import shuffles_every_round
from bjenv.game.situation import Situation, checked_situation, count_values, full_shoe
from bjenv.solver.values import solve_hand


class Coach:
    def __init__(self, rules: Rules, count: CountingSystem, agent: Agent | None = None) -> None:
        """Without an `agent`, the advisor advises."""
        self.rules, self.count, self.chosen = rules, count, agent
        self.exact, self.advisor = agents.load("exact", rules), agents.load("advisor", rules)
        self.basic = _strategy_agent("basic", rules)
        self._edge_judge = agents.load(self.advisor, bets=[1])  # one bet needs no ramp
        self.agent = agent or self.advisor
        self.counting_helps = not shuffles_every_round(rules)

    @functools.cached_property
    def counter(self) -> StrategyAgent:
        """Hi-Lo has its published plays. Another count gets the best that the advisor finds."""
        if self.count == HI_LO:
            return _strategy_agent("hilo", self.rules)
        strategy = quick_counting_strategy(self.rules, self.count)
        return StrategyAgent(self.count.name, self.rules, (1,), strategy)

    def reference_agent(self, coaching: Coaching) -> Agent:
        """Whose moves the marking, the chart and the drills follow."""
        if coaching.strategy_file:
            return _own_agent(coaching.strategy_file, self.rules)
        if coaching.level == "count":
            return self.counter
        return self.exact if coaching.level == "perfect" else self.basic

    def hint_agent(self, coaching: Coaching) -> Agent:
        """Who suggests."""
        if coaching.beginner or (coaching.strategy_file and not self.chosen):
            return self.reference_agent(coaching)
        return self.agent

    def counting(self, coaching: Coaching) -> CountingMethod:
        """How this player counts: as their own strategy does, if they have one."""
        hint_agent = self.hint_agent(coaching)
        if coaching.strategy_file:
            return coaching.strategy_file.strategy.counting
        if (
            isinstance(hint_agent, StrategyAgent)
            and hint_agent.strategy.counting.system == self.count
        ):
            return hint_agent.strategy.counting
        return CountingMethod.usual(self.count)

    def edge(self, view: TableView) -> float:
        """What the next round is worth to a perfect player, per unit bet: a quick estimate."""
        return self._edge_judge.advise_bet(view.shoe.unseen).edge or 0.0

    def bet_hint(
        self,
        agent: Agent,
        view: TableView,
        chips: Decimal,
        least: int,
        most: int,
        hidden: bool = False,
    ) -> BetHint:
        unseen = view.shoe.unseen
        advice = agent.advise_bet(unseen, chips, min_bet=least, max_bet=most)
        amount = advice.bet or 0
        if not (isinstance(agent, StrategyAgent) and agent.strategy.bets):
            return BetHint(agent.name, amount, reasons.explain_bet(advice.edge, amount, least))
        counting = agent.strategy.counting
        bet = agent.strategy.bet_at(count := counting.of(self.rules.decks, unseen))
        where = (
            "this count" if hidden else f"a {counting.name} of {reasons.floored_count_text(count)}"
        )
        reason = f"the ramp says {bet} at {where}"
        if len(agent.strategy.bets) == 1:
            reason = f"the strategy always bets {bet}"
        if bet.spots > 1:
            reason += ", and this game has one spot"
        elif bet.amount != amount:
            reason += ", as far as limits and chips allow"
        return BetHint(agent.name, amount, reason)

    def hint(self, view: TableView, coaching: Coaching, hint_agent: Agent | None = None) -> Hint:
        assert view.turn is not None
        assert view.hand is not None
        hint_agent, reference_agent = (
            hint_agent or self.hint_agent(coaching),
            self.reference_agent(coaching),
        )
        kind = _InsuranceDecision if view.phase == "insurance" else _HandDecision
        case = kind(self.rules, view, coaching, self.basic)
        best = max(case.values, key=case.values.__getitem__)
        suggestion, right = (
            best if agent is self.exact else suggested_move(agent, view)
            for agent in (hint_agent, reference_agent)
        )
        why = {right: case.reason(reference_agent, right)}
        if suggestion != right or isinstance(hint_agent, StrategyAgent):
            why[suggestion] = case.reason(hint_agent, suggestion)
        return Hint(
            coaching=coaching,
            cards=" ".join(map(str, view.hand.cards)),
            bet=view.players[view.turn].bet,
            true_count=view.shoe.true_count,
            hint_agent=hint_agent.name,
            suggestion=suggestion,
            right=right,
            reasons=why,
            values=case.values,
            **case.facts(),
        )


def _strategy_agent(name: str, rules: Rules) -> StrategyAgent:
    agent = agents.load(name, rules)
    assert isinstance(agent, StrategyAgent)
    return agent


_own_agent = functools.lru_cache(maxsize=64)(strategy_agent)


_TOSS_UP = 0.01  # bets


class _Decision:
    """A decision on the table. While a player is not shown the count, no reason gives it away."""

    values: dict[str, float]

    def __init__(self, rules: Rules, view: TableView, coaching: Coaching, basic: Agent) -> None:
        self.rules, self.view, self.coaching = rules, view, coaching
        self.usual = suggested_move(basic, view)

    def by_the_index(self, agent: StrategyAgent, play: Deviation) -> str:
        counting = agent.strategy.counting
        count = counting.of(self.rules.decks, self.view.shoe.unseen)
        return reasons.explain_index(counting, count if self.coaching.shows_count else None, play)

    def fresh_shoe(self) -> NDArray[np.int64]:
        assert self.view.hand is not None
        shown = (*self.view.hand.cards, *self.view.dealer.cards)
        return np.array(full_shoe(self.rules) - count_values(card.value for card in shown))


class _InsuranceDecision(_Decision):
    def __init__(self, rules: Rules, view: TableView, coaching: Coaching, basic: Agent) -> None:
        super().__init__(rules, view, coaching, basic)
        self.values = dict(agents.load("exact", rules).advise_insurance(view.shoe.unseen).values)

    def facts(self) -> dict[str, Any]:
        return {"cell": "insurance", "situation": "insurance", "bust": None, "dealer_bust": None}

    def reason(self, agent: Agent, move: str) -> str:
        if isinstance(agent, StrategyAgent) and (index := agent.strategy.insure) is not None:
            return self.by_the_index(agent, Deviation(0, 1, Action.INSURE, index))
        if move == "insure" and self.values["insure"] <= 0:
            close = self.values["insure"] > -_TOSS_UP
            return "it is a toss-up" if close else f"that is {agent.name}'s own choice"
        unseen, exactly = np.array(self.view.shoe.unseen), self.coaching.shows_count
        pool = unseen if exactly and unseen.any() else self.fresh_shoe()
        return reasons.explain_insurance(pool, move, exactly)


class _HandDecision(_Decision):
    def __init__(self, rules: Rules, view: TableView, coaching: Coaching, basic: Agent) -> None:
        super().__init__(rules, view, coaching, basic)
        at = checked_situation(self.rules, **_question(view))
        self.values, pool = solve_hand(self.rules, at, _on_table(view))
        self.odds = HandOdds.of(self.rules, replace(at, unseen=pool), self.values)
        if not coaching.shows_count:
            self.odds = fresh_odds(self.rules, replace(at, unseen=self.fresh_shoe()))

    def facts(self) -> dict[str, Any]:
        at = self.odds.at
        cell = cell_name(at.row, at.up)
        return {
            "cell": cell,
            "situation": plain_situation(at) if self.coaching.beginner else cell,
            "bust": self.odds.bust,
            "dealer_bust": self.odds.dealer["bust"],
        }

    def reason(self, agent: Agent, move: str) -> str:
        at, usual = self.odds.at, self.usual
        if isinstance(agent, StrategyAgent):
            if play := deciding_deviation(agent, at, move):
                return self.by_the_index(agent, play)
            if move != usual:
                return f"{agent.name}'s chart says so, where the usual move is {usual}"
        if move == usual:
            return reasons.explain_move(self.odds, move, self.coaching.beginner)
        lead = self.values[move] - self.values[usual]
        if lead < -_TOSS_UP:
            return f"that is {agent.name}'s own choice, where the usual move is {usual}"
        if lead <= 0:
            return f"it is a toss-up with the usual {usual}"
        if not self.coaching.shows_count:
            return f"the cards already seen tip it from the usual {usual}"
        return reasons.explain_composition(self.rules, self.odds, move, usual)


def deciding_deviation(agent: StrategyAgent, at: Situation, move: str) -> Deviation | None:
    """The index play that settles this hand, if its move depends on the count at all."""
    plays = deviations_for(agent.strategy.deviations, at.row, at.up)
    counts = [-math.inf, *(index for play in plays for index in play.indexes)]
    made = {agent.move_at(at.row, at.up, at.legal, count) for count in counts}
    deciding = [play for play in plays if play.move in made and (len(made) > 1 or not play.indexes)]
    return max(deciding, key=lambda play: (MOVES[play.move] == move, play.move), default=None)


def fresh_odds(rules: Rules, at: Situation) -> HandOdds:
    values, pool = solve_hand(rules, at)
    return HandOdds.of(rules, replace(at, unseen=pool), values)


def plain_situation(at: Situation) -> str:
    """Such as "A and 7 against a 9"."""
    cards = [value_name(value) for value in at.hand]
    up = {1: "an ace", 8: "an 8"}.get(at.up, f"a {at.up}")
    return f"{', '.join(cards[:-1])} and {cards[-1]} against {up}"


def suggested_move(agent: Agent, view: TableView) -> str:
    if view.phase == "insurance":
        return agent.advise_insurance(view.shoe.unseen).action
    return agent.advise(**_question(view)).action


def _on_table(view: TableView) -> NDArray[np.int64]:
    hands = [view.dealer, *(hand for player in view.players for hand in player.hands)]
    return count_values(card.value for hand in hands for card in hand.cards)


def _question(view: TableView) -> dict[str, Any]:
    """The decision on the table, as agents and the solver are asked about one."""
    assert view.turn is not None
    assert view.hand is not None
    return {
        "hand": view.hand.cards,
        "up": view.dealer.cards[0],
        "unseen": view.shoe.unseen,
        "legal": view.legal_moves,
        "hands": len(view.players[view.turn].hands),
    }
