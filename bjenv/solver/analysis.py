"""Exact values of a player's moves against one up card.

The kernels value standing, hitting and doubling. This module adds splits, surrender and naturals.
A `hand` here is an index into `kernels.all_hands`, and `hands` is how many hands the seat has.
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
from bjenv.engine.rulebook import NATURAL, SURRENDERED
from bjenv.engine.state import CHIP, DOUBLE, HIT, PLAY_MOVES, SPLIT, STAND, SURRENDER
from bjenv.game import rule_queries
from bjenv.game.cards import Card
from bjenv.game.rules import Rules, rules_namespace, rules_record
from bjenv.solver.kernels import WORKSPACE, all_hands, dealer_tree, value_hands

_KERNEL_MOVES = 1 << STAND | 1 << HIT | 1 << DOUBLE  # the moves that the kernels value
# [moves as bits, move]: whether the move is among them.
_HAS_MOVE = (np.arange(1 << PLAY_MOVES)[:, None] >> np.arange(DOUBLE + 1) & 1).astype(bool)
_NO_NATURAL = BUST  # a dealer's total for payouts that depend only on whether it is a natural
_VALUES = np.arange(1, 11)


class TooFewCardsError(InputError):
    """The unseen cards might run out before the round is finished. It is a `ValueError`."""

    def __init__(self, message: str = "too few unseen cards to be sure of finishing the round"):
        super().__init__(message)


class Analysis:
    """The values of the player's hands against one up card, from one shoe.

    Call `solve`, and then `move_values`. Where the dealer peeks, a value sums only the deals
    without a dealer's natural. To condition on that, divide by `1 - peek_ends_probability(hand)`.
    `shoe` is the unseen cards plus the player's cards, ace first.
    """

    def __init__(self, rules: Rules, shoe: Array, up: int) -> None:
        self.rules, self.shoe, self.up = rules, shoe, up
        self.hands, self.hand_indexes = all_hands()  # the indexes are by sorted card values
        self.values = np.zeros((len(self.hands), DOUBLE + 1))  # [hand, move]
        self._record = rules_record(rules)
        self._tree = dealer_tree(rules, up)
        readable = rules_namespace(rules)
        self._natural_card = rulebook.natural_card(readable, up)
        self._refund_card = rulebook.refund_card(readable, up)
        self._work = np.zeros(1, WORKSPACE)
        self._split_moves: dict[bool, Array] = {}  # by whether aces were split

    def solve(
        self,
        starting_hands: Array | list[int],
        moves_to_value: Array,
        policy_moves: Array | None = None,
    ) -> None:
        """Fill `values` for the starting hands and all that they lead to.

        `moves_to_value` has each hand's moves as bits. The player takes the best of `policy_moves`,
        which default to all of those. It raises `TooFewCardsError` if the cards might run out.
        """
        self._split_moves.clear()
        moves_to_value = moves_to_value & _KERNEL_MOVES
        policy_moves = moves_to_value if policy_moves is None else policy_moves
        enough, reached = self._run_kernel(
            self.shoe, starting_hands, moves_to_value, policy_moves, self.values
        )
        if not enough:
            raise TooFewCardsError
        if self._refund_card:
            self.values[reached] += self._original_bet_loss(reached)[:, None]

    def peek_ends_probability(self, hand: int) -> float:
        """Return the probability that the dealer's peek ends the round before this hand plays."""
        return self._natural_probability(hand) if rule_queries.dealer_peeks(self.rules) else 0.0

    def move_values(self, hand: int, legal: int, hands: int = 1) -> dict[int, float]:
        values = {m: float(self.values[hand, m]) for m in range(DOUBLE + 1) if legal >> m & 1}
        if (
            hands == 1
            and hand == self.hand_indexes[ACE, TEN]
            and rule_queries.has_naturals(self.rules)
        ):
            values[STAND] = self._fixed_payout_value(hand, *payouts(self.rules).natural)
        if legal >> SPLIT & 1:
            values[SPLIT] = self._split_value(int(self.hands["row"][hand]) - PAIR_ROWS, hands)
            if self._refund_card:
                values[SPLIT] += float(self._original_bet_loss([hand])[0])
        if legal >> SURRENDER & 1:
            values[SURRENDER] = self._fixed_payout_value(hand, *payouts(self.rules).surrender)
        return values

    def after_split(self, value: int) -> Array:
        """Return the two-card hands that splitting a pair of this value can deal."""
        left = self.shoe - 2 * (value == _VALUES)
        return np.array(self.hands["after"][self.hand_indexes[value,]][left > 0])

    def _natural_probability(self, hand: int) -> float:
        """Return the probability that the dealer has a natural, given the player's hand."""
        if not self._natural_card:
            return 0.0
        left = self.shoe - self.hands["cards"][hand]
        return float(left[self._natural_card - 1] / max(left.sum(), 1))

    def _fixed_payout_value(
        self, hand: int, without_natural: float, against_natural: float
    ) -> float:
        """Return the value of a payout that depends only on whether the dealer has a natural."""
        natural = self._natural_probability(hand)
        natural_after_play = natural - self.peek_ends_probability(hand)
        return (1 - natural) * without_natural + natural_after_play * against_natural

    def _original_bet_loss(self, hands: Array | list[int]) -> Array:
        """Return each hand's expected loss to a natural that takes only the original bet.

        The kernels leave these deals out. The loss is the same for every move but surrender.
        """
        left = self.shoe - self.hands["cards"][hands]
        probabilities = left[:, self._refund_card - 1] / np.maximum(left.sum(axis=1), 1)
        return np.array(probabilities * rulebook.payoff(self._record, BUST, NATURAL) / CHIP)

    def _split_value(self, value: int, hands: int) -> float:
        """Return the value of splitting. The hands of `after_split` must have been solved.

        Each split hand is played as if it were unsplit, so its value depends only on how many
        other cards of the pair's value have been removed. `_split_terms` combines these values of
        single hands, so combinations of hands are never enumerated.
        """
        spare = int(self.shoe[value - 1]) - 2  # unseen cards of the pair's value
        unseen = int(self.shoe.sum()) - 2
        max_hands = 2
        while max_hands < spare + 2 and self._may_split(value, hands + max_hands - 1):
            max_hands += 1
        moves = self._moves_after_split(value == ACE)
        after = self.hands["after"][self.hand_indexes[value,]]  # [the second card's value - 1]
        scratch = np.zeros_like(self.values)
        terms: dict[tuple[int, bool], float] = {}
        for removed in range(min(2 * max_hands - 4, spare) + 1):
            shoe = self.shoe.copy()
            shoe[value - 1] -= 1 + removed
            left = shoe - (value == _VALUES)
            _, reached = self._run_kernel(shoe, after[left > 0], moves, moves, scratch)
            if removed == 0:
                self._check_enough_cards(reached, moves, max_hands)
            # The probabilities that the removed cards all have the pair's value, that they then
            # all pair with it, and that one more card of that value does too.
            same_value = math.perm(spare, removed) / math.perm(unseen, removed)
            all_match = match_probability(self.rules, value, hands + 1, removed)
            next_matches = match_probability(self.rules, value, hands + 1, removed + 1)
            by_card = same_value * left / max(left.sum(), 1) * self._work["best"][0, after]
            terms[removed, True] = all_match * by_card.sum()
            terms[removed, False] = all_match * by_card.sum() - next_matches * by_card[value - 1]
        return max(
            sum(weight * terms.get(term, 0.0) for term, weight in _split_terms(limit).items())
            for limit in range(2, max_hands + 1)
        )

    def _may_split(self, value: int, hands: int) -> bool:
        row = PAIR_ROWS + value
        moves = rule_queries.opening_moves(self.rules, row, self.up, hands, value == ACE)
        return bool(moves >> SPLIT & 1)

    def _moves_after_split(self, aces: bool) -> Array:
        """Return, for each hand, the legal move that would be best for it unsplit, as a bit."""
        if aces not in self._split_moves:
            legal = _HAS_MOVE[legal_moves_by_hand(self.rules, self.up, 2, aces) & _KERNEL_MOVES]
            best = np.where(legal, self.values, -np.inf).argmax(axis=1)
            self._split_moves[aces] = (1 << best).astype(np.uint8)
        return self._split_moves[aces]

    def _run_kernel(
        self,
        shoe: Array,
        starting_hands: Array | list[int],
        moves_to_value: Array,
        policy_moves: Array,
        values: Array,
    ) -> tuple[bool, Array]:
        """Fill `values`. Return whether the cards suffice, and a mask of the hands reached."""
        reached = np.zeros(len(self.hands), bool)
        reached[starting_hands] = True
        enough = value_hands(
            self.hands,
            self._tree,
            self._record,
            shoe,
            self.up,
            moves_to_value,
            policy_moves,
            reached,
            self._work,
            values,
        )
        return enough, reached

    def _check_enough_cards(self, reached: Array, moves: Array, hands: int) -> None:
        """Raise if a split to this many hands might use up the cards.

        The cards can run out only if the hands could hold both their number and their pips (the sum
        of their values). A hand holds at most 30 pips, and a dealer who must draw at most 16.
        """
        total_pips = self.shoe @ _VALUES + self.up
        if total_pips > 30 * hands + 16:
            return
        held = self.hands["cards"][reached]
        draws = moves[reached] != 1 << STAND
        max_pips = (held @ _VALUES + draws * _VALUES[self.shoe > 0].max()).max()
        max_cards = (held.sum(axis=1) + draws).max()
        dealer_cards = np.sum(np.repeat(_VALUES, self.shoe).cumsum() + self.up <= 16)
        if (
            total_pips <= max_pips * hands + 16
            and self.shoe.sum() <= max_cards * hands + dealer_cards
        ):
            raise TooFewCardsError


