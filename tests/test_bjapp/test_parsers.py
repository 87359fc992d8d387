"""Parsing what people type: numbers, bets, cards, names, rules files and flags."""

import contextlib
import dataclasses
import json
from decimal import Decimal

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from support import any_rules

from bjapp.cli import arguments, options
from bjapp.cli.options import flag_name
from bjapp.game.names import player_name
from bjapp.web.messages import parse_message
from bjenv import Card, Rules, parse_cards, parsing
from bjenv.checks import InputError
from bjenv.game import rules_input
from bjenv.game.cards import RANKS, SUITS
from bjenv.game.counting import read_count
from bjenv.game.money import format_bets, read_bets
from bjenv.game.rules import RULE_SPECS, describe_rules

RULES_FILE = 'preset = "vegas"\ndecks = 2  # a comment\nblackjack_pays = "6:5"\npeek = false\n'
EXPECTED_RULES = dataclasses.replace(Rules.of("vegas"), decks=2, blackjack_pays=1.2, peek=False)
PARSERS = [
    parsing.integer,
    parsing.ratio,
    parsing.number_list,
    read_bets,
    player_name,
    read_count,
]


@pytest.mark.parametrize(
    ("read", "text", "value"),
    [
        (parsing.integer, "1e9", 10**9),
        (parsing.integer, " 10M ", 10**7),
        (parsing.integer, "2.5k", 2500),
        (parsing.integer, "1,000", 1000),
        (parsing.integer, "1\u00a0000", 1000),
        (parsing.integer, "$25", 25),
        (parsing.integer, "２５", 25),
        (parsing.amount, "1,234.50", Decimal("1234.5")),
        (parsing.ratio, "3:2", 1.5),
        (parsing.ratio, "6/5", 1.2),
        (parsing.ratio, "3 to 2", 1.5),
        (parsing.ratio, "75 %", 0.75),
        (parsing.ratio, "0,75", 0.75),
        (parsing.ratio, "−2", -2),
        (read_bets, "1,2,…,8", (1, 2, 3, 4, 5, 6, 7, 8)),
        (read_bets, "10, 20, ..., 50", (10, 20, 30, 40, 50)),
        (read_bets, "1–3", (1, 2, 3)),
        (read_bets, "$25 $100 $1,000", (25, 100, 1000)),
        (read_bets, "$15 $1,500", (15, 1500)),
        (read_bets, "$15,$1,500", (15, 1500)),
        (read_bets, "15; 1,500; 2,500", (15, 1500, 2500)),
        (read_bets, "€1,500", (1500,)),
        (read_bets, "1,500", (1, 500)),
        (read_bets, "$25,100,500", (25, 100, 500)),
        (read_bets, "15, 100,200", (15, 100, 200)),
        (read_bets, "500,1,000", (500, 1000)),
        (read_bets, "25-500", tuple(range(25, 501))),
        (read_bets, "15-2000", tuple(range(15, 2001, 5))),
        (read_bets, "$15 - $1,500", tuple(range(15, 1501, 5))),
        (read_bets, "1,500-3,000", tuple(range(1500, 3001, 5))),
        (read_bets, "1-5k", (1, *range(10, 5001, 10))),
        (format_bets, range(25, 501), "25 to 500"),
        (format_bets, (1, *range(10, 5001, 10)), "1, 10 to 5000 in steps of 10"),
        (format_bets, (15, 15, 120, 60), "15, 60, 120"),
        (player_name, "  Jose\u0301   [b] ", "José [b]"),
    ],
)
def test_accepted_spellings(read, text, value):
    assert read(text) == value


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (parsing.integer, "1.000", "ambiguous"),
        (parsing.integer, "1,5", "ambiguous"),
        (parsing.integer, "2.5", "whole"),
        (parsing.integer, "nan", "not a number"),
        (parsing.integer, "1e999999", "not a number"),
        (parsing.ratio, "3:0", "zero"),
        (parsing.ratio, "1,500", "ambiguous"),
        (read_bets, "8-1", "rising"),
        (player_name, "a\x1b[2J", "control"),
    ],
)
def test_an_error_says_what_is_wrong(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


@given(st.integers(0, 10**15), st.sampled_from(["{}", "{:,}", "${:,}", " {:_} ", "{}.0"]))
def test_integers_round_trip(number, spelling):
    assert parsing.integer(spelling.format(number)) == number


@given(st.lists(st.integers(1, 10**6), min_size=1), st.sampled_from([",", ", ", " ", ";"]))
def test_bets_round_trip(bets, separator):
    assert read_bets(separator.join(map(str, bets))) == tuple(bets)


@given(st.sets(st.integers(1, 10**9), min_size=1), st.sampled_from([",", ", ", " ", ";"]))
def test_dollar_bets_with_thousands_separators_round_trip(bets, separator):
    assume(len(bets) > 1 or max(bets) < 10**6)
    text = separator.join(f"${bet:,}" for bet in sorted(bets))
    assert read_bets(text) == tuple(sorted(bets))


@given(st.integers(1, 10**6), st.integers(1, 10**9))
def test_a_range_of_bets_keeps_its_ends_and_has_at_most_1000_amounts(low, width):
    bets = read_bets(f"{low}-{low + width}")
    assert (bets[0], bets[-1]) == (low, low + width)
    assert len(bets) <= 1000
    assert list(bets) == sorted(set(bets))


@given(st.lists(st.builds(Card, st.sampled_from(RANKS), st.sampled_from(["", *SUITS]))))
def test_cards_round_trip(cards):
    assert parse_cards(", ".join(map(str, cards)).lower()) == cards


@given(st.text() | st.text("0123456789.,:/%$e-+kM …", max_size=12))
def test_any_text_parses_or_raises_input_error(text):
    for read in [*PARSERS, parse_cards, parse_message]:
        with contextlib.suppress(InputError):
            assert read(text) is not None


@given(st.binary() | st.text().map(lambda text: ("decks = " + text).encode()))
def test_any_rules_file_parses_or_raises_input_error(content):
    with contextlib.suppress(InputError):
        assert isinstance(rules_input.parse_rules_file(content), Rules)


@given(any_rules)
def test_rules_round_trip_through_files_and_flags(rules):
    text = "".join(f"{name} = {json.dumps(value)}\n" for name, value in vars(rules).items())
    assert rules_input.parse_rules_file(text.encode()) == rules
    assert rules_input.parse_rules_file(text.upper().encode("utf-16")) == rules
    flags = [f"{flag_name(name)}={value}" for name, value in vars(rules).items()]
    assert options.given_rules(arguments.parse(["play", *flags])) == rules


@pytest.mark.parametrize(
    "content",
    [
        RULES_FILE.encode("utf-8-sig"),
        RULES_FILE.replace("\n", "\r\n").encode(),
        RULES_FILE.replace("\n", "\r").encode(),
        RULES_FILE.title().encode(),
        RULES_FILE.encode("utf-16"),
        f"{RULES_FILE}\n# ½ coding: latin-1".replace(" = ", "\u00a0= ").encode(),
        f"{RULES_FILE}\n# ½½½½".replace(" = ", "\u00a0= ").encode("cp1252"),
        RULES_FILE.replace(" ", "\u00a0").replace("\n", " \t\n  ").encode(),
        RULES_FILE.replace('"6:5"', "6:5").replace("false", "no").encode(),
        RULES_FILE.replace('"vegas"', "“vegas”").encode("cp1252"),
        ("version = 1\n[rules]\n" + RULES_FILE).encode(),
    ],
)
def test_rules_files_in_any_encoding_and_loose_syntax(content):
    assert rules_input.parse_rules_file(content) == EXPECTED_RULES


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("deks = 2", "did you mean 'decks'"),
        ("decks = 2\nDecks = 3", "set twice"),
        ("decks = 2\ndecks = 3", "set twice"),
        ("decks = true", "decks"),
        pytest.param("decks = " + "9" * 5000, "not a number", id="too long"),
        ("penetration = 75", "ambiguous"),
        ("decks = 2\nwhat", "line 2"),
        ("version = 2", "upgrade"),
        ("# nothing", "no rule"),
    ],
)
def test_bad_rules_files(text, message):
    with pytest.raises(InputError, match=message):
        rules_input.parse_rules_file(text.encode())


