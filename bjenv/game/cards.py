"""Cards as people write them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeAlias

from bjenv import checks
from bjenv.checks import InputError
from bjenv.engine.hands import FACE_SHIFT, SUIT_SHIFT, TEN

RANKS = ("A", "2", "3", "4", "5", "6", "7", "8", "9", "10", "J", "Q", "K")
SUITS = ("♠", "♥", "♦", "♣")
SUIT_LETTERS = "SHDC"
_SUIT_SIGNS = dict(zip(SUIT_LETTERS + "♠♥♦♣♤♡♢♧", SUITS * 3, strict=True))
_CARD = re.compile(f"(10|[1-9ATJQK])([{''.join(_SUIT_SIGNS)}]?)")


@dataclass(frozen=True)
class Card:
    """A rank from "A" to "K", and a suit sign, or "" where the suit is not known."""

    rank: str
    suit: str = ""

    def __post_init__(self) -> None:
        checks.one_of("a card's rank", self.rank, RANKS)
        if self.suit:
            checks.one_of("a card's suit", self.suit, SUITS)

    @property
    def value(self) -> int:
        """1 for an ace, up to 10."""
        return min(RANKS.index(self.rank) + 1, TEN)

    def __str__(self) -> str:
        return self.rank + self.suit


CardLike: TypeAlias = Card | str | int
CardsLike: TypeAlias = str | Iterable[CardLike]


def parse_card(card: CardLike) -> Card:
    if isinstance(card, Card):
        return card
    if not isinstance(card, str):
        return Card(RANKS[checks.integer("a card's value (an ace is 1)", card, 1, 10) - 1])
    # Phones add a variation selector to a suit sign.
    match = _CARD.fullmatch(re.sub("[\ufe0e\ufe0f]", "", card).strip().upper())
    if not match:
        raise InputError(
            f"{checks.short_repr(card)} is not a card: write A, 2 to 10, J, Q or K, "
            "with commas or spaces between cards"
        )
    rank, suit = match.groups()
    return Card({"1": "A", "T": "10"}.get(rank, rank), _SUIT_SIGNS.get(suit, ""))


def parse_cards(cards: CardsLike) -> list[Card]:
    """Cards from a list, or from text such as "A, 7" or "ks 10♦"."""
    if isinstance(cards, str):
        cards = cards.replace(",", " ").split()
    if not isinstance(cards, Iterable):
        raise InputError(f"expected a list of cards, not {checks.short_repr(cards)}")
    return [parse_card(card) for card in cards]


def encode(card: Card) -> int:
    """The byte that the engine keeps for this card. No suit counts as the first."""
    face = max(RANKS.index(card.rank) + 1 - TEN, 0)
    return card.value | face << FACE_SHIFT | SUITS.index(card.suit or SUITS[0]) << SUIT_SHIFT


def decode(code: int) -> Card:
    """The card that the engine keeps as this byte."""
    return _BY_CODE[code]


def hand_total(values: Iterable[int]) -> tuple[int, bool]:
    """The best total, and whether an ace in it counts as 11."""
    values = list(values)
    soft = 1 in values and sum(values) <= 11
    return sum(values) + 10 * soft, soft


def value_name(value: int) -> str:
    return RANKS[value - 1]


_BY_CODE = {encode(card): card for card in (Card(rank, suit) for rank in RANKS for suit in SUITS)}
