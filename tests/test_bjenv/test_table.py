"""`Table` and its views: payouts, illegal moves, invariants under random play, and the shuffle."""

import copy
import pickle
import random
from collections import Counter
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import any_rules, disturb_unseen_cards, seeds

from bjenv import COUNTING_SYSTEMS, IllegalMoveError, Table
from bjenv.game.cards import decode


def face_up_cards(view):
    hands = [view.dealer, *(hand for player in view.players for hand in player.hands)]
    return [card for hand in hands for card in hand.cards]


def random_play(table, rng, rounds):
    """Play at random, and yield after each step. It favours the last move, often a split."""
    for _ in range(rounds):
        table.next_round()
        for seat, player in enumerate(table.players):
            table.bet(min(rng.randint(0, 9), int(player.chips)), seat)
        if any(player.bet for player in table.players):
            table.deal()
            yield
        while table.legal_moves:
            table.play(rng.choice([*table.legal_moves, table.legal_moves[-1]]))
            yield


def test_seats_are_dealt_and_paid_in_order():
    table = Table(players=["Ana", "Ben", "Cy"], bankroll=100, cards="10 A 9 9 K 10")
    table.bet(10, seat=0)
    table.bet(5, seat=2)
    assert table.pot == 30
    table.deal()
    assert [card.rank for card in face_up_cards(table.view())] == ["9", "10", "9", "A", "K"]
    assert (table.turn, table.view().hole_card) == (0, True)
    table.play("stand")
    assert [player.chips for player in table.players] == [100, 100, Decimal("107.5")]
    assert [hand.outcome for p in table.players for hand in p.hands] == ["push", "blackjack"]


def test_an_illegal_call_changes_nothing():
    table = Table(bankroll=30, min_bet=5, max_bet=50, cards="8 6 8 10")
    for illegal_call in (
        table.deal,
        lambda: table.bet(4),
        lambda: table.bet(31),
        lambda: table.play(0),
    ):
        with pytest.raises(IllegalMoveError):
            illegal_call()
    table.bet(20)
    table.deal()
    before = table.view()
    for illegal_call in (lambda: table.play("split"), lambda: table.bet(5), table.next_round):
        with pytest.raises(IllegalMoveError):
            illegal_call()
    assert pickle.loads(pickle.dumps(table)).view() == table.view() == before


def test_stacked_cards_must_be_in_the_shoe():
    Table({"decks": 1}, cards=[10] * 16)
    for cards in ("A A A A A", "Ks K♠", [10] * 17):
        with pytest.raises(ValueError, match="more of"):
            Table({"decks": 1}, cards=cards)


def test_a_round_that_uses_every_card_is_void():
    rng = random.Random(0)
    for seed in range(300):
        if seed == 0:
            table = Table({"decks": 1}, 7, bankroll=100, cards="2 3 4 5 6 7 8 9 2 3 4 5 6 7 8")
        else:
            table = Table({"decks": 1, "resplit_aces": True}, 7, bankroll=100, seed=seed)
        for seat in range(7):
            table.bet(3, seat)
        table.deal()
        while moves := table.legal_moves:
            drawing_moves = [move for move in ("split", "hit") if move in moves]
            table.play(drawing_moves[0] if drawing_moves else rng.choice(moves))
        if table.players[0].hands[0].outcome == "void":
            break
    assert table.players[0].hands[0].outcome == "void"
    assert table.shoe.left == 0
    assert [player.chips for player in table.players] == [100] * 7
    table.next_round()
    assert table.shoe.left == 52


