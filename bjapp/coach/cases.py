"""A decision on the table: its exact values, and the reason for whichever move is advised."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

import agents
from agents import Agent
from agents.evaluation.charts import cell_name
from agents.strategies.agent import StrategyAgent
from agents.strategies.moves import plays_for
from agents.strategies.strategy import Play
from bjapp.coach import reasons
from bjapp.coach.reasons import Odds
from bjapp.coach.settings import Coaching
from bjenv import Action, Rules, TableView
from bjenv.game.actions import MOVES
from bjenv.game.cards import value_name
from bjenv.game.situation import Situation, full_shoe, situation, tally
from bjenv.solver.short_shoe import solve_hand

_TOSS_UP = 0.01  # bets


class _Case:
    """A decision on the table. While a player is not shown the count, no reason gives it away."""

    values: dict[str, float]

    def __init__(self, rules: Rules, view: TableView, coaching: Coaching, basic: Agent) -> None:
        self.rules, self.view, self.coaching = rules, view, coaching
        self.usual = suggested_move(basic, view)

    def by_the_index(self, agent: StrategyAgent, play: Play) -> str:
        counting = agent.strategy.counting
        count = counting.of(self.rules.decks, self.view.shoe.unseen)
        return reasons.by_the_index(counting, count if self.coaching.shows_count else None, play)

    def fresh_shoe(self) -> NDArray[np.int64]:
        assert self.view.hand is not None
        shown = (*self.view.hand.cards, *self.view.dealer.cards)
        return np.array(full_shoe(self.rules) - tally(card.value for card in shown))


class InsuranceCase(_Case):
    def __init__(self, rules: Rules, view: TableView, coaching: Coaching, basic: Agent) -> None:
        super().__init__(rules, view, coaching, basic)
        self.values = dict(agents.load("exact", rules).advise_insurance(view.shoe.unseen).values)

    def facts(self) -> dict[str, Any]:
        return {"cell": "insurance", "situation": "insurance", "bust": None, "dealer_bust": None}

    def reason(self, agent: Agent, move: str) -> str:
        if isinstance(agent, StrategyAgent) and (index := agent.strategy.insure) is not None:
            return self.by_the_index(agent, Play(0, 1, Action.INSURE, index))
        if move == "insure" and self.values["insure"] <= 0:
            close = self.values["insure"] > -_TOSS_UP
            return "it is a toss-up" if close else f"that is {agent.name}'s own choice"
        unseen, exactly = np.array(self.view.shoe.unseen), self.coaching.shows_count
        pool = unseen if exactly and unseen.any() else self.fresh_shoe()
        return reasons.about_insurance(pool, move, exactly)


class HandCase(_Case):
    def __init__(self, rules: Rules, view: TableView, coaching: Coaching, basic: Agent) -> None:
        super().__init__(rules, view, coaching, basic)
        at = situation(self.rules, **_question(view))
        self.values, pool = solve_hand(self.rules, at, _on_table(view))
        self.odds = Odds.of(self.rules, replace(at, unseen=pool), self.values)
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
            if play := deciding_play(agent, at, move):
                return self.by_the_index(agent, play)
            if move != usual:
                return f"{agent.name}'s chart says so, where the usual move is {usual}"
        if move == usual:
            return reasons.by_the_odds(self.odds, move, self.coaching.beginner)
        lead = self.values[move] - self.values[usual]
        if lead < -_TOSS_UP:
            return f"that is {agent.name}'s own choice, where the usual move is {usual}"
        if lead <= 0:
            return f"it is a toss-up with the usual {usual}"
        if not self.coaching.shows_count:
            return f"the cards already seen tip it from the usual {usual}"
        return reasons.by_the_shoe(self.rules, self.odds, move, usual)


def deciding_play(agent: StrategyAgent, at: Situation, move: str) -> Play | None:
    """The index play that settles this hand, if its move depends on the count at all."""
    plays = plays_for(agent.strategy.plays, at.row, at.up)
    counts = [-math.inf, *(index for play in plays for index in play.indexes)]
    made = {agent.move_at(at.row, at.up, at.legal, count) for count in counts}
    deciding = [play for play in plays if play.move in made and (len(made) > 1 or not play.indexes)]
    return max(deciding, key=lambda play: (MOVES[play.move] == move, play.move), default=None)


def fresh_odds(rules: Rules, at: Situation) -> Odds:
    values, pool = solve_hand(rules, at)
    return Odds.of(rules, replace(at, unseen=pool), values)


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
    return tally(card.value for hand in hands for card in hand.cards)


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
