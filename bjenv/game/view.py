"""What the players may see of a table. The hole card and the shoe's order are not in it."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from bjenv.engine import rulebook
from bjenv.engine.jit import Record
from bjenv.engine.shoe import shuffle_due
from bjenv.engine.state import CHIP, INSURING, PLAYING, SETTLED
from bjenv.game.actions import PHASES, move_names
from bjenv.game.cards import Card, decode, hand_total
from bjenv.game.counting import CountingSystem
from bjenv.game.money import to_chips
from bjenv.game.rules import Rules, rules_namespace


@dataclass(frozen=True)
class HandView:
    cards: tuple[Card, ...]
    total: int
    soft: bool
    natural: bool
    stake: Decimal = Decimal(0)
    doubled: bool = False
    surrendered: bool = False
    won: Decimal = Decimal(0)
    #: Once settled: "blackjack", "win", "push", "lose", "bust", "surrender" or "void"; or
    #: "returned", for a split hand whose stake a natural does not take.
    outcome: str | None = None

    @property
    def label(self) -> str:
        """The total as players say it: "16", "soft 18" or "blackjack"."""
        if self.natural:
            return "blackjack"
        return f"soft {self.total}" if self.soft and self.total < 21 else str(self.total)


@dataclass(frozen=True)
class PlayerView:
    name: str
    chips: Decimal | None  #: not counting the stakes; None is unlimited
    bet: int  #: 0 while the player sits out
    staked: Decimal  #: on the table now, with doubles, splits and insurance
    insurance: Decimal
    hands: tuple[HandView, ...]
    won: Decimal  #: the round's net result, once settled


@dataclass(frozen=True)
class ShoeView:
    size: int
    cut: int  #: a shuffle follows the round in which this many cards have been dealt
    left: int
    discards: int
    unseen: tuple[int, ...]  #: ace first, ten-values last; includes a face-down hole card
    running_count: float
    true_count: float
    shuffle_due: bool


@dataclass(frozen=True)
class TableView:
    phase: str  #: "bet", "insurance", "play" or "settled"
    turn: int | None  #: the seat that must move
    active_hand: int
    legal_moves: tuple[str, ...]
    players: tuple[PlayerView, ...]
    dealer: HandView  #: the face-up cards
    hole_card: bool  #: whether the dealer has a card face down
    shoe: ShoeView

    @property
    def pot(self) -> Decimal:
        """The players' stakes, and as much again from the dealer."""
        return 2 * sum((player.staked for player in self.players), Decimal(0))

    @property
    def hand(self) -> HandView | None:
        """The hand that must move."""
        return None if self.turn is None else self.players[self.turn].hands[self.active_hand]


def view_of(table: Record, rules: Rules, names: Sequence[str], count: CountingSystem) -> TableView:
    seats = zip(table["seats"], names, strict=False)
    phase = int(table["phase"])
    return TableView(
        phase=PHASES[phase],
        turn=int(table["turn"]) if phase in (INSURING, PLAYING) else None,
        active_hand=int(table["active_hand"]),
        legal_moves=move_names(int(table["moves"])),
        players=tuple(_player(table, rules, seat, name) for seat, name in seats),
        dealer=_hand(table, rules, table["dealer"]),
        hole_card=bool(table["hole"]),
        shoe=_shoe(table["shoe"], count),
    )


def _player(table: Record, rules: Rules, seat: Record, name: str) -> PlayerView:
    bet, count = int(seat["bet"]) // CHIP, int(seat["hand_count"])
    return PlayerView(
        name=name,
        chips=None if seat["unlimited"] else to_chips(seat["chips"]),
        bet=bet,
        staked=to_chips(seat["staked"]),
        insurance=to_chips(seat["bet"] // 2 if seat["insured"] else 0),
        hands=tuple(_hand(table, rules, hand, bet, count) for hand in seat["hands"][:count]),
        won=to_chips(seat["won"]),
    )


def _hand(table: Record, rules: Rules, hand: Record, bet: int = 0, hands: int = 1) -> HandView:
    cards = tuple(map(decode, hand["cards"][: hand["size"]].tolist()))
    total, soft = hand_total(card.value for card in cards)
    final = rulebook.final_total(rules_namespace(rules), hand["row"], len(cards), hands)
    natural = bool(final == rulebook.NATURAL)
    won, doubled, surrendered = int(hand["won"]), bool(hand["doubled"]), bool(hand["surrendered"])
    if not bet or table["phase"] != SETTLED:
        outcome = None
    elif table["shoe"]["exhausted"]:
        outcome = "void"
    elif won > 0:
        outcome = "blackjack" if natural else "win"
    elif won == 0:
        outcome = "returned" if hands > 1 and _stakes_went_back(table, rules) else "push"
    else:
        outcome = "surrender" if surrendered else "bust" if total > 21 else "lose"
    stake = Decimal(bet * (1 + doubled))
    return HandView(
        cards, total, soft, natural, stake, doubled, surrendered, to_chips(won * bet), outcome
    )


def _stakes_went_back(table: Record, rules: Rules) -> bool:
    record, dealer = rules_namespace(rules), table["dealer"]
    total = rulebook.final_total(record, dealer["row"], dealer["size"], 1)
    return rulebook.refunds_added_stakes(record, total)


def _shoe(shoe: Record, count: CountingSystem) -> ShoeView:
    unseen = tuple(shoe["unseen_by_value"][1:].tolist())
    size, dealt, end = int(shoe["size"]), int(shoe["dealt"]), int(shoe["end"])
    return ShoeView(
        size=size,
        cut=int(shoe["cut"]),
        left=end - dealt,
        discards=int(shoe["round_start"]) if end == size else 0,
        unseen=unseen,
        running_count=count.running_count(unseen),
        true_count=count.true_count(unseen),
        shuffle_due=shuffle_due(shoe),
    )
