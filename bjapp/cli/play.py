"""`bjenv play`: set up a game from the flags and the saved preferences, and run it."""

import contextlib
import dataclasses
import re
from argparse import Namespace
from pathlib import Path

import agents
from agents.policies.external import ExternalAgent
from agents.policies.seated import SeatedAgent
from agents.registry import AgentSource, agent_at_rules, mismatched_rules, open_agent
from agents.strategy.agent import StrategyAgent
from bjapp.cli import options
from bjapp.coach.coach import Coach
from bjapp.coach.settings import Coaching
from bjapp.game.game import Game, Seat, TableSettings, warm_up
from bjapp.game.names import player_name
from bjapp.game.preferences import (
    Overrides,
    Preferences,
    level_changes,
    load_preferences,
    refund_notes,
)
from bjapp.game.wording import chips_text, rules_text
from bjapp.storage.store import DEFAULT_PROFILE, Store, name_key, store_path
from bjapp.terminal import console
from bjenv import Rules, Table, checks, parsing
from bjenv.checks import InputError
from bjenv.game.counting import HI_LO
from bjenv.game.money import to_chips
from bjenv.game.table import MAX_SEATS

_CONFLICTING_FLAGS = [
    ("watch", "web"),
    ("rounds", "web"),
    ("profile", "watch"),
    ("profile", "players"),
]


@dataclasses.dataclass(frozen=True)
class _Bot:
    """A player that is not a person. With no `agent`, the coach's hint agent plays."""

    agent: str | None


def run(args: Namespace) -> int:
    _check_flags(args)
    overrides = read_overrides(args)
    players = _read_players(args)
    people = [player for player in players if isinstance(player, str)]
    if args.web and len(people) != 1:
        raise InputError("with --web, --players names you and any bots; friends join by the link")
    is_saved = bool(people) and args.seed is None and args.cards is None
    with contextlib.ExitStack() as stack:

        def open_store(path: Path | None) -> Store:
            return stack.enter_context(contextlib.closing(Store(path)))

        # A missing store file is created further down, once every argument has been checked.
        store = open_store(store_path() if is_saved and store_path().exists() else None)
        if len({store.find(name) or name_key(name) for name in people}) < len(people):
            raise InputError("--players names a person twice, perhaps once by a former name")
        preferences = {name: load_preferences(store, store.find(name)) for name in people}
        coach = _make_coach(args, overrides, preferences[people[0]] if people else Preferences())
        seats: list[Seat] = []
        for player in players:
            if isinstance(player, _Bot):
                watched = overrides.apply_to(Preferences()) if args.watch else Coaching()
                seats.append(_bot_seat(args, player, coach, watched, seats))
            else:
                seats.append(Seat(player, coaching=overrides.apply_to(preferences[player])))
        settings = _table_settings(args, coach, seats)
        Game(coach, Store(None), settings, len(seats))  # built only to validate the settings
        warm_up(coach)
        if is_saved and not store.path:
            store = open_store(store_path())

        notes = []
        if trained_on := mismatched_rules(coach.default_hint_agent):
            name = coach.default_hint_agent.name
            notes.append(f"{name} was trained on other rules: {rules_text(trained_on)}.")
        if args.web:
            from bjapp.web.lobby import ServerOptions
            from bjapp.web.server import serve

            for note in notes:
                console.note(note)
            (host,) = (seat for seat in seats if not seat.bot)
            bots = {seat.name: seat.bot for seat in seats if seat.bot}
            server_options = ServerOptions(coach, settings, host, bots, overrides)
            serve(server_options, store, args.host, args.port, open_browser=not args.no_browser)
            return 0
        from bjapp.terminal.game_loop import TerminalGame

        game = Game(coach, store, settings, len(seats))
        for index, seat in enumerate(seats):
            if not seat.bot:
                notes += _attach_profile(args, game, store, seat, overrides, preferences[seat.name])
            game.sit(index, seat)
            notes += game.notes_on_strategy(seat)
        TerminalGame(game, list(dict.fromkeys(notes)), args.rounds).run()
    return 0


def read_overrides(args: Namespace) -> Overrides:
    """Return the saved preferences that the flags override, for a game or a drill."""
    flags = vars(args)  # `drill` has only some of the flags
    names = ("hints", "hide_count", "beginner")
    coaching = {name: flags[name] for name in names if flags.get(name) is not None}
    if args.level is not None:
        coaching |= level_changes(args.level)
    custom = coaching.get("custom_strategy")
    own_rules = custom.file.rules if custom else None
    level_file = args.level if own_rules else None
    rules = options.given_rules(args, [level_file, flags.get("agent")]) or own_rules
    count = options.given_count(args)
    if coaching.get("beginner"):
        advanced = ["level"] if coaching.get("level", "basic") != "basic" else []
        advanced += [name for name in ("hide_count", "count", "agent", "watch") if flags[name]]
        if advanced:
            flag = options.flag_name(advanced[0])
            raise InputError(
                f"--beginner is basic strategy with no count, and cannot go with {flag}"
            )
    elif count or flags.get("agent"):
        coaching["beginner"] = False
    return Overrides(rules, count, coaching)


