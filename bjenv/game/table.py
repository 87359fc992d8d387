"""`Table`, a blackjack game that Python code runs one call at a time."""

import random
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np

from bjenv import checks
from bjenv.checks import InputError
from bjenv.engine import round as engine
from bjenv.engine.state import CHIP
from bjenv.engine.state import MAX_SEATS as MAX_SEATS  # re-exported for bjapp
from bjenv.game.actions import MOVES, move_number
from bjenv.game.cards import CardsLike
from bjenv.game.counting import CountingSystem, CountLike
from bjenv.game.money import MAX_BANKROLL, MAX_BET
from bjenv.game.rules import Rules, RulesLike
from bjenv.game.shoes import copy_tables, new_tables, python_table, stack_shoe, stacked_order
from bjenv.game.view import HandView, PlayerView, ShoeView, TableView, table_view


class IllegalMoveError(InputError):
    """The rules, the player's chips or the phase of the round do not allow a move or a bet.

    It is a `ValueError`. The call that raised it changed nothing.
    """


class Table:
    """A blackjack table with one shoe, a dealer and one to seven players.

    To play a round, call `bet` for each player who takes part, then `deal`, and then `play` until
    the phase is "settled". In the "insurance" phase, the moves are "insure" and "decline". The next
    `bet`, or `next_round`, clears the table. Seats are counted from 0. `rules`, `count`, `min_bet`
    and `max_bet` are attributes too.

    Args:
        rules: A `Rules`, the name of a preset, shorthand such as "6D H17", or a mapping.
        players: The number of players, or a list of their names.
        bankroll: The chips that each player starts with. None gives unlimited chips.
        min_bet: The smallest bet allowed.
        max_bet: The largest bet allowed.
        count: The counting system whose counts `shoe` reports, in any form that
            `CountingSystem.of` takes.
        seed: Makes the cards repeatable. Without it, every shuffle uses the system's entropy.
        cards: Cards to put on top of the first shoe, such as "A 6 K". They go to each player,
            the dealer's up card, each player again, and then the hole card.

    Example:
        >>> table = Table(bankroll=100, cards="10 9 10 8")
        >>> table.bet(10)
        >>> table.deal()
        >>> table.play("stand")
        >>> table.players[0].chips
        Decimal('110')
    """

    def __init__(
        self,
        rules: RulesLike = "standard",
        players: int | Sequence[str] = 1,
        *,
        bankroll: float | Decimal | None = 10_000,
        min_bet: int = 1,
        max_bet: int = MAX_BET,
        count: CountLike = "hi-lo",
        seed: int | None = None,
        cards: CardsLike | None = None,
    ) -> None:
        self.rules = Rules.of(rules)
        self.count = CountingSystem.of(count)
        self.min_bet = checks.integer("min_bet", min_bet, 1, MAX_BET)
        self.max_bet = checks.integer("max_bet", max_bet, self.min_bet, MAX_BET)
        self._names = _player_names(players)
        self._seeded = seed is not None
        self._tables = new_tables(self.rules, seats=len(self._names))
        self._table = python_table(self._tables)
        self._view: TableView | None = None
        rng = np.random.default_rng(None if seed is None else checks.integer("seed", seed, 0))
        self._tables["shoe"]["key"] = rng.integers(2**64, dtype=np.uint64)
        self._run(engine.change_shoe)
        if cards is None:
            self._shuffle_securely()
        else:
            stack_shoe(self._tables[0]["shoe"], *stacked_order(self.rules.decks, cards))
        for seat, name in enumerate(self._names):
            self.sit(seat, name, bankroll)

    def view(self) -> TableView:
        """Return a snapshot of all that the players can see. Later play does not change it."""
        if self._view is None:
            self._view = table_view(self._table, self.rules, self._names, self.count)
        return self._view

    @property
    def phase(self) -> str:
        """The phase of the round: "bet", "insurance", "play" or "settled"."""
        return self.view().phase

    @property
    def turn(self) -> int | None:
        """The seat that must move, or None if no move is due."""
        return self.view().turn

    @property
    def legal_moves(self) -> tuple[str, ...]:
        """The names of the moves that `play` accepts now."""
        return self.view().legal_moves

    @property
    def players(self) -> tuple[PlayerView, ...]:
        """Each seat's player, with their chips and hands."""
        return self.view().players

    @property
    def dealer(self) -> HandView:
        """The dealer's face-up cards."""
        return self.view().dealer

    @property
    def shoe(self) -> ShoeView:
        """The unseen cards and the counts."""
        return self.view().shoe

    @property
    def pot(self) -> Decimal:
        """The players' stakes, plus an equal amount from the dealer."""
        return self.view().pot

    def sit(self, seat: int, name: str, chips: float | Decimal | None) -> None:
        """Put the player `name` in `seat`, with `chips` to two decimals, or None for unlimited.

        Raises:
            IllegalMoveError: If the seat has chips at stake.
        """
        seat = self._checked_seat(seat)
        record = self._table.seats[seat]
        amount = checks.hundredths("bankroll", 0 if chips is None else chips, 0, MAX_BANKROLL)
        if record.staked:
            raise IllegalMoveError(f"{self._names[seat]} has chips at stake")
        record.chips = amount
        record.unlimited = chips is None
        self._names[seat] = name
        self._view = None

    def bet(self, amount: int, seat: int = 0) -> None:
        """Set the bet of `seat` to a whole `amount` of chips. 0 takes the bet back.

        Raises:
            IllegalMoveError: If a round is being played, or the amount is outside the table's
                limits or above the player's chips.
        """
        seat = self._checked_seat(seat)
        player = self.players[seat]
        if self.phase not in ("bet", "settled"):
            raise IllegalMoveError("bets are closed until the round is settled")
        amount = checks.integer("a bet", amount, 0)
        if amount and not self.min_bet <= amount <= self.max_bet:
            raise IllegalMoveError(f"a bet must be from {self.min_bet:,} to {self.max_bet:,}")
        if player.chips is not None and amount > player.chips + player.staked:
            raise IllegalMoveError(f"{player.chips + player.staked:,} chips cannot cover that bet")
        self.next_round()
        engine.place_bet(self._table.seats[seat], amount * CHIP)
        self._view = None

    def deal(self) -> None:
        """Deal to every player who has bet. A natural may settle the round at once.

        Raises:
            IllegalMoveError: If nobody has bet since the last deal.
        """
        if self.phase != "bet" or not any(player.bet for player in self.players):
            raise IllegalMoveError("the deal needs a new bet on the table")
        self._run(engine.deal, None)

    def watch(self, seat: int = 0) -> None:
        """Play a whole round with no bet, in which `seat` draws as the dealer does.

        Raises:
            IllegalMoveError: If a player has a bet that is not settled.
        """
        seat = self._checked_seat(seat)
        if self.phase != "settled" and any(player.bet for player in self.players):
            raise IllegalMoveError("a round can be watched only while nobody has bet")
        self.next_round()
        self._table.seats[seat].stand_in = True
        self._run(engine.deal, None)

    def play(self, move: str | int) -> None:
        """Make `move`, a name or an `Action`, for the player whose turn it is.

        Raises:
            IllegalMoveError: If the move is not one of `legal_moves`.
        """
        number = move_number(move)
        if MOVES[number] not in self.legal_moves:
            choices = ", ".join(self.legal_moves) or "no move is due"
            raise IllegalMoveError(f"cannot {MOVES[number]} now ({choices})")
        self._run(engine.make_move, number, None)

    def next_round(self) -> None:
        """Clear a settled round, and shuffle if that is due. During betting, this does nothing.

        Raises:
            IllegalMoveError: If a round is being played.
        """
        if self.phase == "settled":
            self._run(engine.open_round)
            self._shuffle_securely()
        elif self.phase != "bet":
            raise IllegalMoveError("the round is not settled yet")

    def _run(self, step: Any, *arguments: int | None) -> None:
        """Call the engine as ordinary Python. Compiling it would delay a game's first round."""
        with np.errstate(over="ignore"):  # the random number generator relies on overflow
            step(self._table, *arguments)
        self._view = None

    def _shuffle_securely(self) -> None:
        """Shuffle a fresh shoe from the system's entropy, unless the table has a seed."""
        # The engine's rng is fast, but a player could infer its state from the cards.
        if not self._seeded and self._table.shoe.dealt == 0:
            shoe = self._tables[0]["shoe"]
            order = shoe["cards"][: shoe["size"]].tolist()
            random.SystemRandom().shuffle(order)
            stack_shoe(shoe, order, len(order))

    def _checked_seat(self, seat: int) -> int:
        return checks.integer("seat", seat, 0, len(self._names) - 1)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_table"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        tables = copy_tables(state["_tables"])
        vars(self).update(state, _tables=tables, _table=python_table(tables))


def engine_table(table: Table) -> Any:
    """Return the engine's state of a table, hidden cards included. For internal use."""
    return table._table


def _player_names(players: int | Sequence[str]) -> list[str]:
    if isinstance(players, str):
        return [players]
    if isinstance(players, Sequence):
        checks.integer("the number of players", len(players), 1, MAX_SEATS)
        return list(players)
    seats = checks.integer("the number of players", players, 1, MAX_SEATS)
    return [f"Player {seat + 1}" for seat in range(seats)]
