"""`bjenv drill`."""

import contextlib
from argparse import Namespace

from agents.strategies.notes import notes_on
from bjapp.cli.wishes import wishes_of
from bjapp.coach.advice import Coach
from bjapp.coach.drills import Drill
from bjapp.coach.settings import Coaching
from bjapp.history.store import DEFAULT_PROFILE, Store, store_path
from bjapp.inputs.names import check_new_name
from bjapp.play.house import House
from bjapp.play.memory import recall
from bjapp.terminal import console
from bjapp.terminal.drilling import practise
from bjenv import Rules
from bjenv.game.counting import HI_LO


def run(arguments: Namespace) -> int:
    wishes, name = wishes_of(arguments), arguments.profile or DEFAULT_PROFILE
    with contextlib.closing(Store(store_path() if arguments.seed is None else None)) as store:
        if not (profile := store.find(name)):
            check_new_name(name, ())
            profile = store.open_profile(name, House().starting_chips)
        memory = recall(store, profile)
        coaching = wishes.coaching_over(memory)
        coach = Coach(
            wishes.rules or memory.rules or Rules(), wishes.count or memory.count or HI_LO
        )
        taught = Coaching(
            coaching.level, own=coaching.own
        )  # hints and a hidden count are the game's
        notes = wishes.reminder(memory, coach.rules, coach.count, taught)
        for note in notes + (notes_on(coaching.held_to, coach.rules) if coaching.held_to else []):
            console.note(note)
        drill = Drill(arguments.drill, coach, coaching, store, profile.id, arguments.seed)
        practise(drill, arguments.questions, lambda: store.debts(profile.id))
    return 0
