"""The solver, checked against published figures and against a brute-force search of the engine."""

import dataclasses
import functools
import itertools
import math
from collections import Counter, defaultdict
from typing import NamedTuple

import numba
import numpy as np
import pytest
from support import change_shoe

from bjenv import Action, Card, Rules, solver
from bjenv.engine import round as engine
from bjenv.engine.hands import VALUE_BITS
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
    mask = np.int8([1, 1, 0, 1] + [0] * 11)
    assert moves("vegas", "8 8", legal=mask) == ["stand", "hit", "split"]
    assert moves("vegas", "8 8", legal=[Action.HIT]) == ["hit"]
    for numbers in ([0, 1], np.array([0, 1]), mask[None], 1):
        with pytest.raises(ValueError, match="legal must be moves' names, Actions, or an action"):
            moves("vegas", "8 8", legal=numbers)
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


class Branch(NamedTuple):
    """One way that the cards can fall, and the table that results."""

    cards: tuple[int, ...]  # those drawn after the opening three, beginning with any hole card
    probability: float
    table: np.ndarray | None


ROOT_BRANCH = Branch((), 1.0, None)


@numba.njit
def play_moves(tables, moves):
    engine.place_bet(tables[0].seats[0], CHIP)
    engine.deal(tables[0], None)
    for move in moves:
        engine.make_move(tables[0], move, None)


class BruteForce:
    """An expectimax search that plays every order of a small shoe through the engine."""

    def __init__(self, rules, hand, up, unseen, jacks=0):
        """`jacks` of the unseen ten-values are jacks, and the others are tens."""
        self.rules, self.hand, self.up, self.unseen = rules, hand, up, np.array(unseen)
        self.pool = Counter(dict(enumerate(unseen, 1)))
        self.pool.update({10: -jacks, JACK: jacks})
        self.start = new_tables(rules)
        change_shoe(self.start, 0)
        self.start["shoe"]["ready"] = 52
        self.start["shoe"]["cards"] = 10  # after the known cards, any will do

    def values(self):
        """Return what `solver.action_values` should."""
        branches = self.expand([ROOT_BRANCH], ())
        if self.rules.peek and self.rules.naturals and "early" not in self.rules.surrender:
            branches = [b for b in branches if {self.up, b.cards[0] & VALUE_BITS} != {1, 10}]
        probability = sum(branch.probability for branch in branches)
        table = branches[0].table
        if table["phase"][0] == SETTLED:
            return {"stand": self.value(branches, ()) / probability}
        moves = move_names(table["moves"][0])
        return {move: self.value(branches, (MOVES.index(move),)) / probability for move in moves}

    def expand(self, branches, moves):
        """Extend the branches with every way to draw the cards that these moves need."""
        done = []
        todo = [(branch.cards, branch.probability) for branch in branches]
        while todo:
            cards, probability = todo.pop()
            known = [self.hand[0], self.up, self.hand[1], *cards]
            table = self.start.copy()
            table["shoe"]["cards"][0, : len(known)] = known
            play_moves(table, np.array(moves, np.int64))
            if table["shoe"]["dealt"][0] <= len(known):
                done.append(Branch(cards, probability, table))
                continue
            left = self.pool - Counter(cards)
            assert left, "the shoe is too small"
            todo += [((*cards, card), probability * n / left.total()) for card, n in left.items()]
        return done

    def value(self, branches, moves):
        """Return the probability-weighted win of making these moves, and then the best ones."""
        total = 0.0
        by_visible_cards = defaultdict(list)
        for branch in self.expand(branches, moves):
            if branch.table["phase"][0] == SETTLED:
                total += branch.probability * branch.table["seats"]["won"][0, 0] / CHIP
            else:
                visible = branch.cards[1:] if self.rules.peek else branch.cards
                by_visible_cards[visible].append(branch)
        for group in by_visible_cards.values():
            options = self.options(group[0].table)
            total += max(self.value(group, (*moves, MOVES.index(move))) for move in options)
        return total

    def options(self, table):
        """A split hand resplits, or takes the move that is best for its cards unsplit."""
        legal = move_names(table["moves"][0])
        seat = table["seats"][0, 0]
        if seat["hand_count"] == 1:
            return legal
        hand = seat["hands"][table["active_hand"][0]]
        cards = tuple((hand["cards"][: hand["size"]] & VALUE_BITS).tolist())
        return ["split" if "split" in legal else self.unsplit_move(cards, legal)]

    @functools.cache  # noqa: B019
    def unsplit_move(self, cards, legal):
        # This search checks the unsplit values too, so the solver can be trusted to choose here.
        unseen = self.unseen + count_values(self.hand) - count_values(cards)
        values = solver.action_values(self.rules, cards, self.up, unseen, legal=legal)
        return max(values, key=values.get)


