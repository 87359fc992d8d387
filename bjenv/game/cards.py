"""The `Card` class, its parser, and its conversion to and from the engine's bytes."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeAlias

from bjenv import checks
from bjenv.checks import InputError
from bjenv.engine.hands import FACE_SHIFT, SUIT_SHIFT, TEN

RANKS = ("A", "2", "3", "4", "5", "6", "7", "8", "9", "10", "J", "Q", "K")
SUITS = ("♠", "♥", "♦", "♣")
_SUIT_SIGNS = dict(zip("SHDC♠♥♦♣♤♡♢♧", SUITS * 3, strict=True))
_CARD_PATTERN = re.compile(f"(10|[1-9ATJQK])([{''.join(_SUIT_SIGNS)}]?)")
# Cards that are written together. An ace is not 1 there, or the total 16 would be read as A,6.
_JOINED_CARD = re.compile(
    f"(?:10|[2-9ATJQK])[{''.join(_SUIT_SIGNS)}]?[\ufe0e\ufe0f]?", re.IGNORECASE
)


@dataclass(frozen=True)
class Card:
    """A playing card.

    Attributes:
        rank: "A", "2" to "10", "J", "Q" or "K".
        suit: "♠", "♥", "♦" or "♣", or "" if the suit is not known.

    Raises:
        ValueError: If the rank or the suit is not one of these. `parse_cards` takes more forms.
    """

    rank: str
    suit: str = ""

    def __post_init__(self) -> None:
        checks.one_of("a card's rank", self.rank, RANKS)
        if self.suit:
            checks.one_of("a card's suit", self.suit, SUITS)

    @property
    def value(self) -> int:
        """The card's value, from 1 for an ace to 10 for a ten or a face card."""
        return min(RANKS.index(self.rank) + 1, TEN)

    def __str__(self) -> str:
        return self.rank + self.suit


CardLike: TypeAlias = Card | str | int
CardsLike: TypeAlias = str | Iterable[CardLike]


def parse_card(card: CardLike) -> Card:
    """Return the card for text such as "Ks", or for a value from 1 to 10."""
    if isinstance(card, Card):
        return card
    if not isinstance(card, str):
        return Card(RANKS[checks.integer("a card's value (an ace is 1)", card, 1, 10) - 1])
    # Phones add a variation selector to a suit sign.
    match = _CARD_PATTERN.fullmatch(re.sub("[\ufe0e\ufe0f]", "", card).strip().upper())
    if not match:
        raise InputError(f"{checks.short_repr(card)} is not a card: write A, 2 to 10, J, Q or K")
    rank, suit = match.groups()
    return Card({"1": "A", "T": "10"}.get(rank, rank), _SUIT_SIGNS.get(suit, ""))


def parse_cards(cards: CardsLike) -> list[Card]:
    """Convert text, or a list of cards in any form, to `Card`s.

    Args:
        cards: Text such as "A, 7", "T6" or "ks 10♦". Case is ignored, "T" is a ten, and a suit is
            an optional letter or sign. Or a list, each of whose items is a `Card`, the text of one
            card, or a value from 1 (ace) to 10.
    """
    if isinstance(cards, str):
        cards = [card for word in cards.replace(",", " ").split() for card in _split_word(word)]
    if not isinstance(cards, Iterable):
        raise InputError(f"expected a list of cards, not {checks.short_repr(cards)}")
    return [parse_card(card) for card in cards]


def _split_word(word: str) -> list[str]:
    cards = _JOINED_CARD.findall(word)
    return cards if "".join(cards) == word else [word]


def encode(card: Card) -> int:
    """Return the engine's byte for a card. A card with no suit becomes a spade."""
    face = max(RANKS.index(card.rank) + 1 - TEN, 0)
    return card.value | face << FACE_SHIFT | SUITS.index(card.suit or SUITS[0]) << SUIT_SHIFT


def decode(code: int) -> Card:
    """Return the card for one of the engine's bytes."""
    return _BY_CODE[code]


def hand_total(values: Iterable[int]) -> tuple[int, bool]:
    """Return the best total of these card values, and whether an ace counts as 11 in it."""
    values = list(values)
    soft = 1 in values and sum(values) <= 11
    return sum(values) + 10 * soft, soft


def value_name(value: int) -> str:
    """Return "A" for the value 1, and the number as text for any other value."""
    return RANKS[value - 1]


_BY_CODE = {encode(card): card for card in (Card(rank, suit) for rank in RANKS for suit in SUITS)}
