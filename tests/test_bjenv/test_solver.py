import dataclasses
import functools
import math
from collections import Counter, defaultdict

import numpy as np
import pytest

from bjenv import Card, Rules, solver
from bjenv.engine import round as engine
from bjenv.engine.state import CHIP, SETTLED
from bjenv.game.actions import MOVES, move_names
from bjenv.game.cards import encode
from bjenv.game.shoes import new_tables
from bjenv.game.situation import count_values

JACK = encode(Card("J"))


def test_figures_from_eric_farmers_analyser():
    assert solver.round_value("standard") == pytest.approx(-0.0040287023611541364, abs=1e-9)
    assert solver.round_value({"hit_soft_17": True}) == pytest.approx(
        -0.00615389122924836, abs=1e-9
    )
    one_deck = {"decks": 1, "hit_soft_17": True}
    assert solver.round_value(one_deck) == pytest.approx(-8.734732880299328e-05, abs=1e-9)
    nines = {"stand": -0.093070962978, "hit": -0.626095398502, "double": -1.252190797005}
    nines["split"] = -0.121887901881
    assert solver.action_values("standard", [9, 9], "A") == pytest.approx(nines, abs=1e-9)
    soft = {"stand": 0.177633243104, "hit": 0.121597796576}
    assert solver.action_values("standard", "A 3 4", 4) == pytest.approx(soft, abs=1e-9)
    totals = solver.dealer_totals({"decks": 1}, 1)
    assert totals["bust"] == pytest.approx(0.1165396668202971, abs=1e-12)
    assert totals["blackjack"] == pytest.approx(0.3137254901960784, abs=1e-12)


def test_insurance():
    assert solver.insurance_value("standard") == pytest.approx(96 / 311 - 215 / 311 / 2)
    assert solver.insurance_value("standard", [0, 2, 0, 0, 0, 0, 0, 0, 0, 1]) == 0


