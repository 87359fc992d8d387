"""The validation of rules, cards and counting systems."""

import dataclasses

import gymnasium as gym
import pytest
from support import ENV

from bjenv import COUNTING_SYSTEMS, PRESETS, Card, CountingSystem, Rules, Table, parse_cards, solver
from bjenv.game.rules import rules_record


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("decks", 0),
        ("decks", 9),
        ("decks", 2.5),
        ("decks", True),
        ("penetration", 0.96),
        ("penetration", float("nan")),
        ("blackjack_pays", 1.333),
        ("blackjack_pays", float("inf")),
        ("ties", "win"),
        ("double_on", "9"),
        ("max_hands", 5),
        ("peek", "no"),
        ("surrender", True),
    ],
)
def test_a_bad_value_names_its_field(field, value):
    with pytest.raises(ValueError, match=f"^{field} must be"):
        Rules(**{field: value})


def test_rules_come_from_names_and_mappings():
    assert Rules.of(" Double Deck ") == Rules(decks=2, hit_soft_17=True, penetration=0.65)
    assert Rules.of(dataclasses.asdict(PRESETS["pot"])).preset == "pot"
    with pytest.raises(ValueError, match="did you mean 'vegas'"):
        Rules.of("vagas")
    with pytest.raises(ValueError, match="did you mean 'decks'"):
        Rules.of({"deck": 2})


def test_cards_as_people_type_them():
    expected = [Card("A"), Card("10", "♠"), Card("K", "♠"), Card("10", "♦"), Card("Q", "♥")]
    assert parse_cards(" a,Ts  K♠ , 10D q♥\ufe0f") == expected
    assert parse_cards([1, 10, "j"]) == [Card("A"), Card("10"), Card("J")]
    for bad in ("11", "16", ["A7"], [0], [True], 5):
        with pytest.raises(ValueError, match="card"):
            parse_cards(bad)


@pytest.mark.parametrize("name", COUNTING_SYSTEMS)
def test_a_fresh_shoe_has_true_count_zero(name):
    shoe = Table(count=name, seed=0).shoe
    assert shoe.true_count == 0
    assert shoe.running_count == {"ko": -20, "red-7": -12}.get(name, 0)


def test_the_ko_true_count_has_no_drift():
    ko = CountingSystem.of("KO")
    one_deck_seen = [20] * 9 + [80]
    four_sevens_seen = [24] * 6 + [20, 24, 24, 96]
    assert (ko.running_count(one_deck_seen), ko.true_count(one_deck_seen)) == (-16, 0)
    assert ko.true_count(four_sevens_seen) == pytest.approx((4 - 4 * 4 / 52) * 52 / 308)


def test_custom_tags():
    assert CountingSystem.of({"5": 1, "A": -1}).tags == (-1, 0, 0, 0, 1, 0, 0, 0, 0, 0)
    assert CountingSystem.of("Hi-Opt 2") == COUNTING_SYSTEMS["hi-opt-ii"]
    with pytest.raises(ValueError, match="ten tags"):
        CountingSystem.of([1, -1])
    with pytest.raises(ValueError, match="two different tags"):
        CountingSystem.of({"K": -1, "Q": -2})


def test_an_undeclared_choice_raises_instead_of_defaulting():
    rules = Rules()
    object.__setattr__(rules, "surrender", "unheard-of")
    with pytest.raises(KeyError, match="unheard-of"):
        rules_record(rules)


@pytest.mark.parametrize(
    "call",
    [
        lambda items: gym.make(ENV, bets=items),
        lambda items: solver.round_value("standard", items),
        lambda items: Table(cards=items),
        CountingSystem.of,
    ],
)
def test_a_huge_range_is_refused_before_it_is_built(call):
    def items():
        yield from [1] * 2000
        pytest.fail("the iterable was read far past its limit")

    with pytest.raises(ValueError, match=r"1,000|ten counts|more of"):
        call(items())


@pytest.mark.parametrize("amount", [1e99, 10**99, float("inf")])
def test_a_huge_bet_is_reported_as_too_large(amount):
    with pytest.raises(ValueError, match="too large"):
        Table().bet(amount)
