"""Advice with its reasons, and the judgement of a move."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

import agents
from agents import Agent
from agents.evaluation.charts import row_name
from bjapp.coach.settings import Coaching
from bjenv import CountingSystem, Rules, TableView, solver
from bjenv.game import rulings
from bjenv.game.cards import value_name
from bjenv.game.counting import HI_LO
from bjenv.game.situation import Situation, full_shoe, situation, tally, typical_hand, typical_shoe
from bjenv.solver.short_shoe import solve_hand
from bjenv.solver.values import situation_values

_TOO_SMALL = 0.001  # bets; no level calls such a loss a mistake
_EXCUSED = 0.02  # bets; up to this, following the suggestion is no mistake
_GROUPS = {"tens": [9], "aces": [0], "small cards": [1, 2, 3, 4, 5], "sevens to nines": [6, 7, 8]}


@dataclass(frozen=True)
class Hint:
    """All that the coach knows about one decision, from the cards that the player has seen."""

    cell: str  # such as "hard 16 v 10"
    cards: str
    bet: int
    true_count: float
    suggestion: str
    values: Mapping[str, float]  # exact, per unit bet
    right: Mapping[str, str]  # the move at each level
    bust: float | None  # on the next card
    dealer_bust: float | None
    cause: str  # of a suggestion that departs from basic strategy

    @property
    def best(self) -> str:
        return self.right["perfect"]

    @property
    def solver_disagrees(self) -> bool:
        return self.values[self.best] - self.values[self.suggestion] > 1e-9

    def reason(self, hide_count: bool = False) -> str | None:
        """One sentence, if the suggestion departs from basic strategy."""
        if self.suggestion == self.right["basic"]:
            return None
        if self.values[self.suggestion] < self.values[self.right["basic"]]:
            why = "the agent departs from the chart, though the exact values do not"
        elif hide_count:
            why = "the cards already seen change the odds"
        else:
            why = f"the true count is {self.true_count:+z.1f}, and {self.cause}"
        return f"{self.suggestion}: {why}"


@dataclass(frozen=True)
class Verdict:
    hint: Hint
    move: str
    level: str
    mistake: bool

    @property
    def right_move(self) -> str:
        return self.hint.right[self.level]

    @property
    def cost(self) -> float:
        """Chips lost against the level's move, on average."""
        values = self.hint.values
        return (
            (values[self.right_move] - values[self.move]) * self.hint.bet if self.mistake else 0.0
        )

    @property
    def regret(self) -> float:
        """Chips lost against perfect play, on average."""
        return (self.hint.values[self.hint.best] - self.hint.values[self.move]) * self.hint.bet

    def __str__(self) -> str:
        return (
            f"{self.hint.cell}: {self.right_move}, not {self.move}; "
            f"that cost {self.cost:,.2f} chips"
        )


def judge(hint: Hint, move: str, coaching: Coaching) -> Verdict:
    """A move is right if it is the level's, or as good, or a sound suggestion that was shown."""
    loss = hint.values[hint.right[coaching.level]] - hint.values[move]
    suggested = move == hint.suggestion and coaching.hints == "before"
    return Verdict(hint, move, coaching.level, loss > (_EXCUSED if suggested else _TOO_SMALL))


class Coach:
    def __init__(self, rules: Rules, count: CountingSystem, agent: Agent | None = None) -> None:
        """Without an `agent`, the advisor advises."""
        self.rules, self.count = rules, count
        self.basic, self.counter, self.exact, self.advisor = (
            agents.load(name, rules) for name in ("basic", "hilo", "exact", "advisor")
        )
        self._edge_judge = agents.load(self.advisor, bets=[1])  # one bet needs no ramp
        self.agent = agent or self.advisor

    def prepare_indexes(self) -> None:
        """Work out all of the counter's now, where a later wait would hold other players up."""
        agents.chart(self.counter)

    def edge(self, view: TableView) -> float:
        """What the next round is worth to a perfect player, per unit bet: a quick estimate."""
        return self._edge_judge.advise_bet(view.shoe.unseen).edge or 0.0

    def hint(self, view: TableView, agent: Agent | None = None) -> Hint:
        assert view.turn is not None
        assert view.hand is not None
        player, up, unseen = view.players[view.turn], view.dealer.cards[0].value, view.shoe.unseen
        known: dict[str, Any] = {
            "cards": " ".join(map(str, view.hand.cards)),
            "bet": player.bet,
            "true_count": view.shoe.true_count,
            "suggestion": suggested_move(agent or self.agent, view),
        }
        if view.phase == "insurance":
            values = dict(self.exact.advise_insurance(unseen).values)
            counted = self.counter if self.count == HI_LO else self.exact
            right = {"basic": "decline", "count": counted.advise_insurance(unseen).action}
            known |= {"cell": "insurance", "bust": None, "dealer_bust": None}
            known["cause"] = "over a third of the unseen cards are tens"
        else:
            at = situation(self.rules, **_question(view))
            values, pool = solve_hand(self.rules, at, _on_table(view))
            right = {"basic": suggested_move(self.basic, view), "count": self._by_count(at, view)}
            moves = known["suggestion"], right["basic"]
            departs = moves[0] != moves[1]
            known["cause"] = (
                self._cause(replace(at, unseen=pool), values, *moves) if departs else ""
            )
            busts = np.arange(1, 11) + sum(at.hand) > 21
            dealer = solver.dealer_totals(
                self.rules, up, pool, peeked=rulings.dealer_peeks(self.rules)
            )
            known |= {
                "cell": cell_name(at.row, up),
                "bust": float(pool[busts].sum() / pool.sum()),
                "dealer_bust": dealer["bust"],
            }
        right["perfect"] = max(values, key=values.__getitem__)
        return Hint(values=values, right=right, **known)

    def _by_count(self, at: Situation, view: TableView) -> str:
        """Hi-Lo has its published indexes. For another count, solve its typical shoe."""
        if self.count == HI_LO:
            return suggested_move(self.counter, view)
        typical = np.rint(typical_shoe(self.rules, self.count, view.shoe.true_count))
        hand, unseen = typical_hand(at.row), typical.astype(np.int64)
        values, _ = solve_hand(self.rules, replace(at, hand=hand, unseen=unseen))
        return max(values, key=values.__getitem__)

    def _cause(self, at: Situation, values: Mapping[str, float], move: str, usual: str) -> str:
        """The surplus or lack of cards that does most to make `move` better than `usual`."""
        full, pulls = full_shoe(self.rules), {"the cards seen tip a close call": 0.0}
        for name, group in _GROUPS.items():
            ordinary = at.unseen.copy()
            others = (ordinary.sum() - ordinary[group].sum()) / (full.sum() - full[group].sum())
            ordinary[group] = np.rint(full[group] * others)
            if surplus := at.unseen[group].sum() - ordinary[group].sum():
                with contextlib.suppress(solver.TooFewCardsError):
                    then = situation_values(self.rules, replace(at, unseen=ordinary))
                    cause = f"the shoe is {'rich' if surplus > 0 else 'poor'} in {name}"
                    pulls[cause] = values[move] - values[usual] - (then[move] - then[usual])
        return max(pulls, key=pulls.__getitem__)


def suggested_move(agent: Agent, view: TableView) -> str:
    if view.phase == "insurance":
        return agent.advise_insurance(view.shoe.unseen).action
    return agent.advise(**_question(view)).action


def cell_name(row: int, up: int) -> str:
    return f"{row_name(row)} v {value_name(up)}"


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