@dataclass(frozen=True)
class Payouts:
    """The payouts that do not depend on any further card, per unit bet."""

    # Each pair is the payout if the dealer has no natural, and if the dealer has one.
    natural: tuple[float, float]
    surrender: tuple[float, float]
    against_natural: tuple[float, ...]  # [the row of the player's two cards]


@functools.lru_cache(maxsize=256)
def payouts(rules: Rules) -> Payouts:
    record = rules_record(rules)

    def payout(player: int, dealer: int) -> float:
        return float(rulebook.payoff(record, player, dealer) / CHIP)

    return Payouts(
        natural=(payout(NATURAL, _NO_NATURAL), payout(NATURAL, NATURAL)),
        surrender=(payout(SURRENDERED, _NO_NATURAL), payout(SURRENDERED, NATURAL)),
        against_natural=tuple(
            payout(rulebook.opening_total(record, row), NATURAL) for row in range(ROWS)
        ),
    )


def insurance_gain(unseen: Array) -> float:
    """Return the expected win of the insurance bet, per unit of the main bet."""
    tens, cards = int(unseen[TEN - 1]), int(unseen.sum())
    won = tens * rulebook.insurance_payoff(NATURAL)
    won += (cards - tens) * rulebook.insurance_payoff(_NO_NATURAL)
    return won / cards / CHIP


