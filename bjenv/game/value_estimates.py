"""Computing the value estimates of the control variate in engine/luck.py.

A *state* here is a moment at which a card is about to be drawn, such as hitting hard 12 against a
4. Its *state value* is the expected win from then on, in bets. Its *value estimate* lists what to
expect after each of the ten cards, which is either a payout or the value of the next state.

So `estimates_from_values` can build all the estimates from all the state values, in one Bellman
backup. The default learner and the envs get the state values from the rounds that they play. The
solver computes them by value iteration, for evaluations.

Estimates and state values are passed as flat arrays of `ESTIMATE_COUNT` items, in the order of the
`ESTIMATE_TABLE` record, whose comments explain the indexes.
"""

import functools
from dataclasses import dataclass

import numpy as np

from bjenv.engine import rulebook
from bjenv.engine.hands import ACE, AFTER_CARD, OPENING, ROWS, TEN, TOTAL
from bjenv.engine.jit import Array, Record
from bjenv.engine.luck import ESTIMATE, ESTIMATE_TABLE, LOWEST_TOTAL, LUCK_UNIT
from bjenv.engine.rulebook import SURRENDERED
from bjenv.engine.state import CHIP, DOUBLE, HIT, PLAY_MOVES, SPLIT, STAND, SURRENDER
from bjenv.game import rule_queries
from bjenv.game.rules import Rules, rules_namespace

ESTIMATE_COUNT = ESTIMATE_TABLE.itemsize // ESTIMATE.itemsize

_GROUPS = ESTIMATE_TABLE.names or ()
# This has the layout of `ESTIMATE_TABLE`, with one number for each state.
_STATE_VALUES = np.dtype([(group, "f8", ESTIMATE_TABLE[group].shape) for group in _GROUPS])
_ONE_CARD_ROW = AFTER_CARD[0, :11]  # [value]
_TWO_CARD_ROW = OPENING[:11, :11]  # [value, value]
_NEXT_ROW = AFTER_CARD[:, :11]  # [row, value]
_FINAL_TOTALS = range(LOWEST_TOTAL, SURRENDERED + 1)
_MAX_VALUE = 8  # in bets


@dataclass(frozen=True)
class _RuleArrays:
    """The rulebook's answers as arrays. Payouts are in bets, and `total` is a `_total_index`."""

    dealer_draws: Array  # [total, the dealer's row]: whether the dealer draws against this hand
    payout_on_two: Array  # [total, the dealer's row]: the payout if the dealer stops on two cards
    payout_on_more: Array  # the same, for three or more cards
    peeked_cards: Array  # [up]: the value that the dealer peeks for, or 0
    payout_on_natural: Array  # [row]: the payout if the peek finds a natural
    is_natural: Array  # [row]: whether two cards in this row are a natural
    insurance_payout: Array  # [the value of the dealer's second card]
    # The legal moves, as bits. Each is [row, up], or [row, 1] if the up card does not matter.
    opening_moves: Array
    split_moves: Array
    split_ace_moves: Array
    later_moves: Array


def as_estimate_table(estimates: Array) -> Record:
    """Return a view of the estimates as an `ESTIMATE_TABLE`. Kernels count their uses in it."""
    return estimates.view(ESTIMATE_TABLE).view(np.recarray)[0]


def second_card_states(up: int) -> Array:
    """Return the indexes of the states in which the dealer's second card joins this up card."""
    indexes = np.arange(ESTIMATE_COUNT, dtype=float).view(_STATE_VALUES)[0]
    return np.array(indexes["dealer"][0][:, _ONE_CARD_ROW[up]], int)


def value_sums(estimates: Array) -> Array:
    """Return each state's visits and the total of its one-step backups, along a new first axis.

    A backup is the value after the next card, averaged by that card's true odds.
    """
    return np.array([estimates["uses"], estimates["sum_of_means"] / LUCK_UNIT])


def updated_means(means: Array, visits: Array, totals: Array) -> Array:
    """Return the means of a new batch, and the old means wherever it made no visit."""
    return np.where(visits, totals / np.maximum(visits, 1), means)


