"""Why a move or a bet is right, in one line that a player can carry away."""

import contextlib
import itertools
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from agents.evaluation.charts import UP_CARDS
from agents.strategy.model import CountingMethod, Deviation, count_text
from bjenv import Rules, solver
from bjenv.game import rule_queries
from bjenv.game.actions import MOVES
from bjenv.game.cards import hand_total, value_name
from bjenv.game.situation import Situation, full_shoe
from bjenv.solver.values import situation_values

_WEAK_UP_CARDS = range(2, 7)
_PLURALS = {1: "aces", 10: "tens"}


@dataclass(frozen=True)
class HandOdds:
    """Of a hand, if its next card and the dealer's come from `at.unseen`."""

    at: Situation
    values: Mapping[str, float]
    dealer: Mapping[str, float]

    @classmethod
    def of(cls, rules: Rules, at: Situation, values: Mapping[str, float]) -> "HandOdds":
        peeked = rule_queries.dealer_peeks(rules)
        return cls(at, values, solver.dealer_totals(rules, at.up, at.unseen, peeked=peeked))

    @property
    def total(self) -> int:
        return hand_total(self.at.hand)[0]

    @property
    def soft(self) -> bool:
        return hand_total(self.at.hand)[1]

    @property
    def bust(self) -> float:
        return self.next_card_makes(range(22, 32))

    @property
    def wins_standing(self) -> float:
        return self.dealer["bust"] + sum(self.dealer[str(each)] for each in range(17, self.total))

    @property
    def dealer_does_better(self) -> float:
        return 1 - self.wins_standing - self.dealer.get(str(self.total), 0)

    def next_card_makes(self, totals: range) -> float:
        makes = [hand_total((*self.at.hand, value))[0] in totals for value in range(1, 11)]
        return float(self.at.unseen[makes].sum() / self.at.unseen.sum())


def explain_move(odds: HandOdds, move: str, plain: bool) -> str:
    """For a move that basic strategy would make. `plain` words are a beginner's."""
    reason = _BY_MOVE[move](odds, f"the dealer's {_card(odds.at.up)}")
    if plain:
        for word, meaning in _PLAIN_WORDS.items():
            reason = reason.replace(word, meaning)
        return re.sub(r"21 (\d+%) of the time", r"21 in \1 of rounds", reason)
    return reason


def _stand(odds: HandOdds, dealer: str) -> str:
    total, busts = odds.total, odds.dealer["bust"]
    if "split" in odds.values and total >= 18:
        return f"{total} already wins {odds.wins_standing:.0%} of the time, so keep it"
    if odds.soft:
        return f"{total} already wins {odds.wins_standing:.0%} of the time, and a card may spoil it"
    if total < 17 and odds.at.up in _WEAK_UP_CARDS:
        return f"{dealer} busts {busts:.0%} of the time, so don't risk busting first"
    return f"a hit would bust you {odds.bust:.0%} of the time, so keep your {total}"


def _hit(odds: HandOdds, dealer: str) -> str:
    total, busts = odds.total, odds.dealer["bust"]
    if total >= 18 or (total == 17 and not odds.soft):
        return f"{dealer} beats {total} in {odds.dealer_does_better:.0%} of rounds, so try for more"
    if odds.soft:
        return "your ace can count as 1, so no card can bust you"
    if 9 <= total <= 11 and "double" in odds.values:
        return f"no card can bust you, but {dealer} is no card to double against"
    if total <= 11:
        return f"no card can bust you, and {total} is too low to keep"
    if odds.at.up in _WEAK_UP_CARDS:
        return f"only {odds.bust:.0%} of cards bust you, and {total} wins only if the dealer busts"
    return f"{total} wins only if {dealer} busts, which is just {busts:.0%} of the time"


def _double(odds: HandOdds, dealer: str) -> str:
    if odds.at.up in _WEAK_UP_CARDS:
        return f"{dealer} busts {odds.dealer['bust']:.0%} of the time, so bet more while you can"
    strong = odds.next_card_makes(range(18, 22))
    return f"one card makes a total of 18 to 21 in {strong:.0%} of cases, so bet more"


def _split(odds: HandOdds, dealer: str) -> str:
    card = odds.at.hand[0]
    if card == 1:
        return "together they make only 12, and apart each needs just a ten for 21"
    if card == 8:
        return "16 is the worst total, and 8 is a better start"
    if odds.at.up in _WEAK_UP_CARDS:
        return f"{dealer} busts {odds.dealer['bust']:.0%} of the time, so play two hands against it"
    return f"against {dealer}, {card} is a better start than {odds.total}"


