"""One table on the server: who sits at it, whom it waits for, and for how long."""

import asyncio
import secrets
import time
from collections import deque
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from bjapp.coach.drills import AnswerResult, Drill
from bjapp.coach.questions import Question
from bjapp.game import wording
from bjapp.game.game import Game, Seat
from bjapp.storage.store import Profile
from bjenv import Rules
from bjenv.checks import InputError

_MAX_NOTICES = 8
_TIMEOUT_NOTICES = {
    "bet": "Time ran out, so you sit out until you ask to be dealt in.",
    "insurance": "Time ran out, so you declined insurance.",
    "play": "Time ran out, so you stood.",
}


@dataclass(frozen=True)
class ServerLimits:
    """The server's size limits and timeouts. Keep docs/web.md in step with these."""

    message_bytes: int = 4096
    upload_bytes: int = 94_000  # for a strategy file and its charts, in Base64
    messages_per_second: float = 15
    message_burst: int = 60
    max_rate_limited: int = 100  # a tab is disconnected after this many rate-limited messages
    max_tables: int = 200
    max_tabs: int = 8  # for one browser
    max_profiles: int = 10_000
    turn_seconds: float = 30
    bet_seconds: float = 20
    reconnect_seconds: float = 5  # how long a disconnected player still counts as present
    seat_hold_seconds: float = 300  # how long a disconnected player keeps a seat at a full table
    heartbeat_seconds: float = 2  # the longest that a tab goes without a message
    idle_seconds: float = 3600


@dataclass
class ActiveDrill:
    drill: Drill
    question: Question
    asked_at: float
    result: AnswerResult | None = None


@dataclass(eq=False)
class Tab:
    """One connection. The host's rights belong to its browser, and never to its profile."""

    browser: str
    is_host: bool
    changed: asyncio.Event = field(default_factory=asyncio.Event)  # set when the state may change
    handled_id: str | None = None  # of its last message that was carried out
    is_signed_out: bool = False
    sign_out_reason: str | None = None  # without one, the page reconnects by itself
    profiles: list[Profile] = field(default_factory=list)  # all, once the host asks for their links


@dataclass(eq=False)
class Visitor:
    """The server's state for one profile, which all the tabs of all its browsers share."""

    seat: Seat
    link: str
    rules: Rules  # for any table that opens for this player
    is_new: bool  # whether the page offers the beginner's game
    browsers: set[str] = field(default_factory=set)
    is_host: bool = False  # whether any of the tabs is the host's, or the last one was
    room: "Room | None" = None
    return_table: str | None = None  # a table that the player left, lost a seat at, or found full
    tabs: set[Tab] = field(default_factory=set)
    disconnected_at: float = field(default_factory=time.monotonic)
    away: bool = False  # the player missed a bet, so the table no longer waits for them
    watches_round: bool = False  # the player chose to sit out the round that was dealt last
    round_summary: str | None = None  # how their last round ended, until the player next acts
    recent_message_ids: deque[str] = field(default_factory=lambda: deque(maxlen=256))
    notices: list[str] = field(default_factory=list)  # shown until the player next acts
    active_drill: ActiveDrill | None = None
    history: dict[str, Any] | None = None  # the profile's statistics, as last requested

    @property
    def profile_id(self) -> int:
        assert self.seat.profile is not None
        return self.seat.profile

    def add_tab(self, tab: Tab) -> None:
        self.tabs.add(tab)
        self.is_host = any(each.is_host for each in self.tabs)

    def remove_tab(self, tab: Tab) -> None:
        self.tabs.discard(tab)
        self.disconnected_at = time.monotonic()
        if self.tabs:
            self.is_host = any(each.is_host for each in self.tabs)

    def sign_out(self, browsers: Collection[str], reason: str | None = None) -> None:
        """Take these browsers off the profile, and close their tabs."""
        self.browsers.difference_update(browsers)
        for tab in self.tabs:
            if tab.browser in browsers:
                tab.is_signed_out, tab.sign_out_reason = True, reason
        self.refresh_tabs()

    def current_drill(self) -> ActiveDrill | None:
        """Return the active drill, but end it if the rules or the level have changed."""
        if self.active_drill and self.room:
            coach = self.room.game.coach
            if not self.active_drill.drill.matches(coach, self.seat.coaching):
                self.active_drill = None
        return self.active_drill

    def notify(self, *notices: str) -> None:
        self.notices = list(dict.fromkeys([*self.notices, *notices]))[-_MAX_NOTICES:]

    def refresh_tabs(self) -> None:
        for tab in self.tabs:
            tab.changed.set()