@given(any_rules, st.integers(1, 7), seeds, st.sampled_from(list(COUNTING_SYSTEMS)))
def test_cards_and_chips_are_conserved_and_the_count_matches_the_cards_seen(
    rules, seats, seed, name
):
    table = Table(rules, seats, bankroll=40, count=name, seed=seed)
    discards = []
    winnings = [0] * seats
    for _ in random_play(table, random.Random(seed), 14):
        view = table.view()
        record = table._tables[0]
        shoe = record["shoe"]
        if view.shoe.discards == 0:  # shuffled, or put back in mid-round
            discards = []
        seen = discards + face_up_cards(view)
        hidden = list(shoe["cards"][shoe["dealt"] : shoe["end"]])
        if view.hole_card:
            hidden.append(record["hole"])
        everything = Counter(seen) + Counter(decode(int(code)) for code in hidden)
        assert (len(everything), set(everything.values())) == (52, {rules.decks})
        tags = sum(table.count.tags[card.value - 1] for card in seen)
        assert view.shoe.running_count == table.count.initial_count(rules.decks) + tags
        assert sum(view.shoe.unseen) == len(hidden)
        for seat, player in enumerate(view.players):
            winnings[seat] += player.won
            assert 0 <= player.chips == 40 + winnings[seat] - player.staked
            side_bet = player.won - sum(hand.won for hand in player.hands)
            assert side_bet in (0, -player.insurance, 2 * player.insurance)
        if view.phase == "settled":
            discards = seen


@given(any_rules, st.integers(1, 7), seeds)
def test_unseen_cards_do_not_change_the_view(rules, seats, seed):
    table = Table(rules, seats, seed=seed)
    for _ in random_play(table, random.Random(seed), 3):
        clone = copy.deepcopy(table)
        disturb_unseen_cards(clone._tables, np.random.default_rng(seed))
        clone._view = None
        assert clone.view() == table.view()


def test_the_shuffle_is_uniform():
    """Each card is equally likely at each position: chi-square is within 4 standard deviations."""
    table = Table("simple", 7, seed=1, bankroll=None)
    counts = Counter()
    for _ in range(1500):
        for seat in range(7):
            table.bet(1, seat)
        table.deal()
        counts.update(enumerate(card for p in table.players for card in p.hands[0].cards[:2]))
        while table.legal_moves:
            table.play("stand")
    observed = np.array(list(counts.values()))
    assert len(observed) == 14 * 52
    expected = 1500 / 52
    chi_square = ((observed - expected) ** 2).sum() / expected
    degrees_of_freedom = 14 * 51
    assert abs(chi_square - degrees_of_freedom) < 4 * (2 * degrees_of_freedom) ** 0.5


def test_without_a_seed_every_shuffle_comes_from_the_system(monkeypatch):
    shuffles = []
    monkeypatch.setattr(
        random.SystemRandom, "shuffle", lambda _, cards: shuffles.append(len(cards))
    )
    for seed in (None, 1):
        list(random_play(Table("simple", 7, seed=seed), random.Random(0), 3))
    assert shuffles == [52] * 3


@pytest.mark.parametrize(
    ("rules", "cards", "moves", "won", "outcomes"),
    [
        ("ES", "10 A 6 K", "decline surrender", -5, "surrender"),
        ("ES", "10 A 6 K", "insure surrender", 5, "surrender"),
        ("ES10", "10 K 6 A", "surrender", -5, "surrender"),
        ("ES", "6 K 5 A 9", "double", -10, "lose"),
        ("ES", "10 K 6 A 9", "double", -10, "bust"),
        ("ES", "8 K 8 A 3 9 7 K", "split double hit", -10, "lose returned"),
        ("ES", "A K K A", "", 0, "push"),
        ("ENHC ES", "10 K 6 A", "surrender", -5, "surrender"),
        ("ENHC ES", "6 K 5 9 A", "double", -20, "lose"),
        ("OBO", "6 K 5 9 A", "double", -10, "lose"),
        ("OBO", "8 K 8 7 K 3 9 A", "split hit double", -10, "bust returned"),
        ("OBO", "6 K 5 9 5 6", "double", -20, "lose"),  # 21, but no natural
        ("OBO LS", "10 K 6 A", "surrender", -10, "surrender"),
    ],
)
def test_what_a_natural_takes_when_the_dealer_has_not_peeked(rules, cards, moves, won, outcomes):
    table = Table(rules, bankroll=100, cards=cards)
    table.bet(10)
    table.deal()
    for move in moves.split():
        table.play(move)
    (player,) = table.players
    assert (table.phase, player.won, player.chips) == ("settled", won, 100 + won)
    assert [hand.outcome for hand in player.hands] == outcomes.split()


def test_early_10_has_no_surrender_against_an_ace():
    table = Table("ES10", cards="10 A 6 K")
    table.bet(10)
    table.deal()
    table.play("decline")
    assert table.legal_moves == ("stand", "hit", "double")
