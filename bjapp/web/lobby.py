"""The server's tables and visitors, and who sits where."""

import asyncio
import functools
import secrets
import time
from collections.abc import Iterable

from agents import Agent
from agents.registry import agent_at_rules
from bjapp.coach.coach import Coach
from bjapp.coach.settings import CUSTOM_LEVEL
from bjapp.game.game import Game, Seat, warm_up
from bjapp.game.preferences import Overrides
from bjapp.storage.store import Store
from bjapp.storage.write_queue import WriteQueue
from bjapp.web.profiles import JoinRequest, Login, Profiles, ServerOptions
from bjapp.web.room import Room, ServerLimits, Visitor
from bjenv import Rules
from bjenv.checks import InputError
from bjenv.game.table import MAX_SEATS

HOSTS_TABLE = "host"  # in a link: wherever the host sits


class Lobby:
    def __init__(self, options: ServerOptions, store: Store, limits: ServerLimits) -> None:
        self.options, self.limits = options, limits
        self.write_queue = WriteQueue(store, self._wake_everyone)
        self.profiles = Profiles(options, limits.profiles)
        self.rooms: dict[str, Room] = {}
        self.visitors: dict[str, Visitor] = {}
        self._run = secrets.token_hex(3)  # begins each table's code, so a restart shows
        self._hosts_code = ""
        self._host_overrides: Overrides | None = options.overrides  # until the host has come
        self._door = asyncio.Lock()  # two tabs of a new browser must not get two profiles

    async def enter(self, request: JoinRequest) -> Visitor:
        """Seat a browser at the table of its link, or else where it was, or else at a new one."""
        visitor, login = self.visitors.get(request.browser), None
        if visitor and len(visitor.tabs) >= self.limits.tabs:
            raise InputError(f"a browser may have at most {self.limits.tabs} tabs at the table")
        if not ({request.table, request.was} & self.rooms.keys() or (visitor and visitor.room)):
            self._check_room_for_a_table()
        if not visitor or (request.has_host_key and not visitor.had_key):
            async with self._door:
                visitor, login = await self._admit(request)
        if not visitor.room:
            visitor.tell(*self._why_closed(request.was))
        if request.lost and visitor.story:
            visitor.tell(visitor.story)
        await self._find_a_table(visitor, request)
        if login:
            self.greet(visitor, login)
        return visitor

    def join(self, visitor: Visitor, code: str | None) -> None:
        if not (room := self.rooms.get(code or "")):
            raise InputError("that table has closed")
        if room is not visitor.room:
            room.join(visitor)
        visitor.way_back = None

    async def open_room(self, visitor: Visitor, rules: Rules | None) -> Room:
        """With the usual rules, unless others are given."""
        coach = await self.coach_for(rules or self.options.coach.rules)
        self._check_room_for_a_table()
        code = f"{self._run}{secrets.token_urlsafe(12)}"
        room = Room(
            Game(coach, self.write_queue, self.options.table_settings, MAX_SEATS), self.limits, code
        )
        room.join(visitor)
        for seat in self.options.bots:
            bot = seat.bot
            if bot and coach is not self.options.coach:
                bot = agent_at_rules(bot, coach.rules)
            if bot:
                room.game.sit(room.free_place(), Seat(seat.name, bot=bot))
        self.rooms[code] = room
        return room

    async def coach_for(self, rules: Rules) -> Coach:
        usual = self.options.coach
        return usual if rules == usual.rules else await asyncio.to_thread(_coach, usual, rules)

    def seat_for(self, login: Login) -> Seat:
        self.write_queue.follow(login.profile)
        coaching = self._overrides_for(login).apply_to(login.preferences)
        return Seat(login.profile.name, login.profile.id, coaching=coaching)

    def greet(self, visitor: Visitor, login: Login) -> None:
        """Once they have a seat: say what was remembered, and remember what was asked for."""
        assert visitor.room is not None
        overrides, game, seat = self._overrides_for(login), visitor.room.game, visitor.seat
        visitor.is_new = login.preferences.is_new and not overrides.coaching
        reminder = overrides.reminder(
            login.preferences, game.rules, game.coach.count, seat.coaching
        )
        visitor.tell(*login.notices, *reminder, *game.notes_on_strategy(seat))
        if overrides is self._host_overrides:
            overrides.keep(self.write_queue, visitor.profile, seat.coaching)
            self._host_overrides = None

    def reseat(self, visitor: Visitor, login: Login) -> None:
        """As another profile, in the same place."""
        room, seat = visitor.room, self.seat_for(login)
        if room:
            room.check_free_to_go(visitor)
            if room.game.view.players[place := room.place_of(visitor)].bet:
                visitor.tell(f"The bet of {visitor.seat.name} went back.")
            room.game.sit(place, seat)
        visitor.seat, visitor.history, visitor.story = seat, None, None

    def merge(self, browser: str, into: str) -> None:
        """One browser has two secrets, as it came by two names of this machine."""
        self.write_queue.write(lambda store: store.transfer_owner(browser, into))

    def clear_idle(self) -> None:
        now = time.monotonic()
        for room in list(self.rooms.values()):
            if not room.visitors or now - room.active_at > self.limits.idle_seconds:
                del self.rooms[room.code]
                room.close()
        lately = now - 2 * self.limits.idle_seconds  # so that they can be told what happened
        self.visitors = {
            browser: visitor
            for browser, visitor in self.visitors.items()
            if visitor.room or visitor.tabs or visitor.dropped_at > lately
        }

    async def _admit(self, request: JoinRequest) -> tuple[Visitor, Login | None]:
        visitor = self.visitors.get(request.browser)
        if visitor and (visitor.had_key or not request.has_host_key):
            return visitor, None  # another tab was here first
        seated = {
            each.profile for each in self.visitors.values() if each.room and each is not visitor
        }
        admit = functools.partial(
            self.profiles.admit,
            request=request,
            seated=seated,
            host_has_come=not self._host_overrides,
        )
        login = await self.write_queue.ask(admit)
        if not visitor:
            visitor = Visitor(request.browser, self.seat_for(login), login.is_host)
            visitor.dropped_at, self.visitors[request.browser] = time.monotonic(), visitor
        elif visitor.profile != login.profile.id:
            self.reseat(visitor, login)
        else:
            visitor.seat.coaching = self.seat_for(login).coaching
        visitor.is_host, visitor.had_key = login.is_host, request.has_host_key
        asked = self._overrides_for(login).rules or self.options.coach.chosen
        visitor.rules = None if visitor.is_host and asked else login.preferences.rules
        return visitor, login

    async def _find_a_table(self, visitor: Visitor, request: JoinRequest) -> None:
        code = request.table
        if not (code or visitor.room):
            if request.was in self.rooms:
                code = request.was
            elif visitor.is_host or not request.is_local:
                code = HOSTS_TABLE
        with_the_host = code == HOSTS_TABLE
        if with_the_host:
            hosts = (each.room for each in self.visitors.values() if each.is_host and each.room)
            room = next(hosts, self.rooms.get(self._hosts_code))
            code = room.code if room else None
        if code:
            self._try_to_join(visitor, code)
        opens_it = with_the_host and not code  # a friend may come before the host
        rules = None if opens_it and not visitor.is_host else visitor.rules
        room = visitor.room or await self.open_room(visitor, rules)
        if opens_it:
            self._hosts_code = room.code

    def _try_to_join(self, visitor: Visitor, code: str) -> None:
        if code not in self.rooms:
            if not visitor.room:
                visitor.tell(*self._why_closed(code))
            return
        lost_it, earlier = visitor.way_back == code, visitor.notices
        try:
            moves = self.rooms[code] is not visitor.room
            self.join(visitor, code)
        except InputError as error:
            visitor.way_back = code
            visitor.tell(f"You could not {'go back' if lost_it else 'join'}: {error}.")
        else:
            if moves:
                visitor.notices = [each for each in earlier if not each.startswith("You could not")]

    def _why_closed(self, code: str | None) -> list[str]:
        if not code or code in self.rooms:
            return []
        if code.startswith(self._run):
            return ["That table has closed, as nobody was playing."]
        return ["The server was restarted, which closed that table."]

    def _overrides_for(self, login: Login) -> Overrides:
        """The flags are the host's, at the first visit. A guest who has chosen nothing follows."""
        if login.is_host and self._host_overrides:
            return self._host_overrides
        flags = self.options.overrides.coaching
        if login.preferences.coaching or flags.get("level") == CUSTOM_LEVEL:
            return Overrides()
        return Overrides(coaching=flags)

    def _check_room_for_a_table(self) -> None:
        if len(self.rooms) >= self.limits.tables:
            self.clear_idle()
        if len(self.rooms) >= self.limits.tables:
            raise InputError(f"the server has its limit of {self.limits.tables} tables; try later")

    def _wake_everyone(self) -> None:
        for visitor in self.visitors.values():
            visitor.wake()


@functools.lru_cache(maxsize=32)
def _coach(usual: Coach, rules: Rules) -> Coach:
    """The agent of --agent goes on advising, if it can play by these rules."""
    coach = Coach(rules, usual.count, usual.chosen and agent_at_rules(usual.chosen, rules))
    warm_up(coach)
    prepare(coach, [])
    return coach


def prepare(coach: Coach, bots: Iterable[Agent | None]) -> None:
    """Work indexes and ramps out now, as a later wait would hold every table up."""
    for agent in (coach.counter, coach.agent, *bots):
        if agent:
            agent.advise_bet()
