"""End-to-end tests of the game and the drills, in a pseudo-terminal of 80 by 24 or a pipe."""

import json
import os
import re
import signal
import sys

import pexpect
import pyte
import pytest
from support import ROOT, STRATEGY, needs_terminal

from bjapp.coach.settings import DRILLS
from bjapp.game.wording import how_to_play
from bjenv import Rules

pytestmark = needs_terminal

JARGON = r"count\b(?! 10| as)|soft|hard|push|bust|shoe|\bpot\b|edge|advisor|level|skill| v "


class Terminal:
    """A bjenv command in an emulated terminal. `text` is the screen, and `raw` is all output."""

    def __init__(self, command, **environment):
        self.screen = pyte.HistoryScreen(80, 24)
        self.raw = ""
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
        """Wait for the next prompt or the exit, and return the screen."""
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
        """Return whether the title is still on top and no line has wrapped."""
        return "cards" in self.text.splitlines()[0] and self.text.endswith(">")


def test_a_split_with_a_double_then_insurance():
    game = Terminal("play --cards '8 6 8 10 3 K 9 10  10 A 9 K'")
    assert "advisor suggests: bet 10" in game.text
    assert "must be from 10 to 500" in game.type("501")
    assert re.search(r"Pot 50.*suggests: split\n16 is the worst", game.type("$25"), re.DOTALL)
    assert "split +10.14" in game.type("why")
    assert "░░░░░" in game.text
    assert "did you mean 'split'" in game.type("spilt")
    assert "You cannot surrender now" in game.type("r")
    assert "double the bet" in game.type("?")
    assert game.text.startswith("Get nearer")
    assert "surrender" not in game.text
    assert "▶ 16" in game.type("")  # Enter leaves the help, and makes no move.
    assert re.search(r"8,8  P  P  P  P \[P\]", game.type("chart"))
    assert game.text.startswith("Basic strategy")
    assert "21 ×2" in game.type("p", "dd")
    assert "Chips 10,075   Wins 75" in game.type("stand")
    assert "Enter = 25" in game.text  # The typed bet replaces the suggested one.
    assert "Insurance for 10? It wins 20" in game.type("20")
    assert "Breaks even: the hand -20, insurance +20" in game.type("y")
    assert game.fits()
    assert "Accuracy 75%" in game.type("q")
    assert game.child.wait() == 0


def test_a_ruined_player_can_start_again():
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


def test_one_of_several_players_can_sit_out(bjenv):
    cards = "10 10 9 9  A 5 K 5"
    out = bjenv("play", "--players", "Ana,Ben", "--cards", cards, keys="0\n0\nh\n0\n10\n")
    assert "No hand is in play" in out
    assert re.search("Ana: 0 rounds.*Ben: 1 round, leaving with 10,015", out, re.DOTALL)


def test_a_bet_of_0_watches_the_round(bjenv):
    out = bjenv("play", "--players", "Ana,bot:basic", "--cards", "5 10 6 9 K", keys="0\n")
    assert re.search(r"Running count \+?0.*bot:basic +10,020.*Ana: 0 rounds", out, re.DOTALL)
    alone = bjenv("play", "--cards", "5 10 6 9 6", keys="0\n")
    assert re.search(r"Running count \+2.*stand-in.*0 rounds", alone, re.DOTALL)


def test_a_beginner_gets_basic_strategy_flat_bets_and_plain_words(bjenv):
    keys = "\n" * 30 + "why\nchart\n\nhit me\n" + "\n" * 900
    out = bjenv("play", "--beginner", "--seed", 7, "--rounds", 200, keys=keys)
    assert not re.findall(JARGON, out, re.I)
    assert set(re.findall(r"suggests: bet (\d+)", out)) == {"10"}
    assert out.count("suggests") > 400


def test_every_suggestion_has_a_reason_and_is_never_a_mistake(bjenv):
    out = bjenv("play", "--seed", 7, "--rounds", 200, keys="\n" * 999)
    assert not re.search("Mistake|But |solver|rich in small", out)
    reasons = re.findall(r"suggests: .*\n(.*)", out)
    assert len(reasons) > 400
    assert all(re.fullmatch(r"[A-Z\d].{20,77}\.", reason) for reason in reasons)
    assert "the bet grows with that edge" in out


def test_a_weak_agent_gets_a_second_opinion_which_enter_follows(bjenv):
    out = bjenv("play", "--agent", "random", "--seed", 1, "--rounds", 30, keys="\n" * 200)
    assert "But basic strategy says" in out
    assert "Accuracy 100%" in out


