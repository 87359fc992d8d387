"""Exact values against one up card, splits included."""

import functools
import math
from collections import Counter
from dataclasses import dataclass

import numpy as np

from bjenv._kernels import rulebook
from bjenv._kernels.hands import ACE, PAIR_ROWS, ROWS, TEN
from bjenv._kernels.jit import Array
from bjenv._kernels.state import CHIP, DOUBLE, HIT, PLAY_MOVES, SPLIT, STAND, SURRENDER
from bjenv._rules import Rules, compiled_rules
from bjenv._situation import tally
from bjenv.solver._kernels.dealer import dealer_tree
from bjenv.solver._kernels.player import WORK, all_hands, natural_card, value_hands

HAND_MOVES = 1 << STAND | 1 << HIT | 1 << DOUBLE
OPENINGS = tuple((low, high) for low in range(1, 11) for high in range(low, 11))


class TooFewCardsError(ValueError):
    """The unseen cards might run out before the round is finished."""

    def __init__(self, message: str = "too few unseen cards to be sure of finishing the round"):
        super().__init__(message)


@functools.lru_cache(maxsize=256)
def open_moves(rules: Rules, hands: int = 1, split_aces: bool = False) -> Array:
    """[hand]: the legal moves, as bits, where the seat has this many hands."""
    table, record = all_hands()[0], compiled_rules(rules)
    opening = [
        rulebook.opening_moves(record, row, row > PAIR_ROWS, hands, split_aces)
        for row in range(ROWS)
    ]
    later = [rulebook.later_moves(row) for row in range(ROWS)]
    on_two_cards, on_more = np.array([opening, later], np.uint8)[:, table["row"]]
    return np.array(np.where(table["size"] == 2, on_two_cards, on_more))


