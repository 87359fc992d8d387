"""The shorthand for rules, such as "6D H17 DAS"."""

import contextlib

import gymnasium as gym
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ENV

from bjenv import PRESETS, Rules, Table
from bjenv.checks import InputError
from bjenv.game.rules_input import with_changes
from bjenv.game.shorthand import WORDS


@pytest.mark.parametrize(
    ("text", "rules"),
    [
        ("6D H17 DAS LS RSA 75%", PRESETS["vegas"]),
        (" ls,rsa ,\th17; 6 Decks ", PRESETS["vegas"]),
        ("DD H17 65 %", PRESETS["double-deck"]),
        ("ENHC D9 SP2", PRESETS["european"]),
        ("SD 6:5 CSM", Rules(decks=1, blackjack_pays=1.2, penetration=0)),
        ("8-deck D10 1:1 6.5/8", Rules(8, 0.8125, double_on="10-11", blackjack_pays=1)),
        ("1 deck no DAS BJ 7 to 5", Rules(1, double_after_split=False, blackjack_pays=1.4)),
        ("HSA ES SP3", Rules(hit_split_aces=True, surrender="early", max_hands=3)),
        ("ES10 OBO ENHC", Rules(surrender="early-10", peek=False, original_bets_only=True)),
        ("S17 NS NRSA DOA DA2 3:2 4.5/6", Rules()),
        ("6.5/8 H17 DAS", Rules(8, 0.8125, hit_soft_17=True)),
        ("1.5/2", Rules(decks=2)),
        ("8D 3/4", Rules(decks=8)),
        ("6D S17 DAS SPL3", Rules(max_hands=4)),
        ("spl1", Rules(max_hands=2)),
        ("2D H17 NLS", Rules(decks=2, hit_soft_17=True)),
        ("vegas NSR", Rules(hit_soft_17=True, resplit_aces=True)),
        ("6D/H17/DAS/LS", Rules(hit_soft_17=True, surrender="late")),
        ("H17/2D/6/5/50%", Rules(2, 0.5, hit_soft_17=True, blackjack_pays=1.2)),
        ("6D 6/5", Rules(blackjack_pays=1.2)),
        ("8 decks, H17, late surrender, 75% pen", Rules(8, hit_soft_17=True, surrender="late")),
        ("vegas, no surrender, no resplit aces", Rules(hit_soft_17=True)),
        ("european, peek, double any two cards, split to 4 hands", Rules()),
        ("pen 80% | no peek | no insurance", Rules(penetration=0.8, peek=False, insurance=False)),
        (
            "Single deck - dealer hits soft 17 - double after split not allowed - BJ pays 6 to 5",
            Rules(1, hit_soft_17=True, double_after_split=False, blackjack_pays=1.2),
        ),
        ("2D (H17 w/ DAS) and LS, ~50%.", Rules(2, 0.5, hit_soft_17=True, surrender="late")),
        ("2D DD", Rules(decks=2)),
        ("8D vegas NS", Rules(decks=8, hit_soft_17=True, resplit_aces=True)),
        ("2 decks cut off, 4D", Rules(decks=4, penetration=0.5)),
        ("６Ｄ\u00a0Ｈ17", Rules(hit_soft_17=True)),
    ],
)
def test_shorthand_gives_the_expected_rules(text, rules):
    assert Rules.of(text) == rules


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("6D H17 DSA", "unknown .* 'DSA'"),
        ("6D H18", "'H18'; did you mean 'h17'"),
        ("SP5", "'SP5'"),
        ("H17 6D S17", "'S17' contradicts 'H17'"),
        ("2D 4.5/6", "'4.5/6' contradicts '2D'"),
        ("late surrender, NLS", "'NLS' contradicts 'late surrender'"),
        ("no DAS/RSA", "after the slash"),
        ("6D DD", "'DD' contradicts '6D'"),
        ("LS ES", "'ES' contradicts 'LS'"),
        ("CSM 75%", "'75%' contradicts 'CSM'"),
        ("vegas european", "'european' contradicts 'vegas'"),
        ("9D", "'9D': decks must be"),
        ("5:1", "'5:1': blackjack_pays must be"),
        ("3:0", "'3:0'"),
        ("100%", "'100%': penetration must be from 0 to 0.95"),
        ("SD 2 decks cut off", "does not fit"),
        (" , ", "blank"),
    ],
)
def test_the_error_names_the_bad_word(text, cause):
    with pytest.raises(InputError, match=cause):
        Rules.of(text)


def test_a_penetration_in_decks_of_another_shoe_is_refused():
    with pytest.raises(InputError, match="for 8 decks, not 6; set the decks too"):
        with_changes(Rules(), {"penetration": "6.5/8"})
    assert with_changes(Rules(), {"penetration": "6.5/8", "decks": 8}).decks == 8


def test_a_fraction_that_may_be_the_part_cut_off_is_refused():
    with pytest.raises(InputError, match="may mean dealt or cut off"):
        Rules.of("6D 1.5/6")
    with pytest.raises(InputError, match="may mean dealt or cut off"):
        with_changes(Rules(), {"penetration": "1/6"})
    assert Rules.of("6D 1.5 decks cut off") == Rules.of("4.5/6")


def test_the_table_and_the_env_accept_shorthand():
    assert Table("2D ES").rules == gym.make(ENV, rules="es,dd").unwrapped.rules != Rules()


@given(st.lists(st.sampled_from([*WORDS, "4D", "6:5", "60%", "vegas"]), min_size=1), st.randoms())
def test_order_case_and_commas_do_not_matter(words, rng):
    def read(text):
        with contextlib.suppress(InputError):
            return Rules.of(text)

    mixed = [rng.choice([word, word.lower()]) for word in rng.sample(words, len(words))]
    assert read(" ".join(words)) == read(", ".join(mixed))


@given(st.text("0123456789.:/% ,-DdeckSsHtoluf٣²", max_size=16) | st.text(max_size=30))
def test_any_text_gives_rules_or_a_one_line_error(text):
    try:
        outcome = Rules.of(text)
    except InputError as error:
        outcome = str(error)
    assert isinstance(outcome, Rules) or outcome.isprintable()