def estimates_from_values(rules: Rules, scores: Array, state_values: Array) -> Array:
    """Build every state's estimate from the values, in bets, of the states that can follow it.

    The player makes the legal move with the highest of `scores`, [row, up, move].
    """
    values = state_values.view(_STATE_VALUES)[0]
    arrays = _rule_arrays(rules)
    # [total, up]: the value of a finished hand, before the dealer's second card.
    finished = values["dealer"][0][:, _ONE_CARD_ROW]
    move_values = _move_values(values, finished)

    def policy_values(legal: Array) -> Array:
        """Return the value of the chosen move for each [row, up], given the legal moves as bits."""
        allowed = legal[..., None] >> np.arange(PLAY_MOVES) & 1
        chosen = np.where(allowed, scores, -np.inf).argmax(axis=-1)
        return np.array(np.take_along_axis(move_values, chosen[..., None], axis=-1)[..., 0])

    # [row, up]: the value of a two-card hand after any peek, and before it.
    after_peek = policy_values(arrays.opening_moves)
    after_peek[arrays.is_natural] = finished[_total_index(rulebook.NATURAL)]
    before_peek = np.where(arrays.peeked_cards, values["peek"], after_peek)

    # Each group has the indexes of `ESTIMATE_TABLE`, and then the value of the next card.
    after = {group: np.zeros((*_STATE_VALUES[group].shape, 11)) for group in _GROUPS}
    after["deal"][:] = before_peek[_TWO_CARD_ROW].swapaxes(1, 2)  # the player's second card
    after["deal"][:, 0] = values["deal"]  # the up card
    after["deal"][0, 0] = values["deal"][:, 0]  # the player's first card

    after["peek"][:] = after_peek[..., None]
    after["peek"][:, range(11), arrays.peeked_cards] = arrays.payout_on_natural[:, None]

    hit, double, split = after["player"].swapaxes(-1, -2)  # views, each [row, next card, up]
    hit[:] = policy_values(arrays.later_moves)[_NEXT_ROW]
    double[:] = 2 * move_values[_NEXT_ROW, :, STAND]
    split[_ONE_CARD_ROW] = policy_values(arrays.split_moves)[_TWO_CARD_ROW]
    split[_ONE_CARD_ROW[ACE]] = policy_values(arrays.split_ace_moves)[_TWO_CARD_ROW[ACE]]

    # [total, the dealer's row]: the value of a finished hand against two cards, and against more.
    against_two = np.where(arrays.dealer_draws, values["dealer"][1], arrays.payout_on_two)
    against_more = np.where(arrays.dealer_draws, values["dealer"][1], arrays.payout_on_more)
    after["dealer"][0][:, _ONE_CARD_ROW] = against_two[:, _TWO_CARD_ROW]
    after["dealer"][1] = against_more[:, _NEXT_ROW]

    after["insurance"][:] = arrays.insurance_payout

    flat = np.concatenate([group.reshape(-1, 11) for group in after.values()])
    estimates = np.zeros(ESTIMATE_COUNT, ESTIMATE)
    estimates["after"][:, 1:] = np.rint(flat[:, 1:].clip(-_MAX_VALUE, _MAX_VALUE) * LUCK_UNIT)
    return estimates


def _move_values(values: Record, finished: Array) -> Array:
    """Return the value of each move, legal or not, with shape [row, up, move]."""
    hit, double, split_hand = values["player"]
    move_values = np.zeros((ROWS, 11, PLAY_MOVES))
    move_values[..., STAND] = finished[_total_index(TOTAL)]
    move_values[..., HIT] = hit
    move_values[..., DOUBLE] = double
    move_values[_TWO_CARD_ROW.diagonal(), :, SPLIT] = 2 * split_hand[_ONE_CARD_ROW]
    move_values[..., SURRENDER] = finished[_total_index(SURRENDERED)]
    return move_values


def _total_index(total: Array | int) -> Array:
    """Return the index of a final total in the `dealer` group."""
    return np.array(np.maximum(total, LOWEST_TOTAL) - LOWEST_TOTAL)


@functools.lru_cache(maxsize=64)
def _rule_arrays(rules: Rules) -> _RuleArrays:
    record = rules_namespace(rules)
    rows = range(ROWS)
    two_card_totals = np.array([rulebook.opening_total(record, row) for row in rows])

    def payout(total: int, dealer: int) -> float:
        return float(rulebook.payoff(record, total, dealer) / CHIP)

    def payouts(dealer_totals: Array) -> Array:
        return np.array([[payout(t, int(d)) for d in dealer_totals] for t in _FINAL_TOTALS])

    def legal_moves(hands: int, split_aces: bool) -> Array:
        ups = range(11) if hands == 1 else [TEN]  # only surrender depends on the up card
        return np.array(
            [
                [rule_queries.opening_moves(rules, row, up, hands, split_aces) for up in ups]
                for row in rows
            ]
        )

    waits = [rulebook.waits_for_dealer(total) for total in _FINAL_TOTALS]
    totals_with_ace = two_card_totals[_TWO_CARD_ROW[ACE]]
    return _RuleArrays(
        dealer_draws=np.outer(waits, [rulebook.dealer_draws(record, row) for row in rows]),
        payout_on_two=payouts(two_card_totals),
        payout_on_more=payouts(TOTAL),
        peeked_cards=np.array([rulebook.peeked_card(record, up) for up in range(11)]),
        payout_on_natural=np.array([payout(total, rulebook.NATURAL) for total in two_card_totals]),
        is_natural=two_card_totals == rulebook.NATURAL,
        insurance_payout=np.array([rulebook.insurance_payoff(t) / CHIP for t in totals_with_ace]),
        opening_moves=legal_moves(hands=1, split_aces=False),
        split_moves=legal_moves(hands=2, split_aces=False),
        split_ace_moves=legal_moves(hands=2, split_aces=True),
        later_moves=np.array([[rulebook.later_moves(row)] for row in rows]),
    )