def test_the_count_shows_only_where_there_is_one_to_keep(bjenv):
    assert "Running count -20 (from -20)   The" in bjenv("play", "--count", "ko", "--seed", 1)
    for flags in ([], ["--hide-count"]):
        out = bjenv("play", "--rules", "CSM", "--seed", 1, "--rounds", 20, *flags, keys="\n" * 99)
        assert not re.search("unning count|count yourself|been shuffled", out)
    hidden = bjenv("play", "--hide-count", "--seed", 7, "--rounds", 200, keys="\n" * 999)
    assert not re.search(r"suggests: bet|edge|rich in|poor in|Bet (?!10\b)", hidden)


def test_bets_and_moves_must_follow_a_strategy_file_exactly(bjenv):
    cards = "K K K K  K K K K  Q Q Q Q  10 10 3 5 10 10"
    flags = ("--rules", "2D LS", "--level", STRATEGY, "--cards", cards)
    out = bjenv("play", *flags, keys="15\ns\n0\n500\ns\n")
    assert "one spot for each player" in out
    assert "Mistake: Your strategy says to sit out, not to bet 500. That cost" in out
    assert "The ramp says sit out at a true count of -4" in out
    assert "Accuracy 80% (4 of 5 decisions)" in out
    assert "cannot go with --count zen" in bjenv("play", *flags, "--count", "zen", status=2)


def test_seven_seats_and_four_hands_fit():
    cards = "8 5 10 A 9 7 4 6 8 6 10 7 9 10 4 10 8 8 2 2 2 3"
    game = Terminal(f"play --players A,B,C,D,E,F,G --rules vegas --cards '{cards}' --seed 1")
    for key in [*["500"] * 7, "p", "p", "p", "h", "oops", "h", "h", "s", "s", "s"]:
        game.type(key)
        assert game.fits()
    assert game.text.count("|") == 3
    assert re.match(r"Get nearer.*r +surrender.*true count", game.type("?"), re.DOTALL)
    while "A: Bet" not in game.type("s"):
        assert game.fits()
    assert game.fits()


@pytest.mark.parametrize(("level", "wrong"), [("basic", False), ("count", True), ("perfect", True)])
def test_the_level_decides_what_is_a_mistake(level, wrong):
    cards = "5 4 6 3 5 5  10 10 6 7 K"
    game = Terminal(f"play --rules double-deck --level {level} --cards '{cards}'")
    assert "suggests: stand" in game.type("10", "s", "10")
    assert ("hard 16 v 10, the right move was to stand, not to hit." in game.type("h")) == wrong


def test_hints_after_a_mistake_and_a_hidden_count():
    game = Terminal("play --hints after --hide-count --seed 1 --cards '6 6 5 10 9'")
    assert not re.search("suggests|Running count|favours", game.type("10"))
    assert "Type a move" in game.type("")
    assert "Mistake: With hard 11 v 6" in game.type("s")
    assert "What is the running count?" in game.text
    assert "Right: the running count is +2" in game.type("+2")
    assert "Mistake" not in game.type("hints off")
    assert "Running count +2" in game.type("count")


@pytest.mark.parametrize("kind", DRILLS)
def test_each_drill_gives_help_and_grades_answers(kind):
    drill = Terminal(f"drill {kind} --questions 2 --seed 1")
    for _ in range(2):
        if "Enter to start" in drill.text.splitlines()[-1]:
            drill.type("")
        assert re.search("Type the letter|-1 for 10 and A|Divide", drill.type("?"))
        assert "is not a" in drill.type("what")
        keys = re.findall(r"\b([a-z]) \w+", drill.text.splitlines()[-1])
        assert re.search(r"^(Right|No)\. ", drill.type(keys[0] if keys else "1"), re.MULTILINE)
    assert re.search(r"\d of 2 right", drill.text)


def test_flashed_cards_are_gone_when_the_count_is_asked_for():
    drill = Terminal("drill count --cards 3 --speed 5 --questions 1 --seed 1")
    assert not re.search("[♠♥♦♣]", drill.type(""))
    assert re.search("[♠♥♦♣].*1 of 3.*2 of 3.*3 of 3", drill.raw, re.DOTALL)
    assert "You took" in drill.type("0")


def test_a_kill_loses_no_settled_round_and_returns_the_stake(bjenv):
    game = Terminal("play")
    rounds = 0
    while rounds < 3 or "Pot" not in game.text:
        before = game.text
        rounds += "Play again?" in game.type("")
    chips = re.search(r"Chips ([\d,.]+)", before)[1]
    game.child.kill(signal.SIGKILL)
    game.child.wait()
    again = Terminal("play")
    assert f"Chips {chips}\n" in again.text
    assert re.search(r"cut short, so its stake of [\d,.]+ came back", again.text)
    assert json.loads(bjenv("stats", "--json"))[0]["rounds"] == rounds


