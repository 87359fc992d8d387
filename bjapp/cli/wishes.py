"""What the command line asks of a game or a drill, over what a profile remembers."""

from argparse import Namespace
from typing import Any

from bjapp.cli import options
from bjapp.coach.settings import OWN_LEVEL
from bjapp.play.memory import Wishes, level_changes
from bjenv.checks import InputError


def wishes_of(arguments: Namespace) -> Wishes:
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
    if coaching.get("level") == OWN_LEVEL:
        rules = rules or coaching["own"].file.rules
    return Wishes(rules, count, coaching)
