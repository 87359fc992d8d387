"""`bjenv advise`: following a game with real cards, and the bet without a hand."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import STRATEGY

import agents
from bjapp.coach.coach import Coach
from bjapp.coach.live import LiveGame
from bjapp.game.game import Game, Seat, TableSettings
from bjapp.storage.store import Store
from bjenv import Rules, parse_cards
from bjenv.game.counting import HI_LO


def ranks(cards):
    return "".join(card.rank for card in cards)


def replies(bjenv, lines, *flags):
    """Return what the command prints before the first line, and after each."""
    return bjenv("advise", "--live", *flags, keys="\n".join(lines) + "\n").split("\n> \n")[:-1]


def transcript(agent, seed):
    """Play the game by its hints. Yield each line to type, and each piece of advice to expect."""
    game = Game(Coach(agent.rules, HI_LO, agent), Store(None), TableSettings(seed=seed), 1)
    for _ in range(150):
        game.sit(0, Seat("Ann", saved_chips=1_000_000))
        yield None, f"ext bet: (2 x )?{game.bet_hint(0).amount or 'sit out'}\\b"
        game.bet(0, 10)
        game.deal()
        view = game.display_view
        first = view.players[0].hands[0].cards
        yield f"{ranks(first)} {view.dealer.cards[0]}", None
        while game.seat_to_move:
            before, move = game.view, game.hint().suggestion
            label = "Insurance" if before.phase == "insurance" else r"\) against \w+"
            yield None, f"{label}.?: {move}"
            game.play(move)
            if move in ("split", "stand", "double", "surrender"):
                yield move, None
            old = [hand.cards for hand in before.players[0].hands]
            if move == "split":
                index = before.active_hand
                old[index : index + 1] = [old[index][:1], old[index][1:]]
            for hand, known in zip(game.display_view.players[0].hands, old, strict=True):
                if new := hand.cards[len(known) :]:
                    yield f"+{ranks(new)}", None
        if rest := game.display_view.dealer.cards[1:]:
            yield f"seen {ranks(rest)}", None
        if game.shuffled and game.coach.counting_helps:
            yield "shuffle", None


@pytest.mark.parametrize(
    ("agent", "rules"),
    [("advisor", "standard"), ("hilo", "2D H17 LS"), ("advisor", "CSM"), (STRATEGY, "vegas")],
)
def test_the_live_advice_is_the_games(bjenv, agent, rules):
    lines, expected = [], []
    for line, advice in transcript(agents.load(agent, rules), seed=3):
        lines.append(line) if line else expected.append((len(lines), advice))
    flags = ["--agent", agent, "--rules", rules, "--bankroll", 10_000]
    shown = replies(bjenv, lines, *flags, "--min-bet", 10, "--max-bet", 500)
    assert "split" in lines
    assert "Nothing has changed" not in "".join(shown)
    assert [
        (lines[n - 1], shown[n]) for n, advice in expected if not re.search(advice, shown[n])
    ] == []


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("+8", "makes 5 8s"),
        ("seen 2388", "makes 6 8s"),
        ("+KKK2", "No hand can take a card"),
        ("85 6", "makes 5 8s"),
        ("16 9", "'16' is not a card"),
        ("T6 95", "dealer's up card"),
        ("KQJ 5", "bust"),
        ("split", "cannot split"),
        ("seen", "Name the cards"),
    ],
)
def test_a_bad_line_is_refused_and_changes_nothing(bjenv, line, cause):
    *_, hand, refusal, undone = replies(bjenv, ["seen 888", "83 6", line, "undo"], "--decks", 1)
    assert (cause in refusal, "46 cards unseen" in hand) == (True, True)
    assert "49 cards unseen\nNext bet" in undone


def test_split_aces_that_may_be_split_again_take_no_card(bjenv):
    lines = ["AA 6", "split", "+A", "+5", "split"]
    shown = replies(bjenv, lines, "--agent", "basic", "--resplit-aces")[1:]
    assert "can only stand or split. Nothing has changed" in shown[3]
    assert "Hand 1 of 3" in shown[4]


def test_a_split_an_undo_and_a_shuffle(bjenv):
    lines = [
        "undo",
        "88 6",
        "split",
        "stand",
        "+3",
        "+9",
        "undo",
        "double",
        "+9",
        "+T",
        "shuffle",
        "undo",
    ]
    shown = replies(bjenv, lines, "--agent", "basic")[1:]
    assert "nothing to undo" in shown[0]
    assert "this hand's card first" in shown[3]
    assert "Hand 1 of 2: 8 3 (hard 11) against 6: double" in shown[4] == shown[6]
    assert "Hand 2 of 2: 8 10 (hard 18) against 6: stand" in shown[9] == shown[11]
    assert "312 cards unseen" in shown[10]


def test_it_says_when_a_shuffle_is_due(bjenv):
    shown = replies(bjenv, ["seen " + "23456" * 4 + "789TJ", "seen Q"], "--rules", "SD 50%")
    assert ["cut card" in each for each in shown] == [False, False, True]


def test_an_unbalanced_count_shows_its_running_count(bjenv):
    assert "Running count -18, 310 cards" in replies(bjenv, ["seen 27"], "--count", "ko")[1]
    assert ", running count -20:" in bjenv("advise", "T6", "9", "--count", "ko")


def test_plain_advice(bjenv):
    spaced = bjenv("advise", "10,6", "9", "--seen", "2", "3", "4", "K", "5")
    assert bjenv("advise", "T6", "9", "--seen", "234K5") == spaced
    assert bjenv("advise", "T6", "A").startswith("Insurance: decline")
    rich = ["--seen", "23456" * 8]
    assert "Next bet: 1 (your edge is -0.4" in bjenv("advise")
    assert "Next bet: 8 " in bjenv("advise", *rich)
    assert json.loads(bjenv("advise", *rich, "--min-bet", 25, "--json"))["bet"] == 200
    assert "leave out the hand" in bjenv("advise", "T6", "9", "--min-bet", 25, status=2)
    assert "cannot go with" in bjenv("advise", "--live", "--json", status=2)


@given(st.lists(st.sampled_from([*"A23456789TJQK", "10", "Ks", "a♥", "10d"]), min_size=1))
def test_cards_need_no_spaces(cards):
    assert parse_cards("".join(cards)) == parse_cards(cards)


@given(
    st.lists(
        st.sampled_from(
            ["AA A", "88 6", "+8", "+A", "+T", "seen A8", "split", "stand", "double", "+"]
        )
        | st.text()
    )
)
def test_any_lines_leave_a_possible_game(lines):
    game = LiveGame(Rules.of("SD RSA"))
    for line in lines:
        try:
            game = game.after(line)
        except ValueError:
            continue
        assert min(game.unseen) >= 0
        assert sum(game.unseen) + len(game.seen) == 52
        assert len(game.open_hands) <= game.hands <= 4
