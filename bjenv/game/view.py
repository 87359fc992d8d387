"""Immutable snapshots of what the players can see at a table.

They are separate types from the engine's state, so the hole card and the shoe's order cannot leak.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from bjenv.engine import rulebook
from bjenv.engine.jit import Record
from bjenv.engine.shoe import shuffle_due
from bjenv.engine.state import CHIP, INSURING, PLAYING, SETTLED
from bjenv.game.actions import PHASES, move_names
from bjenv.game.cards import Card, decode, hand_total
from bjenv.game.counting import CountingSystem, running_and_true_count
from bjenv.game.money import to_chips
from bjenv.game.rules import Rules, rules_namespace


@dataclass(frozen=True)
class HandView:
    """One hand, of a player or of the dealer.

    Attributes:
        cards: The face-up cards, in the order dealt.
        total: The best total. It is above 21 if the hand is bust.
        soft: Whether an ace counts as 11 in that total.
        natural: Whether the hand is a blackjack. A split hand never is.
        stake: The chips bet on the hand, including a double.
        doubled: Whether the hand was doubled.
        surrendered: Whether the hand was surrendered.
        won: The hand's net result in chips, without insurance. It is 0 until the round is settled.
        outcome: "blackjack", "win", "push", "lose", "bust" or "surrender"; "returned" for a split
            hand whose stake a dealer's natural does not take; or "void" if the cards ran out. It
            is None until the round is settled, and for a hand with no bet.
    """

    cards: tuple[Card, ...]
    total: int
    soft: bool
    natural: bool
    stake: Decimal = Decimal(0)
    doubled: bool = False
    surrendered: bool = False
    won: Decimal = Decimal(0)
    outcome: str | None = None

    @property
    def label(self) -> str:
        """The total as players say it: "16", "soft 18" or "blackjack"."""
        if self.natural:
            return "blackjack"
        return f"soft {self.total}" if self.soft and self.total < 21 else str(self.total)


@dataclass(frozen=True)
class PlayerView:
    """One seat and its player.

    Attributes:
        name: The player's name.
        chips: The player's chips, not counting those at stake. None means unlimited chips.
        bet: The round's original bet, or 0 if the player sits out.
        staked: The chips at stake now, including doubles, splits and insurance.
        insurance: The insurance bet, or 0.
        hands: The player's hands, in the order of play. There are several after a split.
        won: The round's net result in chips, with insurance. It is 0 until the round is settled.
    """

    name: str
    chips: Decimal | None
    bet: int
    staked: Decimal
    insurance: Decimal
    hands: tuple[HandView, ...]
    won: Decimal


@dataclass(frozen=True)
class ShoeView:
    """What a player who watches every card knows about the shoe.

    Attributes:
        size: The number of cards in a full shoe.
        cut: A shuffle follows the round in which this many cards have been dealt.
        left: The number of cards still in the shoe.
        discards: The number of cards from earlier rounds that are out of the shoe.
        unseen: Ten counts of the unseen cards, ace first and all ten-values last. They include a
            face-down hole card.
        running_count: The running count, in the table's counting system.
        true_count: The running count per unseen deck, as `CountingSystem.true_count` gives it.
        shuffle_due: Whether the shoe will be shuffled before the next round.
    """

    size: int
    cut: int
    left: int
    discards: int
    unseen: tuple[int, ...]
    running_count: float
    true_count: float
    shuffle_due: bool


@dataclass(frozen=True)
class TableView:
    """All that the players can see at one moment. `Table.view` returns it.

    Attributes:
        phase: "bet", "insurance", "play" or "settled".
        turn: The seat that must move, or None if no move is due.
        active_hand: The index of the hand that must move, among that seat's hands.
        legal_moves: The names of the moves that are legal now.
        players: The player in each seat.
        dealer: The dealer's face-up cards.
        hole_card: Whether the dealer has a card face down.
        shoe: The unseen cards and the counts.
    """

    phase: str
    turn: int | None
    active_hand: int
    legal_moves: tuple[str, ...]
    players: tuple[PlayerView, ...]
    dealer: HandView
    hole_card: bool
    shoe: ShoeView

    @property
    def pot(self) -> Decimal:
        """The players' stakes, plus an equal amount from the dealer."""
        return 2 * sum((player.staked for player in self.players), Decimal(0))

    @property
    def hand(self) -> HandView | None:
        """The hand that must move, or None if no move is due."""
        return None if self.turn is None else self.players[self.turn].hands[self.active_hand]


def table_view(
    table: Record, rules: Rules, names: Sequence[str], count: CountingSystem
) -> TableView:
    """Build the view of one of the engine's tables, as `python_table` gives it."""
    seats = zip(table.seats, names, strict=False)
    phase = table.phase
    return TableView(
        phase=PHASES[phase],
        turn=table.turn if phase in (INSURING, PLAYING) else None,
        active_hand=table.active_hand,
        legal_moves=move_names(table.moves),
        players=tuple(_player_view(table, rules, seat, name) for seat, name in seats),
        dealer=_hand_view(table, rules, table.dealer),
        hole_card=bool(table.hole),
        shoe=_shoe_view(table.shoe, count),
    )


def _player_view(table: Record, rules: Rules, seat: Record, name: str) -> PlayerView:
    bet = seat.bet // CHIP
    hands = seat.hands[: seat.hand_count]
    return PlayerView(
        name=name,
        chips=None if seat.unlimited else to_chips(seat.chips),
        bet=bet,
        staked=to_chips(seat.staked),
        insurance=to_chips(seat.bet // 2 if seat.insured else 0),
        hands=tuple(_hand_view(table, rules, hand, bet, len(hands)) for hand in hands),
        won=to_chips(seat.won),
    )


def _hand_view(table: Record, rules: Rules, hand: Record, bet: int = 0, hands: int = 1) -> HandView:
    cards = tuple(map(decode, hand.cards[: hand.size]))
    total, soft = hand_total(card.value for card in cards)
    won, doubled, final_total = hand.won, hand.doubled, hand.total
    natural, surrendered = final_total == rulebook.NATURAL, final_total == rulebook.SURRENDERED
    if not bet or table.phase != SETTLED:
        outcome = None
    elif table.shoe.exhausted:
        outcome = "void"
    elif won > 0:
        outcome = "blackjack" if natural else "win"
    elif won == 0:
        outcome = "push"
        if hands > 1 and rulebook.refunds_added_stakes(rules_namespace(rules), table.dealer.total):
            outcome = "returned"
    elif surrendered:
        outcome = "surrender"
    else:
        outcome = "bust" if total > 21 else "lose"
    stake = Decimal(bet * (1 + doubled))
    return HandView(
        cards, total, soft, natural, stake, doubled, surrendered, to_chips(won * bet), outcome
    )


def _shoe_view(shoe: Record, count: CountingSystem) -> ShoeView:
    unseen = tuple(shoe.unseen_by_value[1:])
    size, dealt, end = shoe.size, shoe.dealt, shoe.end
    running_count, true_count = running_and_true_count(count, unseen)
    return ShoeView(
        size=size,
        cut=shoe.cut,
        left=end - dealt,
        discards=shoe.round_start if end == size else 0,
        unseen=unseen,
        running_count=running_count,
        true_count=true_count,
        shuffle_due=shuffle_due(shoe),
    )
