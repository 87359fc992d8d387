"""`bjenv drill`: practise hands and counting."""

import contextlib
import sys
from argparse import Namespace

from agents.strategy.notes import strategy_notes
from bjapp.cli.play import read_overrides
from bjapp.coach.coach import Coach
from bjapp.coach.drills import Drill
from bjapp.coach.settings import Coaching
from bjapp.game.game import TableSettings
from bjapp.game.preferences import load_preferences
from bjapp.storage.store import DEFAULT_PROFILE, Store, store_path
from bjapp.terminal import console
from bjapp.terminal.drill_loop import run_drill
from bjenv import Rules
from bjenv.checks import InputError
from bjenv.game.counting import HI_LO


def run(args: Namespace) -> int:
    """Run a drill in the terminal. With `--seed`, no profile is read or saved."""
    if args.profile and args.seed is not None:
        raise InputError("--profile cannot go with --seed, as a seeded drill uses no saved play")
    if args.speed and not sys.stdout.isatty():
        raise InputError("--speed needs a terminal, in which to take each card away")
    overrides = read_overrides(args)
    name = args.profile or DEFAULT_PROFILE
    with contextlib.closing(Store(store_path() if args.seed is None else None)) as store:
        profile = store.find(name) or store.open_profile(name, TableSettings().starting_chips)
        preferences = load_preferences(store, profile)
        coaching = overrides.apply_to(preferences)
        rules = overrides.rules or preferences.rules or Rules()
        count = overrides.count or preferences.count or HI_LO
        coach = Coach(rules, count)

        # Hints and a hidden count apply only to the game, so the notes leave them out.
        level_only = Coaching(coaching.level, custom_strategy=coaching.custom_strategy)
        notes = overrides.notes_on_saved_settings(preferences, rules, count, level_only)
        if coaching.strategy_file:
            notes += strategy_notes(coaching.strategy_file, rules, brief=True)
        for note in notes:
            console.note(note)

        drill = Drill(args.drill, coach, coaching, store, profile.id, args.seed)
        drill.set_pace(args.cards, args.speed)
        run_drill(drill, args.questions, lambda: store.priorities(profile.id))
    return 0
