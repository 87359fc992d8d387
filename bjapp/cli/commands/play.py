"""`bjenv play`."""

import contextlib
import dataclasses
import re
from argparse import Namespace
from pathlib import Path

import agents
from agents.catalog import moved, other_rules_of, terms_of
from agents.policies.adopted import AdoptedAgent
from agents.policies.importing import names_an_object
from agents.strategies.agent import StrategyAgent
from bjapp.cli.wishes import wishes_of
from bjapp.coach.advice import Coach
from bjapp.history.store import DEFAULT_PROFILE, Store, name_key, store_path
from bjapp.inputs.names import check_new_name, player_name
from bjapp.play.game import Game, warm_up
from bjapp.play.house import House
from bjapp.play.memory import Memory, Wishes, recall, stakes_note
from bjapp.play.opening import Opening
from bjapp.play.seat import Seat
from bjapp.play.words import chips_text
from bjapp.terminal import console
from bjenv import Rules, checks, typed
from bjenv.checks import InputError
from bjenv.game.chips import to_chips
from bjenv.game.counting import HI_LO
from bjenv.game.table import MAX_SEATS

_CLASHES = [("watch", "web"), ("rounds", "web"), ("profile", "watch"), ("profile", "players")]


@dataclasses.dataclass(frozen=True)
class _Bot:
    agent: str | None  # None is whoever advises


def run(arguments: Namespace) -> int:
    _check_flags(arguments)
    wishes, line_up = wishes_of(arguments), _line_up(arguments)
    people = [entry for entry in line_up if not isinstance(entry, _Bot)]
    saved = bool(people) and arguments.seed is None and arguments.cards is None
    with contextlib.ExitStack() as opened:

        def open_store(path: Path | None) -> Store:
            return opened.enter_context(contextlib.closing(Store(path)))

        # A first store is made only once the command has been found sound.
        store = open_store(store_path() if saved and store_path().exists() else None)
        memories = {name: _recall(store, name, people) for name in people}
        coach = _coach(arguments, wishes, memories[people[0]] if people else Memory())
        seats: list[Seat] = []
        for entry in line_up:
            if isinstance(entry, _Bot):
                seats.append(_bot_seat(entry, coach, seats, arguments))
            else:
                seats.append(Seat(entry, coaching=wishes.coaching_over(memories[entry])))
        house = _house(arguments, coach, seats)
        Game(coach, Store(None), house, len(seats))  # refuses bad limits
        warm_up(coach)
        if saved and not store.path:
            store = open_store(store_path())
        notes = []
        if learned := other_rules_of(coach.agent):
            notes.append(f"{coach.agent.name} was trained on other rules: {learned}.")
        if arguments.web:
            _serve(arguments, Opening(coach, house, seats, wishes), store, notes)
            return 0
        from bjapp.terminal.sitting import Sitting

        game = Game(coach, store, house, len(seats))
        for place, seat in enumerate(seats):
            if not seat.bot:
                notes += _welcome(arguments, game, store, seat, wishes, memories[seat.name])
            game.sit(place, seat)
            notes += game.notes_on_strategy(seat)
        Sitting(game, list(dict.fromkeys(notes)), arguments.rounds).run()
    return 0


def _serve(arguments: Namespace, opening: Opening, store: Store, notes: list[str]) -> None:
    from bjapp.web.launch import serve

    for note in notes:
        console.note(note)
    named = bool(arguments.profile or arguments.players)
    serve(
        dataclasses.replace(opening, names_the_host=named),
        store,
        host=arguments.host,
        port=arguments.port,
        opens_browser=not arguments.no_browser,
    )


def _recall(store: Store, name: str, people: list[str]) -> Memory:
    others = [other for other in people if other != name]
    if not (profile := store.find(name)):
        check_new_name(name, others)
    elif any(store.find(other) == profile for other in others):
        raise InputError(f"--players names {profile.name!r} twice, once by a former name")
    return recall(store, profile)


def _coach(arguments: Namespace, wishes: Wishes, memory: Memory) -> Coach:
    """An agent that brings its own rules or count keeps them, unless others are asked for."""
    rules, count, agent = wishes.rules or memory.rules, wishes.count, None
    if arguments.agent and typed.tidy(arguments.agent) != "advisor":
        own = {} if names_an_object(arguments.agent) else terms_of(arguments.agent)
        agent = _agent(arguments.agent, wishes.rules, arguments.seed)
        if rules and "rules" not in own:
            agent = moved(agent, rules) or agent
        if isinstance(agent, StrategyAgent) and own:
            count = count or own["count"]
    return Coach(agent.rules if agent else rules or Rules(), count or memory.count or HI_LO, agent)


def _house(arguments: Namespace, coach: Coach, seats: list[Seat]) -> House:
    players = [seat.bot or coach.voice(seat.coaching) for seat in seats]
    players += [coach.teacher(seat.coaching) for seat in seats if seat.coaching.held_to]
    strategies = [each.strategy for each in players if isinstance(each, StrategyAgent)]
    return House(
        bankroll=House.bankroll if arguments.bankroll is None else arguments.bankroll,
        min_bet=arguments.min_bet,
        max_bet=arguments.max_bet,
        seed=arguments.seed,
        cards=arguments.cards,
        amounts=tuple(amount for strategy in strategies for amount in strategy.amounts),
    )


def _welcome(
    arguments: Namespace, game: Game, store: Store, seat: Seat, wishes: Wishes, memory: Memory
) -> list[str]:
    """Give a person's seat its profile. Returns what they should be told."""
    profile, notes = store.open_profile(seat.name, game.house.starting_chips), []
    if name_key(profile.name) != name_key(seat.name):
        notes.append(f"{seat.name} is now called {profile.name}.")
    seat.name, seat.profile = profile.name, profile.id
    wishes.keep(store, profile.id, seat.coaching)
    if arguments.bankroll is not None and profile.chips != game.house.starting_chips:
        kept = chips_text(to_chips(profile.chips))
        notes.append(f"{seat.name} has {kept} saved; --bankroll is for new profiles.")
    whose = f"{seat.name}'s" if arguments.players else "Your"
    notes += stakes_note(store, profile.id, whose)
    notes += wishes.reminder(memory, game.rules, game.coach.count, seat.coaching)
    if memory.is_new and not wishes.coaching:
        notes.append("New to blackjack? Type beginner, or start with --beginner.")
    return notes


def _agent(name: str, rules: Rules | None, seed: int | None) -> agents.Agent:
    agent = agents.load(name, rules, seed=seed)
    if isinstance(agent, AdoptedAgent):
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
    checks.whole("the number of players", len(entries), 1, MAX_SEATS)
    line_up: list[str | _Bot] = []
    for entry in entries:
        taken = [name_key(each) for each in line_up if isinstance(each, str)]
        if bot := re.fullmatch(r"bot\s*(?::\s*(.*))?", entry, re.IGNORECASE):
            line_up.append(_Bot(bot[1]))
        elif arguments.watch:
            raise InputError(f"with --watch every player must be a bot, not {typed.quoted(entry)}")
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
