"""The shoe. It is shuffled only as far as it is dealt, so a fresh shoe each round is cheap."""

import numpy as np

from bjenv.engine.hands import FACE_SHIFT, NO_CARD, SUIT_SHIFT, TEN, value_of
from bjenv.engine.jit import Record, inlined, not_inlined

_RANKS = [*range(1, 11), *(TEN | face << FACE_SHIFT for face in (1, 2, 3))]
NEW_CARDS = np.array([rank | suit << SUIT_SHIFT for suit in range(4) for rank in _RANKS] * 8, "u1")
PER_DECK = np.array([0, 4, 4, 4, 4, 4, 4, 4, 4, 4, 16], np.uint8)  # [value]

_GAMMA = np.uint64(0x9E3779B97F4A7C15)
_NUMBERS_PER_SHOE = np.uint64(1024)  # more than a shoe and its refill can use
_BATCH = 8


@inlined
def random_bits(owner: Record) -> np.uint64:
    """Advance `owner.random` and return 64 bits (SplitMix64, by Steele, Lea and Flood)."""
    owner.random += _GAMMA
    bits: np.uint64 = owner.random
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inlined
def random_below(bits: np.uint64, limit: int) -> np.uint32:
    """A number under `limit` from the low 32 bits; the bias is under one in ten million."""
    return np.uint32((np.uint64(np.uint32(bits)) * np.uint64(limit)) >> np.uint64(32))


@not_inlined
def shuffle(shoe: Record) -> None:
    """Begin the next shoe."""
    shoe.random = shoe.key + shoe.number * _NUMBERS_PER_SHOE * _GAMMA
    shoe.number += np.uint64(1)
    cards, size = shoe.cards, shoe.size
    for place in range(size):
        cards[place] = NEW_CARDS[place]
    for value in range(1, 11):
        shoe.unseen_by_value[value] = PER_DECK[value] * (size // 52)
    shoe.round_start = shoe.dealt = shoe.ready = 0
    shoe.end = size
    shoe.exhausted = False


@inlined
def shuffle_due(shoe: Record) -> bool:
    return bool(shoe["dealt"] >= shoe["cut"] and shoe["dealt"] > 0)  # as NumPy can read it too


@inlined
def begin_round(shoe: Record) -> None:
    if shuffle_due(shoe):
        shuffle(shoe)
    shoe.round_start = shoe.dealt


@inlined
def draw(shoe: Record) -> int:
    """Take a card face down. NO_CARD means that every card is on the table."""
    if shoe.dealt == shoe.ready:
        _prepare_cards(shoe)
        if shoe.exhausted:
            return NO_CARD
    card: int = shoe.cards[shoe.dealt]
    shoe.dealt += 1
    return card


@inlined
def reveal(shoe: Record, card: int) -> int:
    shoe.unseen_by_value[value_of(card)] -= 1
    return card


@inlined
def cards_unseen(shoe: Record) -> int:
    total = 0
    for value in range(1, 11):
        total += shoe.unseen_by_value[value]
    return total


@not_inlined
def _prepare_cards(shoe: Record) -> None:
    """Shuffle some more cards into place: Fisher-Yates, two cards for each random number."""
    if shoe.ready == shoe.end:
        _put_discards_back(shoe)
    start, end = shoe.ready, shoe.end
    stop = min(max(shoe.cut + shoe.cut % 2, start + _BATCH), end)
    for place in range(start, stop - 1, 2):
        bits = random_bits(shoe)
        _swap(shoe, place, place + random_below(bits, end - place))
        _swap(shoe, place + 1, place + 1 + random_below(bits >> np.uint64(32), end - place - 1))
    # An odd card out waits for the next batch, unless it is the last one.
    shoe.ready = end if stop == end else stop - (stop - start) % 2
    shoe.exhausted = start == end


@inlined
def _swap(shoe: Record, here: int, there: int | np.uint32) -> None:
    a, b = np.uint32(here), np.uint32(there)  # unsigned, to skip the test for a negative index
    shoe.cards[a], shoe.cards[b] = shoe.cards[b], shoe.cards[a]


@inlined
def _put_discards_back(shoe: Record) -> None:
    if shoe.end > shoe.size:
        return
    for place in range(shoe.round_start):
        card = shoe.cards[place]
        shoe.cards[shoe.size + place] = card
        shoe.unseen_by_value[value_of(card)] += 1
    shoe.end += shoe.round_start
