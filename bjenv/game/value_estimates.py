"""Making the guesses by which luck is measured (see engine/luck.py).

A guess lists, for each card, what the situation after it is worth. That is a payout, or else the
*worth* of the guess for the card after. So one pass makes all guesses from the worths of all. A
learner has the worths from its rounds; `expected_guesses` works them out from the odds.
"""

import functools
from dataclasses import dataclass

import numpy as np

from bjenv.engine import rulebook
from bjenv.engine.hands import ACE, AFTER_CARD, BUST, OPENING, ROWS, TEN, TOTAL
from bjenv.engine.jit import Array, Record
from bjenv.engine.luck import ESTIMATE, ESTIMATE_TABLE, LOWEST_TOTAL, LUCK_UNIT, SURRENDERED
from bjenv.engine.shoe import PER_DECK
from bjenv.engine.state import CHIP, DOUBLE, HIT, PLAY_MOVES, SPLIT, STAND, SURRENDER
from bjenv.game import rule_queries
from bjenv.game.rules import Rules, rules_namespace

ESTIMATE_COUNT = ESTIMATE_TABLE.itemsize // ESTIMATE.itemsize
_WORTHS = np.dtype(
    [(name, "f8", ESTIMATE_TABLE[name].shape) for name in ESTIMATE_TABLE.names or ()]
)
_SINGLE, _PAIRS = AFTER_CARD[0, :11], OPENING[:11, :11]  # the rows of one card, and of two
_NEXT = AFTER_CARD[:, :11]
_TOTALS = range(LOWEST_TOTAL, SURRENDERED + 1)
_PASSES = 16  # each carries the payouts back by one card; longer rounds hardly matter
_MOST_WORTH = 8  # bets


def as_record(estimates: Array) -> Record:
    """A list of all guesses, as kernels take it. They count their use of each in it."""
    return estimates.view(ESTIMATE_TABLE).view(np.recarray)[0]


def infinite_deck_estimates(rules: Rules, scores: Array | None = None) -> Array:
    """The guesses for a shoe that never changes. `scores` are as for `make_guesses`."""
    odds = np.tile(PER_DECK.astype(float), (ESTIMATE_COUNT, 1))
    second_cards = np.arange(ESTIMATE_COUNT, dtype=float).view(_WORTHS)[0]["dealer"][0].astype(int)
    for up, peeked in enumerate(_payouts(rules).peeked_cards):
        odds[second_cards[:, _SINGLE[up]], peeked] = 0
    odds /= odds.sum(axis=1, keepdims=True)
    estimates = np.zeros(ESTIMATE_COUNT, ESTIMATE)
    for _ in range(_PASSES):
        estimates = estimates_from_values(
            rules, scores, (estimates["after"] * odds).sum(axis=1) / LUCK_UNIT
        )
    return estimates


