"""One-line explanations of why a move or a bet is right."""

import contextlib
import functools
import itertools
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from agents.strategy.model import CountingMethod, count_text
from agents.strategy.notation import UP_CARDS
from bjenv import Rules, solver
from bjenv.game import rule_queries
from bjenv.game.cards import hand_total, value_name
from bjenv.game.situation import Situation, full_shoe
from bjenv.solver.values import situation_values

_PLURALS = {1: "aces", 10: "tens"}
_BEGINNER_PHRASES = {
    "busts": "goes over 21",
    "risk busting": "go over",
    "bust you": "take you over 21",
    "a hit": "a card",
}


@dataclass(frozen=True)
class HandAnalysis:
    """The probabilities for a hand, when all further cards come from `situation.unseen`."""

    rules: Rules
    situation: Situation
    values: Mapping[str, float]  # the expected win per unit bet of each legal move

    @functools.cached_property
    def dealer(self) -> Mapping[str, float]:
        """The probability of each final total of the dealer, and of "bust"."""
        situation, peeked = self.situation, rule_queries.dealer_peeks(self.rules)
        return solver.dealer_totals(self.rules, situation.up, situation.unseen, peeked=peeked)

    @property
    def total(self) -> int:
        return hand_total(self.situation.hand)[0]

    @property
    def soft(self) -> bool:
        return hand_total(self.situation.hand)[1]

    @property
    def against_weak_card(self) -> bool:
        return 2 <= self.situation.up <= 6

    @property
    def bust(self) -> float:
        return self.next_card_makes(range(22, 32))

    @property
    def win_if_standing(self) -> float:
        return self.dealer["bust"] + sum(self.dealer[str(total)] for total in range(17, self.total))

    def next_card_makes(self, totals: range) -> float:
        hand, unseen = self.situation.hand, self.situation.unseen
        makes_total = [hand_total((*hand, value))[0] in totals for value in range(1, 11)]
        return float(unseen[makes_total].sum() / unseen.sum())


def explain_move(analysis: HandAnalysis, move: str, beginner: bool) -> str:
    """Explain a move that basic strategy makes. A beginner gets it without jargon."""
    explain = {
        "stand": _explain_stand,
        "hit": _explain_hit,
        "double": _explain_double,
        "split": _explain_split,
        "surrender": _explain_surrender,
    }[move]
    up = analysis.situation.up
    reason = explain(analysis, f"the dealer's {'ace' if up == 1 else value_name(up)}")
    if not beginner:
        return reason
    for jargon, phrase in _BEGINNER_PHRASES.items():
        reason = reason.replace(jargon, phrase)
    return re.sub(r"21 (\d+%) of the time", r"21 in \1 of rounds", reason)


def explain_composition(analysis: HandAnalysis, move: str, basic_move: str) -> str:
    """Name the cards whose surplus or shortage does most to make `move` beat `basic_move`."""
    effects = _composition_effects(analysis, move, basic_move)
    largest = max(effects.values(), default=0)
    if largest <= 0:
        return f"these very cards tip a close call from the usual {basic_move}"
    ranked = sorted(effects, key=effects.__getitem__, reverse=True)
    _, is_rich = ranked[0]
    values = [
        value
        for value, is_surplus in ranked
        if is_surplus == is_rich and effects[value, is_surplus] > largest / 2
    ]
    cards = " and ".join(_PLURALS.get(value, f"{value}s") for value in sorted(values[:2]))
    supply = "rich" if is_rich else "poor"
    return f"the shoe is {supply} in {cards}, which tips it from the usual {basic_move}"


def explain_insurance(unseen: NDArray[np.int64], move: str) -> str:
    tens = unseen[-1] / unseen.sum()
    if move == "decline" and 3 * tens <= 1:
        return f"it pays 2 to 1, but the dealer has blackjack only {tens:.0%} of the time"
    if move == "decline":
        return "it pays 2 to 1, and most shoes give the dealer blackjack too seldom"
    return f"{tens:.1%} of the unseen cards are tens, and it pays from a third"


def explain_bet(edge: float | None, bet: int, min_bet: int) -> str:
    """Explain a bet. `edge` is None if the agent does not estimate it."""
    if edge is None and bet == min_bet:
        return "a small, steady bet makes your chips last"
    if edge is None:
        return "that is its own choice"
    if edge <= 0:
        return "the house has the edge, so bet the least"
    if bet == min_bet:
        return f"your edge of {edge:.2%} is too small to raise the bet"
    return f"the cards left favour you by {edge:.2%}, and the bet grows with that edge"


