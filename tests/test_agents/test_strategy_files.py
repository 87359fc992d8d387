"""Strategy files and their charts, as people write them."""

import contextlib
import warnings

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import STRATEGY

import agents
from agents.strategy.files import parse_strategy, strategy_text
from bjenv import CountingSystem, Rules
from bjenv.checks import InputError

FOUR_MOVES = ("stand", "double", "split", "surrender")
PASTED = """My chart (dealer hits soft 17)

Hard totals
\tA\t2\t3\t4\t5\t6\t7\t8\t9\t10
5-8\tH\tH\tH\tH\tH\tH\tH\tH\tH\tH
11\tH\tD\tD\tD\tD\tD\tD\tD\tD\tD
16\tRh\tS\tS\tS\tS\tS\tH\tH\tSu\tS
17+\tS\tS\tS\tS\tS\tS\tS\tS\tS\tS
Soft totals
18\tS\tDs\tDs\tDs\tDs\tDs\tS\tS\tS\tS
Pairs
4,4\tN\tN\tN\tN\tY/N\tPh\tN\tN\tN\tN
T,T\tN\tN\tN\tN\tY\tY\tN\tN\tN\tN
S = stand, H = hit
"""


def parse(text, chart=""):
    files = {"s.toml": text, "c.csv": chart}
    return parse_strategy("s.toml", lambda name: files[name].encode()).strategy


@pytest.fixture
def load(tmp_path):
    def agent(text, rules=None, chart=""):
        (tmp_path / "c.csv").write_text(chart, "utf-8")
        (tmp_path / "s.toml").write_text(text, "utf-8")
        return agents.load(tmp_path / "s.toml", rules)

    return agent


def shoe_with_count(true_count, decks=2):
    """Return unseen cards with this Hi-Lo true count and this many decks left."""
    unseen = [4 * decks] * 9 + [16 * decks]
    running = round(true_count * decks)
    sign = 1 if running > 0 else -1
    for step in range(abs(running)):
        unseen[1 + step % 5] -= sign  # a card from 2 to 6
        unseen[6 + step % 3] += sign  # a card from 7 to 9, whose tag is 0
    return unseen


def moves(agent, hand, up, *counts):
    """Return the agent's move at each of these true counts."""
    return [agent.advise(hand, up, shoe_with_count(count)).action for count in counts]


def test_a_version_1_file():
    agent = agents.load(STRATEGY, "6D LS")
    assert moves(agent, "5 5 6", 10, -0.5, 0) == ["hit", "stand"]
    assert moves(agent, "10 6", 10, -3, 3) == ["surrender"] * 2  # surrender is decided first
    assert moves(agent, "8 8", 10, -3, 3) == ["split"] * 2
    assert moves(agent, "10 3", 2, -1.5, -1) == ["hit", "stand"]
    assert moves(agent, "A 8", 6, 2.5, 3) == ["stand", "double"]
    assert moves(agent, "A 4 4", 6, 3) == ["stand"]
    assert moves(agent, "K Q", 5, 4.5, 5) == ["stand", "split"]
    assert moves(agent, "7 7", 10, 2, 3) == ["hit", "surrender"]
    assert [agent.advise_insurance(shoe_with_count(c)).action for c in (2.5, 3)] == [
        "decline",
        "insure",
    ]
    bets = [agent.advise_bet(shoe_with_count(count), 10**6) for count in (-5, -1.5, -1, 1.5, 2, 4)]
    assert [(b.bet, b.spots) for b in bets] == [(0, 1), (0, 1), (15, 1), (15, 1), (60, 1), (100, 2)]
    assert agent.advise_bet(shoe_with_count(4), 150, min_bet=25, max_bet=500).spots == 1
    with pytest.raises(ValueError, match="makes its own bets"):
        agents.load(STRATEGY, "6D LS", bets=range(1, 9))


@pytest.mark.parametrize(
    ("play", "rules", "hand", "up", "moves_below_and_at_1"),
    [
        ("11 v A: double from 1", "6D H17", "6 5", "A", ["hit", "double"]),  # the chart doubles
        ("11 v A: hit below 1", "6D H17", "6 5", "A", ["hit", "double"]),
        ("11 v A: hit below 1", "6D", "4 4 3", "A", ["hit", "hit"]),
        ("A,8 v 6: stand below 1", "6D", "A 4 4", 6, ["stand", "stand"]),
        ("15 v 10: surrender from 1", "6D LS", "10 5", 10, ["hit", "surrender"]),
        ("8,8 v 10: split below 1", "6D LS", "8 8", 10, ["split", "surrender"]),
        ("8,8 v 10: stand from 1", "6D", "8 8", 10, ["split", "stand"]),
        ("12 v 2: stand from 1", "6D NDAS", "6 6", 2, ["hit", "stand"]),
        ("12 v 2: stand from 1", "6D", "6 6", 2, ["split", "split"]),
    ],
)
def test_a_play_decides_on_both_sides_of_its_index(
    load, play, rules, hand, up, moves_below_and_at_1
):
    assert moves(load(f'plays = ["{play}"]', rules), hand, up, 0.5, 1) == moves_below_and_at_1


