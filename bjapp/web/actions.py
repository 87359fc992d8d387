"""Carrying out the messages that a browser sends."""

import asyncio
import dataclasses
import time
from typing import Any

import agents
from agents import Agent
from agents.registry import agent_at_rules, names_for_rules
from agents.strategy.cells import MAX_CHARTS
from bjapp.coach.drills import Drill
from bjapp.coach.settings import CUSTOM_LEVEL, DRILLS, HINTS, LEVELS
from bjapp.game.game import Game, Seat
from bjapp.game.names import player_name
from bjapp.game.preferences import load_custom_strategy, save_preferences
from bjapp.storage import stats
from bjapp.storage.store import Store
from bjapp.web import messages
from bjapp.web.lobby import Lobby, build_coach
from bjapp.web.room import ActiveDrill, Room, Tab, Visitor
from bjenv import Rules, checks, parsing
from bjenv.checks import InputError
from bjenv.game import rules_input
from bjenv.game.table import MAX_SEATS

# These messages concern only the side panel, so they do not dismiss the table's notices.
_PANEL_MESSAGES = ("history", "links", "drill", "answer")


async def handle(lobby: Lobby, visitor: Visitor, tab: Tab, message: messages.Message) -> None:
    """Carry out a message, or raise an `InputError` and change nothing."""
    if message.id in visitor.recent_message_ids or tab.is_signed_out or not visitor.room:
        return
    visitor.recent_message_ids.append(message.id)
    previous_notices = list(visitor.notices)
    answers_welcome = visitor.is_new and isinstance(message, messages.SetCoaching)
    if not (answers_welcome or message.type in _PANEL_MESSAGES):
        visitor.notices = []
        visitor.round_summary = None
    try:
        await _MessageHandler(lobby, visitor, tab).dispatch(message)
    except InputError:
        visitor.notices = previous_notices
        raise
    if room := visitor.room:
        room.active_at = time.monotonic()
        room.update()