def estimates_from_values(rules: Rules, scores: Array | None, worths: Array) -> Array:
    """A list of all guesses, from the worth in bets of each in that list.

    The player is taken to make the legal move with the highest of `scores[row, up, move]`, or
    with no scores, the one that is worth most.
    """
    worth, known = worths.view(_WORTHS)[0], _payouts(rules)
    # Each [total, the dealer's row]: a finished hand, once the dealer has two cards and has more.
    against_two = np.where(known.draws, worth["dealer"][1], known.against_two)
    against_more = np.where(known.draws, worth["dealer"][1], known.against_more)
    finished = worth["dealer"][0][:, _SINGLE]  # [total, up]
    moves = np.zeros((ROWS, 11, PLAY_MOVES))  # [row, up, move]
    moves[..., STAND] = finished[_place(TOTAL)]
    moves[..., HIT], moves[..., DOUBLE] = worth["player"][: SPLIT - HIT]
    moves[_PAIRS.diagonal(), :, SPLIT] = 2 * worth["player"][SPLIT - HIT, _SINGLE]
    moves[..., SURRENDER] = finished[_place(SURRENDERED)]

    def played(legal: Array) -> Array:
        """[row, up], given the legal moves there as bits."""
        allowed = legal[..., None] >> np.arange(PLAY_MOVES) & 1
        chosen = np.where(allowed, moves if scores is None else scores, -np.inf).argmax(axis=-1)
        return np.array(np.take_along_axis(moves, chosen[..., None], axis=-1)[..., 0])

    opening = played(known.opening_moves)
    opening[known.naturals] = finished[_place(rulebook.NATURAL)]
    dealt = np.where(known.peeked_cards, worth["peek"], opening)
    after_split = played(known.split_moves)[_PAIRS]  # [the split card, its second, up]
    after_split[ACE] = played(known.split_ace_moves)[_PAIRS[ACE]]

    after = {name: np.zeros((*_WORTHS[name].shape, 11)) for name in _WORTHS.names or ()}
    after["deal"][:] = dealt[_PAIRS].swapaxes(1, 2)
    after["deal"][:, 0] = worth["deal"]
    after["deal"][0, 0] = worth["deal"][:, 0]
    after["peek"][:] = opening[..., None]
    after["peek"][:, range(11), known.peeked_cards] = known.dealers_natural[:, None]
    hit, double, split = after["player"].swapaxes(-1, -2)  # each [row, card, up]
    hit[:], double[:] = played(known.later_moves)[_NEXT], 2 * moves[_NEXT, :, STAND]
    split[_SINGLE] = after_split
    after["dealer"][0][:, _SINGLE] = against_two[:, _PAIRS]
    after["dealer"][1] = against_more[:, _NEXT]
    after["insurance"][:] = known.insurance

    estimates = np.zeros(ESTIMATE_COUNT, ESTIMATE)
    listed = np.concatenate([part.reshape(-1, 11) for part in after.values()])
    estimates["after"][:, 1:] = np.rint(listed[:, 1:].clip(-_MOST_WORTH, _MOST_WORTH) * LUCK_UNIT)
    return estimates


def _place(total: Array | int) -> Array:
    return np.array(np.maximum(total, LOWEST_TOTAL) - LOWEST_TOTAL)


@dataclass(frozen=True)
class _Payouts:
    """What the rulebook says, as arrays. Payouts are in bets."""

    draws: Array  # [total, the dealer's row]: whether the dealer draws on for this hand
    against_two: Array  # [total, the dealer's row]: the payout if not, on the dealer's two cards
    against_more: Array
    peeked_cards: Array  # [up]
    dealers_natural: Array  # [row]: the payout where the peek finds one
    naturals: Array  # [row]
    insurance: Array  # [the dealer's second card]
    opening_moves: Array  # each [row, up], or [row, 1] if the up card does not matter
    split_moves: Array
    split_ace_moves: Array
    later_moves: Array


@functools.lru_cache(maxsize=64)
def _payouts(rules: Rules) -> _Payouts:
    record, rows = rules_namespace(rules), range(ROWS)
    of_two = np.array([rulebook.opening_total(record, row) for row in rows])

    def won(total: int, dealer: int) -> float:
        if total == SURRENDERED:
            return rulebook.surrender_payoff(record, dealer) / CHIP
        return float(rulebook.payoff(record, total, dealer) / CHIP)

    def moves(hands: int, aces: bool) -> Array:
        ups = range(11) if hands == 1 else [TEN]
        return np.array(
            [
                [rule_queries.opening_moves(rules, row, up, hands, aces) for up in ups]
                for row in rows
            ]
        )

    waits = [rulebook.waits_for_dealer(total, total == SURRENDERED) for total in _TOTALS]
    return _Payouts(
        draws=np.outer(waits, [rulebook.dealer_draws(record, row) for row in rows]),
        against_two=np.array([[won(total, dealer) for dealer in of_two] for total in _TOTALS]),
        against_more=np.array([[won(total, int(dealer)) for dealer in TOTAL] for total in _TOTALS]),
        peeked_cards=np.array([rulebook.peeked_card(record, up) for up in range(11)]),
        dealers_natural=np.array([won(total, rulebook.NATURAL) for total in of_two]),
        naturals=of_two > BUST,
        insurance=np.array([rulebook.insurance_payoff(t) / CHIP for t in of_two[_PAIRS[ACE]]]),
        opening_moves=moves(1, False),
        split_moves=moves(2, False),
        split_ace_moves=moves(2, True),
        later_moves=np.array([[rulebook.later_moves(row)] for row in rows]),
    )
