"""`bjenv play`.

What the command line asks of a game or a drill, over what a profile remembers.
"""

import contextlib
import dataclasses
import re
from argparse import Namespace
from pathlib import Path
from typing import Any

import agents
from agents.policies.external import ExternalAgent
from agents.registry import agent_at_rules, file_settings, is_object_reference, mismatched_rules
from agents.strategy.agent import StrategyAgent
from bjapp.cli import options
from bjapp.coach.coach import Coach
from bjapp.coach.settings import CUSTOM_LEVEL
from bjapp.game.game import Game, Seat, TableSettings, warm_up
from bjapp.game.names import check_new_name, player_name
from bjapp.game.preferences import (
    Overrides,
    Preferences,
    level_changes,
    load_preferences,
    refund_notes,
)
from bjapp.game.wording import chips_text
from bjapp.storage.store import DEFAULT_PROFILE, Store, name_key, store_path
from bjapp.terminal import console
from bjapp.web.profiles import ServerOptions
from bjenv import Rules, checks, parsing
from bjenv.checks import InputError
from bjenv.game.counting import HI_LO
from bjenv.game.money import to_chips
from bjenv.game.table import MAX_SEATS

_CLASHES = [("watch", "web"), ("rounds", "web"), ("profile", "watch"), ("profile", "players")]


@dataclasses.dataclass(frozen=True)
class _Bot:
    agent: str | None  # None is whoever advises


def run(arguments: Namespace) -> int:
    _check_flags(arguments)
    overrides, line_up = read_overrides(arguments), _line_up(arguments)
    people = [entry for entry in line_up if not isinstance(entry, _Bot)]
    saved = bool(people) and arguments.seed is None and arguments.cards is None
    with contextlib.ExitStack() as opened:

        def open_store(path: Path | None) -> Store:
            return opened.enter_context(contextlib.closing(Store(path)))

        # A first store is made only once the command has been found sound.
        store = open_store(store_path() if saved and store_path().exists() else None)
        preferences_by_name = {name: _recall(store, name, people) for name in people}
        coach = _coach(
            arguments, overrides, preferences_by_name[people[0]] if people else Preferences()
        )
        seats: list[Seat] = []
        for entry in line_up:
            if isinstance(entry, _Bot):
                seats.append(_bot_seat(entry, coach, seats, arguments))
            else:
                seats.append(Seat(entry, coaching=overrides.apply_to(preferences_by_name[entry])))
        table_settings = _house(arguments, coach, seats)
        Game(coach, Store(None), table_settings, len(seats))  # refuses bad limits
        warm_up(coach)
        if saved and not store.path:
            store = open_store(store_path())
        notes = []
        if learned := mismatched_rules(coach.agent):
            notes.append(f"{coach.agent.name} was trained on other rules: {learned}.")
        if arguments.web:
            _serve(arguments, ServerOptions(coach, table_settings, seats, overrides), store, notes)
            return 0
        from bjapp.terminal.game_loop import TerminalGame

        game = Game(coach, store, table_settings, len(seats))
        for place, seat in enumerate(seats):
            if not seat.bot:
                notes += _welcome(
                    arguments, game, store, seat, overrides, preferences_by_name[seat.name]
                )
            game.sit(place, seat)
            notes += game.notes_on_strategy(seat)
        TerminalGame(game, list(dict.fromkeys(notes)), arguments.rounds).run()
    return 0


def _serve(arguments: Namespace, options: ServerOptions, store: Store, notes: list[str]) -> None:
    from bjapp.web.server import serve

    for note in notes:
        console.note(note)
    named = bool(arguments.profile or arguments.players)
    serve(
        dataclasses.replace(options, names_the_host=named),
        store,
        host=arguments.host,
        port=arguments.port,
        opens_browser=not arguments.no_browser,
    )


def _recall(store: Store, name: str, people: list[str]) -> Preferences:
    others = [other for other in people if other != name]
    if not (profile := store.find(name)):
        check_new_name(name, others)
    elif any(store.find(other) == profile for other in others):
        raise InputError(f"--players names {profile.name!r} twice, once by a former name")
    return load_preferences(store, profile)


def _coach(arguments: Namespace, overrides: Overrides, preferences: Preferences) -> Coach:
    """An agent that brings its own rules or count keeps them, unless others are asked for."""
    rules, count, agent = overrides.rules or preferences.rules, overrides.count, None
    if arguments.agent and parsing.normalize(arguments.agent) != "advisor":
        own = {} if is_object_reference(arguments.agent) else file_settings(arguments.agent)
        agent = _agent(arguments.agent, overrides.rules, arguments.seed)
        if rules and "rules" not in own:
            agent = agent_at_rules(agent, rules) or agent
        if isinstance(agent, StrategyAgent) and own:
            count = count or own["count"]
    return Coach(
        agent.rules if agent else rules or Rules(), count or preferences.count or HI_LO, agent
    )