@pytest.mark.parametrize(
    ("settings", "counts"),
    [
        ("", [-2, 1]),
        ('true_count = "truncate"', [-1, 1]),
        ('true_count = "round"', [-2, 2]),
        ('true_count = "exact"', [-1.75, 1.75]),
        ('true_count = "running"', [-7, 7]),
        ("deck_estimate = 1.5", [-2, 1]),  # four decks are estimated as 4.5
        ('true_count = "running"\nstart = 10', [3, 17]),
    ],
)
def test_the_count_is_estimated_as_the_file_says(settings, counts):
    counting = parse(settings).counting
    assert [counting.estimate(6, shoe_with_count(count, 4)) for count in (-1.75, 1.75)] == counts


@pytest.mark.parametrize(("name", "initial_count"), [("ko", -20), ("Red 7", -12)])
def test_an_unbalanced_count_plays_by_the_running_count(name, initial_count):
    counting = parse(f'count = "{name}"').counting
    full = [24] * 9 + [96]
    assert (
        counting.estimate(6, full) == CountingSystem.of(name).running_count(full) == initial_count
    )


def test_loose_spellings_are_accepted():
    typed = """Version = 1
    Count: Hi-Lo
    Deck Estimate = 1/2
    plays = [
      “16 vs. T: Stand from 0”
      13 v 2 hit below −1
      'A8 against 6, double at +3 or more', "TT v 5: split TC >= 5",
      "hard 14 v K: surrender 3+",
    ]
    [Bets]
    +4 = 2 × $100
    -2 = sit out
    2 = $60
    "-1" = 15
    insurance = +3
    """
    assert parse(typed) == parse(STRATEGY.read_text())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            'plays = [\n"16 v 10: stand from 0",\n"16 v 12: hit"]',
            "line 3: '12' is not a dealer's card",
        ),
        ('\nplays = ["16 v 10: stnd from 0"]', "line 2: .*write a play as"),
        ('plays = ["16 v 10: stand around 0"]', 'line 1: .*"from" or "below"'),
        ('plays = ["10,6 v 10: stand from 0"]', "no total"),
        ('plays = ["16 v 10: stand from 0", "16 v 10: hit below 2"]', "contradicts"),
        ('plays = ["16 v 10: stand from 0"', "line 1: .*no closing"),
        (
            f"plays = {[f'8,8 v 9: {m} {n}0-{n}5' for n, m in enumerate(FOUR_MOVES, 1)]}",
            "at most 7",
        ),
        ("[bets]\n1 = 10\n+1 = 20", "line 3: .*two bets"),
        ("[bets]\n1 = 12.5", "line 2: .*whole.*2 = 60"),
        ('[bets]\n1 = "8 x 10"', "line 2: .*spots"),
        ("[bets]\n1 = 0", "every bet is 0"),
        ("insure = soon", "line 1: .*insure = 3"),
        ("count = [1, 2]", "ten tags"),
        ('count = "ko"\ndeck_estimate = 1', "line 2: a running count"),
        ("cuont = 1", "did you mean 'count'"),
        ("decks = 2", "goes with --rules"),
        ("version = 2\nnovelty = 1", "newer"),
    ],
)
def test_an_error_names_the_line_of_the_strategy_file(text, message):
    with pytest.raises(InputError, match=message):
        parse(text)


@pytest.mark.parametrize(
    ("chart", "message"),
    [
        ("12,H,H,S,S,S,H,H,H,H", "line 1: the row has 9 of its 10 moves.*12,H,H"),
        ("\n12,H,H,S,S,S,H,H,H,H,X", "line 2: 'x' for 12 v A"),
        ("twelve,H,H,S,S,S,H,H,H,H,H", "not a hand"),
        ("12,H,H,S,S,S,H,H,H,H,P", "not a pair"),
        ("12" + ",H" * 10 + "\n12-13" + ",S" * 10, "line 2: two rows give hard 12"),
        (",2,3,4,5,6,7,8,9,10", "each dealer's card"),
        ("Just a title", "no row"),
        ("12" + ",H" * 10 + "\nindex,16 v 10: stand from 0", "line 2: .*write a play as"),
    ],
)
def test_an_error_names_the_line_of_the_chart(chart, message):
    with pytest.raises(InputError, match=f"c.csv: .*{message}"):
        parse('chart = "c.csv"', chart)


def test_a_pasted_chart(load):
    with pytest.warns(UserWarning, match="leaves out: 9 to 10; 12 to 15; A,2 to A,6; A,8 to A,9"):
        charts = [agents.chart(load('chart = "c.csv"', r, PASTED)) for r in ("H17 LS", "NDAS")]
    assert charts[0].hard[11] == ["Dh"] * 9 + ["H"]
    assert charts[0].hard[16] == ["S"] * 5 + ["H", "H", "Uh", "S", "Uh"]
    assert charts[0].hard[12] == agents.chart("basic", "H17 LS").hard[12]
    assert charts[0].soft[18] == ["Ds"] * 5 + ["S"] * 5
    assert [chart.pairs[4][3:5] for chart in charts] == [["Ph", "Ph"], ["H", "H"]]
    assert charts[1].pairs[10][2:6] == ["S", "Ps", "Ps", "S"]


