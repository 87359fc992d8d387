"""Whole games through a real pseudo-terminal of 80 by 24."""

import json
import os
import re
import signal
import sys

import pexpect
import pyte
import pytest
from support import ROOT, needs_terminal

from bjapp.coach.settings import DRILLS

pytestmark = needs_terminal


class Terminal:
    def __init__(self, command, **environment):
        self.screen, self.raw = pyte.HistoryScreen(80, 24), ""
        self.stream = pyte.Stream(self.screen)
        self.child = pexpect.spawn(
            f"{sys.executable} -m bjapp {command}",
            cwd=ROOT,
            env=os.environ | {"TERM": "xterm", "LANG": "C.UTF-8"} | environment,
            dimensions=(24, 80),
            encoding="utf-8",
            timeout=300,
        )
        self.child.delaybeforesend = None
        self.text = self.read()

    def read(self):
        self.child.expect([r"> (\x1b\[0m)?$", pexpect.EOF])
        output = self.child.before + (self.child.after if isinstance(self.child.after, str) else "")
        self.raw += output
        self.stream.feed(output)
        return "\n".join(line.rstrip() for line in self.screen.display).rstrip()

    def type(self, *lines):
        for line in lines:
            self.child.sendline(line)
            self.text = self.read()
        return self.text

    def fits(self):
        """Whether the title is still on top and no line has wrapped."""
        return "cards" in self.text.splitlines()[0] and self.text.endswith(">")


def test_a_split_with_a_double_then_insurance():
    game = Terminal("play --cards '8 6 8 10 3 K 9 10  10 A 9 K'")
    assert "advisor suggests: bet 10" in game.text
    assert "must be from 10 to 500" in game.type("501")
    assert re.search(r"Pot 50.*suggests: split.*split \+10\.14", game.type("$25"), re.DOTALL)
    assert "░░░░░" in game.text
    assert "did you mean 'split'" in game.type("spilt")
    assert "You cannot surrender now" in game.type("r")
    assert "double the bet" in game.type("?")
    assert "21 ×2" in game.type("", "D")
    assert "Chips 10,075   Wins 75" in game.type("stand")
    assert "Insurance for 10?" in game.type("20")
    assert "Breaks even, with insurance" in game.type("y")
    assert game.fits()
    assert "Accuracy 75%" in game.type("q")
    assert game.child.wait() == 0


def test_ruin_and_a_new_start():
    game = Terminal("play --bankroll 15 --cards '8 10 8 10  8 10 8 10'")
    assert "p split" not in game.type("10")
    assert "Game over" in game.type("s")
    assert "Chips 15" in game.type("y")
    assert "2 rounds" in game.type("", "s", "n")


def test_three_seats_share_one_count():
    game = Terminal("play --players 'Ana,Ben Ü,bot:basic' --cards '5 10 6 6  4 10 5 10  K 2 K'")
    game.type("10", "20")
    assert re.search(r"Running count \+3.*Ana has 9", game.text, re.DOTALL)
    assert "Ben Ü has 20" in game.type("d")
    game.type("s")
    assert re.findall(r"(Ana|Ben Ü|bot:basic) +([\d,]+)", game.text) == [
        (name, "10,020") for name in ("Ana", "Ben Ü", "bot:basic")
    ]


def test_one_of_several_can_sit_out(bjenv):
    out = bjenv("play", "--players", "Ana,Ben", "--cards", "A 5 K 5", keys="0\n0\nh\n0\n10\n")
    assert "No hand is in play" in out
    assert re.search("Ana: 0 rounds.*Ben: 1 round", out, re.DOTALL)


def test_seven_seats_and_four_hands_fit():
    cards = "8 5 10 A 9 7 4 6 8 6 10 7 9 10 4 10 8 8 2 2 2 3"
    game = Terminal(f"play --players A,B,C,D,E,F,G --rules vegas --cards '{cards}' --seed 1")
    for key in [*["500"] * 7, "p", "p", "p", "h", "oops", "h", "h", "s", "s", "s"]:
        game.type(key)
        assert game.fits()
    assert game.text.count("|") == 3


