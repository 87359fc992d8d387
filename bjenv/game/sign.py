"""The main rules, as a table's sign gives them."""

from fractions import Fraction

from bjenv.engine import rulebook
from bjenv.engine.hands import SOFT_ROWS
from bjenv.engine.state import CHIP
from bjenv.game import rulings
from bjenv.game.rules import Rules, plain_rules


def sign_lines(rules: Rules) -> list[str]:
    """The decks, the dealer's rule and the blackjack's payout, then any warning."""
    record = plain_rules(rules)
    pays = Fraction(int(rulebook.payoff(record, rulebook.NATURAL, 17)), CHIP)
    hits = rulebook.dealer_draws(record, SOFT_ROWS + 17)
    lines = [
        "1 deck" if rules.decks == 1 else f"{rules.decks} decks",
        f"dealer {'hits' if hits else 'stands on'} soft 17",
        f"blackjack pays {pays.numerator} to {pays.denominator}"
        if rulings.has_naturals(rules)
        else "no naturals",
    ]
    if rulebook.payoff(record, 17, 17) < 0:
        lines.append("ties lose")
    return lines