def _surrender(odds: HandOdds, dealer: str) -> str:
    played = max(value for move, value in odds.values.items() if move != "surrender")
    ours, theirs = (f"{-value:.0%}" for value in (odds.values["surrender"], played))
    if played < odds.values["surrender"] and ours != theirs:
        return f"played out, it loses {theirs} of the bet on average; giving up costs {ours}"
    return f"against {dealer} it loses about half the bet even if played well"


_BY_MOVE = {
    "stand": _stand,
    "hit": _hit,
    "double": _double,
    "split": _split,
    "surrender": _surrender,
}
_PLAIN_WORDS = {
    "busts": "goes over 21",
    "risk busting": "go over",
    "bust you": "take you over 21",
    "a hit": "a card",
}


def explain_composition(rules: Rules, odds: HandOdds, move: str, usual: str) -> str:
    """The cards whose surplus or lack does most to make `move` better than `usual`."""
    at, full, pulls = odds.at, full_shoe(rules), {}
    lead = odds.values[move] - odds.values[usual]
    for place, (left, whole) in enumerate(zip(at.unseen.tolist(), full.tolist(), strict=True)):
        ordinary = at.unseen.copy()
        ordinary[place] = round(whole * (at.unseen.sum() - left) / (full.sum() - whole))
        if ordinary[place] != left:
            with contextlib.suppress(solver.TooFewCardsError):
                then = situation_values(rules, replace(at, unseen=ordinary))
                pulls[place + 1, left > ordinary[place]] = lead - (then[move] - then[usual])
    if not pulls or (strongest := max(pulls.values())) <= 0:
        return f"these very cards tip a close call from the usual {usual}"
    ranked = sorted(pulls, key=pulls.__getitem__, reverse=True)
    rich = ranked[0][1]
    values = sorted(
        [v for v, more in ranked if more == rich and pulls[v, more] > strongest / 2][:2]
    )
    cards = " and ".join(_PLURALS.get(value, f"{value}s") for value in values)
    return (
        f"the shoe is {'rich' if rich else 'poor'} in {cards}, which tips it from the usual {usual}"
    )


def explain_index(counting: CountingMethod, count: float | None, play: Deviation) -> str:
    """The `count` is None while it is hidden."""
    index = f"the index is to {MOVES[play.move]} {play.condition}"
    return (
        index
        if count is None
        else f"{index}, and the {counting.name} is {floored_count_text(count)}"
    )


def explain_insurance(unseen: NDArray[np.int64], move: str, exactly: bool) -> str:
    tens = unseen[-1] / unseen.sum()
    if move == "decline" and 3 * tens <= 1:
        return f"it pays 2 to 1, but the dealer has blackjack only {tens:.0%} of the time"
    if move == "decline":
        return "it pays 2 to 1, and most shoes give the dealer blackjack too seldom"
    if not exactly:
        return "over a third of the unseen cards are tens"
    return f"{tens:.1%} of the unseen cards are tens, and it pays from a third"


def explain_bet(edge: float | None, bet: int, least: int) -> str:
    if edge is None:
        return (
            "a small, steady bet makes your chips last"
            if bet == least
            else "that is its own choice"
        )
    if edge <= 0:
        return "the house has the edge, so bet the least"
    if bet == least:
        return f"your edge of {edge:.2%} is too small to raise the bet"
    return f"the cards left favour you by {edge:.2%}, and the bet grows with that edge"


def tags_text(tags: tuple[float, ...]) -> str:
    """Such as "+1 for 2 to 6, 0 for 7 to 9, -1 for 10 and A"."""
    parts = []
    for tag, run in itertools.groupby(UP_CARDS, lambda value: tags[value - 1]):
        first, *rest = map(value_name, run)
        cards = f"{first} {'to' if len(rest) > 1 else 'and'} {rest[-1]}" if rest else first
        parts.append(f"{count_text(tag)} for {cards}")
    return ", ".join(parts)


def floored_count_text(count: float) -> str:
    """Rounded down, so that it never shows an index that it has not reached."""
    return count_text(math.floor(10 * count + 1e-6) / 10)


def _card(value: int) -> str:
    return "ace" if value == 1 else value_name(value)