def test_ctrl_c_mid_round_stands_and_settles():
    game = Terminal("play --cards '10 6 2 10 10'")
    game.type("40")
    game.child.sendintr()
    assert "leaving with 10,040 chips" in game.read()


def test_without_colour_or_unicode():
    plain = {"NO_COLOR": "1", "PYTHONIOENCODING": "ascii"}
    game = Terminal("play --profile Zoë --cards 'Ks 6h 2d 10'", **plain)
    assert re.search(r"Zo\?.*K .*2 .*suggests: stand", game.type("10"), re.DOTALL)
    assert game.raw.isascii()
    assert not re.search(r"\x1b\[(\d+;)*(3|4|9)\d[;m]", game.raw)


def test_watch_mode_runs_until_q():
    game = Terminal("play --watch --seed 1")
    assert "advisor suggests" in game.text
    game.child.sendline("q")
    game.child.expect("advisor.*: 1 round")


def test_piped_input_and_custom_rules(bjenv):
    out = bjenv("play", "--decks", 4, "--cards", "10 6 2 10 10", keys="\n")
    assert "advisor suggests: stand" in out
    assert "leaving with 10,010 chips" in out
    assert "Bet 1 to 10,000" in bjenv("play", "--rules", "pot", "--seed", 0)
    assert "5 rounds" in bjenv("play", "--watch", "--rounds", 5)


def test_a_beginner_is_told_the_rules_and_why_a_round_was_lost():
    game = Terminal("play --beginner --rules vegas --cards '10 10 6 10  10 10 3 7 10'")
    assert re.search("nearer to 21.*1 or 11.*On a 17", " ".join(game.text.split()))
    assert "Dealer's 20 beats your 16." in game.type("10", "s")
    assert re.search(r"That\scost\s\d.\d\d\schips\son\saverage", game.text)
    assert game.fits()
    assert game.type("?").startswith("Get nearer to 21")
    assert "must take cards up to 17" in game.text


def test_watching_follows_the_coaching_flags(bjenv):
    watch = ("play", "--watch", "--rounds", 30, "--seed", 1)
    plain = bjenv(*watch)
    assert all(word in plain for word in ("suggests", "Running count", "level: basic"))
    assert "Running count" not in bjenv(*watch, "--hide-count")
    assert not re.search("suggests|Mistake", bjenv(*watch, "--hints", "off", "--agent", "random"))
    after = bjenv(*watch, "--hints", "after", "--agent", "random", "--level", "perfect")
    assert ("Mistake" in after, "suggests" in after, "level: perfect" in after) == (
        True,
        False,
        True,
    )
    assert "Bet 15" in bjenv(*watch, "--level", STRATEGY)


@pytest.mark.parametrize(("hit_soft_17", "ties"), [(True, "push"), (False, "lose")])
def test_a_beginner_is_told_this_tables_rules(hit_soft_17, ties):
    text = " ".join(how_to_play(Rules(hit_soft_17=hit_soft_17, ties=ties)))
    assert ("On a 17" in text, "A tie gives your bet back" in text) == (hit_soft_17, ties == "push")


def test_with_the_count_hidden_every_mistake_of_a_round_is_shown():
    game = Terminal("play --hide-count --hints after --seed 1 --cards '6 6 5 10 2 10'")
    game.type("10", "h", "h")
    assert re.search("You bust with 23.*With hard 11 v 6.*With hard 13 v 6", game.text, re.DOTALL)
    assert game.fits()


def test_a_random_agent_places_the_bet_that_it_suggests(bjenv):
    out = bjenv("play", "--agent", "random", "--seed", 1, "--rounds", 30, keys="\n" * 200)
    pattern = r"suggests: bet (\d+)\n.*\n.*Enter = (\d+)(?:(?!suggests)[\s\S])*?Bet (\d+)   Pot"
    bets = re.findall(pattern, out)
    assert len(set(bets)) > 2
    assert all(suggested == offered == placed for suggested, offered, placed in bets)


def test_starting_again_forgets_the_bet_that_ruined_the_player(bjenv):
    out = bjenv("play", "--bankroll", 500, "--cards", "8 10 8 10", keys="500\ns\ny\n")
    assert re.findall(r"Bet 10 to .*Enter = (\d+)", out) == ["10", "10"]