def _house(arguments: Namespace, coach: Coach, seats: list[Seat]) -> TableSettings:
    players = [seat.bot or coach.hint_agent(seat.coaching) for seat in seats]
    players += [
        coach.reference_agent(seat.coaching) for seat in seats if seat.coaching.strategy_file
    ]
    strategies = [each.strategy for each in players if isinstance(each, StrategyAgent)]
    return TableSettings(
        bankroll=TableSettings.bankroll if arguments.bankroll is None else arguments.bankroll,
        min_bet=arguments.min_bet,
        max_bet=arguments.max_bet,
        seed=arguments.seed,
        cards=arguments.cards,
        amounts=tuple(amount for strategy in strategies for amount in strategy.amounts),
    )


def _welcome(
    arguments: Namespace,
    game: Game,
    store: Store,
    seat: Seat,
    overrides: Overrides,
    preferences: Preferences,
) -> list[str]:
    """Give a person's seat its profile. Returns what they should be told."""
    profile, notes = store.open_profile(seat.name, game.table_settings.starting_chips), []
    if name_key(profile.name) != name_key(seat.name):
        notes.append(f"{seat.name} is now called {profile.name}.")
    seat.name, seat.profile = profile.name, profile.id
    overrides.keep(store, profile.id, seat.coaching)
    if arguments.bankroll is not None and profile.chips != game.table_settings.starting_chips:
        kept = chips_text(to_chips(profile.chips))
        notes.append(f"{seat.name} has {kept} saved; --bankroll is for new profiles.")
    whose = f"{seat.name}'s" if arguments.players else "Your"
    notes += refund_notes(store, profile.id, whose)
    notes += overrides.reminder(preferences, game.rules, game.coach.count, seat.coaching)
    if preferences.is_new and not overrides.coaching:
        notes.append("New to blackjack? Type beginner, or start with --beginner.")
    return notes


def _agent(name: str, rules: Rules | None, seed: int | None) -> agents.Agent:
    agent = agents.load(name, rules, seed=seed)
    if isinstance(agent, ExternalAgent):
        agent.advise_bet()  # so that a policy which cannot advise fails before the game
    return agent


def _check_flags(arguments: Namespace) -> None:
    for one, other in _CLASHES:
        if getattr(arguments, one) and getattr(arguments, other):
            raise InputError(f"--{one} cannot go with --{other}")
    if not arguments.web and (arguments.host or arguments.port is not None or arguments.no_browser):
        raise InputError("--host, --port and --no-browser need --web")
    if arguments.min_bet and arguments.max_bet and arguments.min_bet > arguments.max_bet:
        raise InputError("--min-bet is above --max-bet")


def _line_up(arguments: Namespace) -> list[str | _Bot]:
    """People by their names, and agents."""
    if arguments.players is None:
        return [_Bot(None) if arguments.watch else arguments.profile or DEFAULT_PROFILE]
    entries = [entry.strip() for entry in arguments.players.split(",") if entry.strip()]
    checks.integer("the number of players", len(entries), 1, MAX_SEATS)
    line_up: list[str | _Bot] = []
    for entry in entries:
        taken = [name_key(each) for each in line_up if isinstance(each, str)]
        if bot := re.fullmatch(r"bot\s*(?::\s*(.*))?", entry, re.IGNORECASE):
            line_up.append(_Bot(bot[1]))
        elif arguments.watch:
            raise InputError(
                f"with --watch every player must be a bot, not {parsing.quoted(entry)}"
            )
        elif name_key(name := player_name(entry)) in taken:
            raise InputError(f"--players names {name!r} twice")
        else:
            line_up.append(name)
    return line_up


def _bot_seat(bot: _Bot, coach: Coach, seats: list[Seat], arguments: Namespace) -> Seat:
    agent = _agent(bot.agent, coach.rules, arguments.seed) if bot.agent else coach.agent
    if arguments.players is None:
        return Seat(agent.name, bot=agent)
    return Seat.for_bot(agent, [seat.name for seat in seats])


def read_overrides(arguments: Namespace) -> Overrides:
    flags = {name: getattr(arguments, name, None) for name in ("hints", "hide_count", "beginner")}
    coaching: dict[str, Any] = {name: value for name, value in flags.items() if value is not None}
    if arguments.level is not None:
        coaching |= level_changes(arguments.level)
    rules, count = options.given_rules(arguments), options.given_count(arguments)
    if coaching.get("beginner"):
        advanced = {
            "--level": coaching.get("level", "basic") != "basic",
            "--hide-count": coaching.get("hide_count"),
            **{f"--{name}": getattr(arguments, name, None) for name in ("count", "agent", "watch")},
        }
        if clash := next((flag for flag, given in advanced.items() if given), None):
            raise InputError(
                f"--beginner is basic strategy with no count, and cannot go with {clash}"
            )
    elif count or getattr(arguments, "agent", None):
        coaching["beginner"] = False
    if coaching.get("level") == CUSTOM_LEVEL:
        rules = rules or coaching["own"].file.rules
    return Overrides(rules, count, coaching)
