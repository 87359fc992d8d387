"""The server's tables and visitors, and the choice of a table for each visitor."""

import asyncio
import functools
import secrets
import time
from collections.abc import Iterable
from dataclasses import replace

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

HOST_TABLE = "host"  # the table code in a link that leads to wherever the host sits
_JOIN_FAILED = "You could not"  # how the notice of a failed attempt to join begins


class Lobby:
    """Holds all rooms, by their code, and all visitors, by their browser's id."""

    def __init__(self, options: ServerOptions, store: Store, limits: ServerLimits) -> None:
        self.options = options
        self.limits = limits
        self.write_queue = WriteQueue(store, self._refresh_all_tabs)
        self.profiles = Profiles(options, store, limits.max_profiles)
        self.rooms: dict[str, Room] = {}
        self.visitors: dict[str, Visitor] = {}
        self._code_prefix = secrets.token_hex(3)  # tells this run's table codes from older ones
        self._host_table_code = ""
        self._host_overrides: Overrides | None = options.overrides  # None once the host has joined
        self._login_lock = asyncio.Lock()  # two tabs of a new browser must not get two profiles

    async def enter(self, request: JoinRequest) -> Visitor:
        """Seat a browser at the table in its link, or else its last table, or else a new one."""
        visitor = self.visitors.get(request.browser_id)
        max_tabs = self.limits.max_tabs
        if visitor and len(visitor.tabs) >= max_tabs:
            raise InputError(f"a browser may have at most {max_tabs} tabs at the table")
        names_open_table = request.invited_to in self.rooms or request.last_table in self.rooms
        if not names_open_table and not (visitor and visitor.room):
            self._check_table_limit()

        login = None
        if not visitor or self._needs_new_login(request, visitor):
            async with self._login_lock:
                visitor, login = await self._log_in(request)
        if request.invited_to in (*self.rooms, HOST_TABLE) or not request.is_local:
            browser_id = request.browser_id
            self.write_queue.write(lambda store: self.profiles.mark_invited(store, browser_id))
        if not visitor.room:
            self._notify_if_closed(visitor, request.last_table)
        if request.is_reconnecting and visitor.round_summary:
            visitor.notify(visitor.round_summary)
        await self._assign_table(visitor, request)
        if login:
            await self._apply_hosts_rules(visitor, login)
            self.greet(visitor, login)
        return visitor

    def join(self, visitor: Visitor, code: str | None) -> None:
        """Move a visitor to the table with this code."""
        room = self.rooms.get(code or "")
        if not room:
            raise InputError("that table has closed")
        if room is not visitor.room:
            room.join(visitor)
        visitor.return_table = None

    async def open_room(self, visitor: Visitor, rules: Rules | None) -> Room:
        """Seat a visitor and the default agents at a new table, with these or the default rules."""
        coach = await self.get_coach(rules or self.options.coach.rules)
        self._check_table_limit()
        game = Game(coach, self.write_queue, self.options.table_settings, MAX_SEATS)
        room = Room(game, self.limits, self._code_prefix + secrets.token_urlsafe(12))
        room.join(visitor)
        for seat in self.options.bots:
            bot = seat.bot
            if bot and coach is not self.options.coach:
                bot = agent_at_rules(bot, coach.rules)
            if bot:
                game.sit(room.find_empty_seat(), Seat(seat.name, bot=bot))
        self.rooms[room.code] = room
        return room

    async def get_coach(self, rules: Rules) -> Coach:
        """Return the coach for these rules. A new one is slow to build, so that uses a thread."""
        default = self.options.coach
        if rules == default.rules:
            return default
        return await asyncio.to_thread(_build_coach, default, rules)

    def greet(self, visitor: Visitor, login: Login) -> None:
        """Tell a seated visitor which preferences were restored, and save the host's overrides."""
        assert visitor.room is not None
        game = visitor.room.game
        seat = visitor.next_seat or visitor.seat
        coaching = seat.coaching
        overrides = self._get_overrides(login)
        visitor.is_new = login.preferences.is_new and not overrides.coaching
        notes = overrides.notes_on_saved_settings(
            login.preferences, game.rules, game.coach.count, coaching
        )
        visitor.notify(*login.notices, *notes, *game.notes_on_strategy(seat))
        if overrides is self._host_overrides:
            overrides.save(self.write_queue, login.profile.id, coaching)
            if not visitor.has_only_reconnected:  # the host's link may lead to another profile
                self._host_overrides = None

    def switch_profile(self, visitor: Visitor, login: Login) -> None:
        """Give a visitor another profile, in the same position, once any open hands are settled."""
        visitor.next_seat = self._make_seat(login)
        if visitor.room:
            visitor.room.update()
        else:
            visitor.take_next_seat()

    def merge_browsers(self, alias_id: str, browser_id: str) -> None:
        """Give a browser the profiles that it owns under another of this machine's host names."""
        self.write_queue.write(lambda store: store.transfer_owner(alias_id, browser_id))

    def clear_idle(self) -> None:
        """Close empty and idle tables, and forget visitors who left long ago."""
        now = time.monotonic()
        for room in list(self.rooms.values()):
            if not room.visitors or now - room.active_at > self.limits.idle_seconds:
                del self.rooms[room.code]
                room.close()
        # A visitor outlasts their table, so that they can be told how their last round ended.
        cutoff = now - 2 * self.limits.idle_seconds
        self.visitors = {
            browser_id: visitor
            for browser_id, visitor in self.visitors.items()
            if visitor.room or visitor.tabs or visitor.disconnected_at > cutoff
        }

    def _needs_new_login(self, request: JoinRequest, visitor: Visitor) -> bool:
        """Return whether a tab of a known browser may change its profile, or make it the host."""
        if request.recovery_key and request.recovery_key != visitor.recovery_key:
            return True
        if request.has_host_key and not (visitor.used_host_key or request.is_reconnecting):
            return True
        return visitor.has_only_reconnected and not request.is_reconnecting

    async def _log_in(self, request: JoinRequest) -> tuple[Visitor, Login | None]:
        visitor = self.visitors.get(request.browser_id)
        if visitor and not self._needs_new_login(request, visitor):
            return visitor, None  # another tab logged in while this one waited for the lock
        if visitor and not visitor.has_only_reconnected and visitor.used_host_key:
            request = replace(request, is_reconnecting=True)  # which keeps a flag's profile
        login = await self.write_queue.run(lambda store: self.profiles.admit(store, request))
        if login.taken_from in self.visitors:
            await self._replace_lost_profile(self.visitors[login.taken_from], login.profile.id)
        if not visitor:
            visitor = Visitor(request.browser_id, self._make_seat(login), login.is_host)
            visitor.disconnected_at = time.monotonic()
            self.visitors[request.browser_id] = visitor
        elif (visitor.next_seat or visitor.seat).profile != login.profile.id:
            visitor.notify(f"You now play as {login.profile.name}.")
            self.switch_profile(visitor, login)
        else:
            visitor.seat.coaching = self._make_seat(login).coaching
        visitor.is_host = login.is_host
        visitor.has_only_reconnected &= request.is_reconnecting
        visitor.used_host_key |= request.has_host_key and not request.is_reconnecting
        visitor.recovery_key = request.recovery_key
        flags_set_rules = self._get_overrides(login).rules or self.options.coach.chosen_agent
        visitor.rules = None if visitor.is_host and flags_set_rules else login.preferences.rules
        return visitor, login

    async def _apply_hosts_rules(self, visitor: Visitor, login: Login) -> None:
        """Move the host from a table that an old tab opened, if that lacks the flags' rules."""
        room, rules = visitor.room, self._get_overrides(login).rules
        is_idle = room and room.visitors == [visitor] and not room.has_hands(visitor)
        if room and rules and is_idle and room.game.rules != self.options.coach.rules:
            await self.open_room(visitor, None)

    async def _replace_lost_profile(self, loser: Visitor, profile_id: int) -> None:
        """Tell a browser that it has lost a profile, and give it another if it was playing that."""
        is_playing = (loser.next_seat or loser.seat).profile == profile_id
        if is_playing and not loser.tabs and not (loser.room and loser.room.has_hands(loser)):
            if loser.room:  # it will be told if it ever comes back
                loser.room.leave(loser)
            del self.visitors[loser.browser_id]
            return
        request = JoinRequest(loser.browser_id, is_local=True, is_reconnecting=True)
        login = await self.write_queue.run(lambda store: self.profiles.admit(store, request))
        loser.notify(*login.notices)
        if is_playing:
            self.switch_profile(loser, login)
        loser.refresh_tabs()

    def _make_seat(self, login: Login) -> Seat:
        self.write_queue.track(login.profile)
        coaching = self._get_overrides(login).apply_to(login.preferences)
        return Seat(login.profile.name, login.profile.id, coaching=coaching)

    def _get_overrides(self, login: Login) -> Overrides:
        """Return the command-line flags that apply to a login.

        All of them apply to the host's first login that `takes_flags`. Any other player gets only
        the coaching flags, and only if they have no saved coaching and the flags name no strategy
        file.
        """
        if login.is_host and self._host_overrides and login.takes_flags:
            return self._host_overrides
        coaching_flags = self.options.overrides.coaching
        if login.preferences.coaching or coaching_flags.get("level") == CUSTOM_LEVEL:
            return Overrides()
        return Overrides(coaching=coaching_flags)

    async def _assign_table(self, visitor: Visitor, request: JoinRequest) -> None:
        code = request.invited_to
        if not code and not visitor.room:
            if request.last_table in self.rooms:
                code = request.last_table
            elif visitor.is_host or not request.is_local:
                code = HOST_TABLE
        if code == HOST_TABLE:
            host_room = self._find_host_room()
            if not host_room:
                # A friend may arrive before the host, and then must not impose their saved rules.
                rules = visitor.rules if visitor.is_host else None
                host_room = visitor.room or await self.open_room(visitor, rules)
                self._host_table_code = host_room.code
                return
            code = host_room.code
        if code:
            self._try_to_join(visitor, code)
        if not visitor.room:
            await self.open_room(visitor, visitor.rules)

    def _find_host_room(self) -> Room | None:
        for visitor in self.visitors.values():
            if visitor.is_host and visitor.room:
                return visitor.room
        return self.rooms.get(self._host_table_code)

    def _try_to_join(self, visitor: Visitor, code: str) -> None:
        if code not in self.rooms:
            if not visitor.room:
                self._notify_if_closed(visitor, code)
            return
        verb = "go back" if visitor.return_table == code else "join"
        changes_table = self.rooms[code] is not visitor.room
        notices = visitor.notices
        try:
            self.join(visitor, code)
        except InputError as error:
            visitor.return_table = code
            visitor.notify(f"{_JOIN_FAILED} {verb}: {error}.")
        else:
            if changes_table:
                visitor.notices = [text for text in notices if not text.startswith(_JOIN_FAILED)]

    def _notify_if_closed(self, visitor: Visitor, code: str | None) -> None:
        if not code or code in self.rooms:
            return
        if code.startswith(self._code_prefix):
            visitor.notify("That table has closed, as nobody was playing.")
        else:
            visitor.notify("The server was restarted, which closed that table.")

    def _check_table_limit(self) -> None:
        max_tables = self.limits.max_tables
        if len(self.rooms) >= max_tables:
            self.clear_idle()
        if len(self.rooms) >= max_tables:
            raise InputError(f"the server has its limit of {max_tables} tables; try later")

    def _refresh_all_tabs(self) -> None:
        for visitor in self.visitors.values():
            visitor.refresh_tabs()


def precompute_bet_ramps(coach: Coach, bots: Iterable[Agent | None] = ()) -> None:
    """Compute the agents' indexes and bet ramps, which on first use would block every table."""
    for agent in (coach.counting_agent, coach.default_hint_agent, *bots):
        if agent:
            agent.advise_bet()


@functools.lru_cache(maxsize=32)
def _build_coach(default: Coach, rules: Rules) -> Coach:
    """Build a coach for other rules. It keeps the agent of `--agent`, if that can play them."""
    coach = Coach(
        rules, default.count, default.chosen_agent and agent_at_rules(default.chosen_agent, rules)
    )
    warm_up(coach)
    precompute_bet_ramps(coach)
    return coach