@functools.lru_cache(maxsize=256)
def legal_moves_by_hand(rules: Rules, up: int, hands: int = 1, split_aces: bool = False) -> Array:
    """Return the legal moves of every hand, as bits, when the seat has this many hands."""
    table = all_hands()[0]
    opening = [rule_queries.opening_moves(rules, row, up, hands, split_aces) for row in range(ROWS)]
    later = [rulebook.later_moves(row) for row in range(ROWS)]
    on_two_cards, on_more = np.array([opening, later], np.uint8)[:, table["row"]]
    return np.array(np.where(table["size"] == 2, on_two_cards, on_more))


@functools.lru_cache(maxsize=4096)
def match_probability(rules: Rules, value: int, held: int, more: int) -> float:
    """Return the probability that `more` cards of this value all pair with the `held` ones.

    It is below 1 only for ten-values at a table that splits by rank. `unseen` does not say which
    ranks are left, so each of the shoe's other ten-values is taken to be equally likely.
    """
    if value != TEN or rule_queries.is_pair(rules, Card("K"), Card("Q")):
        return 1.0
    same_rank = max(4 * rules.decks - held, 0)
    tens = 16 * rules.decks - held
    return math.perm(same_rank, more) / math.perm(tens, more)


@functools.cache
def _split_terms(max_hands: int) -> dict[tuple[int, bool], int]:
    """Return the weights that express a split's value as a sum of single hands' values.

    The term (k, any_second) is the probability that k given cards all match the pair, times the
    value of one hand once they are removed. That hand's second card is any card if `any_second`,
    and otherwise one that does not match. A card that does not match is any card minus one that
    matches, so the signs alternate (inclusion-exclusion).
    """
    terms: Counter[tuple[int, bool]] = Counter()

    def add(matches: int, misses: int, any_second: bool, weight: int) -> None:
        for more in range(misses + 1):
            terms[matches + more, any_second] += weight * (-1) ** more * math.comb(misses, more)

    def deal(matches: int, misses: int) -> None:
        # So far, `matches` second cards have been resplit, and `misses` have not matched.
        hands = 2 + matches
        if hands < max_hands and misses < hands:
            deal(matches + 1, misses)
            deal(matches, misses + 1)
            return
        add(matches, misses - 1, False, misses)
        if hands > misses:
            add(matches, misses, True, hands - misses)

    deal(0, 0)
    return dict(terms)
