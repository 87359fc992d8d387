"""What each message does."""

import asyncio
import dataclasses
import time
from typing import Any

import agents
from agents import Agent
from agents.registry import agent_at_rules, names_for_rules
from bjapp.coach.drills import Drill
from bjapp.coach.settings import CUSTOM_LEVEL, DRILLS, HINTS, LEVELS
from bjapp.game.game import Game, Seat
from bjapp.game.names import player_name
from bjapp.game.preferences import load_custom_strategy, save_preferences
from bjapp.storage import stats
from bjapp.storage.store import Store
from bjapp.web import messages
from bjapp.web.lobby import Lobby
from bjapp.web.room import Practice, Room, Visitor
from bjenv import Rules, checks, parsing
from bjenv.checks import InputError
from bjenv.game import rules_input
from bjenv.game.table import MAX_SEATS

_IN_THE_PANEL = (messages.AskHistory, messages.AskDrill, messages.DrillAnswer)


async def handle(lobby: Lobby, visitor: Visitor, message: messages.Message) -> None:
    """Carry out a message, or raise InputError and change nothing."""
    if message.id in visitor.recent_ids or not visitor.room:
        return
    visitor.recent_ids.append(message.id)
    read = list(visitor.notices)
    if not isinstance(message, _IN_THE_PANEL):
        visitor.notices, visitor.story = [], None
    try:
        await _Action(lobby, visitor).carry_out(message)
    except InputError:
        visitor.notices = read
        raise
    if room := visitor.room:
        room.active_at = time.monotonic()
        room.update()


