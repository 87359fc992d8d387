"""Exact values against one up card, splits included.

What the rulebook pays where a natural or a surrender settles the hand, per unit bet.
"""

import functools
import math
from collections import Counter
from dataclasses import dataclass

import numpy as np

from bjenv.checks import InputError
from bjenv.engine import rulebook
from bjenv.engine.hands import ACE, BUST, PAIR_ROWS, ROWS, TEN
from bjenv.engine.jit import Array
from bjenv.engine.rulebook import NATURAL
from bjenv.engine.state import CHIP, DOUBLE, HIT, PLAY_MOVES, SPLIT, STAND, SURRENDER
from bjenv.game import rule_queries
from bjenv.game.cards import Card
from bjenv.game.rules import Rules, rules_record
from bjenv.solver.kernels import WORKSPACE, all_hands, dealer_tree, value_hands

HAND_MOVES = 1 << STAND | 1 << HIT | 1 << DOUBLE


class TooFewCardsError(InputError):
    """The unseen cards might run out before the round is finished."""

    def __init__(self, message: str = "too few unseen cards to be sure of finishing the round"):
        super().__init__(message)


@functools.lru_cache(maxsize=256)
def legal_moves_by_hand(rules: Rules, up: int, hands: int = 1, split_aces: bool = False) -> Array:
    """[hand]: the legal moves, as bits, where the seat has this many hands."""
    table = all_hands()[0]
    opening = [rule_queries.opening_moves(rules, row, up, hands, split_aces) for row in range(ROWS)]
    later = [rulebook.later_moves(row) for row in range(ROWS)]
    on_two_cards, on_more = np.array([opening, later], np.uint8)[:, table["row"]]
    return np.array(np.where(table["size"] == 2, on_two_cards, on_more))


