"""Ten million random legal steps, over random rules and seats, with bounds checks on.

Numba cannot compile the assertions that pytest rewrites, hence: PYTEST_DONT_REWRITE
"""

import os
import random

import numba
import numpy as np
import pytest
from support import BOOLEANS, CHOICES

from bjenv import Rules
from bjenv.engine import round as engine
from bjenv.engine.state import CHIP, SETTLED, SPLIT
from bjenv.game.shoes import new_tables

BANKROLL = 60 * CHIP


@numba.njit
def count_cards(hand, held, values):
    for place in range(hand.size):
        held[hand.cards[place]] += 1
        values[hand.cards[place] & 15] += 1


@numba.njit
def check(table, ledger):
    shoe, held, seen = table.shoe, np.zeros(256, np.int64), np.zeros(11, np.int64)
    count_cards(table.dealer, held, seen)
    for index in range(table.seat_count):
        seat = table.seats[index]
        assert 0 <= seat.chips == ledger[index] + seat.won - seat.staked, "chips"
        assert seat.hand_count <= table.rules.max_hands, "hands"
        for place in range(seat.hand_count):
            count_cards(seat.hands[place], held, seen)
    for card in shoe.cards[: shoe.round_start if shoe.end == shoe.size else 0]:
        held[card] += 1
        seen[card & 15] += 1
    for card in shoe.cards[shoe.dealt : shoe.end]:
        held[card] += 1
    held[table.hole] += table.hole > 0
    decks = shoe.size // 52
    assert held[0] == 0, "a card from an empty shoe"
    assert (held == decks).sum() == 52, "cards"
    assert held.sum() == shoe.size, "cards"
    for value in range(1, 11):
        assert seen[value] + shoe.unseen_by_value[value] == decks * (16 if value == 10 else 4), (
            "count"
        )


@numba.njit
def soak(tables, steps, seed):
    np.random.seed(seed)
    table, ledger, refills, voids = tables[0], np.zeros(7, np.int64), 0, 0
    greed = min(
        1.5 * np.random.random(), 0.99
    )  # how often the players split and hit, so that shoes run out
    while steps > 0:
        engine.open_round(table)
        for index in range(table.seat_count):
            seat = table.seats[index]
            if seat.chips < 9 * CHIP:
                seat.chips = ledger[index] = BANKROLL
            engine.place_bet(seat, np.random.randint(0 if index and greed < 0.5 else 1, 10) * CHIP)
        engine.deal(table, None)
        check(table, ledger)
        while table.phase != SETTLED:
            legal, move = table.moves, np.random.randint(7)
            assert legal & (legal - 1), "a decision with no choice"
            if np.random.random() < greed:
                move = SPLIT if legal >> SPLIT & 1 else 1
            if legal >> move & 1:
                engine.make_move(table, move, None)
                check(table, ledger)
                steps -= 1
        for index in range(table.seat_count):
            ledger[index] += table.seats[index].won
            assert table.seats[index].staked == 0, "stakes left"
            assert not (table.shoe.exhausted and table.seats[index].won), "a void round paid"
        refills += table.shoe.end > table.shoe.size
        voids += table.shoe.exhausted
    return refills, voids


@pytest.mark.skipif(os.environ["NUMBA_BOUNDSCHECK"] != "1", reason="bounds checks are off")
def test_the_bounds_checks_are_really_on():
    with pytest.raises(IndexError):
        engine.place_bet_at(new_tables(Rules()), 0, 7, 0)


def test_ten_million_steps_break_no_invariant():
    chance, totals = random.Random(0), np.zeros(2)
    for seed in range(1000):
        rules = Rules(
            decks=chance.choice([1, 1, 1, 2, chance.randint(1, 8)]),
            penetration=chance.choice([0, 0.95, 0.95, chance.uniform(0, 0.95)]),
            blackjack_pays=chance.randint(100, 200) / 100,
            max_hands=chance.randint(1, 4),
            **{name: chance.choice(choices) for name, choices in CHOICES.items()},
            **{n: chance.random() < 0.5 for n in BOOLEANS},
        )
        tables = new_tables(rules, seats=chance.choice([7, chance.randint(1, 7)]))
        tables["seats"]["unlimited"], tables["shoe"]["key"] = False, seed
        engine.shuffle_at(tables, 0)
        totals += soak(tables, 10_000, seed)
    refills, voids = totals
    assert refills > 10_000, refills
    assert voids > 0, "no round used up every card"