class Analysis:
    """`shoe` holds the unseen cards and the player's own, ace first.

    In a peek game, values count only the deals without a dealer's natural, and are not yet
    divided by the chance of such a deal.
    """

    def __init__(self, rules: Rules, shoe: Array, up: int) -> None:
        self.rules, self.shoe, self.up = rules, shoe, up
        self.hands, self.places = all_hands()
        self.values = np.zeros((len(self.hands), DOUBLE + 1))
        self._record = compiled_rules(rules)
        self._tree = dealer_tree(up, rules.hit_soft_17, rules.naturals)
        self._work = np.zeros(1, WORK)

    def solve(self, first: Array | list[int], valued: Array, followed: Array | None = None) -> None:
        """Fill `values` for these hands and all that they lead to."""
        valued = valued & HAND_MOVES
        followed = valued if followed is None else followed
        if not self._value(self.shoe, first, valued, followed, self.values)[0]:
            raise TooFewCardsError

    def natural_chance(self, hand: int) -> float:
        needed = natural_card(self._record, self.up)
        if not needed:
            return 0.0
        left = self.shoe - self.hands["cards"][hand]
        return float(left[needed - 1] / max(left.sum(), 1))

    def surrender(self, hand: int) -> float:
        natural = self.natural_chance(hand)
        return -(1 - natural) / 2 - natural * (not self.rules.peek)

    def natural(self) -> float:
        both = self.natural_chance(self.places[ACE, TEN])
        tie = rulebook.payoff(self._record, rulebook.NATURAL, rulebook.NATURAL) / CHIP
        return (1 - both) * self.rules.blackjack_pays + both * tie * (not self.rules.peek)

    def after_split(self, value: int) -> Array:
        """The two-card hands that a split of this value may deal."""
        left = self.shoe - 2 * (np.arange(1, 11) == value)
        return np.array(self.hands["after"][self.places[value,]][left > 0])

    def split(self, value: int, hands: int = 1) -> float:
        """The value of splitting. The hands of `after_split` must have been solved.

        Each split hand is played as if it were unsplit, so its value depends only on how many
        other cards of the pair's value are out. Joint hands are never listed.
        """
        spare = int(self.shoe[value - 1]) - 2
        cap = min(self.rules.max_hands - hands + 1, spare + 2)
        if value == ACE and not self.rules.resplit_aces:
            cap = 2
        moves = open_moves(self.rules, 2, value == ACE) & HAND_MOVES
        choice = np.where(_BITS[moves], self.values, -np.inf).argmax(axis=1)
        chosen = (1 << choice).astype(np.uint8)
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
            one_hand[out, True] = terms.sum()
            one_hand[out, False] = terms.sum() - terms[value - 1]
        return max(
            sum(weight * one_hand.get(term, 0.0) for term, weight in _split_terms(most).items())
            for most in range(2, cap + 1)
        )

    def _value(
        self, shoe: Array, first: Array | list[int], valued: Array, followed: Array, values: Array
    ) -> tuple[bool, Array]:
        played = np.zeros(len(self.hands), bool)
        played[first] = True
        enough = value_hands(
            *(self.hands, self._tree, self._record, shoe, self.up),
            *(valued, followed, played, self._work, values),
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


@dataclass(frozen=True)
class Deals:
    """Every first decision from one shoe: [up - 1, opening], in the order of `OPENINGS`."""

    chances: Array  # of the deal and, in a peek game, of no dealer's natural
    values: Array  # [..., move], given no natural in a peek game; NaN if the move is not legal
    round_value: float
    insurance_value: float  # what insuring adds to the round, if it is taken just when it pays


def solve_deals(rules: Rules, unseen: Array) -> Deals:
    if unseen.sum() < 4:
        raise TooFewCardsError
    chances = np.zeros((10, len(OPENINGS)))
    values = np.full((10, len(OPENINGS), PLAY_MOVES), np.nan)
    total = insurance = 0.0
    for up in np.flatnonzero(unseen).tolist():
        analysis = Analysis(rules, unseen - (np.arange(10) == up), up + 1)
        dealt = opening_chances(analysis.shoe) * unseen[up] / unseen.sum()
        values[up] = solve_openings(analysis)
        for index in np.flatnonzero(dealt).tolist():
            natural = analysis.natural_chance(analysis.places[OPENINGS[index]]) * rules.peek
            pushes = rules.ties == "push" and OPENINGS[index] == (ACE, TEN)
            total += dealt[index] * (np.nanmax(values[up, index]) - natural * (not pushes))
            if up + 1 == ACE and compiled_rules(rules).insurance:
                left = analysis.shoe - tally(OPENINGS[index])
                insurance += dealt[index] * max(insurance_gain(left), 0)
            chances[up, index] = dealt[index] * (1 - natural)
            values[up, index] /= 1 - natural if natural < 1 else 1
    return Deals(chances, values, float(total), float(insurance))


def insurance_gain(unseen: Array) -> float:
    return float(1.5 * unseen[TEN - 1] / unseen.sum() - 0.5)


def opening_chances(shoe: Array) -> Array:
    low, high = np.transpose(OPENINGS) - 1
    ways = np.where(low == high, shoe[low] * (shoe[low] - 1), 2 * shoe[low] * shoe[high])
    return np.array(ways / (shoe.sum() * (shoe.sum() - 1)))


def solve_openings(analysis: Analysis) -> Array:
    """[opening, move]: NaN if the move is not legal or the hand cannot be dealt."""
    moves = open_moves(analysis.rules)
    possible = np.flatnonzero(opening_chances(analysis.shoe)).tolist()
    hands = [analysis.places[OPENINGS[index]] for index in possible]
    analysis.solve(hands, moves)
    values = np.full((len(OPENINGS), PLAY_MOVES), np.nan)
    for index, hand in zip(possible, hands, strict=True):
        for move, value in move_values(analysis, hand, int(moves[hand]), hands=1).items():
            values[index, move] = value
    return values


def move_values(analysis: Analysis, hand: int, legal: int, hands: int) -> dict[int, float]:
    """The values of a solved hand's legal moves."""
    values = {m: float(analysis.values[hand, m]) for m in range(DOUBLE + 1) if legal >> m & 1}
    if analysis.rules.naturals and hands == 1 and hand == analysis.places[ACE, TEN]:
        values[STAND] = analysis.natural()
    if legal >> SPLIT & 1:
        values[SPLIT] = analysis.split(int(analysis.hands["row"][hand]) - PAIR_ROWS, hands)
    if legal >> SURRENDER & 1:
        values[SURRENDER] = analysis.surrender(hand)
    return values
