"""Shuffling and drawing cards, and the engine's random number generator.

The shoe is shuffled lazily, only as far as it is dealt, so a fresh shoe for each round is cheap.
"""

import numpy as np

from bjenv.engine.hands import FACE_SHIFT, NO_CARD, SUIT_SHIFT, TEN, card_value
from bjenv.engine.jit import Record, inlined, not_inlined

_RANKS = [*range(1, 11), *(TEN | face << FACE_SHIFT for face in (1, 2, 3))]
# Eight unshuffled decks.
NEW_CARDS = np.array([rank | suit << SUIT_SHIFT for suit in range(4) for rank in _RANKS] * 8, "u1")
PER_DECK = np.array([0, 4, 4, 4, 4, 4, 4, 4, 4, 4, 16], np.uint8)  # [value]

_GAMMA = np.uint64(0x9E3779B97F4A7C15)  # SplitMix64's increment
# Each shoe has its own part of the random stream, longer than a shoe and its refill can use.
_NUMBERS_PER_SHOE = np.uint64(1024)
_MIN_BATCH = 8  # the fewest cards to shuffle at a time


@inlined
def random_bits(owner: Record) -> np.uint64:
    """Advance `owner.rng_state` and return 64 bits (SplitMix64, by Steele, Lea and Flood)."""
    bits = np.uint64(owner.rng_state) + _GAMMA
    owner.rng_state = bits
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inlined
def random_below(bits: np.uint64, limit: int) -> np.uint32:
    """Return a number below `limit` from the low 32 bits. The bias is under 1 in 10 million."""
    return np.uint32((np.uint64(np.uint32(bits)) * np.uint64(limit)) >> np.uint64(32))


@not_inlined
def shuffle(shoe: Record) -> None:
    """Begin the next shoe. The cards are reset here, and are permuted as they are drawn."""
    number = np.uint64(shoe.number)
    shoe.rng_state = np.uint64(shoe.key) + number * _NUMBERS_PER_SHOE * _GAMMA
    shoe.number = number + np.uint64(1)
    cards, size = shoe.cards, shoe.size
    for i in range(size):
        cards[i] = NEW_CARDS[i]
    for value in range(1, 11):
        shoe.unseen_by_value[value] = PER_DECK[value] * (size // 52)
    shoe.round_start = shoe.dealt = shoe.ready = 0
    shoe.end = size
    shoe.exhausted = False


@inlined
def shuffle_due(shoe: Record) -> bool:
    """Return whether the cut card has been reached."""
    return bool(shoe.dealt >= shoe.cut and shoe.dealt > 0)


@inlined
def begin_round(shoe: Record) -> None:
    """Shuffle if that is due. All cards dealt so far then count as discards."""
    if shuffle_due(shoe):
        shuffle(shoe)
    shoe.round_start = shoe.dealt


@inlined
def draw(shoe: Record) -> int:
    """Take the next card, face down. Return NO_CARD if every card is on the table."""
    if shoe.dealt == shoe.ready:
        _prepare_cards(shoe)
        if shoe.exhausted:
            return NO_CARD
    card: int = shoe.cards[shoe.dealt]
    shoe.dealt += 1
    return card


@inlined
def reveal(shoe: Record, card: int) -> int:
    """Count a drawn card as seen, and return it."""
    shoe.unseen_by_value[card_value(card)] -= 1
    return card


@inlined
def cards_unseen(shoe: Record) -> int:
    """Return the number of unseen cards, including any that is face down."""
    total = 0
    for value in range(1, 11):
        total += shoe.unseen_by_value[value]
    return total


@not_inlined
def _prepare_cards(shoe: Record) -> None:
    """Shuffle the next batch of cards by Fisher-Yates, with one random number for two cards."""
    if shoe.ready == shoe.end:
        _put_discards_back(shoe)
    start, end = shoe.ready, shoe.end
    stop = min(max(shoe.cut + shoe.cut % 2, start + _MIN_BATCH), end)
    for i in range(start, stop - 1, 2):
        bits = random_bits(shoe)
        _swap(shoe, i, i + random_below(bits, end - i))
        _swap(shoe, i + 1, i + 1 + random_below(bits >> np.uint64(32), end - i - 1))
    # An odd card is left for the next batch, unless it is the shoe's last card.
    shoe.ready = end if stop == end else stop - (stop - start) % 2
    shoe.exhausted = start == end


@inlined
def _swap(shoe: Record, i: int, j: int | np.uint32) -> None:
    a, b = np.uint32(i), np.uint32(j)  # unsigned, to skip the test for a negative index
    shoe.cards[a], shoe.cards[b] = shoe.cards[b], shoe.cards[a]


@inlined
def _put_discards_back(shoe: Record) -> None:
    """Append the discards to an empty shoe, unless that has been done already."""
    if shoe.end > shoe.size:
        return
    for i in range(shoe.round_start):
        card = shoe.cards[i]
        shoe.cards[shoe.size + i] = card
        shoe.unseen_by_value[card_value(card)] += 1
    shoe.end += shoe.round_start
