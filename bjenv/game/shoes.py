"""Building the engine's tables, and arranging their shoes.

Shuffling anew all that the players have not seen.
"""

from collections import Counter

import numpy as np

from bjenv.checks import InputError, take_bounded
from bjenv.engine import rulebook
from bjenv.engine.hands import VALUE_BITS
from bjenv.engine.jit import Array, Record
from bjenv.engine.shoe import NEW_CARDS
from bjenv.engine.state import CACHE_LINE, PLAYING, TABLE
from bjenv.game.cards import RANKS, Card, CardsLike, decode, parse_card, parse_cards
from bjenv.game.rules import Rules, rules_namespace, rules_record

CARDS_PER_ROUND = 5.4  # for one seat, on average


def new_tables(rules: Rules, count: int = 1, seats: int = 1) -> Array:
    """Tables with unlimited chips. Each still needs a key and a shuffle."""
    memory = np.zeros(count * TABLE.itemsize + CACHE_LINE, np.uint8)
    tables = memory[-memory.ctypes.data % CACHE_LINE :][: count * TABLE.itemsize].view(TABLE)
    tables["seat_count"] = seats
    tables["seats"]["unlimited"] = True
    tables["rules"] = rules_record(rules)
    tables["shoe"]["size"] = 52 * rules.decks
    tables["shoe"]["cut"] = cut_card(rules)
    return tables


def cut_card(rules: Rules) -> int:
    """How many cards are dealt before a shuffle is due."""
    return round(rules.penetration * (52 * rules.decks))


def rounds_per_shoe(rules: Rules, seats: int = 1) -> float:
    """Roughly. The dealer takes about as many cards as a seat."""
    cards = CARDS_PER_ROUND * (seats + 1) / 2
    return 1 if shuffles_every_round(rules) else cut_card(rules) / cards + 0.5


def round_depths(rules: Rules) -> Array:
    """Roughly how many cards are out before each round of a shoe, with one seat."""
    if shuffles_every_round(rules):
        return np.zeros(1)
    rounds = max(round(rounds_per_shoe(rules)), 2)
    return np.arange(rounds) * cut_card(rules) / (rounds - 0.5)


def shuffles_every_round(rules: Rules) -> bool:
    """Whether every round comes from a full shoe."""
    return cut_card(rules) <= 4  # no round takes fewer cards


def random_key(generator: np.random.Generator) -> np.uint64:
    return np.uint64(generator.integers(2**64, dtype=np.uint64))


def stacked_order(decks: int, cards: CardsLike) -> tuple[list[int], int]:
    """A whole shoe with these cards on top, and how many they are."""
    listed = np.iterable(cards) and not isinstance(cards, str)
    given = take_bounded(cards, 52 * decks) if listed else cards
    if listed:  # Gymnasium's converters turn each number into an array
        given = [
            card.item() if isinstance(card, np.ndarray) and not card.ndim else card
            for card in given
        ]
    wanted = parse_cards(given)
    # The number 10 is a value, which a face card has too.
    any_ten = [] if isinstance(given, str) else [c for c, card in enumerate(given) if card == 10]
    left = Counter(int(code) for code in NEW_CARDS[: 52 * decks])
    top = [0] * len(wanted)
    # The most particular cards choose first.
    for place in sorted(range(len(wanted)), key=lambda p: (not wanted[p].suit, p in any_ten)):
        options = [parse_card(rank) for rank in RANKS[9:]] if place in any_ten else [wanted[place]]
        codes = next(filter(None, (_matching(left, option) for option in options)), None)
        if not codes:
            raise InputError(f"cards holds more of {wanted[place]} than {decks} deck(s) have")
        top[place] = codes[place % len(codes)]  # varies the suits
        left[top[place]] -= 1
    return top + list(left.elements()), len(top)


def stack_shoe(shoe: Record, order: list[int], fixed: int) -> None:
    """Lay out a fresh shoe. The engine shuffles all but the first `fixed` cards."""
    shoe["cards"][: len(order)] = order
    shoe["ready"] = fixed


def _matching(left: Counter[int], card: Card) -> list[int]:
    return [
        code
        for code, count in left.items()
        if count and decode(code).rank == card.rank and card.suit in ("", decode(code).suit)
    ]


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
    return rulebook.peeked_card(rules_namespace(rules), up)
