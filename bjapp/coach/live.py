"""A game with real cards, as far as the lines that a player has typed describe it."""

from dataclasses import dataclass, replace
from typing import Self

from bjenv import Card, Rules, parse_cards, parsing
from bjenv.checks import InputError
from bjenv.game import rule_queries
from bjenv.game.actions import move_names
from bjenv.game.cards import hand_total
from bjenv.game.shoes import shuffles_every_round
from bjenv.game.situation import checked_situation, checked_unseen

_VERSUS = ("v", "v.", "vs", "vs.", "versus", "against")


@dataclass(frozen=True)
class LiveGame:
    """The shoe and the player's hands. `after` returns a new one, so undoing is going back."""

    rules: Rules
    seen: tuple[Card, ...] = ()  # since the shuffle, those on the table included
    up: Card | None = None
    open_hands: tuple[tuple[Card, ...], ...] = ()  # the one in play, and any split ones after it
    hands: int = 1  # in this round, finished ones included
    is_doubled: bool = False  # whether the hand in play waits for its last card

    @property
    def unseen(self) -> list[int]:
        return list(map(int, checked_unseen(self.rules, None, [card.value for card in self.seen])))

    @property
    def hand(self) -> tuple[Card, ...]:
        return self.open_hands[0] if self.open_hands else ()

    @property
    def legal(self) -> tuple[str, ...]:
        """The moves of the hand in play. There are none while it waits for a card."""
        total, _ = hand_total(card.value for card in self.hand)
        if len(self.hand) < 2 or self.is_doubled or not self.up or total > 21:
            return ()
        return move_names(checked_situation(self.rules, self.hand, self.up, hands=self.hands).legal)

    @property
    def offers_insurance(self) -> bool:
        is_first_move = len(self.hand) == 2 and self.hands == 1 and not self.is_doubled
        up = self.up
        return bool(is_first_move and up and rule_queries.offers_insurance(self.rules, up.value))

    def after(self, line: str) -> Self:
        """Return the game after a line, or raise `InputError`."""
        line = parsing.normalize(line)
        if line == "shuffle":
            return type(self)(self.rules)
        if line.startswith("seen"):
            return self.seeing(_some_cards(line.removeprefix("seen")))
        if line.startswith("+"):
            game = self
            for card in _some_cards(line.replace("+", " ")):
                game = game._dealt(card)
            return game
        if line in ("split", "stand", "double", "surrender"):
            return self._moved(line)
        if line == "hit":
            raise InputError("type the card that you were dealt, as in +5")
        hand, up = read_round(line)
        checked_situation(self.rules, hand, up)
        seen = () if shuffles_every_round(self.rules) else self.seen
        return type(self)(self.rules, seen, up, (tuple(hand),)).seeing([*hand, up])

    def seeing(self, cards: list[Card]) -> Self:
        checked_unseen(self.rules, None, [card.value for card in (*self.seen, *cards)])
        return replace(self, seen=(*self.seen, *cards))

    def _dealt(self, card: Card) -> Self:
        if not self.hand or self.legal == ("stand",):
            raise InputError("no hand can take a card; for the dealer's, type seen and the cards")
        if self.legal and "hit" not in self.legal:  # split aces
            raise InputError(f"this hand can only {' or '.join(self.legal)}")
        hands = ((*self.hand, card), *self.open_hands[1:])
        game = replace(self.seeing([card]), open_hands=hands, is_doubled=False)
        return game._next_hand() if self.is_doubled or len(game.legal) < 2 else game

    def _moved(self, move: str) -> Self:
        if move not in self.legal:
            waits = self.hand and not self.legal
            raise InputError("type this hand's card first" if waits else f"you cannot {move} now")
        if move == "split":
            hands = (self.hand[:1], self.hand[1:], *self.open_hands[1:])
            return replace(self, open_hands=hands, hands=self.hands + 1)
        return replace(self, is_doubled=True) if move == "double" else self._next_hand()

    def _next_hand(self) -> Self:
        return replace(self, open_hands=self.open_hands[1:])


def read_round(text: str) -> tuple[list[Card], Card]:
    """Return the hand and the up card from text such as "T6 9" or "A,7 v 2"."""
    words = [word for word in text.split() if word.lower() not in _VERSUS]
    cards = parse_cards(" ".join(words))
    if len(cards) < 3 or (len(words) > 1 and len(parse_cards(words[-1])) > 1):
        raise InputError("give your cards and then the dealer's up card, as in T6 9")
    return cards[:-1], cards[-1]


def _some_cards(text: str) -> list[Card]:
    if not (cards := parse_cards(text)):
        raise InputError("name the cards, as in +5 or seen K72")
    return cards
