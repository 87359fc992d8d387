"""`bjenv play`."""

import contextlib
import dataclasses
import re
from argparse import Namespace

import agents
from bjapp import typed
from bjapp.coach.advice import Coach
from bjapp.coach.settings import Coaching
from bjapp.commands import options
from bjapp.game import Game, House, Seat, chips_text, warm_up
from bjapp.store import DEFAULT_PROFILE, Store, name_key, store_path
from bjenv import Rules, _checks
from bjenv._counting import HI_LO
from bjenv._kernels.state import CHIP, MAX_SEATS

_CLASHES = [("watch", "web"), ("rounds", "web"), ("profile", "watch"), ("profile", "players")]


def run(arguments: Namespace) -> int:
    _check_flags(arguments)
    rules = options.given_rules(arguments)
    wants_default = typed.tidy(arguments.agent or "advisor") == "advisor"
    agent = None if wants_default else agents.load(arguments.agent, rules, seed=arguments.seed)
    rules = agent.rules if agent else rules or Rules()
    coach = Coach(rules, options.given_count(arguments) or HI_LO, agent)
    house = House(
        House.bankroll if arguments.bankroll is None else arguments.bankroll,
        *(arguments.min_bet, arguments.max_bet, arguments.seed, arguments.cards),
    )
    coaching = Coaching(arguments.level, arguments.hints, arguments.hide_count)
    seats = _seats(arguments, coach, coaching)
    Game(coach, Store(None), house, len(seats))  # refuses bad limits before any profile is made
    warm_up(coach)
    notes = options.untrained_notes(rules) if coach.untrained else []
    if agent and isinstance(agent, agents.TrainedAgent) and agent._weights.rules != rules:
        notes.append(f"{agent.name} was trained on other rules: {agent._weights.rules}.")
    saved = not house.practice and not all(seat.bot for seat in seats)
    with contextlib.closing(Store(store_path() if saved else None)) as store:
        if arguments.web:
            from bjapp.web.launch import serve

            return serve(arguments, coach, store, house, seats, notes)
        from bjapp.terminal.sitting import Sitting

        game = Game(coach, store, house, len(seats))
        for place, seat in enumerate(seats):
            if not seat.bot:
                profile = store.open_profile(seat.name, house.starting_chips)
                seat = dataclasses.replace(seat, name=profile.name, profile=profile.id)
                if arguments.bankroll is not None and profile.chips != house.starting_chips:
                    kept = chips_text(profile.chips / CHIP)
                    notes.append(f"{seat.name} has {kept} saved; --bankroll is for new profiles.")
            game.sit(place, seat)
        Sitting(game, notes, arguments.rounds).run()
    return 0


def _check_flags(arguments: Namespace) -> None:
    for one, other in _CLASHES:
        if getattr(arguments, one) and getattr(arguments, other):
            raise ValueError(f"--{one} cannot go with --{other}")
    if not arguments.web and (arguments.host or arguments.port is not None or arguments.no_browser):
        raise ValueError("--host, --port and --no-browser need --web")
    if arguments.min_bet and arguments.max_bet and arguments.min_bet > arguments.max_bet:
        raise ValueError("--min-bet is above --max-bet")


def _seats(arguments: Namespace, coach: Coach, coaching: Coaching) -> list[Seat]:
    if arguments.players is None:
        if arguments.watch:
            return [Seat(coach.agent.name, bot=coach.agent)]
        return [Seat(arguments.profile or DEFAULT_PROFILE, coaching=coaching)]
    entries = [entry.strip() for entry in arguments.players.split(",") if entry.strip()]
    _checks.whole("the number of players", len(entries), 1, MAX_SEATS)
    seats: list[Seat] = []
    for entry in entries:
        taken = [name_key(seat.name) for seat in seats]
        if bot := re.fullmatch(r"bot\s*(?::\s*(.*))?", entry, re.IGNORECASE):
            agent = agents.load(bot[1], coach.rules, seed=arguments.seed) if bot[1] else coach.agent
            seats.append(Seat.for_bot(agent, [seat.name for seat in seats]))
        elif arguments.watch:
            raise ValueError(f"with --watch every player must be a bot, not {typed.quoted(entry)}")
        elif name_key(name := typed.player_name(entry)) in taken:
            raise ValueError(f"--players names {name!r} twice")
        else:
            seats.append(Seat(name, coaching=coaching))
    return seats
