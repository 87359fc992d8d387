"""`bjenv drill`."""

import contextlib
from argparse import Namespace

from agents.strategy.notes import strategy_notes
from bjapp.cli.play import read_overrides
from bjapp.coach.coach import Coach
from bjapp.coach.drills import Drill
from bjapp.coach.settings import Coaching
from bjapp.game.game import TableSettings
from bjapp.game.names import check_new_name
from bjapp.game.preferences import load_preferences
from bjapp.storage.store import DEFAULT_PROFILE, Store, store_path
from bjapp.terminal import console
from bjapp.terminal.drill_loop import run_drill
from bjenv import Rules
from bjenv.game.counting import HI_LO


def run(arguments: Namespace) -> int:
    overrides, name = read_overrides(arguments), arguments.profile or DEFAULT_PROFILE
    with contextlib.closing(Store(store_path() if arguments.seed is None else None)) as store:
        if not (profile := store.find(name)):
            check_new_name(name, ())
            profile = store.open_profile(name, TableSettings().starting_chips)
        preferences = load_preferences(store, profile)
        coaching = overrides.apply_to(preferences)
        coach = Coach(
            overrides.rules or preferences.rules or Rules(),
            overrides.count or preferences.count or HI_LO,
        )
        taught = Coaching(
            coaching.level, own=coaching.own
        )  # hints and a hidden count are the game's
        notes = overrides.reminder(preferences, coach.rules, coach.count, taught)
        for note in notes + (
            strategy_notes(coaching.strategy_file, coach.rules) if coaching.strategy_file else []
        ):
            console.note(note)
        drill = Drill(arguments.drill, coach, coaching, store, profile.id, arguments.seed)
        run_drill(drill, arguments.questions, lambda: store.priorities(profile.id))
    return 0