class Analysis:
    """`shoe` holds the unseen cards and the player's own, ace first.

    Where the dealer peeks, values count only the deals without a dealer's natural, and are not yet
    divided by the chance of such a deal.
    """

    def __init__(self, rules: Rules, shoe: Array, up: int) -> None:
        self.rules, self.shoe, self.up = rules, shoe, up
        self.hands, self.places = all_hands()
        self.values = np.zeros((len(self.hands), DOUBLE + 1))
        self._record = rules_record(rules)
        self._tree = dealer_tree(rules, up)
        self._natural_card = rulebook.natural_card(self._record, up)
        self._returning_card = rulebook.refund_card(self._record, up)
        self._work = np.zeros(1, WORKSPACE)
        self._split_moves: dict[bool, Array] = {}  # by whether aces were split

    def solve(self, first: Array | list[int], valued: Array, followed: Array | None = None) -> None:
        """Fill `values` for these hands and all that they lead to."""
        self._split_moves.clear()
        valued = valued & HAND_MOVES
        followed = valued if followed is None else followed
        enough, played = self._value(self.shoe, first, valued, followed, self.values)
        if not enough:
            raise TooFewCardsError
        if self._returning_card:
            self.values[played] += self._first_bet_lost(played)[:, None]

    def natural_chance(self, hand: int) -> float:
        """That the dealer has a natural, given the player's hand."""
        if not self._natural_card:
            return 0.0
        left = self.shoe - self.hands["cards"][hand]
        return float(left[self._natural_card - 1] / max(left.sum(), 1))

    def unplayed_chance(self, hand: int) -> float:
        """That the dealer's peek ends the round before this hand is played."""
        return self.natural_chance(hand) if rule_queries.dealer_peeks(self.rules) else 0.0

    def move_values(self, hand: int, legal: int, hands: int = 1) -> dict[int, float]:
        """The values of a solved hand's legal moves."""
        values = {m: float(self.values[hand, m]) for m in range(DOUBLE + 1) if legal >> m & 1}
        if hands == 1 and hand == self.places[ACE, TEN] and rule_queries.has_naturals(self.rules):
            values[STAND] = self._settled(hand, *payouts(self.rules).natural)
        if legal >> SPLIT & 1:
            values[SPLIT] = self._split(int(self.hands["row"][hand]) - PAIR_ROWS, hands)
            if self._returning_card:
                values[SPLIT] += float(self._first_bet_lost([hand])[0])
        if legal >> SURRENDER & 1:
            values[SURRENDER] = self._settled(hand, *payouts(self.rules).surrender)
        return values

    def after_split(self, value: int) -> Array:
        """The two-card hands that a split of this value may deal."""
        left = self.shoe - 2 * (np.arange(1, 11) == value)
        return np.array(self.hands["after"][self.places[value,]][left > 0])

    def _settled(self, hand: int, usual: float, against_natural: float) -> float:
        natural = self.natural_chance(hand)
        return (1 - natural) * usual + (natural - self.unplayed_chance(hand)) * against_natural

    def _first_bet_lost(self, hands: Array | list[int]) -> Array:
        """To a natural that gives added stakes back. It is the same for each move but surrender."""
        left = self.shoe - self.hands["cards"][hands]
        chances = left[:, self._returning_card - 1] / np.maximum(left.sum(axis=1), 1)
        return np.array(chances * rulebook.payoff(self._record, BUST, rulebook.NATURAL) / CHIP)

    def _split(self, value: int, hands: int) -> float:
        """The value of splitting. The hands of `after_split` must have been solved.

        Each split hand is played as if it were unsplit, so its value depends only on how many
        other cards of the pair's value are out. Joint hands are never listed.
        """
        spare, cap = int(self.shoe[value - 1]) - 2, 2
        while cap < spare + 2 and self._may_split(value, hands + cap - 1):
            cap += 1
        chosen = self._moves_after_split(value == ACE)
        after = self.hands["after"][self.places[value,]]
        scratch, cards = np.zeros_like(self.values), int(self.shoe.sum()) - 2
        one_hand: dict[tuple[int, bool], float] = {}
        for out in range(min(2 * cap - 4, spare) + 1):
            shoe = self.shoe.copy()
            shoe[value - 1] -= 1 + out
            left = shoe - (np.arange(1, 11) == value)
            played = self._value(shoe, after[left > 0], chosen, chosen, scratch)[1]
            if out == 0:
                self._check_cards_last(played, chosen, cap)
            all_pair_cards = math.perm(spare, out) / math.perm(cards, out)
            terms = all_pair_cards * left / max(left.sum(), 1) * self._work["best"][0, after]
            alike, next_alike = (
                match_chance(self.rules, value, hands + 1, out + n) for n in (0, 1)
            )
            one_hand[out, True] = alike * terms.sum()
            one_hand[out, False] = alike * terms.sum() - next_alike * terms[value - 1]
        return max(
            sum(weight * one_hand.get(term, 0.0) for term, weight in _split_terms(most).items())
            for most in range(2, cap + 1)
        )

    def _may_split(self, value: int, hands: int) -> bool:
        moves = rule_queries.opening_moves(
            self.rules, PAIR_ROWS + value, self.up, hands, value == ACE
        )
        return bool(moves >> SPLIT & 1)

    def _moves_after_split(self, aces: bool) -> Array:
        """[hand]: the move, as a bit, that would be best for its cards unsplit."""
        if aces not in self._split_moves:
            legal = _BITS[legal_moves_by_hand(self.rules, self.up, 2, aces) & HAND_MOVES]
            best = np.where(legal, self.values, -np.inf).argmax(axis=1)
            self._split_moves[aces] = (1 << best).astype(np.uint8)
        return self._split_moves[aces]

    def _value(
        self, shoe: Array, first: Array | list[int], valued: Array, followed: Array, values: Array
    ) -> tuple[bool, Array]:
        played = np.zeros(len(self.hands), bool)
        played[first] = True
        enough = value_hands(
            self.hands,
            self._tree,
            self._record,
            shoe,
            self.up,
            valued,
            followed,
            played,
            self._work,
            values,
        )
        return enough, played

    def _check_cards_last(self, played: Array, chosen: Array, hands: int) -> None:
        """The cards can run out only if both their pips and their number can be used up."""
        pips = np.arange(1, 11)
        if self.shoe @ pips + self.up > 30 * hands + 16:
            return
        held, draws = self.hands["cards"][played], chosen[played] != 1 << STAND
        most_pips = (held @ pips + draws * pips[self.shoe > 0].max()).max()
        most_cards = (held.sum(axis=1) + draws).max()
        dealer_cards = np.sum(np.repeat(pips, self.shoe).cumsum() + self.up <= 16)
        if (
            self.shoe @ pips + self.up <= most_pips * hands + 16
            and self.shoe.sum() <= most_cards * hands + dealer_cards
        ):
            raise TooFewCardsError