def _check_flags(args: Namespace) -> None:
    for first, second in _CONFLICTING_FLAGS:
        if getattr(args, first) and getattr(args, second):
            raise InputError(f"--{first} cannot go with --{second}")
    if not args.web and (args.host or args.port is not None or args.no_browser):
        raise InputError("--host, --port and --no-browser need --web")
    if args.min_bet and args.max_bet and args.min_bet > args.max_bet:
        raise InputError("--min-bet is above --max-bet")


def _read_players(args: Namespace) -> list[str | _Bot]:
    """Return the players in seat order. A person is given by name."""
    if args.players is None:
        return [_Bot(None)] if args.watch else [args.profile or DEFAULT_PROFILE]
    entries = [entry.strip() for entry in args.players.split(",") if entry.strip()]
    checks.integer("the number of players", len(entries), 1, MAX_SEATS)
    players: list[str | _Bot] = []
    for entry in entries:
        if bot := re.fullmatch(r"bot\s*(?::\s*(.*))?", entry, re.IGNORECASE):
            players.append(_Bot(bot[1]))
        elif args.watch:
            raise InputError(
                f"with --watch every player must be a bot, not {parsing.quoted(entry)}"
            )
        else:
            players.append(player_name(entry))
    return players


def _make_coach(args: Namespace, overrides: Overrides, preferences: Preferences) -> Coach:
    """Build the coach. Its rules and count come from the flags, the agent's file or the profile."""
    rules = overrides.rules or preferences.rules
    count = overrides.count
    if not args.agent or parsing.normalize(args.agent) == "advisor":
        return Coach(rules or Rules(), count or preferences.count or HI_LO)
    source = open_agent(args.agent, args.seed)
    agent = _load_agent(source, overrides.rules, args.seed)
    if rules and not source.options.get("rules"):
        agent = agent_at_rules(agent, rules) or agent
    if isinstance(agent, StrategyAgent) and "count" in source.options:
        count = count or agent.observed_count
    if count and agent.keeps_count and count.tags != agent.observed_count.tags:
        raise InputError(
            f"{agent.name} plays and bets by {agent.observed_count}, so its hints would not fit "
            f"the count {count}; leave out --count"
        )
    return Coach(agent.rules, count or preferences.count or HI_LO, agent)


def _load_agent(name: str | AgentSource, rules: Rules | None, seed: int | None) -> agents.Agent:
    agent = agents.load(name, rules, seed=seed)
    # A policy that cannot give advice should fail before the game starts.
    if agent.needs_history():
        SeatedAgent(agent, Table(agent.rules, seed=0), 0).observe()
    elif isinstance(agent, ExternalAgent):
        agent.advise_bet()
    return agent


def _bot_seat(
    args: Namespace, bot: _Bot, coach: Coach, coaching: Coaching, earlier_seats: list[Seat]
) -> Seat:
    agent = (
        _load_agent(bot.agent, coach.rules, args.seed) if bot.agent else coach.hint_agent(coaching)
    )
    seat = Seat.for_bot(agent, [seat.name for seat in earlier_seats])
    return Seat(seat.name if args.players else agent.name, bot=agent, coaching=coaching)


def _table_settings(args: Namespace, coach: Coach, seats: list[Seat]) -> TableSettings:
    """Return the table's settings. Its default limits allow the bets of every strategy in use."""
    in_use = [seat.bot or coach.hint_agent(seat.coaching) for seat in seats]
    in_use += [
        coach.reference_agent(seat.coaching) for seat in seats if seat.coaching.strategy_file
    ]
    strategies = [agent.strategy for agent in in_use if isinstance(agent, StrategyAgent)]
    return TableSettings(
        bankroll=TableSettings.bankroll if args.bankroll is None else args.bankroll,
        min_bet=args.min_bet,
        max_bet=args.max_bet,
        seed=args.seed,
        cards=args.cards,
        strategy_bets=tuple(amount for strategy in strategies for amount in strategy.amounts),
    )


def _attach_profile(
    args: Namespace,
    game: Game,
    store: Store,
    seat: Seat,
    overrides: Overrides,
    preferences: Preferences,
) -> list[str]:
    """Give a person's seat its profile, save the overrides in it, and return the notes to show."""
    starting_chips = game.table_settings.starting_chips
    with store.transaction():
        profile = store.open_profile(seat.name, starting_chips)
        refund = store.claim(profile.id)
    notes = []
    if name_key(profile.name) != name_key(seat.name):
        notes.append(f"{seat.name} is now called {profile.name}.")
    seat.name = profile.name
    seat.profile, seat.saved_chips = profile.id, profile.chips
    overrides.save(store, profile.id, seat.coaching)
    if args.bankroll is not None and profile.chips != starting_chips:
        balance = chips_text(to_chips(profile.chips))
        notes.append(f"{seat.name} has {balance} saved; --bankroll is for new profiles.")
    possessive = f"{seat.name}'s" if args.players else "Your"
    notes += refund_notes(refund, possessive)
    notes += overrides.notes_on_saved_settings(
        preferences, game.rules, game.coach.count, seat.coaching
    )
    if preferences.is_new and not overrides.coaching:
        notes.append("New to blackjack? Type beginner, or start with --beginner.")
    return notes
