"""What the web table allows. docs/web.md states these.

One table on the server: who is at it, whom it waits for, and for how long.
"""

import asyncio
import secrets
import time
from collections import deque
from dataclasses import dataclass, field
from typing import Any

from bjapp.coach.drills import AnswerResult, Drill, Question
from bjapp.game import wording
from bjapp.game.game import Game, Seat
from bjenv import Rules
from bjenv.checks import InputError


@dataclass(frozen=True)
class ServerLimits:
    message_bytes: int = 4096
    upload_bytes: int = 60_000  # a strategy file and its chart, in base 64
    messages_a_second: float = 15
    message_burst: int = 60
    flood: int = 100  # messages refused for their pace, after which a tab is disconnected
    tables: int = 200
    tabs: int = 8  # for one browser
    profiles: int = 10_000
    turn_seconds: float = 30
    bet_seconds: float = 20
    reload_seconds: float = 5  # for which a dropped player is still waited for
    held_seconds: float = 300  # for which a dropped player's seat is kept at a full table
    beat_seconds: float = 2  # the longest that a tab goes without a message
    idle_seconds: float = 3600


_MOST_NOTICES = 8


@dataclass
class Practice:
    drill: Drill
    question: Question
    asked_at: float
    marking: AnswerResult | None = None


@dataclass(eq=False)
class Visitor:
    browser: str
    seat: Seat
    is_host: bool
    had_key: bool = False  # has come by the host's own link
    is_new: bool = False  # is offered the beginner's game
    rules: Rules | None = None  # of a table of their own
    room: "Room | None" = None
    way_back: str | None = None  # the code of a table that they left, lost or found full
    tabs: set[asyncio.Event] = field(default_factory=set)  # set when a tab has news to send
    dropped_at: float = 0.0
    away: bool = False  # let a countdown for the bet run out, and is not waited for
    timed_out: bool = False  # in the round that is being played
    story: str | None = None  # of their last round, in case the connection had failed by then
    recent_ids: deque[str] = field(default_factory=lambda: deque(maxlen=256))
    notices: list[str] = field(default_factory=list)  # they stay until the player next acts
    practice: Practice | None = None
    history: dict[str, Any] | None = None

    @property
    def profile(self) -> int:
        assert self.seat.profile is not None
        return self.seat.profile

    def open_practice(self) -> Practice | None:
        """A drill ends with the rules, the level or the profile that it was for."""
        if self.practice and self.room:
            coach, seat = self.room.game.coach, self.seat
            if not self.practice.drill.suits(coach, seat.coaching, seat.profile):
                self.practice = None
        return self.practice

    def tell(self, *notices: str) -> None:
        self.notices = list(dict.fromkeys([*self.notices, *notices]))[-_MOST_NOTICES:]

    def wake(self) -> None:
        for tab in self.tabs:
            tab.set()