@dataclasses.dataclass
class _MessageHandler:
    """Acts for one visitor. Play continues during an `await`, so checks are repeated after one."""

    lobby: Lobby
    visitor: Visitor
    tab: Tab

    @property
    def room(self) -> Room:
        if not self.visitor.room:
            raise InputError("the table has closed")
        return self.visitor.room

    async def dispatch(self, message: messages.Message) -> None:
        visitor, queue = self.visitor, self.lobby.write_queue
        match message:
            case messages.PlaceBet():
                self.room.bet(visitor, message.amount, message.step)
            case messages.Command(type="take_back"):
                self.room.game.withdraw_bet(self.room.seat_index(visitor))
            case messages.Command(type="deal_me_in"):
                visitor.away = visitor.watches_round = False
            case messages.MakeMove():
                self.room.move(visitor, message.move, message.step)
            case messages.Command(type="start_again"):
                self.room.game.start_again(self.room.seat_index(visitor))
            case messages.SetCoaching():
                self._set_coaching(message)
            case messages.LoadStrategy():
                await self._load_strategy(message.files)
            case messages.Answer(type="quiz"):
                if not visitor.seat.quiz_due:
                    raise InputError("the coach has not asked for the count")
                answer = parsing.ratio(message.answer) if message.answer.strip() else None
                visitor.notify(self.room.game.answer_quiz(visitor.seat, answer))
            case messages.SetName():
                name = player_name(message.name)
                await queue.run(lambda store: store.rename(visitor.profile_id, name))
                visitor.seat.name = name
            case messages.Command(type="links"):
                await self._list_links()
            case messages.ReplaceLink():
                self._check_is_host()
                await self.lobby.replace_link(message.key, self.tab.browser)
                await self._list_links()
            case messages.SetRules():
                await self._set_rules(message)
            case messages.AddBot():
                await self._add_bot(message.agent)
            case messages.FreeSeat():
                self._free_seat(message.name)
            case messages.Command(type="leave"):
                old_code = self.room.code
                await self.lobby.open_room(visitor, visitor.rules)
                visitor.return_table = old_code
                visitor.notify("You have left the table, and this one is your own.")
            case messages.Command(type="go_back"):
                self.lobby.join(visitor, visitor.return_table)
            case messages.Command(type="history"):
                visitor.history = await queue.run(self._read_history)
            case messages.AskDrill():
                await self._ask_drill(message)
            case messages.Answer(type="answer"):
                active = visitor.current_drill()
                if not active or active.result:
                    raise InputError("no question is open")
                seconds = time.monotonic() - active.asked_at
                active.result = active.drill.grade(active.question, message.answer, seconds)

    def _set_coaching(self, message: messages.SetCoaching) -> None:
        coaching = self.visitor.seat.coaching
        checks.one_of("level", message.level, [*LEVELS, CUSTOM_LEVEL])
        checks.one_of("hints", message.hints, HINTS)
        if message.level == CUSTOM_LEVEL and not coaching.custom_strategy:
            raise InputError("load a strategy file before choosing it as your level")
        # The page sends every setting. Apply only the changed ones, as a change can reset others.
        settings = message.model_dump(exclude={"type", "id"})
        self._change_coaching(
            **{name: value for name, value in settings.items() if value != getattr(coaching, name)}
        )

    async def _load_strategy(self, files: dict[str, str]) -> None:
        if len(files) > 1 + MAX_CHARTS or sum(n.lower().endswith(".toml") for n in files) > 1:
            raise InputError(f"choose one strategy file, with at most {MAX_CHARTS} charts")
        strategy = await asyncio.to_thread(load_custom_strategy, {"files": files})
        self.visitor.notify(f"You are now graded against {strategy.file.name}.")
        self._change_coaching(level=CUSTOM_LEVEL, custom_strategy=strategy)

    def _change_coaching(self, **changes: Any) -> None:
        game = self.room.game
        seat = self.visitor.seat
        game.change_coaching(seat, seat.coaching.changed(**changes))
        self.visitor.is_new = False
        if "level" in changes:
            self.visitor.notify(*game.notes_on_strategy(seat))

    async def _list_links(self) -> None:
        self._check_is_host()
        self.tab.profiles = await self.lobby.write_queue.run(Store.profiles)

    async def _set_rules(self, message: messages.SetRules) -> None:
        self._check_can_change_table()
        rules = rules_input.from_form(message.preset, message.changes)
        coach = await asyncio.to_thread(build_coach, self.lobby.options.coach, rules)
        self._check_can_change_table()

        old_game = self.room.game
        settings = dataclasses.replace(self.lobby.table_settings_for(self.visitor.seat), cards=None)
        game = Game(coach, self.lobby.write_queue, settings, MAX_SEATS)
        sentences = ["The rules have changed, with a new shoe; any bets were returned."]
        min_bet, max_bet = settings.limits(rules)
        if (min_bet, max_bet) != (old_game.table.min_bet, old_game.table.max_bet):
            sentences.append(f"Bets are now {min_bet:,} to {max_bet:,}.")
        for index, seat in old_game.seated():
            if not seat.bot:
                continue
            if bot := agent_at_rules(seat.bot, rules):
                game.sit(index, Seat(seat.name, bot=bot))
            else:
                sentences.append(f"{seat.name} is not trained for these rules, and has left.")
        if coach.default_hint_agent.name != old_game.coach.default_hint_agent.name:
            sentences.append(f"Advice now comes from {coach.default_hint_agent.name}.")

        self.room.change_game(game)
        for visitor in self.room.visitors:
            visitor.notify(" ".join(sentences), *game.notes_on_strategy(visitor.seat))
        self.visitor.rules = rules
        save_preferences(self.lobby.write_queue, self.visitor.profile_id, rules=rules)

    async def _add_bot(self, name: str) -> None:
        self._check_can_change_table()
        rules = self.room.game.rules
        agent = await asyncio.to_thread(_load_bot, name, rules)
        self._check_can_change_table()
        game = self.room.game
        if game.rules != rules:
            raise InputError("the rules have changed meanwhile")
        taken_names = [seat.name for _, seat in game.seated()]
        game.sit(self.room.find_empty_seat(), Seat.for_bot(agent, taken_names))

    def _free_seat(self, name: str) -> None:
        self._check_can_change_table()
        room = self.room
        index = next((index for index, seat in room.game.seated() if seat.name == name), None)
        if index is None:
            raise InputError("that player has already left")
        if player := next((each for each in room.visitors if each.seat.name == name), None):
            self._check_is_host()
            if player.tabs:
                raise InputError("only a player who is offline can be removed")
            room.evict(player)
        else:
            room.game.sit(index, None)

    def _read_history(self, store: Store) -> dict[str, Any]:
        (profile,) = store.profiles("id = ?", self.visitor.profile_id)
        return stats.summary(store, profile) | {"path": stats.cumulative_results(store, profile)}

    async def _ask_drill(self, message: messages.AskDrill) -> None:
        kind = checks.one_of("the drill", message.kind, DRILLS)
        visitor, queue = self.visitor, self.lobby.write_queue
        priorities: dict[str, float] = {}
        if not queue.error_text:  # drills go on while the store is unavailable
            priorities = await queue.run(lambda store: store.priorities(visitor.profile_id))
        active = visitor.current_drill()
        if active and active.drill.kind == kind:
            drill = active.drill
        else:
            coach = self.room.game.coach
            seed = self.lobby.options.table_settings.seed
            drill = Drill(kind, coach, visitor.seat.coaching, queue, visitor.profile_id, seed)
        drill.set_pace(message.cards, message.speed)
        visitor.active_drill = ActiveDrill(drill, drill.next_question(priorities), time.monotonic())

    def _check_is_host(self) -> None:
        if not self.tab.is_host:
            raise InputError("only the host can do that")

    def _check_can_change_table(self) -> None:
        if not self.room.may_be_changed_by(self.visitor, self.tab):
            raise InputError("only the host, or else the first player at the table, can change it")
        if self.room.game.view.phase != "bet":
            raise InputError("wait until the round is over")


def _load_bot(name: str, rules: Rules) -> Agent:
    """Load a built-in agent. A page must never make the server load a file or run code."""
    agent = agents.load(checks.one_of("the agent", name, names_for_rules(rules)), rules)
    agent.advise_bet()  # computes its bet ramp now, off the event loop
    return agent
