"""What a player is told about a round, a mistake and their accuracy."""

import pytest

from bjapp.storage.stats import share_text


@pytest.mark.parametrize(
    ("rules", "cards", "moves", "text"),
    [
        (
            "standard",
            "8 10 8 6 8 6 10 7 10 10 10",
            "pphhs",
            "Two hands go over 21 first, and lose. Dealer goes over 21 with 26, against your 18.",
        ),
        (
            "standard",
            "A 9 A 10 K 5",
            "p",
            "Split aces get only one card each. After a split, 21 is not a blackjack. "
            "Dealer has 19, against your 21 and 16.",
        ),
        ("6D 6:5", "A 9 K 10", "", "as your first two cards. A blackjack pays 6 to 5."),
        ("standard", "10 K 9 A", "", "Dealer's blackjack, an ace and a ten, beats your 19."),
        ("6D ENHC LS", "10 K 6 A", "r", "then gets a blackjack, which takes the whole bet here."),
        ("6D ENHC LS", "10 K 6 9", "r", "You give up 16, and get half the bet back."),
    ],
)
def test_a_beginner_is_told_what_decided_a_round(bjenv, rules, cards, moves, text):
    keys = "\n".join(["10", *moves, "q"])
    out = bjenv("play", "--beginner", "--rules", rules, "--cards", cards, keys=keys)
    assert text in " ".join(out.split())


def test_saved_rules_are_written_in_words(bjenv):
    bjenv("play", "--rules", "4D H17")
    out = bjenv("play")
    assert "As you left it: the rules (4 decks, 75% dealt, dealer hits soft 17" in out


def test_only_a_perfect_score_is_100_percent():
    shares = [share_text(370 / 371), share_text(0.99999, 1), share_text(1), share_text(2 / 3)]
    assert shares == ["99%", "99.9%", "100%", "67%"]
