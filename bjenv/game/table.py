"""A game to run from Python."""

import random
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np

from bjenv import checks
from bjenv.checks import InputError
from bjenv.engine import round as engine
from bjenv.engine.state import CHIP, MAX_SEATS, TABLE
from bjenv.game.actions import MOVES, move_number
from bjenv.game.cards import CardsLike
from bjenv.game.counting import CountingSystem, CountLike
from bjenv.game.money import MAX_BANKROLL, MAX_BET
from bjenv.game.rules import Rules, RulesLike
from bjenv.game.shoes import new_tables, random_key, stack_shoe, stacked_order
from bjenv.game.view import HandView, PlayerView, ShoeView, TableView, view_of

__all__ = ["MAX_SEATS", "IllegalMoveError", "Table"]


class IllegalMoveError(InputError):
    """The rules, the chips or the phase do not allow this. Nothing was changed."""


class Table:
    """One shoe, a dealer and one to seven players.

    A round is `bet` for each player who takes part, `deal`, and `play` until the phase is
    "settled". The next `bet`, or `next_round`, clears the table.

    `players` is a number or a list of names, and `bankroll=None` gives unlimited chips.
    Without a `seed`, every shuffle comes from the system's entropy. `cards` go on top of the
    first shoe.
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
        names = [players] if isinstance(players, str) else players
        size = len(names) if isinstance(names, Sequence) else names
        seats = checks.integer("the number of players", size, 1, MAX_SEATS)
        self._names = (
            list(names)
            if isinstance(names, Sequence)
            else [f"Player {seat + 1}" for seat in range(seats)]
        )
        self._seeded = seed is not None
        self._tables = new_tables(self.rules, seats=seats)
        self._view: TableView | None = None
        generator = np.random.default_rng(None if seed is None else checks.integer("seed", seed, 0))
        self._tables["shoe"]["key"] = random_key(generator)
        self._run(engine.shuffle_at)
        if cards is None:
            self._mix_fresh_shoe()
        else:
            stack_shoe(self._tables[0]["shoe"], *stacked_order(self.rules.decks, cards))
        for seat, name in enumerate(self._names):
            self.sit(seat, name, bankroll)

    def view(self) -> TableView:
        """All that the players can see now, as a snapshot that later play does not change."""
        if self._view is None:
            self._view = view_of(self._tables[0], self.rules, self._names, self.count)
        return self._view

    @property
    def phase(self) -> str:
        return self.view().phase

    @property
    def turn(self) -> int | None:
        return self.view().turn

    @property
    def legal_moves(self) -> tuple[str, ...]:
        return self.view().legal_moves

    @property
    def players(self) -> tuple[PlayerView, ...]:
        return self.view().players

    @property
    def dealer(self) -> HandView:
        return self.view().dealer

    @property
    def shoe(self) -> ShoeView:
        return self.view().shoe

    @property
    def pot(self) -> Decimal:
        return self.view().pot

    def sit(self, seat: int, name: str, chips: float | Decimal | None) -> None:
        """Give a seat a player, or its player new chips. The seat must have nothing at stake."""
        seat = self._checked_seat(seat)
        record = self._tables[0]["seats"][seat]
        amount = checks.hundredths("bankroll", 0 if chips is None else chips, 0, MAX_BANKROLL)
        if record["staked"]:
            raise IllegalMoveError(f"{self._names[seat]} has chips at stake")
        record["chips"], record["unlimited"] = amount, chips is None
        self._names[seat] = name
        self._view = None

    def bet(self, amount: int, seat: int = 0) -> None:
        """Place or change a bet. 0 takes it back."""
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
        self._run(engine.place_bet_at, seat, amount * CHIP)

    def deal(self) -> None:
        """Deal to every player who has bet."""
        if self.phase != "bet" or not any(player.bet for player in self.players):
            raise IllegalMoveError("the deal needs a new bet on the table")
        self._run(engine.deal_at)

    def watch(self, seat: int = 0) -> None:
        """Let a round go by with no bet. A stand-in at this seat draws as the dealer does."""
        seat = self._checked_seat(seat)
        if self.phase != "settled" and any(player.bet for player in self.players):
            raise IllegalMoveError("a round can be watched only while nobody has bet")
        self.next_round()
        self._tables[0]["seats"][seat]["stand_in"] = True
        self._run(engine.deal_at)

    def play(self, move: str | int) -> None:
        """Make a move, by its name or `Action`, for the player whose turn it is."""
        number = move_number(move)
        if MOVES[number] not in self.legal_moves:
            choices = ", ".join(self.legal_moves) or "no move is due"
            raise IllegalMoveError(f"cannot {MOVES[number]} now ({choices})")
        self._run(engine.make_move_at, number)

    def next_round(self) -> None:
        """Clear a settled round, and shuffle if that is due."""
        if self.phase == "settled":
            self._run(engine.open_round_at)
            self._mix_fresh_shoe()
        elif self.phase != "bet":
            raise IllegalMoveError("the round is not settled yet")

    def _run(self, step: Any, *arguments: int) -> None:
        step(self._tables, 0, *arguments)
        self._view = None

    def _mix_fresh_shoe(self) -> None:
        # The engine's generator is fast, but a patient player could work out its state.
        shoe = self._tables[0]["shoe"]
        if not self._seeded and shoe["dealt"] == 0:
            order = shoe["cards"][: shoe["size"]].tolist()
            random.SystemRandom().shuffle(order)
            stack_shoe(shoe, order, len(order))

    def _checked_seat(self, seat: int) -> int:
        return checks.integer("seat", seat, 0, len(self._names) - 1)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _tables=state["_tables"].view(TABLE))