def tags_text(tags: tuple[float, ...]) -> str:
    """Describe a count's tags, as in "+1 for 2 to 6, 0 for 7 to 9, -1 for 10 and A"."""
    parts = []
    for tag, values in itertools.groupby(UP_CARDS, lambda value: tags[value - 1]):
        first, *rest = map(value_name, values)
        cards = f"{first} {'to' if len(rest) > 1 else 'and'} {rest[-1]}" if rest else first
        parts.append(f"{count_text(tag)} for {cards}")
    return ", ".join(parts)


def true_count_text(counting: CountingMethod, decks: int, unseen: Sequence[int]) -> str | None:
    """Format the true count before the method rounds it, or return None if it uses none."""
    if not counting.uses_true_count:
        return None
    return floored_count_text(replace(counting, true_count="exact").estimate(decks, unseen))


def floored_count_text(count: float) -> str:
    """Format a count to one decimal, rounded down so that it never reaches an index early."""
    return count_text(math.floor(10 * count + 1e-6) / 10)


def _explain_stand(analysis: HandAnalysis, up_card: str) -> str:
    total, wins, dealer_bust = analysis.total, analysis.win_if_standing, analysis.dealer["bust"]
    if "split" in analysis.values and total >= 18:
        return f"{total} already wins {wins:.0%} of the time, so keep it"
    if analysis.soft:
        return f"{total} already wins {wins:.0%} of the time, and a card may spoil it"
    if total < 17 and analysis.against_weak_card:
        return f"{up_card} busts {dealer_bust:.0%} of the time, so don't risk busting first"
    return f"a hit would bust you {analysis.bust:.0%} of the time, so keep your {total}"


def _explain_hit(analysis: HandAnalysis, up_card: str) -> str:
    total, dealer_bust = analysis.total, analysis.dealer["bust"]
    if total >= 18 or (total == 17 and not analysis.soft):
        loses = 1 - analysis.win_if_standing - analysis.dealer.get(str(total), 0)
        return f"{up_card} beats {total} in {loses:.0%} of rounds, so try for more"
    if analysis.soft:
        return "your ace can count as 1, so no card can bust you"
    if 9 <= total <= 11 and "double" in analysis.values:
        return f"no card can bust you, but {up_card} is no card to double against"
    if total <= 11:
        return f"no card can bust you, and {total} is too low to keep"
    if analysis.against_weak_card:
        return (
            f"only {analysis.bust:.0%} of cards bust you, and {total} wins only if the dealer busts"
        )
    return f"{total} wins only if {up_card} busts, which is just {dealer_bust:.0%} of the time"


def _explain_double(analysis: HandAnalysis, up_card: str) -> str:
    if analysis.against_weak_card:
        return (
            f"{up_card} busts {analysis.dealer['bust']:.0%} of the time, so bet more while you can"
        )
    strong_total = analysis.next_card_makes(range(18, 22))
    return f"one card makes a total of 18 to 21 in {strong_total:.0%} of cases, so bet more"


def _explain_split(analysis: HandAnalysis, up_card: str) -> str:
    card, dealer_bust = analysis.situation.hand[0], analysis.dealer["bust"]
    if card == 1:
        return "together they make only 12, and apart each needs just a ten for 21"
    if card == 8:
        return "16 is the worst total, and 8 is a better start"
    if analysis.against_weak_card:
        return f"{up_card} busts {dealer_bust:.0%} of the time, so play two hands against it"
    return f"against {up_card}, {card} is a better start than {analysis.total}"


def _explain_surrender(analysis: HandAnalysis, up_card: str) -> str:
    play_value = max(value for move, value in analysis.values.items() if move != "surrender")
    surrender_value = analysis.values["surrender"]
    loss, cost = f"{-play_value:.0%}", f"{-surrender_value:.0%}"
    if play_value < surrender_value and loss != cost:
        return f"played out, it loses {loss} of the bet on average; giving up costs {cost}"
    return f"against {up_card} it loses about half the bet even if played well"


def _composition_effects(
    analysis: HandAnalysis, move: str, basic_move: str
) -> dict[tuple[int, bool], float]:
    """Return how much of the move's gain would vanish if a card value had its normal share.

    Each key is a card value, and whether the shoe has a surplus of it.
    """
    rules, unseen = analysis.rules, analysis.situation.unseen
    full = full_shoe(rules)
    gain = analysis.values[move] - analysis.values[basic_move]
    effects = {}
    for i, (left, in_full_shoe) in enumerate(zip(unseen.tolist(), full.tolist(), strict=True)):
        neutral = unseen.copy()
        neutral[i] = round(in_full_shoe * (unseen.sum() - left) / (full.sum() - in_full_shoe))
        if neutral[i] != left:
            with contextlib.suppress(solver.TooFewCardsError):
                values = situation_values(rules, replace(analysis.situation, unseen=neutral))
                effects[i + 1, left > neutral[i]] = gain - (values[move] - values[basic_move])
    return effects
