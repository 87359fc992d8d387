"""Shuffling anew all that the players have not seen."""

import numpy as np

from bjenv.engine import rulebook
from bjenv.engine.hands import VALUE_BITS
from bjenv.engine.jit import Record
from bjenv.engine.state import PLAYING
from bjenv.game.rules import Rules, plain_rules
from bjenv.game.setup import random_key


def redeal(table: Record, rules: Rules, generator: np.random.Generator) -> None:
    """What comes next then depends on the generator and the cards seen, and on nothing else."""
    shoe = table["shoe"]
    cards, dealt, end = shoe["cards"], int(shoe["dealt"]), int(shoe["end"])
    rest = np.sort(cards[dealt:end])
    seated = np.count_nonzero(table["seats"]["hand_count"])
    place = int(shoe["round_start"]) + 2 * seated + 1  # of the hole card
    # If the shoe ran out after that card was dealt, it was the only one unseen, and so is known.
    if table["hole"] and not place < shoe["size"] < end:
        pool = np.sort(np.append(rest, table["hole"]))
        chosen = generator.choice(np.flatnonzero(pool & VALUE_BITS != _ruled_out(table, rules)))
        table["hole"] = cards[place] = pool[chosen]
        rest = np.delete(pool, chosen)
    cards[dealt:end] = rest
    shoe["ready"] = dealt  # the engine shuffles from here as it deals
    shoe["key"], shoe["random"] = random_key(generator), random_key(generator)


def _ruled_out(table: Record, rules: Rules) -> int:
    """The value that a peek has shown the hole card not to have, or 0."""
    if table["phase"] != PLAYING:
        return 0
    up = int(table["dealer"]["cards"][0]) & VALUE_BITS
    return rulebook.peeked_card(plain_rules(rules), up)