class _Action:
    def __init__(self, lobby: Lobby, visitor: Visitor) -> None:
        self.lobby, self.visitor, self.write_queue = lobby, visitor, lobby.write_queue

    @property
    def room(self) -> Room:
        """Ask again after any wait, as play goes on meanwhile."""
        if not self.visitor.room:
            raise InputError("the table has closed")
        return self.visitor.room

    async def carry_out(self, message: messages.Message) -> None:
        visitor = self.visitor
        match message:
            case messages.PlaceBet():
                await self.write_queue.refresh(visitor.profile)
                self.room.bet(visitor, message.amount, message.step)
            case messages.TakeBack():
                self.room.game.take_back(self.room.place_of(visitor))
            case messages.DealMeIn():
                visitor.away = False
            case messages.MakeMove():
                self.room.move(visitor, message.move, message.step)
            case messages.StartAgain():
                self.room.game.start_again(self.room.place_of(visitor))
            case messages.SetCoaching():
                self._set_coaching(message)
            case messages.LoadStrategy():
                await self._load_strategy(message.files)
            case messages.QuizAnswer():
                if not visitor.seat.quiz_due:
                    raise InputError("the coach has not asked for the count")
                answer = parsing.ratio(message.answer) if message.answer.strip() else None
                visitor.tell(self.room.game.answer_quiz(visitor.seat, answer))
            case messages.SetName():
                await self._set_name(player_name(message.name))
            case messages.SetRules():
                await self._set_rules(message)
            case messages.AddBot():
                await self._add_bot(message.agent)
            case messages.RemoveBot():
                self._remove_bot(message.name)
            case messages.Leave():
                left = self.room.code
                await self.lobby.open_room(visitor, visitor.rules)
                visitor.way_back = left
                visitor.tell("You have left the table, and this one is your own.")
            case messages.GoBack():
                self.lobby.join(visitor, visitor.way_back)
            case messages.AskHistory():
                visitor.history = await self.write_queue.ask(self._history)
            case messages.AskDrill():
                await self._ask_drill(checks.one_of("drill", message.kind, DRILLS))
            case messages.DrillAnswer():
                self._answer_drill(message.answer)

    def _set_coaching(self, message: messages.SetCoaching) -> None:
        seat = self.visitor.seat
        levels = [*LEVELS, CUSTOM_LEVEL] if seat.coaching.own else LEVELS
        asked = {
            "level": checks.one_of("level", message.level, levels),
            "hints": checks.one_of("hints", message.hints, HINTS),
            "hide_count": message.hide_count,
            "beginner": message.beginner,
        }
        self._change_coaching({k: v for k, v in asked.items() if v != getattr(seat.coaching, k)})

    async def _load_strategy(self, files: dict[str, str]) -> None:
        own = await asyncio.to_thread(load_custom_strategy, {"files": files})
        self.visitor.tell(f"You are now held to {own.file.name}.")
        self._change_coaching({"level": CUSTOM_LEVEL, "own": own})

    def _change_coaching(self, changes: dict[str, Any]) -> None:
        game, seat = self.room.game, self.visitor.seat
        game.change_coaching(seat, seat.coaching.changed(**changes))
        self.visitor.is_new = False
        if "level" in changes:
            self.visitor.tell(*game.notes_on_strategy(seat))

    async def _set_name(self, name: str) -> None:
        visitor, profiles = self.visitor, self.lobby.profiles
        self.room.check_free_to_go(visitor)  # the name may be another profile's
        login = await self.write_queue.ask(
            lambda store: profiles.take_name(
                store, name, visitor.browser, visitor.profile, visitor.is_host
            )
        )
        if login:
            self.lobby.reseat(visitor, login)
            self.lobby.greet(visitor, login)
        else:
            self.room.game.rename(self.room.place_of(visitor), name)

    async def _set_rules(self, message: messages.SetRules) -> None:
        self._check_owner()
        rules = rules_input.from_form(message.preset, message.changes)
        coach = await self.lobby.coach_for(rules)
        self._check_owner()
        room, table_settings = (
            self.room,
            dataclasses.replace(self.lobby.options.table_settings, cards=None),
        )
        old, game = room.game, Game(coach, self.write_queue, table_settings, MAX_SEATS)
        news = ["The rules have changed, with a new shoe; any bets went back."]
        if (limits := table_settings.limits(rules)) != table_settings.limits(old.rules):
            news.append("Bets are now {:,} to {:,}.".format(*limits))
        for place, seat in old.seated():
            if seat.bot and (bot := agent_at_rules(seat.bot, rules)):
                game.sit(place, Seat(seat.name, bot=bot))
            elif seat.bot:
                news.append(f"{seat.name} is not trained for them, and has left.")
        if coach.agent.name != old.coach.agent.name:
            news.append(f"Advice now comes from {coach.agent.name}.")
        room.change_game(game)
        for each in room.visitors:
            each.tell(" ".join(news), *game.notes_on_strategy(each.seat))
        self.visitor.rules = rules
        save_preferences(self.write_queue, self.visitor.profile, rules=rules)

    async def _add_bot(self, name: str) -> None:
        self._check_owner()
        rules = self.room.game.rules
        agent = await asyncio.to_thread(_ready_agent, name, rules)
        self._check_owner()
        game = self.room.game
        if game.rules != rules:
            raise InputError("the rules have changed meanwhile")
        taken = [seat.name for _, seat in game.seated()]
        game.sit(self.room.free_place(), Seat.for_bot(agent, taken))

    def _remove_bot(self, name: str) -> None:
        self._check_owner()
        game = self.room.game
        if not (places := [p for p, seat in game.seated() if seat.bot and seat.name == name]):
            raise InputError("that agent has already left")
        game.sit(places[0], None)

    def _history(self, store: Store) -> dict[str, Any]:
        (profile,) = store.profiles("id = ?", self.visitor.profile)
        return stats.summary(store, profile) | {"path": stats.cumulative_results(store, profile)}

    async def _ask_drill(self, kind: str) -> None:
        visitor, profile = self.visitor, self.visitor.profile
        priorities = (
            {}
            if self.write_queue.error_text
            else await self.write_queue.ask(lambda s: s.priorities(profile))
        )
        practice, seed = visitor.open_practice(), self.lobby.options.table_settings.seed
        if practice and practice.drill.kind == kind:
            drill = practice.drill
        else:
            drill = Drill(
                kind, self.room.game.coach, visitor.seat.coaching, self.write_queue, profile, seed
            )
        visitor.practice = Practice(drill, drill.ask(priorities), time.monotonic())

    def _answer_drill(self, answer: str) -> None:
        if not (practice := self.visitor.open_practice()) or practice.marking:
            raise InputError("no question is open")
        seconds = time.monotonic() - practice.asked_at
        practice.marking = practice.drill.mark(practice.question, answer, seconds)

    def _check_owner(self) -> None:
        if self.room.owner is not self.visitor:
            raise InputError("only the host, or else the first player at the table, can change it")
        if self.room.game.view.phase != "bet":
            raise InputError("wait until the round is over")


def _ready_agent(name: str, rules: Rules) -> Agent:
    agent = agents.load(checks.one_of("the agent", name, names_for_rules(rules)), rules)
    agent.advise_bet()  # works out its ramp
    return agent