def test_only_legal_moves_are_valued():
    def moves(rules, hand, **options):
        return list(solver.action_values(rules, hand, 6, **options))

    assert moves("vegas", "8 8") == ["stand", "hit", "double", "split", "surrender"]
    assert moves("vegas", "8 8", hands=4) == ["stand", "hit", "double"]
    assert moves("vegas", "A A", hands=2) == ["stand", "split"]
    assert moves("vegas", "8 8", legal=["hit", "stand"]) == ["stand", "hit"]
    assert moves("vegas", "8 8", legal=np.int8([1, 1, 0, 1] + [0] * 11)) == [
        "stand",
        "hit",
        "split",
    ]
    assert moves({"split_by": "rank"}, "K Q") == ["stand", "hit", "double"]
    assert solver.action_values("standard", "A K", 10) == {"stand": 1.5}
    assert solver.action_values("standard", "K A", 10, hands=2)["stand"] < 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("A A A A", "A"), "5 aces"),
        (("A 5", "A", [3] + [4] * 8 + [16]), "5 aces"),
        (("K Q 5", 6), "bust"),
        (("K", 6), "two cards"),
        (("K 6", 6, [1] * 9), "ten counts"),
        (("K 6", 6, dict.fromkeys(range(1, 11), 3)), "ten counts"),
        (("K 6", 6, [-1] + [1] * 9), "whole number"),
        (("K 6", 6, [0, 2] + [0] * 8), "too few"),
        (("8 8", 6, [0] * 7 + [2, 0, 3]), "too few"),
        (("K 6", "A", [0] * 9 + [9]), "natural"),
    ],
)
def test_impossible_input_names_its_cause(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        solver.action_values({"decks": 1}, *arguments)


class Walk:
    """Values by playing every order of a small shoe through the engine."""

    def __init__(self, rules, hand, up, unseen, jacks=0):
        """So many of the unseen ten-values are jacks, and the others tens."""
        self.rules, self.hand, self.up, self.unseen = rules, hand, up, np.array(unseen)
        self.pool = Counter(dict(enumerate(unseen, 1)))
        self.pool.update({10: -jacks, JACK: jacks})
        self.start = new_tables(rules)
        engine.shuffle_at(self.start, 0)
        self.start["shoe"]["ready"] = 52
        self.start["shoe"]["cards"] = 10  # after the known cards, any will do

    def values(self):
        worlds = self.deals([((), 1.0)], ())
        if self.rules.peek and self.rules.naturals and "early" not in self.rules.surrender:
            worlds = [world for world in worlds if {self.up, world[0][0] & 15} != {1, 10}]
        chance = sum(weight for _, weight, _ in worlds)
        if worlds[0][2]["phase"][0] == SETTLED:
            return {"stand": self.value(worlds, ()) / chance}
        moves = move_names(worlds[0][2]["moves"][0])
        return {move: self.after(worlds, (MOVES.index(move),)) / chance for move in moves}

    def deals(self, worlds, moves):
        """Each way that the cards can fall for these moves: (cards, chance, table)."""
        done, todo = [], [world[:2] for world in worlds]
        while todo:
            cards, weight = todo.pop()
            table, known = self.start.copy(), [self.hand[0], self.up, self.hand[1], *cards]
            table["shoe"]["cards"][0, : len(known)] = known
            engine.place_bet_at(table, 0, 0, CHIP)
            engine.deal_at(table, 0)
            for move in moves:
                engine.make_move_at(table, 0, move)
            if table["shoe"]["dealt"][0] <= len(known):
                done.append((cards, weight, table))
                continue
            left = self.pool - Counter(cards)
            assert left, "the shoe is too small"
            todo += [((*cards, card), weight * n / left.total()) for card, n in left.items()]
        return done

    def after(self, worlds, moves):
        return self.value(self.deals(worlds, moves), moves)

    def value(self, worlds, moves):
        total, alike = 0.0, defaultdict(list)
        for world in worlds:
            if world[2]["phase"][0] == SETTLED:
                total += world[1] * world[2]["seats"]["won"][0, 0] / CHIP
            else:
                alike[world[0][self.rules.peek :]].append(world)  # all but the hole card
        for group in alike.values():
            options = self.options(group[0][2])
            total += max(self.after(group, (*moves, MOVES.index(move))) for move in options)
        return total

    def options(self, table):
        """A split hand resplits, or takes the move that is best for its cards unsplit."""
        legal, seat = move_names(table["moves"][0]), table["seats"][0, 0]
        if seat["hand_count"] == 1:
            return legal
        hand = seat["hands"][table["active_hand"][0]]
        cards = tuple((hand["cards"][: hand["size"]] & 15).tolist())
        return ["split" if "split" in legal else self.unsplit_move(cards, legal)]

    @functools.cache  # noqa: B019
    def unsplit_move(self, cards, legal):
        # Unsplit values are themselves held against the walk, so the solver may choose here.
        unseen = self.unseen + count_values(self.hand) - count_values(cards)
        values = solver.action_values(self.rules, cards, self.up, unseen, legal=legal)
        return max(values, key=values.get)


def walked_values(rules, hand, up, unseen):
    values = Walk(rules, hand, up, unseen).values()
    for cap in range(2, rules.max_hands) if "split" in values else []:
        fewer = Walk(dataclasses.replace(rules, max_hands=cap), hand, up, unseen).values()
        values["split"] = max(values["split"], fewer["split"])
    return values


ODD_RULES = [
    {"peek": False, "surrender": "late", "max_hands": 2},
    {"ties": "lose", "hit_soft_17": True, "max_hands": 2, "double_after_split": False},
    {"naturals": False, "max_hands": 2, "hit_split_aces": True, "surrender": "late"},
    {"naturals": False, "peek": False, "ties": "lose", "max_hands": 2, "double_on": "9-11"},
    {"surrender": "early", "max_hands": 2},
    {"surrender": "early-10", "ties": "lose", "max_hands": 2, "hit_split_aces": True},
    {"peek": False, "surrender": "early", "max_hands": 2},
    {"peek": False, "surrender": "late", "original_bets_only": True, "max_hands": 2},
]
SMALL_SHOE = [2, 0, 0, 0, 0, 2, 0, 0, 0, 10]


@pytest.mark.parametrize("up", [1, 6, 10])
@pytest.mark.parametrize("hand", [(6, 5), (1, 6), (1, 10), (6, 6), (1, 1), (10, 10)])
@pytest.mark.parametrize("changes", ODD_RULES)
def test_agrees_with_a_walk_of_the_engine(changes, hand, up):
    rules = Rules(insurance=False, **changes)
    expected = walked_values(rules, hand, up, SMALL_SHOE)
    assert solver.action_values(rules, hand, up, SMALL_SHOE) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(("pair", "up", "words"), [(9, 10, "ENHC"), (1, 9, "ENHC"), (9, 10, "OBO")])
def test_resplits_agree_with_a_walk(pair, up, words):
    rules = dataclasses.replace(Rules.of(f"{words} RSA"), ties="lose", insurance=False)
    unseen = [3, 0, 0, 0, 0, 0, 0, 0, 3, 11]
    expected = walked_values(rules, (pair, pair), up, unseen)
    assert solver.action_values(rules, [pair] * 2, up, unseen) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("changes", ODD_RULES)
def test_round_value_agrees_with_a_walk(changes):
    rules, shoe = Rules(insurance=False, **changes), np.array([3, 0, 0, 0, 0, 0, 2, 0, 0, 11])
    expected = 0.0
    for first, up, second in np.ndindex(3, 3, 3):
        cards, left, chance = [(1, 7, 10)[n] for n in (first, up, second)], shoe.copy(), 1.0
        for card in cards:
            chance *= left[card - 1] / left.sum()
            left[card - 1] -= 1
        if chance:
            walk = Walk(rules, (cards[0], cards[2]), cards[1], left)
            expected += chance * walk.value(walk.deals([((), 1.0)], ()), ())
    assert solver.round_value(rules, shoe) == pytest.approx(expected, abs=1e-12)


def test_resplitting_tens_by_rank_agrees_with_a_walk():
    """Of one deck's other 14 ten-values, two are alike to the pair. Any nine of the 14 are left."""
    rules, unseen = Rules(decks=1, split_by="rank", insurance=False), [3, 0, 0, 0, 0, 0, 0, 0, 0, 9]
    expected = 0.0
    for alike in range(3):
        chance = math.comb(2, alike) * math.comb(12, 9 - alike) / math.comb(14, 9)
        expected += chance * Walk(rules, (10, 10), 6, unseen, jacks=9 - alike).values()["split"]
    by_rank = solver.action_values(rules, "10 10", 6, unseen)["split"]
    by_value = solver.action_values({"decks": 1}, "10 10", 6, unseen)["split"]
    assert by_rank == pytest.approx(expected, abs=1e-12)
    assert by_rank < by_value - 0.1


def test_a_round_by_rank_splits_only_the_tens_that_are_alike():
    """Only 6s and ten-values are left. Of two ten-values from one deck, 1 in 5 are alike."""
    by_value = Rules(decks=1, max_hands=2)
    by_rank, shoe = dataclasses.replace(by_value, split_by="rank"), [0] * 5 + [4, 0, 0, 0, 16]
    values = solver.action_values(by_value, "10 10", 6, [0] * 5 + [3, 0, 0, 0, 14])
    gain = (values["split"] - values["stand"]) * 16 / 20 * 4 / 19 * 15 / 18
    assert gain > 0.01
    assert solver.round_value(by_value, shoe) - solver.round_value(by_rank, shoe) == pytest.approx(
        gain * 4 / 5
    )


@pytest.mark.parametrize(
    ("table", "value"),
    [
        ("8D ES", 0.001980708),
        ("8D ES10", -0.001860807),
        ("2D ENHC D9 SP2 ES10", -0.002171627),
        ("OBO", -0.004028702),
    ],
)
def test_early_surrender_and_original_bets_only(table, value):
    """At eight decks the gains are 0.63 and 0.24 points, as Wizard of Odds gives them."""
    assert solver.round_value(table) == pytest.approx(value, abs=1e-6)


def test_values_are_conditioned_only_where_the_dealer_has_looked():
    late, early = (solver.action_values(table, "10 6", "A") for table in ("LS", "ES"))
    natural = 95 / 309
    assert early["surrender"] == late["surrender"] == pytest.approx(-0.5)
    for move in ("stand", "hit", "double"):
        assert early[move] == pytest.approx((1 - natural) * late[move] - natural)
    assert "surrender" not in solver.action_values("ES10", "10 6", "A")