@pytest.mark.parametrize(
    "row",
    [
        '"A,7",S,Ds,Ds,Ds,Ds,S,S,H,H,S',
        "A,7,S,Ds,Ds,Ds,Ds,S,S,H,H,S,,",
        "a7;s;D/S;D/S;D/S;D/S;s;s;h;h;s",
        "| soft 18 | S | Ds | Ds | Ds | Ds | S | S | H | H | S |",
        "A-7  S Ds Ds Ds Ds S S H H Stand",
        ",soft,18,S,Ds,Ds,Ds,Ds,S,S,Hit,Hit,S",
    ],
)
def test_one_row_in_many_forms(row):
    canonical = "A7,S,Ds,Ds,Ds,Ds,S,S,H,H,S"
    assert parse('chart = "c.csv"', row) == parse('chart = "c.csv"', canonical)


def test_a_section_of_surrenders_and_a_row_saved_as_a_date(load):
    chart = "8-May" + ",S" * 10 + "\nLate surrender,2,3,4,5,6,7,8,9,10,A\n14,,,,,,,,,SUR,"
    with pytest.warns(UserWarning, match="leaves out"):
        read = agents.chart(load('chart = "c.csv"', "LS", chart))
    assert read.hard[5] == read.hard[8] == ["S"] * 10
    assert read.hard[14] == ["S"] * 5 + ["H"] * 3 + ["Uh", "H"]


@pytest.mark.parametrize("rules", ["vegas", "1D NDAS", "2D ES10 ENHC D10", "pot"])
@pytest.mark.parametrize("name", ["basic", "hilo"])
def test_a_written_chart_reads_back(bjenv, tmp_path, name, rules):
    path = tmp_path / "chart.csv"
    bjenv("chart", name, "--rules", rules, "--out", path)
    (tmp_path / "s.toml").write_text('chart = "chart.csv"')
    with warnings.catch_warnings(action="ignore"):
        read = [agents.load(file, rules) for file in (path, tmp_path / "s.toml")]
    original = agents.load(name, rules)
    for count in (-3, 0, 5):
        expected = agents.chart(original, true_count=count).to_dict()
        for agent in read:
            assert agents.chart(agent, true_count=count).to_dict() == expected


def test_ph_in_a_csv_of_the_first_release_means_split_or_else_hit(load):
    chart = "section,hand,2,3,4,5,6,7,8,9,10,A\npairs,8,Ps,Ps,Ps,Ps,Ps,Ph,Ph,Ph,Ph,Ph"
    with pytest.warns(UserWarning, match="leaves out"):
        assert load('chart = "c.csv"', "NDAS", chart).advise("8 8", 9).action == "split"


@pytest.mark.parametrize(
    ("text", "rules", "message"),
    [
        ('plays = ["14 v 10: surrender from 3"]', "6D", "cannot surrender"),
        ('plays = ["A,8 v 6: double from 3"]', "D10", "cannot double"),
        ('plays = ["16 v 10: split from 3"]', "simple", "cannot split"),
        ('plays = ["16 v 10: stand from 90"]', "6D", "never gets there"),
        ("insure = 3", "simple", "insurance from \\+3 can never"),
        ("[bets]\n0 = 1\n2 = 5", "CSM", "never changes"),
        ("", "6D", "sets nothing"),
        ('rules = "vegas"', "2D", "made for other rules"),
    ],
)
def test_what_can_never_happen_gets_a_note(load, text, rules, message):
    with pytest.warns(UserWarning, match=message):
        load(text, rules)


def test_a_written_file_reads_back():
    strategy = parse(STRATEGY.read_text())
    rules = Rules.of("2D H17 6:5")
    text = strategy_text(strategy, rules, {strategy.deviations[0]: "a remark"}, "About\nit")
    file = parse_strategy("s.toml", lambda _: text.encode())
    assert (file.strategy, file.rules) == (strategy, rules)


def mutations(text):
    """Generate the text with a few random edits, or else arbitrary text."""
    pieces = st.sampled_from(
        [*"\"'[]{}=,#\n\t -+x:.\\", "v", "from", "A", "10", "1e999", "nan", "²", "\0"]
    )
    edits = st.lists(st.tuples(st.integers(0, len(text)), st.integers(0, 4), pieces), max_size=4)

    def apply(changes):
        result = text
        for position, length, piece in changes:
            result = result[:position] + piece + result[position + length :]
        return result

    return edits.map(apply) | st.text(max_size=40)


@settings(max_examples=400)
@given(mutations(STRATEGY.read_text().replace('"basic"', '"c.csv"')), mutations(PASTED))
def test_any_text_is_read_or_refused(text, chart):
    def read_bytes(name):
        return (text if name == "s.toml" else chart).encode(errors="replace")

    with contextlib.suppress(InputError):
        strategy = parse_strategy("s.toml", read_bytes).strategy
        assert all(play.low < play.high for play in strategy.deviations)
        assert [bet.count for bet in strategy.bets] == sorted({bet.count for bet in strategy.bets})
