"""The one reader of rules files and strategy files."""

import json
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents.strategy.files import parse_strategy
from bjenv import Rules
from bjenv.checks import InputError
from bjenv.game.rules_input import parse_rules_file
from bjenv.toml_reader import read_toml


def values(text):
    return {".".join(entry.keys): entry.value for entry in read_toml(text.encode(), "a = 1")}


def strategy_file(text):
    return parse_strategy("mine.toml", lambda _: text.encode())


strings = st.text(st.sampled_from("ab#=:[]{}'\"\\,. \n“’"), max_size=8)
scalars = strings | st.integers(-9, 9) | st.booleans()


@given(st.dictionaries(st.sampled_from("abc"), scalars | st.lists(scalars, max_size=3)))
def test_valid_toml_is_read_as_tomllib_reads_it(table):
    lines = (f'{key} = {json.dumps(value, indent=1)} # a [ or a "' for key, value in table.items())
    text = "\n".join(lines)
    assert values(text) == tomllib.loads(text) == table


@given(st.text(st.sampled_from("a1=:[]{}'\"\\,.# \n“"), max_size=30))
def test_any_text_is_read_or_refused_with_its_line(text):
    try:
        entries = read_toml(text.encode(), "a = 1")
    except InputError as error:
        line = int(str(error).split(":")[0].removeprefix("line "))
        assert 1 <= line <= text.count("\n") + 1
    else:
        assert all(entry.keys and entry.source.strip() in text for entry in entries)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Blackjack Pays: 3:2  # it's usual", {"blackjack pays": "3:2"}),
        ("“rules” = ‘vegas’", {"rules": "vegas"}),
        ('chart = "C:\\Users\\me.csv"', {"chart": "C:\\Users\\me.csv"}),
        ("```toml\n[ Bets ]\n2+ = $25\n```", {"bets.2+": "$25"}),
        ("plays = [\n A,8 v 6 double\n 'x' 'y'\n]", {"plays": ["A,8 v 6 double", "x", "y"]}),
        ('[bets"]\n<= 1 = 10', {"bets.<= 1": 10}),
        ("count = [−1, +1,\n 1/2]", {"count": ["−1", 1, "1/2"]}),
    ],
)
def test_the_loose_spellings(text, expected):
    assert values(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "bets.0 = 10\nbets.2 = 40\n\n[rules]\ndecks = 2\nhit_soft_17 = true",
        "rules.decks = 2\nrules.hit_soft_17 = true\nbets = { 0 = 10, 2 = 40 }",
        'rules = """\n2D\nH17"""\n[bets]\n"0" = 10\n2.0 = 40',
    ],
)
def test_a_strategy_in_any_valid_toml(text):
    file = strategy_file(text)
    assert file.rules == Rules(decks=2, hit_soft_17=True)
    assert [(step.count, step.amount) for step in file.strategy.bets] == [(0, 10), (2, 40)]


def test_a_rules_file_may_mix_loose_lines_with_any_valid_toml():
    text = "rules.decks = 2\nPenetration = 50%\nsurrender = '''late'''"
    assert parse_rules_file(text.encode()) == Rules(decks=2, penetration=0.5, surrender="late")


def test_an_error_in_a_list_names_the_line_of_its_item():
    with pytest.raises(InputError, match="line 4"):
        strategy_file('\nplays = [\n  "16 v 10: stand from 0",\n  "16 v 99: stand",\n]')


@pytest.mark.parametrize(
    "text", ["a." * 30_000 + "a = 1", "a = {" + "a." * 30_000 + "a = 1}"], ids=["key", "inline"]
)
def test_a_huge_dotted_key_never_reaches_tomllib(text):
    with pytest.raises(InputError, match="at most 100 parts"):
        values(text)