def test_every_rule_has_a_flag():
    assert set(RULE_SPECS) <= set(vars(arguments.parse(["evaluate"])))


def test_a_boolean_rule_takes_the_next_word_only_if_it_is_yes_or_no():
    args = arguments.parse(["evaluate", "--hit-soft-17", "basic", "--peek", "No", "hilo"])
    assert args.agents == ["basic", "hilo"]
    assert options.given_rules(args) == Rules(hit_soft_17=True, peek=False)


@pytest.mark.parametrize("flags", ["--peek=yes,no", "--peek --no-peek", "--peek on --peek=off"])
def test_several_values_of_a_boolean_rule_make_a_sweep(flags):
    args = arguments.parse(["evaluate", *flags.split()])
    assert options.swept_rules(args) == [Rules(peek=True), Rules(peek=False)]


@pytest.mark.parametrize(
    ("decks", "text", "share"),
    [
        (6, "1.5 decks cut off", 0.75),
        (6, "1.5 Decks dealt", 0.25),
        (6, "4.5 decks", 0.75),
        (6, "3 decks", 0.5),
        (2, "1.5 decks", 0.75),
        (8, "1 deck behind", 0.875),
        (2, "26 cards left", 0.75),
        (2, "0,5 decks cut", 0.75),
    ],
)
def test_penetration_in_decks_or_cards(decks, text, share):
    rules = rules_input.with_changes(Rules(), {"penetration": text, "decks": str(decks)})
    assert rules == Rules(decks, share)


