"""`bjenv stats`."""

import contextlib
from argparse import Namespace
from pathlib import Path
from typing import Any

import simplejson
from rich.console import Console

from agents.storage.files import csv_bytes, write_atomically
from bjapp.cli import options
from bjapp.cli.options import command_line
from bjapp.coach.settings import DRILLS
from bjapp.storage import stats
from bjapp.storage.store import Store, store_path
from bjapp.terminal import console
from bjenv import checks
from bjenv.checks import InputError


def run(arguments: Namespace) -> int:
    rules = str(given) if (given := options.given_rules(arguments)) else None
    out = arguments.out and options.output_file(arguments.out, ".csv", ".json")
    path = store_path() if store_path().exists() else None
    with contextlib.closing(Store(path, read_only=True)) as store:
        profiles = sorted(store.profiles(), key=lambda profile: profile.id)
        if arguments.profile:
            if not (chosen := store.find(arguments.profile)):
                hint = checks.did_you_mean(arguments.profile, [each.name for each in profiles])
                raise InputError(f"there is no profile named {arguments.profile!r}{hint}")
            profiles = [chosen]
        summaries = [stats.summary(store, profile, rules) for profile in profiles]
        summaries = [each for each in summaries if each["rounds"] or each["drills"]] or summaries
        if out:
            _export(out, [row for each in profiles for row in stats.history(store, each, rules)])
    if arguments.json:
        print(simplejson.dumps(summaries, indent=2))  # it writes a Decimal exactly
    elif not summaries:
        print(f"No saved play yet. Start with: {command_line('play')}")
    elif not out:
        _show(console.new_console(), summaries)
    return 0


def _export(path: Path, rounds: list[dict[str, Any]]) -> None:
    if path.suffix.lower() == ".json":
        content = simplejson.dumps({"version": 1, "rounds": rounds}, ensure_ascii=False).encode()
    else:
        lines = ((row | {"decisions": _moves(row["decisions"])}).values() for row in rounds)
        content = csv_bytes(stats.ROUND_COLUMNS, map(list, lines))
    write_atomically(path, content)
    console.note(f"Wrote {len(rounds):,} rounds to {path}")


def _moves(decisions: list[dict[str, Any]]) -> str:
    moves = []
    for each in decisions:
        correction = f" (not {each['right_move']})" if each["mistake"] else ""
        moves.append(f"{each['cell']}: {each['move']}{correction}")
    return "; ".join(moves)


def _show(screen: Console, summaries: list[dict[str, Any]]) -> None:
    headings = ["Rounds", "Accuracy", "Result", "Skill", "Luck"]
    lines = [[each["profile"], f"{each['chips']:,.2f}", *_cells(each)] for each in summaries]
    screen.print(console.table(["Profile", "Chips", *headings], lines))
    if len(summaries) > 1:
        screen.print(
            "For one player's progress, weakest hands and drills, add --profile NAME.", style="dim"
        )
        return
    if progress := summaries[0]["progress"]:
        lines = [[each["until"][:16].replace("T", " "), *_cells(each)] for each in progress]
        screen.print(console.table(["Progress, until", *headings], lines))
    if weakest := summaries[0]["weakest"]:
        lines = [
            [each["hand"], each["right_move"], f"{each['mistakes']:,}", f"{each['cost']:,.2f}"]
            for each in weakest
        ]
        screen.print(console.table(["Weakest hands", "Right move", "Mistakes", "Cost"], lines))
    if drills := summaries[0]["drills"]:
        screen.print(
            console.table(["Drill", "Asked", "Right", "Lately"], list(map(_drill, drills)))
        )
    screen.print("Skill is what your bets and moves were worth; luck is the rest.", style="dim")


def _cells(figures: dict[str, Any]) -> list[str]:
    accuracy = "-" if figures["accuracy"] is None else f"{figures['accuracy']:.1%}"
    money = (f"{figures[name]:+,.2f}" for name in ("won", "skill", "luck"))
    return [f"{figures['rounds']:,}", accuracy, *money]


def _drill(each: dict[str, Any]) -> list[str]:
    title, share = DRILLS.get(each["drill"], each["drill"]), each["right"] / each["asked"]
    lately = f"{each['latest_right']} of {each['latest_asked']}"
    return [title, f"{each['asked']:,}", f"{share:.0%}", lately]