_BITS = (np.arange(1 << PLAY_MOVES)[:, None] >> np.arange(DOUBLE + 1) & 1).astype(bool)


@functools.lru_cache(maxsize=4096)
def match_chance(rules: Rules, value: int, held: int, more: int) -> float:
    """That `more` cards of this value would all pair with the `held` ones, which are alike.

    Ten counts do not say which ten-values are left, so each is as likely as any other.
    """
    if value != TEN or rule_queries.is_pair(rules, Card("K"), Card("Q")):
        return 1.0
    alike, tens = max(4 * rules.decks - held, 0), 16 * rules.decks - held
    return math.perm(alike, more) / math.perm(tens, more)


@functools.cache
def _split_terms(cap: int) -> dict[tuple[int, bool], int]:
    """A split's value as a weighted sum of one hand's values.

    A term (k, free) is the chance that k given cards all match the pair, times the value of a
    hand once they are out. Its second card is any card if `free`, and else one that does not
    match. "This other card does not match" is "any card" less "it matches", hence the signs.
    """
    terms: Counter[tuple[int, bool]] = Counter()

    def add(matches: int, others: int, free: bool, times: int) -> None:
        for more in range(others + 1):
            terms[matches + more, free] += times * (-1) ** more * math.comb(others, more)

    def deal(matches: int, others: int) -> None:
        hands = 2 + matches
        if hands < cap and others < hands:
            deal(matches + 1, others)
            deal(matches, others + 1)
            return
        add(matches, others - 1, False, others)
        if hands > others:
            add(matches, others, True, hands - others)

    deal(0, 0)
    return dict(terms)


_NO_NATURAL = BUST  # any other hand of the dealer's would pay the same


@dataclass(frozen=True)
class Payouts:
    """Each pair is what is won if the dealer has no natural, and if the dealer has one."""

    natural: tuple[float, float]
    surrender: tuple[float, float]
    dealers_natural: tuple[float, ...]  # [row of the player's two cards]


@functools.lru_cache(maxsize=256)
def payouts(rules: Rules) -> Payouts:
    record = rules_record(rules)

    def won(player: int, dealer: int) -> float:
        return float(rulebook.payoff(record, player, dealer) / CHIP)

    return Payouts(
        natural=(won(NATURAL, _NO_NATURAL), won(NATURAL, NATURAL)),
        surrender=(
            rulebook.surrender_payoff(record, _NO_NATURAL) / CHIP,
            rulebook.surrender_payoff(record, NATURAL) / CHIP,
        ),
        dealers_natural=tuple(won(rulebook.opening_total(record, r), NATURAL) for r in range(ROWS)),
    )


def insurance_gain(unseen: Array) -> float:
    tens, cards = int(unseen[TEN - 1]), int(unseen.sum())
    won = tens * rulebook.insurance_payoff(NATURAL)
    won += (cards - tens) * rulebook.insurance_payoff(_NO_NATURAL)
    return won / cards / CHIP