def test_an_ambiguous_or_impossible_penetration_is_an_error():
    with pytest.raises(InputError, match=r"'1.5 decks dealt' \(25%.*'1.5 decks cut off' \(75%.*\?"):
        rules_input.with_changes(Rules(), {"penetration": "1.5 decks"})
    with pytest.raises(InputError, match="does not fit a shoe of 6"):
        rules_input.with_changes(Rules(), {"penetration": "7 decks"})


def test_shorthand_is_distinguished_from_file_names(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert rules_input.read_rules("8D 6.5/8") == Rules(8, 0.8125)
    for text, message in [
        ("8D 6.5/8 XYZ", "'XYZ'"),
        ("6D.toml", "cannot read"),
        ("tables/6D", "cannot read"),
        ("./6D", "cannot read"),
        ("../6D", "cannot read"),
        ("/6D/H17", "cannot read"),
    ]:
        with pytest.raises(InputError, match=message):
            rules_input.read_rules(text)
    (tmp_path / "6D").write_text("decks = 5")  # an existing file takes precedence over shorthand
    assert rules_input.read_rules("6D") == Rules(decks=5)


@pytest.mark.parametrize("text", ["early-10", "Early 10", "early_10", "ES10"])
def test_spellings_of_early_10_surrender(text):
    assert rules_input.with_changes(Rules(), {"surrender": text}).surrender == "early-10"


@given(any_rules)
def test_any_rules_can_be_described(rules):
    text = describe_rules(rules)
    assert ("early" in text) == ("early" in rules.surrender)
    assert f"{rules.decks} deck" in text


@pytest.mark.parametrize("name", ["", " \u200d ", "x" * 25, "Bot: x", "a\u202eb", "a\0", "\ud800"])
def test_a_name_that_cannot_be_printed_or_is_an_agents_is_refused(name):
    with pytest.raises(ValueError, match=r"characters|for agents"):
        player_name(name)


@pytest.mark.parametrize(
    "name",
    [
        "Anna",
        "Aña",
        "Анна",
        "小明",
        "Dealer Dan",
        "Robot",
        "👩\u200d🚀",
        "Bo 🩷",
        "\U0001fae8",
        "🇧🇷",
        "Iain \U0001f3f4\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f",
    ],
)
def test_other_names_are_accepted(name):
    assert player_name(name) == name
