"""Cards as people write them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeAlias

from bjenv import _checks
from bjenv._kernels.hands import FACE_SHIFT, SUIT_SHIFT, TEN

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
        _checks.one_of("a card's rank", self.rank, RANKS)
        if self.suit:
            _checks.one_of("a card's suit", self.suit, SUITS)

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
        return Card(RANKS[_checks.whole("a card's value (an ace is 1)", card, 1, 10) - 1])
    # Phones add a variation selector to a suit sign.
    match = _CARD.fullmatch(re.sub("[\ufe0e\ufe0f]", "", card).strip().upper())
    if not match:
        raise ValueError(
            f"{_checks.shown(card)} is not a card: write A, 2 to 10, J, Q or K, "
            "with commas or spaces between cards"
        )
    rank, suit = match.groups()
    return Card({"1": "A", "T": "10"}.get(rank, rank), _SUIT_SIGNS.get(suit, ""))


def parse_cards(cards: CardsLike) -> list[Card]:
    """Cards from a list, or from text such as "A, 7" or "ks 10♦"."""
    if isinstance(cards, str):
        cards = cards.replace(",", " ").split()
    if not isinstance(cards, Iterable):
        raise ValueError(f"expected a list of cards, not {_checks.shown(cards)}")
    return [parse_card(card) for card in cards]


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


_BY_CODE = {
    min(place + 1, TEN) | max(place - 9, 0) << FACE_SHIFT | suit << SUIT_SHIFT: Card(rank, sign)
    for place, rank in enumerate(RANKS)
    for suit, sign in enumerate(SUITS)
}