class Room:
    """A game, the visitors who play it, and the countdown for a slow player.

    No method awaits anything, so two players' moves cannot interleave on the event loop.
    """

    def __init__(self, game: Game, limits: ServerLimits, code: str) -> None:
        self.game = game
        self.limits = limits
        self.code = code  # the table's id in invitation links
        self.visitors: list[Visitor] = []
        # This rises with each deal and move. A bet or a move must quote it, so an outdated one is
        # refused. It starts at random, so that no message fits two tables.
        self.step = secrets.randbelow(10**9)
        self.active_at = time.monotonic()  # when a player last acted or connected
        self.deadline: float | None = None  # when the countdown ends, if there is one
        self._timer: asyncio.TimerHandle | None = None
        self._timer_step = 0
        self._timed: set[Visitor] = set()  # those whom the countdown has given their full time
        self._rounds_summarised = 0

    def may_be_changed_by(self, visitor: Visitor, tab: Tab) -> bool:
        """Return whether a tab may set the rules and agents: the host's, or else the earliest's."""
        present = self._present_visitors()
        has_host = any(each.is_host for each in present)
        return tab.is_host or (not has_host and present[:1] == [visitor])

    def seat_index(self, visitor: Visitor) -> int:
        return self.game.seats.index(visitor.seat)

    def find_empty_seat(self) -> int:
        """Return an empty seat's index. At a full table, evict a long-offline player."""
        if None not in self.game.seats:
            offline = [visitor for visitor in self.visitors if not visitor.tabs]
            cutoff = time.monotonic() - self.limits.seat_hold_seconds
            expired = [
                visitor
                for visitor in offline
                if visitor.disconnected_at < cutoff and not self.has_hands(visitor)
            ]
            if not expired:
                reason = "; a seat is held for a player who is offline" if offline else ""
                raise InputError(f"that table is full{reason}")
            self.evict(min(expired, key=lambda visitor: visitor.disconnected_at))
        return self.game.seats.index(None)

    def join(self, visitor: Visitor) -> None:
        """Seat a visitor, who leaves any other table only if this one has a seat."""
        if visitor.room and visitor.room.has_hands(visitor):
            raise InputError("finish the round at this table first")
        index = self.find_empty_seat()
        if visitor.room:
            visitor.room.leave(visitor)
        self.game.sit(index, visitor.seat)
        self.visitors.append(visitor)
        visitor.room = self
        visitor.notify(*self.game.notes_on_strategy(visitor.seat))
        visitor.away = visitor.watches_round = False
        self.update()

    def has_hands(self, visitor: Visitor) -> bool:
        return bool(self.game.view.players[self.seat_index(visitor)].hands)

    def is_sitting_out(self, visitor: Visitor) -> bool:
        """Return whether the visitor has stepped back from the game, and so waits for nobody."""
        if self.has_hands(visitor):
            return False
        is_watching = visitor.seat.watching if self._is_betting else visitor.watches_round
        return visitor.away or is_watching or self._is_broke(visitor)

    def leave(self, visitor: Visitor) -> None:
        """Free the seat of a visitor who has no hands in play."""
        self._remove(visitor)
        self.update()

    def change_game(self, game: Game) -> None:
        for visitor in self.visitors:
            game.sit(self.seat_index(visitor), visitor.seat)
        self.game = game
        self._rounds_summarised = 0
        self.step += 1

    def bet(self, visitor: Visitor, amount: str, step: int) -> None:
        self._check_step(step)
        if not self._is_betting:
            raise InputError("bets are closed until the round is settled")
        index = self.seat_index(visitor)
        self.game.bet(index, self.game.parse_bet(index, amount))
        visitor.away = False

    def move(self, visitor: Visitor, move: str, step: int) -> None:
        if self.game.seat_to_move is not visitor.seat:
            raise InputError("it is not your turn")
        self._check_step(step)
        if move not in self.game.view.legal_moves:
            raise InputError(f"you cannot {move} now")
        self.step += 1
        self.game.play(move)

    def awaited_visitors(self) -> list[Visitor]:
        if not self._is_betting:
            return [visitor for visitor in self.visitors if visitor.seat is self.game.seat_to_move]
        return [
            visitor
            for visitor in self._present_visitors()
            if not (visitor.away or self._is_ready(visitor) or self._is_broke(visitor))
        ]

    def update(self, deal_now: bool = False) -> None:
        """Deal if all have bet, play the agents' turns, set the countdown and refresh all tabs."""
        game = self.game
        self._summarise_round()
        if self._can_deal() and (deal_now or not self.awaited_visitors()):
            self.step += 1
            for visitor in self.visitors:
                visitor.watches_round = visitor.seat.watching
            game.deal()
        while game.seat_to_move and game.seat_to_move.bot:
            game.autoplay()
        self._summarise_round()
        self._update_countdown()
        for visitor in self.visitors:
            visitor.refresh_tabs()

    def close(self) -> None:
        """Stand any open hands, as when a player quits, and remove all visitors."""
        if self._timer:
            self._timer.cancel()
        self.game.finish_round()
        self._summarise_round()
        for visitor in self.visitors:
            visitor.room = None
            visitor.refresh_tabs()
        self.visitors = []

    def evict(self, visitor: Visitor) -> None:
        """Free the seat of a visitor who is offline. Any bet is returned."""
        self._remove(visitor)
        visitor.return_table = self.code
        visitor.notify("While you were offline, your seat was freed for another player.")

    @property
    def _is_betting(self) -> bool:
        return self.game.view.phase == "bet"

    def _remove(self, visitor: Visitor) -> None:
        self.game.sit(self.seat_index(visitor), None)
        self.visitors.remove(visitor)
        visitor.room = None

    def _summarise_round(self) -> None:
        """If a round has just ended, describe it for the players who may miss its end."""
        game = self.game
        if game.rounds == self._rounds_summarised or not game.last_round:
            return
        self._rounds_summarised = game.rounds
        for visitor in self.visitors:
            player = game.last_round.players[self.seat_index(visitor)]
            if player.bet:
                dealer, beginner = game.last_round.dealer, visitor.seat.coaching.beginner
                outcome = wording.outcome_text(player, dealer, game.rules, beginner)
                sentences = filter(None, [outcome, wording.result_text(player)])
                visitor.round_summary = f"Your last round: {'. '.join(sentences)}."
                visitor.is_new = False

    def _present_visitors(self) -> list[Visitor]:
        """Return the visitors who are connected, or may only be reloading the page."""
        cutoff = time.monotonic() - self.limits.reconnect_seconds
        return [
            visitor for visitor in self.visitors if visitor.tabs or visitor.disconnected_at > cutoff
        ]

    def _is_broke(self, visitor: Visitor) -> bool:
        return self.game.chips(self.seat_index(visitor)) < self.game.table.min_bet

    def _is_ready(self, visitor: Visitor) -> bool:
        return visitor.seat.watching or bool(self.game.view.players[self.seat_index(visitor)].bet)

    def _can_deal(self) -> bool:
        return self._is_betting and any(map(self._is_ready, self.visitors))

    def _check_step(self, step: int) -> None:
        if step != self.step:
            raise InputError("the table has moved on since then")

    def _update_countdown(self) -> None:
        """Start or stop the countdown, which runs only while a player keeps another waiting."""
        betting = self._is_betting
        awaited = self.awaited_visitors()
        others = [visitor for visitor in self._present_visitors() if visitor not in awaited]
        someone_waits = not all(map(self.is_sitting_out, others))
        needed = bool(awaited) and someone_waits and (not betting or self._can_deal())
        if self._timer_step != self.step:
            self._timed = set()
        # A new turn starts the countdown again, and so does a latecomer.
        if self._timer and not (needed and self._timed.issuperset(awaited)):
            self._timer.cancel()
            self._timer = self.deadline = None
        if needed and not self._timer:
            seconds = self.limits.bet_seconds if betting else self.limits.turn_seconds
            self._timer = asyncio.get_running_loop().call_later(seconds, self._on_timeout)
            self._timer_step = self.step
            self._timed.update(awaited)
            self.deadline = time.monotonic() + seconds

    def _on_timeout(self) -> None:
        game = self.game
        phase = game.view.phase
        betting = phase == "bet"
        self._timer = self.deadline = None
        for visitor in self.awaited_visitors():
            visitor.away = betting
            visitor.notify(_TIMEOUT_NOTICES[phase])
            while game.seat_to_move is visitor.seat and game.view.phase == phase:
                self.step += 1
                game.autoplay()
        self.update(deal_now=betting)
