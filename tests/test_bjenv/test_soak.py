"""Ten million random legal steps, over random rules and seats, with bounds checks on.

Numba cannot compile the assertions that pytest rewrites, hence: PYTEST_DONT_REWRITE
"""

import os
import random

import numba
import numpy as np
import pytest
from support import BOOLEANS, CHOICES, change_shoe

from bjenv import BlackjackEnv, Rules
from bjenv.engine import round as engine
from bjenv.engine.hands import VALUE_BITS
from bjenv.engine.state import CHIP, HIT, SETTLED, SPLIT
from bjenv.game.shoes import new_tables

BANKROLL = 60 * CHIP


@numba.njit
def count_cards(hand, by_card, by_value):
    for i in range(hand.size):
        by_card[hand.cards[i]] += 1
        by_value[hand.cards[i] & VALUE_BITS] += 1


@numba.njit
def check_invariants(table, balances):
    shoe = table.shoe
    by_card = np.zeros(256, np.int64)  # every card, wherever it is
    seen = np.zeros(11, np.int64)  # [value]
    count_cards(table.dealer, by_card, seen)
    for index in range(table.seat_count):
        seat = table.seats[index]
        assert 0 <= seat.chips == balances[index] + seat.won - seat.staked, "chips"
        assert seat.hand_count <= table.rules.max_hands, "hands"
        for i in range(seat.hand_count):
            count_cards(seat.hands[i], by_card, seen)
    for card in shoe.cards[: shoe.round_start if shoe.end == shoe.size else 0]:
        by_card[card] += 1
        seen[card & VALUE_BITS] += 1
    for card in shoe.cards[shoe.dealt : shoe.end]:
        by_card[card] += 1
    by_card[table.hole] += table.hole > 0
    decks = shoe.size // 52
    assert by_card[0] == 0, "a card from an empty shoe"
    assert (by_card == decks).sum() == 52, "cards"
    assert by_card.sum() == shoe.size, "cards"
    for value in range(1, 11):
        per_deck = 16 if value == 10 else 4
        assert seen[value] + shoe.unseen_by_value[value] == decks * per_deck, "count"


@numba.njit
def soak(tables, steps, seed):
    """Make random legal moves. Return how many rounds refilled the shoe, and how many were void."""
    np.random.seed(seed)
    table = tables[0]
    balances = np.zeros(7, np.int64)
    refills = voids = 0
    # How often the players are made to split or hit, so that some shoes run out.
    draw_rate = min(1.5 * np.random.random(), 0.99)
    while steps > 0:
        engine.open_round(table)
        for index in range(table.seat_count):
            seat = table.seats[index]
            if seat.chips < 9 * CHIP:
                seat.chips = balances[index] = BANKROLL
            min_bet = 0 if index and draw_rate < 0.5 else 1
            engine.place_bet(seat, np.random.randint(min_bet, 10) * CHIP)
        engine.deal(table, None)
        check_invariants(table, balances)
        while table.phase != SETTLED:
            legal = table.moves
            move = np.random.randint(7)
            assert legal & (legal - 1), "a decision with no choice"
            if np.random.random() < draw_rate:
                move = SPLIT if legal >> SPLIT & 1 else HIT
            if legal >> move & 1:
                engine.make_move(table, move, None)
                check_invariants(table, balances)
                steps -= 1
        for index in range(table.seat_count):
            balances[index] += table.seats[index].won
            assert table.seats[index].staked == 0, "stakes left"
            assert not (table.shoe.exhausted and table.seats[index].won), "a void round paid"
        refills += table.shoe.end > table.shoe.size
        voids += table.shoe.exhausted
    return refills, voids


@pytest.mark.skipif(os.environ["NUMBA_BOUNDSCHECK"] != "1", reason="bounds checks are off")
def test_the_bounds_checks_are_really_on():
    with pytest.raises(IndexError):
        BlackjackEnv()._core.reseed(1, np.random.default_rng(0))


def test_ten_million_steps_break_no_invariant():
    rng = random.Random(0)
    totals = np.zeros(2)
    for seed in range(1000):
        rules = Rules(
            decks=rng.choice([1, 1, 1, 2, rng.randint(1, 8)]),
            penetration=rng.choice([0, 0.95, 0.95, rng.uniform(0, 0.95)]),
            blackjack_pays=rng.randint(100, 200) / 100,
            max_hands=rng.randint(1, 4),
            **{name: rng.choice(choices) for name, choices in CHOICES.items()},
            **{name: rng.random() < 0.5 for name in BOOLEANS},
        )
        tables = new_tables(rules, seats=rng.choice([7, rng.randint(1, 7)]))
        tables["seats"]["unlimited"] = False
        tables["shoe"]["key"] = seed
        change_shoe(tables, 0)
        totals += soak(tables, 10_000, seed)
    refills, voids = totals
    assert refills > 10_000, refills
    assert voids > 0, "no round used up every card"
