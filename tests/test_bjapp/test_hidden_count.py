"""While the count is hidden and a round is open, only a suggested move may depend on it.

Each test deals the same hand from two shoes, after two rounds of low cards or of high ones.
"""

import base64
import copy
import re

import pytest

LOW, HIGH = "6 5 5 6 6  5 4 6 3 5 5 ", "K Q Q K  K Q K Q "
STRATEGY = 'insure = 3\nplays = ["12 v 3: stand from 2"]\n[bets]\n0 = 10\n2 = 100'
HANDS = {"an index play": "10 3 2 10 2 2", "insurance": "10 A 6 5 2 2", "a double": "6 9 4 10 2 2"}


def open_round_states(serve, before, hand, coaching):
    """Return the page's state after the deal, and after a move that leaves the round open."""
    tab = serve(before + hand, rules="2D").tab("ana")
    tab.send("strategy", files={"s.toml": base64.b64encode(STRATEGY.encode()).decode()})
    tab.set_coaching(hide_count=True, **coaching)
    for _ in range(2):
        tab.play_round()
    tab.send("bet", amount="10")
    states = [copy.deepcopy(tab.state)]
    assert (
        tab.send("move", move="insure" if "insure" in tab.state["you"]["legal"] else "hit") is None
    )
    return [*states, copy.deepcopy(tab.state)]


@pytest.mark.parametrize("hand", HANDS.values(), ids=HANDS)
@pytest.mark.parametrize("hints", ["before", "after", "off"])
@pytest.mark.parametrize("level", ["basic", "count", "perfect", "own"])
def test_the_page(serve, hand, hints, level):
    coaching = {"level": level, "hints": hints}
    low, high = (open_round_states(serve, before, hand, coaching) for before in (LOW, HIGH))
    for states in zip(low, high, strict=True):
        assert [state["table"]["phase"] != "bet" for state in states] == [True, True]
        if len({(state["advice"] or {}).get("suggestion") for state in states}) > 1:
            for state in states:
                for key in ("suggestion", "default", "reason"):
                    del state["advice"][key]
        parts = ("you", "advice", "count", "chart", "coaching", "countdown", "drill")
        first, second = ({part: state[part] for part in parts} for state in states)
        assert first == second


def test_mistakes_are_shown_once_the_round_is_over(serve):
    tab = serve(LOW + HANDS["an index play"], rules="2D").tab("ana")
    tab.send("strategy", files={"s.toml": base64.b64encode(STRATEGY.encode()).decode()})
    tab.set_coaching(hide_count=True)
    for _ in range(3):
        tab.play_round()
    assert "bet 100, not to bet 10" in str(tab.state["you"]["feedback"])


@pytest.mark.parametrize("hand", HANDS.values(), ids=HANDS)
@pytest.mark.parametrize("level", ["count", "perfect", "s.toml"])
def test_the_terminal(bjenv, tmp_path, monkeypatch, hand, level):
    def screens(before, *flags):
        flags += ("--rules", "2D", "--level", level, "--hints", "after", "--cards", before + hand)
        keys = "10\ns\n10\ns\n10\nwhy\nchart\n\n" + ("y" if " A " in hand else "h") + "\nwhy\n"
        out = bjenv("play", *flags, "--seed", 0, keys=keys).partition("The open hands")[0]
        last_round = out[out.rindex("Play again?") : out.rindex("> ")].partition("\n")[2]
        return re.sub(r"[█░]+ \d+ cards|Chips [\d,.]+|[♠♥♦♣]", "", last_round)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("bjapp.game.game._QUIZ_PROBABILITY", 0)
    (tmp_path / "s.toml").write_text(STRATEGY)
    assert screens(LOW, "--hide-count") == screens(HIGH, "--hide-count")
    assert "Chips won from a full shoe" in screens(LOW, "--hide-count")
    assert screens(LOW) != screens(HIGH)


def test_a_count_that_one_player_hides_is_hidden_from_the_whole_screen(bjenv):
    out = bjenv(
        "play",
        "--players",
        "Ana,Ben",
        "--seed",
        1,
        "--rounds",
        20,
        keys="count\nwhy\n" + "\n" * 200,
    )
    assert not re.search("Running count [-+0]|rich in|poor in|suggests: bet", out.partition(">")[2])