def brute_force_values(rules, hand, up, unseen):
    values = BruteForce(rules, hand, up, unseen).values()
    if "split" in values:  # the solver takes the best limit on the number of hands
        for limit in range(2, rules.max_hands):
            limited = BruteForce(dataclasses.replace(rules, max_hands=limit), hand, up, unseen)
            values["split"] = max(values["split"], limited.values()["split"])
    return values


UNUSUAL_RULES = [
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
@pytest.mark.parametrize("changes", UNUSUAL_RULES)
def test_action_values_agree_with_brute_force(changes, hand, up):
    rules = Rules(insurance=False, **changes)
    expected = brute_force_values(rules, hand, up, SMALL_SHOE)
    assert solver.action_values(rules, hand, up, SMALL_SHOE) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(("pair", "up", "words"), [(9, 10, "ENHC"), (1, 9, "ENHC"), (9, 10, "OBO")])
def test_resplits_agree_with_brute_force(pair, up, words):
    rules = dataclasses.replace(Rules.of(f"{words} RSA"), ties="lose", insurance=False)
    unseen = [3, 0, 0, 0, 0, 0, 0, 0, 3, 11]
    expected = brute_force_values(rules, (pair, pair), up, unseen)
    assert solver.action_values(rules, [pair] * 2, up, unseen) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("changes", UNUSUAL_RULES)
def test_round_value_agrees_with_brute_force(changes):
    rules = Rules(insurance=False, **changes)
    shoe = np.array([3, 0, 0, 0, 0, 0, 2, 0, 0, 11])
    expected = 0.0
    for first, up, second in itertools.product((1, 7, 10), repeat=3):
        left = shoe.copy()
        probability = 1.0
        for card in (first, up, second):
            probability *= left[card - 1] / left.sum()
            left[card - 1] -= 1
        if probability:
            search = BruteForce(rules, (first, second), up, left)
            expected += probability * search.value([ROOT_BRANCH], ())
    assert solver.round_value(rules, shoe) == pytest.approx(expected, abs=1e-12)


def test_resplitting_tens_by_rank_agrees_with_brute_force():
    """Two of the deck's other 14 ten-values have the pair's rank. Any nine of the 14 are left."""
    rules = Rules(decks=1, split_by="rank", insurance=False)
    unseen = [3, 0, 0, 0, 0, 0, 0, 0, 0, 9]
    expected = 0.0
    for matching in range(3):
        probability = math.comb(2, matching) * math.comb(12, 9 - matching) / math.comb(14, 9)
        search = BruteForce(rules, (10, 10), 6, unseen, jacks=9 - matching)
        expected += probability * search.values()["split"]
    by_rank = solver.action_values(rules, "10 10", 6, unseen)["split"]
    by_value = solver.action_values({"decks": 1}, "10 10", 6, unseen)["split"]
    assert by_rank == pytest.approx(expected, abs=1e-12)
    assert by_rank < by_value - 0.1


def test_round_value_by_rank_splits_only_tens_of_the_same_rank():
    """Only 6s and ten-values are left. In one deck, 1 in 5 pairs of ten-values share a rank."""
    by_value = Rules(decks=1, max_hands=2)
    by_rank = dataclasses.replace(by_value, split_by="rank")
    shoe = [0] * 5 + [4, 0, 0, 0, 16]
    values = solver.action_values(by_value, "10 10", 6, [0] * 5 + [3, 0, 0, 0, 14])
    gain = (values["split"] - values["stand"]) * 16 / 20 * 4 / 19 * 15 / 18
    assert gain > 0.01
    difference = solver.round_value(by_value, shoe) - solver.round_value(by_rank, shoe)
    assert difference == pytest.approx(gain * 4 / 5)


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


def test_values_are_conditioned_only_after_a_peek():
    late, early = (solver.action_values(table, "10 6", "A") for table in ("LS", "ES"))
    natural = 95 / 309
    assert early["surrender"] == late["surrender"] == pytest.approx(-0.5)
    for move in ("stand", "hit", "double"):
        assert early[move] == pytest.approx((1 - natural) * late[move] - natural)
    assert "surrender" not in solver.action_values("ES10", "10 6", "A")