class Room:
    """Every method runs to its end on the event loop, so no two moves can interleave."""

    def __init__(self, game: Game, limits: ServerLimits, code: str) -> None:
        self.game, self.limits, self.code = game, limits, code
        self.visitors: list[Visitor] = []
        # Rises with each deal and move. It starts anywhere, so none is valid at two tables.
        self.step = secrets.randbelow(10**9)
        self.active_at = time.monotonic()
        self.deadline: float | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._timed_step = self._rounds_told = 0

    @property
    def owner(self) -> Visitor | None:
        """Of those present, the host or else the first to come. They set the rules and agents."""
        return max(self._present(), key=lambda visitor: visitor.is_host, default=None)

    def place_of(self, visitor: Visitor) -> int:
        return self.game.seats.index(visitor.seat)

    def in_round(self, place: int) -> bool:
        return bool(self.game.view.players[place].hands)

    def free_place(self) -> int:
        """At a full table, a player who has long gone gives up the seat."""
        if None not in self.game.seats:
            long_ago = time.monotonic() - self.limits.held_seconds
            gone = [v for v in self.visitors if not v.tabs and v.dropped_at < long_ago]
            if not (gone := [v for v in gone if not self.in_round(self.place_of(v))]):
                held = any(not visitor.tabs for visitor in self.visitors)
                why = "; a seat is held for a player who is offline" if held else ""
                raise InputError(f"that table is full{why}")
            self._unseat(min(gone, key=lambda visitor: visitor.dropped_at))
        return self.game.seats.index(None)

    def join(self, visitor: Visitor) -> None:
        if visitor.room:
            visitor.room.check_free_to_go(visitor)
        place = self.free_place()
        if visitor.room:
            visitor.room.leave(visitor)
        self.game.sit(place, visitor.seat)
        self.visitors.append(visitor)
        visitor.room, visitor.seat.grades, visitor.away = self, [], False
        visitor.dropped_at = time.monotonic()  # until its tab is open
        self.update()

    def check_free_to_go(self, visitor: Visitor) -> None:
        if self.in_round(self.place_of(visitor)):
            raise InputError("finish the round at this table first")

    def leave(self, visitor: Visitor) -> None:
        self.check_free_to_go(visitor)
        self.game.sit(self.place_of(visitor), None)
        self.visitors.remove(visitor)
        visitor.room = None
        self.update()

    def change_game(self, game: Game) -> None:
        for visitor in self.visitors:
            game.sit(self.place_of(visitor), visitor.seat)
            visitor.seat.grades = []
        self.game, self._rounds_told = game, 0
        self.step += 1

    def bet(self, visitor: Visitor, amount: str, step: int) -> None:
        self._check_step(step)
        if self.game.view.phase != "bet":
            raise InputError("bets are closed until the round is settled")
        place = self.place_of(visitor)
        self.game.bet(place, self.game.read_bet(place, amount))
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
            if not (visitor.away or self._is_ready(visitor) or game.is_broke(place))
        ]

    def update(self, deal_now: bool = False) -> None:
        """Deal if all have bet, let the agents move, set the countdown, and tell everyone."""
        game = self.game
        self._tell_of_the_round()
        if self._has_bets() and (deal_now or not self.awaited()):
            self.step += 1
            game.deal()
        while game.seat_to_move and game.seat_to_move.bot:
            game.autoplay()
        self._tell_of_the_round()
        self._set_countdown()
        for visitor in self.visitors:
            visitor.wake()

    def close(self) -> None:
        """Open hands stand, as when a player quits."""
        if self._timer:
            self._timer.cancel()
        for visitor in self.visitors:
            visitor.timed_out = True
        self.game.finish_round()
        self._tell_of_the_round()
        for visitor in self.visitors:
            visitor.room = None
            visitor.wake()
        self.visitors = []

    def _unseat(self, visitor: Visitor) -> None:
        self.game.sit(self.place_of(visitor), None)
        self.visitors.remove(visitor)
        visitor.room, visitor.way_back = None, self.code
        minutes = f"{self.limits.held_seconds / 60:.3g} minutes"
        visitor.tell(f"You were offline for over {minutes}, so your seat went to another player.")

    def _tell_of_the_round(self) -> None:
        """Those who did not see it end."""
        game = self.game
        if game.rounds == self._rounds_told or not game.last:
            return
        self._rounds_told = game.rounds
        for visitor in self.visitors:
            if (player := game.last.players[self.place_of(visitor)]).bet:
                visitor.story = wording.round_summary(player, game.last.dealer)
                if visitor.timed_out or not visitor.tabs:
                    visitor.tell(visitor.story)
                visitor.timed_out = visitor.is_new = False

    def _is_ready(self, visitor: Visitor) -> bool:
        return visitor.seat.watching or bool(self.game.view.players[self.place_of(visitor)].bet)

    def _present(self) -> list[Visitor]:
        lately = time.monotonic() - self.limits.reload_seconds
        return [each for each in self.visitors if each.tabs or each.dropped_at > lately]

    def _has_bets(self) -> bool:
        """Choosing to watch the round counts as one."""
        return self.game.view.phase == "bet" and any(map(self._is_ready, self.visitors))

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
            visitor.away, visitor.timed_out = phase == "bet", phase != "bet"
            visitor.tell("Time ran out, so you " + _TIMED_OUT[phase])
            while game.seat_to_move is visitor.seat and game.view.phase == phase:
                self.step += 1
                game.autoplay()
        self.update(deal_now=phase == "bet")


_TIMED_OUT = {
    "bet": "sit out until you ask to be dealt in.",
    "insurance": "declined insurance.",
    "play": "stood.",
}
