"""One table on the server: who is at it, whom it waits for, and for how long."""

import asyncio
import secrets
import time
from collections import deque
from dataclasses import dataclass, field

from bjapp.coach.drills import Drill, Marking, Question
from bjapp.history.database import StoreError
from bjapp.play.game import Game
from bjapp.play.seat import Seat
from bjapp.web.limits import Limits
from bjenv.checks import InputError


@dataclass(eq=False)
class Visitor:
    """A browser, with all its tabs."""

    browser: str
    seat: Seat
    may_claim: bool  # profiles that the terminal made
    room: "Room | None" = None
    tabs: set[asyncio.Event] = field(default_factory=set)  # set when a tab has news to send
    dropped_at: float = 0.0
    away: bool = False  # let a countdown for the bet run out, and is not waited for
    recent_ids: deque[str] = field(default_factory=lambda: deque(maxlen=256))
    notice: str = ""
    drill: Drill | None = None
    question: Question | None = None
    asked_at: float = 0.0
    marking: Marking | None = None

    def wake(self) -> None:
        for tab in self.tabs:
            tab.set()


class Room:
    """Every method runs to its end on the event loop, so no two moves can interleave."""

    def __init__(self, game: Game, limits: Limits) -> None:
        self.game, self.limits = game, limits
        self.code = secrets.token_urlsafe(12)
        self.visitors: list[Visitor] = []
        # Rises with each deal and move. It starts anywhere, so none is valid at two tables.
        self.step = secrets.randbelow(10**9)
        self.active_at = time.monotonic()
        self.deadline: float | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._timed_step = 0

    @property
    def owner(self) -> Visitor | None:
        """Of those present, the first to come. The owner sets the rules and the agents."""
        return next(iter(self._present()), None)

    def place_of(self, visitor: Visitor) -> int:
        return self.game.seats.index(visitor.seat)

    def in_round(self, place: int) -> bool:
        return bool(self.game.view.players[place].hands)

    def free_place(self) -> int:
        """At a full table, a player who has long gone gives up the seat."""
        if None not in self.game.seats:
            gone = [v for v in self.visitors if v not in self._present()]
            if not (gone := [v for v in gone if not self.in_round(self.place_of(v))]):
                raise InputError("that table is full")
            self.leave(gone[0])
        return self.game.seats.index(None)

    def join(self, visitor: Visitor) -> None:
        place = self.free_place()
        if visitor.room:
            visitor.room.leave(visitor)
        self.game.sit(place, visitor.seat)
        self.visitors.append(visitor)
        visitor.room, visitor.seat.verdicts = self, []

    def leave(self, visitor: Visitor) -> None:
        if self.in_round(place := self.place_of(visitor)):
            raise InputError("finish the round at this table first")
        self.game.sit(place, None)
        self.visitors.remove(visitor)
        visitor.room = None
        self.update()

    def change_game(self, game: Game) -> None:
        for visitor in self.visitors:
            game.sit(self.place_of(visitor), visitor.seat)
            visitor.seat.verdicts = []
        self.game = game
        self.step += 1

    def bet(self, visitor: Visitor, amount: int, step: int) -> None:
        self._check_step(step)
        self.game.bet(self.place_of(visitor), amount)
        visitor.away = False

    def move(self, visitor: Visitor, move: str, step: int) -> None:
        if self.game.seat_to_move is not visitor.seat:
            raise InputError("it is not your turn")
        self._check_step(step)
        if move not in self.game.view.legal_moves:
            raise InputError(f"you cannot {move} now")
        self.step += 1
        self.game.play(move)

    def awaited(self) -> list[Visitor]:
        game = self.game
        if game.view.phase != "bet":
            return [visitor for visitor in self.visitors if visitor.seat is game.seat_to_move]
        return [
            visitor
            for visitor, place in ((each, self.place_of(each)) for each in self._present())
            if not (visitor.away or game.view.players[place].bet or game.is_broke(place))
        ]

    def update(self, deal_now: bool = False) -> None:
        """Deal if all have bet, let the agents move, set the countdown, and tell everyone."""
        game = self.game
        try:
            if self._has_bets() and (deal_now or not self.awaited()):
                self.step += 1
                for visitor in self.visitors:
                    if not visitor.away:
                        visitor.notice = ""
                game.deal()
            while game.seat_to_move and game.seat_to_move.bot:
                game.play_for_seat()
        except StoreError as error:
            self.tell_everyone(str(error))
        self._set_countdown()
        for visitor in self.visitors:
            visitor.wake()

    def close(self) -> None:
        """Open hands stand, as when a player quits."""
        if self._timer:
            self._timer.cancel()
        for visitor in self.visitors:
            visitor.room = None
            visitor.wake()
        self.visitors = []
        self.game.finish_round()

    def _present(self) -> list[Visitor]:
        lately = time.monotonic() - self.limits.reload_seconds
        return [each for each in self.visitors if each.tabs or each.dropped_at > lately]

    def _has_bets(self) -> bool:
        view = self.game.view
        return view.phase == "bet" and any(player.bet for player in view.players)

    def _check_step(self, step: int) -> None:
        if step != self.step:
            raise InputError("the table has moved on since then")

    def _set_countdown(self) -> None:
        """It runs only while someone else is kept waiting."""
        betting, awaited = self.game.view.phase == "bet", self.awaited()
        kept_waiting = any(each not in awaited for each in self._present())
        due = bool(awaited) and kept_waiting and (not betting or self._has_bets())
        if self._timer and not (due and self._timed_step == self.step):
            self._timer.cancel()
            self._timer = self.deadline = None
        if due and not self._timer:
            seconds = self.limits.bet_seconds if betting else self.limits.turn_seconds
            self._timer = asyncio.get_running_loop().call_later(seconds, self._time_out)
            self._timed_step, self.deadline = self.step, time.monotonic() + seconds

    def _time_out(self) -> None:
        game, phase = self.game, self.game.view.phase
        self._timer = self.deadline = None
        for visitor in self.awaited():
            visitor.away = phase == "bet"
            visitor.notice = "Time ran out, so you " + _TIMED_OUT[phase]
            try:
                while game.seat_to_move is visitor.seat and game.view.phase == phase:
                    self.step += 1
                    game.play_for_seat()
            except StoreError as error:
                self.tell_everyone(str(error))
        self.update(deal_now=phase == "bet")

    def tell_everyone(self, notice: str) -> None:
        for visitor in self.visitors:
            visitor.notice = notice


_TIMED_OUT = {
    "bet": "sit out until you bet again.",
    "insurance": "declined insurance.",
    "play": "stood.",
}
