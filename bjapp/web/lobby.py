"""The server's tables and visitors, and what each message does."""

import asyncio
import contextlib
import dataclasses
import itertools
import time
from collections.abc import Sequence

import agents
from agents import Agent
from agents.catalog import moved, names_for
from bjapp.coach.advice import Coach
from bjapp.coach.drills import Drill
from bjapp.coach.settings import DRILLS, HINTS, LEVELS, Coaching
from bjapp.history.database import StoreError
from bjapp.history.store import Profile, Store
from bjapp.inputs import rules_input, typed
from bjapp.play.game import Game, warm_up
from bjapp.play.house import House
from bjapp.play.seat import Seat
from bjapp.web import messages
from bjapp.web.limits import Limits
from bjapp.web.room import Room, Visitor
from bjenv import Rules, checks
from bjenv.checks import InputError
from bjenv.game.table import MAX_SEATS


class Lobby:
    """`seats` is the line-up of a new table: the host's name and coaching, and any agents."""

    def __init__(
        self, coach: Coach, store: Store, house: House, seats: Sequence[Seat], limits: Limits
    ) -> None:
        self.coach, self.store, self.house, self.limits = coach, store, house, limits
        (self._host,) = (seat for seat in seats if not seat.bot)
        self._bots = [seat for seat in seats if seat.bot]
        self.rooms: dict[str, Room] = {}
        self.visitors: dict[str, Visitor] = {}
        self.host_takes_profile = False  # even from another browser: --profile was given

    def enter(self, browser: str, table: str | None, is_host: bool, is_local: bool) -> Visitor:
        """Seat a browser at the table of its link, or else where it was, or else at a new one."""
        visitor = self.visitors.get(browser)
        if visitor and len(visitor.tabs) >= self.limits.tabs:
            raise InputError(f"a browser may have at most {self.limits.tabs} tabs at the table")
        if not (table in self.rooms or (visitor and visitor.room)):
            self._check_room_for_a_table()
        if not visitor:
            profile = self._profile_of(
                browser, is_host, may_claim=is_host or (is_local and not table)
            )
            seat = Seat(profile.name, profile.id, coaching=self._host.coaching)
            visitor = self.visitors[browser] = Visitor(browser, seat, is_host or is_local)
        if table and table not in self.rooms:
            visitor.notice = "" if visitor.room else "That table has closed. Here is a new one."
        elif table and self.rooms[table] is not visitor.room:
            try:
                self.rooms[table].join(visitor)
            except InputError as error:
                visitor.notice = f"You could not join: {error}."
        if not visitor.room:
            self._open_room(visitor)
        return visitor

    def clear_idle(self) -> None:
        now = time.monotonic()
        for room in list(self.rooms.values()):
            if not room.visitors or now - room.active_at > self.limits.idle_seconds:
                del self.rooms[room.code]
                with contextlib.suppress(StoreError):
                    room.close()
        self.visitors = {b: v for b, v in self.visitors.items() if v.room or v.tabs}

    async def handle(self, visitor: Visitor, message: messages.Message) -> None:
        """Carry out a message, or raise InputError and change nothing."""
        if message.id in visitor.recent_ids or not (room := visitor.room):
            return
        visitor.recent_ids.append(message.id)
        notice = ""
        match message:
            case messages.Bet():
                room.bet(visitor, typed.whole(message.amount), message.step)
            case messages.Move():
                room.move(visitor, message.move, message.step)
            case messages.StartAgain():
                room.game.start_again(room.place_of(visitor))
            case messages.SetCoaching():
                level = checks.one_of("level", message.level, LEVELS)
                hints = checks.one_of("hints", message.hints, HINTS)
                visitor.seat.coaching = Coaching(level, hints, message.hide_count)
                visitor.seat.quiz_due &= message.hide_count
            case messages.QuizAnswer():
                if not visitor.seat.quiz_due:
                    raise InputError("the coach has not asked for the count")
                notice = room.game.answer_quiz(visitor.seat, typed.ratio(message.answer))
            case messages.SetName():
                self._set_name(visitor, room, typed.player_name(message.name))
            case messages.SetRules():
                notice = await self._set_rules(visitor, room, message)
            case messages.AddBot():
                await self._add_bot(visitor, room, message.agent)
            case messages.RemoveBot():
                _check_owner(visitor, room)
                if not ((seat := room.game.seats[message.place]) and seat.bot):
                    raise InputError("no agent sits there")
                room.game.sit(message.place, None)
            case messages.Leave():
                room = self._open_room(visitor)
            case messages.AskDrill():
                self._ask_drill(visitor, room, checks.one_of("drill", message.kind, DRILLS))
            case messages.DrillAnswer():
                if not (visitor.drill and visitor.question) or visitor.marking:
                    raise InputError("no question is open")
                seconds = time.monotonic() - visitor.asked_at
                visitor.marking = visitor.drill.mark(visitor.question, message.answer, seconds)
        visitor.notice, room.active_at = notice, time.monotonic()
        room.update()

    def _check_room_for_a_table(self) -> None:
        if len(self.rooms) >= self.limits.tables:
            self.clear_idle()
        if len(self.rooms) >= self.limits.tables:
            raise InputError(f"the server has its limit of {self.limits.tables} tables; try later")

    def _open_room(self, visitor: Visitor) -> Room:
        self._check_room_for_a_table()
        room = Room(Game(self.coach, self.store, self.house, MAX_SEATS), self.limits)
        room.join(visitor)
        for seat in self._bots:
            room.game.sit(room.free_place(), Seat(seat.name, bot=seat.bot))
        self.rooms[room.code] = room
        return room

    def _profile_of(self, browser: str, is_host: bool, may_claim: bool) -> Profile:
        usual, own = self.store.find(self._host.name), self.store.profiles("owner = ?", browser)
        seated = usual and any(v.seat.profile == usual.id for v in self.visitors.values())
        if is_host and not seated and (self.host_takes_profile or not own):
            return self._open_profile(self._host.name, browser)
        if own:
            return own[0]
        if may_claim and not (usual and usual.owner):
            return self._open_profile(self._host.name, browser)
        guests = (f"Guest {number}" for number in itertools.count(len(self.store.profiles()) or 1))
        return self._open_profile(next(n for n in guests if not self.store.find(n)), browser)

    def _open_profile(self, name: str, browser: str) -> Profile:
        known = self.store.query("SELECT count(*) FROM profiles")[0][0]
        if known >= self.limits.profiles and not self.store.find(name):
            raise InputError(f"the server has its limit of {self.limits.profiles:,} profiles")
        return self.store.open_profile(name, self.house.starting_chips, browser)

    def _set_name(self, visitor: Visitor, room: Room, name: str) -> None:
        """A new name renames the profile. An existing one switches to it, for its owner only."""
        place, seat, profile = room.place_of(visitor), visitor.seat, self.store.find(name)
        assert seat.profile is not None
        if room.in_round(place):
            raise InputError("finish the round first")
        if profile is None or profile.id == seat.profile:
            self.store.rename(seat.profile, name)
            seat.name = name
        elif profile.owner == visitor.browser or (profile.owner is None and visitor.may_claim):
            self._open_profile(name, visitor.browser)
            visitor.seat = Seat(profile.name, profile.id, coaching=seat.coaching)
            visitor.drill = visitor.question = None
        else:
            remedy = (
                "; if it is yours, start the server with --profile" if visitor.may_claim else ""
            )
            raise InputError(f"the name {name} belongs to someone else{remedy}")
        room.game.sit(place, visitor.seat)

    async def _set_rules(self, visitor: Visitor, room: Room, message: messages.SetRules) -> str:
        _check_owner(visitor, room)
        rules = rules_input.with_changes(Rules.of(message.preset), message.changes)
        coach = await asyncio.to_thread(self._coach_for, rules)
        _check_owner(visitor, room)  # play went on meanwhile
        game = Game(coach, self.store, dataclasses.replace(self.house, cards=None), MAX_SEATS)
        news = ["The rules have changed, with a new shoe; any bets went back."]
        for place, seat in room.game.seated():
            if seat.bot and (bot := moved(seat.bot, rules)):
                game.sit(place, Seat(seat.name, bot=bot))
            elif seat.bot:
                news.append(f"{seat.name} is not trained for them, and has left.")
        if coach.agent.name != room.game.coach.agent.name:
            news.append(f"Advice now comes from {coach.agent.name}.")
        room.change_game(game)
        room.tell_everyone(notice := " ".join(news))
        return notice

    def _coach_for(self, rules: Rules) -> Coach:
        """The agent of --agent goes on advising, if it can play by these rules."""
        usual = self.coach
        if rules == usual.rules:
            return usual
        coach = Coach(rules, usual.count, moved(usual.agent, rules))
        warm_up(coach)
        coach.prepare_indexes()
        return coach

    async def _add_bot(self, visitor: Visitor, room: Room, name: str) -> None:
        _check_owner(visitor, room)
        rules = room.game.rules
        agent = await asyncio.to_thread(_ready_agent, name, rules)
        _check_owner(visitor, room)
        if room.game.rules != rules:
            raise InputError("the rules have changed meanwhile")
        taken = [seat.name for _, seat in room.game.seated()]
        room.game.sit(room.free_place(), Seat.for_bot(agent, taken))

    def _ask_drill(self, visitor: Visitor, room: Room, kind: str) -> None:
        drill, rules = visitor.drill, room.game.rules
        if not drill or (drill.kind, drill.rules) != (kind, rules):
            assert visitor.seat.profile is not None
            profile, seed = visitor.seat.profile, self.house.seed
            drill = Drill(kind, rules, self.coach.count, self.store, profile, seed)
        visitor.drill, visitor.question, visitor.marking = drill, drill.ask(), None
        visitor.asked_at = time.monotonic()


def _ready_agent(name: str, rules: Rules) -> Agent:
    agent = agents.load(checks.one_of("the agent", name, names_for(rules)), rules)
    agent.advise_bet()  # works out its ramp
    return agent


def _check_owner(visitor: Visitor, room: Room) -> None:
    if room.owner is not visitor:
        raise InputError("only the first player at the table can change it")
    if room.game.view.phase != "bet":
        raise InputError("wait until the round is over")
