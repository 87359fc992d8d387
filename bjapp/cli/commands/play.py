"""`bjenv play`."""

import contextlib
import dataclasses
import re
from argparse import Namespace

import agents
from agents.catalog import other_rules_of
from agents.policies.adopted import AdoptedAgent
from bjapp.cli import options
from bjapp.coach.advice import Coach
from bjapp.coach.settings import Coaching
from bjapp.history.store import DEFAULT_PROFILE, Store, name_key, store_path
from bjapp.inputs import typed
from bjapp.play.game import Game, chips_text, warm_up
from bjapp.play.house import House
from bjapp.play.seat import Seat
from bjapp.terminal import console
from bjenv import Rules, checks
from bjenv.checks import InputError
from bjenv.game.chips import to_chips
from bjenv.game.counting import HI_LO
from bjenv.game.table import MAX_SEATS

_CLASHES = [("watch", "web"), ("rounds", "web"), ("profile", "watch"), ("profile", "players")]


def run(arguments: Namespace) -> int:
    _check_flags(arguments)
    rules = options.given_rules(arguments)
    wants_default = typed.tidy(arguments.agent or "advisor") == "advisor"
    agent = None if wants_default else _agent(arguments.agent, rules, arguments.seed)
    rules = agent.rules if agent else rules or Rules()
    coach = Coach(rules, options.given_count(arguments) or HI_LO, agent)
    house = House(
        bankroll=House.bankroll if arguments.bankroll is None else arguments.bankroll,
        min_bet=arguments.min_bet,
        max_bet=arguments.max_bet,
        seed=arguments.seed,
        cards=arguments.cards,
    )
    coaching = Coaching(arguments.level, arguments.hints, arguments.hide_count)
    seats = _seats(arguments, coach, coaching)
    Game(coach, Store(None), house, len(seats))  # refuses bad limits before any profile is made
    warm_up(coach)
    notes = []
    if agent and (learned := other_rules_of(agent)):
        notes.append(f"{agent.name} was trained on other rules: {learned}.")
    saved = not house.practice and not all(seat.bot for seat in seats)
    with contextlib.closing(Store(store_path() if saved else None)) as store:
        if arguments.web:
            from bjapp.web.launch import serve

            for note in notes:
                console.note(note)
            serve(
                coach,
                store,
                house,
                seats,
                host=arguments.host,
                port=arguments.port,
                opens_browser=not arguments.no_browser,
                host_takes_profile=bool(arguments.profile or arguments.players),
            )
            return 0
        from bjapp.terminal.sitting import Sitting

        game = Game(coach, store, house, len(seats))
        for place, seat in enumerate(seats):
            if not seat.bot:
                profile = store.open_profile(seat.name, house.starting_chips)
                seat = dataclasses.replace(seat, name=profile.name, profile=profile.id)
                if arguments.bankroll is not None and profile.chips != house.starting_chips:
                    kept = chips_text(to_chips(profile.chips))
                    notes.append(f"{seat.name} has {kept} saved; --bankroll is for new profiles.")
            game.sit(place, seat)
        Sitting(game, notes, arguments.rounds).run()
    return 0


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


def _seats(arguments: Namespace, coach: Coach, coaching: Coaching) -> list[Seat]:
    if arguments.players is None:
        if arguments.watch:
            return [Seat(coach.agent.name, bot=coach.agent)]
        return [Seat(arguments.profile or DEFAULT_PROFILE, coaching=coaching)]
    entries = [entry.strip() for entry in arguments.players.split(",") if entry.strip()]
    checks.whole("the number of players", len(entries), 1, MAX_SEATS)
    seats: list[Seat] = []
    for entry in entries:
        taken = [name_key(seat.name) for seat in seats]
        if bot := re.fullmatch(r"bot\s*(?::\s*(.*))?", entry, re.IGNORECASE):
            agent = _agent(bot[1], coach.rules, arguments.seed) if bot[1] else coach.agent
            seats.append(Seat.for_bot(agent, [seat.name for seat in seats]))
        elif arguments.watch:
            raise InputError(f"with --watch every player must be a bot, not {typed.quoted(entry)}")
        elif name_key(name := typed.player_name(entry)) in taken:
            raise InputError(f"--players names {name!r} twice")
        else:
            seats.append(Seat(name, coaching=coaching))
    return seats
