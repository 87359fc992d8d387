"""The server's tables and visitors, and the choice of a table for each visitor."""

import asyncio
import functools
import secrets
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from agents import Agent
from agents.registry import agent_at_rules
from bjapp.coach.coach import Coach
from bjapp.coach.settings import CUSTOM_LEVEL, Coaching
from bjapp.game.game import Game, Seat, TableSettings, warm_up
from bjapp.game.preferences import Overrides, Preferences
from bjapp.storage.store import Profile, Store
from bjapp.storage.write_queue import WriteQueue
from bjapp.web import profiles
from bjapp.web.room import Room, ServerLimits, Tab, Visitor
from bjenv import Rules
from bjenv.checks import InputError
from bjenv.game.table import MAX_SEATS

HOST_TABLE = "host"  # the table code in a link that leads to wherever the host sits
_JOIN_FAILED = "You could not join"


@dataclass(frozen=True)
class ServerOptions:
    coach: Coach  # for the default rules
    table_settings: TableSettings
    host: Seat  # its name is that of the profile that the host link opens
    bots: Mapping[str, Agent]  # by their seats' names; they join every new table
    overrides: Overrides


class Lobby:
    """Holds all rooms, by their code, and all visitors, by their profile's id."""

    def __init__(
        self, options: ServerOptions, store: Store, limits: ServerLimits, networked: bool
    ) -> None:
        self._networked = networked  # if so, everyone has come to play with the host
        self.options = options
        self.limits = limits
        self.rooms: dict[str, Room] = {}
        self.visitors: dict[int, Visitor] = {}
        self._host_table_code = ""
        # The flags are for the profile that the host link opens.
        seat, chips = options.host, options.table_settings.starting_chips
        self._host_profile = (store.find(seat.name) or store.open_profile(seat.name, chips)).id
        options.overrides.save(store, self._host_profile, seat.coaching)
        self.write_queue = WriteQueue(store, self._refresh_all_tabs)

    async def open_host_link(self, browser: str) -> None:
        (host,) = await self.write_queue.run(lambda s: s.profiles("id = ?", self._host_profile))
        await self.open_link(browser, host.link)

    async def open_link(self, browser: str, link: str) -> None:
        """Sign a browser in to a profile. Its open tabs reconnect, and so get that profile too."""
        await self.write_queue.run(lambda store: profiles.open_link(store, browser, link))
        if visitor := self._find_visitor(browser):
            visitor.sign_out([browser])
            is_abandoned = visitor.link != link and not visitor.browsers
            if is_abandoned and visitor.room and not visitor.room.has_hands(visitor):
                visitor.room.leave(visitor)

    async def replace_link(self, link: str, asked_by: str) -> None:
        """Replace a profile's link, and sign out all of its browsers but the one that asks."""
        new_link = await self.write_queue.run(lambda s: profiles.replace_link(s, link, asked_by))
        for visitor in self.visitors.values():
            if visitor.link == link:
                visitor.link = new_link
                visitor.sign_out(visitor.browsers - {asked_by}, profiles.SIGNED_OUT)

    async def enter(self, tab: Tab, invited_to: str, last_table: str) -> Visitor:
        """Seat a tab's profile at the table in its link, or else its last table, or a new one."""
        # A browser that is known needs no store, so it can reconnect while that is locked.
        visitor = self._find_visitor(tab.browser) or await self._log_in(tab.browser)
        if sum(other.browser == tab.browser for other in visitor.tabs) >= self.limits.max_tabs:
            raise InputError(f"a browser may have at most {self.limits.max_tabs} tabs at the table")
        visitor.add_tab(tab)  # at once, so that a sign-out cannot miss it
        try:
            await self._assign_table(visitor, invited_to, last_table)
        except InputError:
            visitor.remove_tab(tab)
            raise
        return visitor

    def join(self, visitor: Visitor, code: str | None) -> None:
        room = self.rooms.get(code or "")
        if not room:
            raise InputError("that table has closed")
        if room is not visitor.room:
            room.join(visitor)
        visitor.return_table = None
        visitor.notices = [text for text in visitor.notices if not text.startswith(_JOIN_FAILED)]

    async def open_room(self, visitor: Visitor, rules: Rules) -> Room:
        """Seat a visitor and the default agents at a new table."""
        coach = await asyncio.to_thread(build_coach, self.options.coach, rules)
        if len(self.rooms) >= self.limits.max_tables:
            self.clear_idle()
        if len(self.rooms) >= self.limits.max_tables:
            raise InputError(f"the server has its limit of {self.limits.max_tables} tables")
        settings = self.table_settings_for(visitor.seat)
        game = Game(coach, self.write_queue, settings, MAX_SEATS)
        room = Room(game, self.limits, secrets.token_urlsafe(12))
        room.join(visitor)
        for name, agent in self.options.bots.items():
            if bot := agent if coach is self.options.coach else agent_at_rules(agent, rules):
                game.sit(room.find_empty_seat(), Seat(name, bot=bot))
        self.rooms[room.code] = room
        return room

    def table_settings_for(self, seat: Seat) -> TableSettings:
        """Return the settings of a table that this player sets up, with room for their ramp."""
        settings, file = self.options.table_settings, seat.coaching.strategy_file
        amounts = file.strategy.amounts if file else ()
        return replace(settings, strategy_bets=(*settings.strategy_bets, *amounts))

    def clear_idle(self) -> None:
        """Close empty and idle tables. Visitors stay, with their profiles' balances."""
        now = time.monotonic()
        for room in list(self.rooms.values()):
            if not room.visitors or now - room.active_at > self.limits.idle_seconds:
                del self.rooms[room.code]
                room.close()

    async def _log_in(self, browser: str) -> Visitor:
        chips, limit = self.options.table_settings.starting_chips, self.limits.max_profiles
        profile, preferences = await self.write_queue.run(
            lambda store: profiles.log_in(store, browser, chips, limit)
        )
        if profile.id not in self.visitors:
            self.visitors[profile.id] = self._new_visitor(profile, preferences)
        self.visitors[profile.id].browsers.add(browser)
        return self.visitors[profile.id]

    def _find_visitor(self, browser: str) -> Visitor | None:
        return next((each for each in self.visitors.values() if browser in each.browsers), None)

    def _new_visitor(self, profile: Profile, preferences: Preferences) -> Visitor:
        # The host's profile has saved the flags. For others they only replace the default coaching.
        flags = self.options.overrides.coaching
        if preferences.coaching or flags.get("level") == CUSTOM_LEVEL:
            flags = {}
        coaching = (preferences.coaching or Coaching()).changed(**flags)
        coach = self.options.coach
        plays_agents_table = profile.id == self._host_profile and coach.chosen_agent
        rules = coach.rules if plays_agents_table else preferences.rules or coach.rules
        seat = Seat(profile.name, profile.id, coaching=coaching, saved_chips=profile.chips)
        is_new = preferences.is_new and not flags
        return Visitor(seat, profile.link, rules, is_new, notices=list(preferences.notes))

    async def _assign_table(self, visitor: Visitor, code: str, last: str) -> None:
        if not visitor.room and not code:
            if last in self.rooms:
                code = last
            elif visitor.is_host or self._networked:
                code = HOST_TABLE
            if last and last not in self.rooms:
                visitor.notify("That table has closed.")
        if code == HOST_TABLE:
            code = await self._find_host_table(visitor)
        if code:
            try:
                self.join(visitor, code)
            except InputError as error:
                visitor.return_table = code
                visitor.notify(f"{_JOIN_FAILED}: {error}.")
        if not visitor.room:
            await self.open_room(visitor, visitor.rules)

    async def _find_host_table(self, visitor: Visitor) -> str:
        """Return the code of the host's table. If there is none, the visitor's becomes that."""
        for each in self.visitors.values():
            if each.is_host and each.room:
                return each.room.code
        if self._host_table_code not in self.rooms:
            is_hosts = visitor.profile_id == self._host_profile
            # A friend may arrive before the host, and then must not impose their saved rules.
            rules = visitor.rules if is_hosts else self.options.coach.rules
            self._host_table_code = (visitor.room or await self.open_room(visitor, rules)).code
        return self._host_table_code

    def _refresh_all_tabs(self) -> None:
        for visitor in self.visitors.values():
            visitor.refresh_tabs()


def precompute_bet_ramps(coach: Coach, bots: Iterable[Agent] = ()) -> None:
    """Compute the agents' indexes and bet ramps, which on first use would block every table."""
    for agent in (coach.counting_agent, coach.default_hint_agent, *bots):
        if not agent.needs_history():
            agent.advise_bet()


@functools.lru_cache(maxsize=32)
def build_coach(default: Coach, rules: Rules) -> Coach:
    """Return a coach for any rules, with the agent of `--agent` if it can play them. It is slow."""
    if rules == default.rules:
        return default
    agent = default.chosen_agent and agent_at_rules(default.chosen_agent, rules)
    coach = Coach(rules, default.count, agent)
    warm_up(coach)
    precompute_bet_ramps(coach)
    return coach
