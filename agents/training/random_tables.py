"""Drawing tables at random."""

from typing import Any

import numpy as np

from bjenv.game.rules import CHOICES, FIELDS, Rules
from bjenv.game.shorthand import DEEPEST

_DECKS = [1, 1, 1, 2, 2, 3, 4, 5, 6, 6, 7, 8, 8]  # few decks are the hardest, and six the commonest
_ALWAYS_SHUFFLED = 0.08  # a share of the tables


def any_rules(generator: np.random.Generator) -> dict[str, Any]:
    """A value for each field, with every valid one as likely as any other."""
    fields: dict[str, Any] = {
        name: bool(generator.integers(2)) for name in FIELDS if isinstance(FIELDS[name], bool)
    }
    fields |= {name: str(generator.choice(choices)) for name, choices in CHOICES.items()}
    return fields | {
        "decks": int(generator.integers(1, 9)),
        "penetration": generator.uniform(0, DEEPEST),
        "blackjack_pays": int(generator.integers(100, 201)) / 100,
        "max_hands": int(generator.integers(1, 5)),
    }


def training_table(generator: np.random.Generator) -> Rules:
    """Any table may come, and those that casinos have come more often."""
    drawn, oddness = any_rules(generator), generator.choice([0.5, 1])
    fields = {name: value for name, value in drawn.items() if generator.random() < oddness}
    fields["decks"] = int(generator.choice(_DECKS))
    fields["penetration"] = 0 if generator.random() < _ALWAYS_SHUFFLED else drawn["penetration"]
    return Rules(**fields)