@pytest.mark.parametrize(("level", "wrong"), [("basic", False), ("count", True), ("perfect", True)])
def test_each_level(level, wrong):
    cards = "5 4 6 3 5 5  10 10 6 7 K"
    game = Terminal(f"play --rules double-deck --level {level} --cards '{cards}'")
    assert "stand: the true count is +2" in game.type("10", "s", "10")
    assert ("Mistake: hard 16 v 10: stand, not hit; that cost 0." in game.type("h")) == wrong


def test_hints_after_a_mistake_and_a_hidden_count():
    game = Terminal("play --hints after --hide-count --seed 1 --cards '6 6 5 10 9'")
    assert not re.search("suggests|Running count|favours", game.type("10"))
    assert "Type a move" in game.type("")
    assert "Mistake: hard 11 v 6" in game.type("s")
    assert "What is the running count?" in game.text
    assert "Right: the running count is +2" in game.type("+2")
    assert "Mistake" not in game.type("hints off")
    assert "Running count +2" in game.type("count")


@pytest.mark.parametrize("kind", DRILLS)
def test_each_drill(kind):
    drill = Terminal(f"drill {kind} --questions 2 --seed 1")
    for _ in range(2):
        if "Enter to start" in drill.text.splitlines()[-1]:
            drill.type("")
        assert re.search("Type the letter|A: -1|Divide", drill.type("?"))
        assert "is not a" in drill.type("what")
        keys = re.findall(r"\b([a-z]) \w+", drill.text.splitlines()[-1])
        assert re.search(r"^(Right|No)\. ", drill.type(keys[0] if keys else "1"), re.MULTILINE)
    assert re.search(r"\d of 2 right", drill.text)


def test_a_kill_loses_no_settled_round_and_returns_the_stake(bjenv):
    game, rounds = Terminal("play"), 0
    while rounds < 3 or "Pot" not in game.text:
        before = game.text
        rounds += "Play again?" in game.type("")
    chips = re.search(r"Chips ([\d,.]+)", before)[1]
    game.child.kill(signal.SIGKILL)
    game.child.wait()
    assert f"Chips {chips}\n" in Terminal("play").text
    assert json.loads(bjenv("stats", "--json"))[0]["rounds"] == rounds


def test_ctrl_c_mid_round_stands_and_settles():
    game = Terminal("play --cards '10 6 2 10 10'")
    game.type("40")
    game.child.sendintr()
    assert "leaving with 10,040 chips" in game.read()


def test_without_colour_or_unicode():
    game = Terminal("play --profile Zoë --cards 'Ks 6h 2d 10'", NO_COLOR="1", LC_ALL="C")
    assert re.search(r"Zoe.*\|  s  \|", game.type("10"), re.DOTALL)
    assert game.raw.isascii()
    assert not re.search(r"\x1b\[(\d+;)*(3|4|9)\d[;m]", game.raw)


def test_watching():
    game = Terminal("play --watch --seed 1")
    assert "advisor suggests" in game.text
    game.child.sendline("q")
    game.child.expect("advisor.*: 1 round")


def test_piped_input_and_a_table_of_ones_own(bjenv):
    out = bjenv("play", "--decks", 4, "--cards", "10 6 2 10 10", keys="\n")
    assert "advisor suggests: stand" in out
    assert "leaving with 10,010 chips" in out
    assert "Bet 1 to 10,000" in bjenv("play", "--rules", "pot", "--seed", 0)
    assert "5 rounds" in bjenv("play", "--watch", "--rounds", 5)


def test_a_table_of_ones_own_works_out_only_the_indexes_that_come_up(bjenv, monkeypatch):
    asked = []
    monkeypatch.setattr("agents.baselines.indexes.best_index", lambda *play: asked.append(play[2]))
    out = bjenv("play", "--rules", "3D ENHC ES10 61%", "--cards", "10 K 5 A", keys="\n\n")
    assert "advisor suggests: surrender" in out
    assert "leaving with 9,995 chips" in out
    assert asked == [10, 10]  # standing on 15 v 10, and surrendering it
