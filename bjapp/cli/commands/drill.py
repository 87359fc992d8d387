"""`bjenv drill`."""

import contextlib
from argparse import Namespace

from bjapp.cli import options
from bjapp.coach.drills import Drill
from bjapp.history.store import DEFAULT_PROFILE, Store, store_path
from bjapp.play.house import House
from bjapp.terminal.drilling import practise
from bjenv import Rules
from bjenv.game.counting import HI_LO


def run(arguments: Namespace) -> int:
    rules, count = (
        options.given_rules(arguments) or Rules(),
        options.given_count(arguments) or HI_LO,
    )
    with contextlib.closing(Store(store_path() if arguments.seed is None else None)) as store:
        name = arguments.profile or DEFAULT_PROFILE
        profile = store.find(name) or store.open_profile(name, House().starting_chips)
        drill = Drill(arguments.drill, rules, count, store, profile.id, arguments.seed)
        practise(drill, arguments.questions)
    return 0
