"""`bjenv stats`: show and export the saved results of play and drills."""

import contextlib
import itertools
from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import simplejson
from rich.console import Console

from agents.storage.files import replacing, write_csv
from bjapp.cli import options
from bjapp.coach.settings import PRACTICE_TITLES
from bjapp.storage import stats
from bjapp.storage.store import Store, store_path
from bjapp.terminal import console
from bjenv import checks
from bjenv.checks import InputError

_RESULT_HEADINGS = ["Rounds", "Accuracy", "Result", "Skill", "Luck"]
_SIGNATURES = {
    ".csv": rb"\A(\xef\xbb\xbf)?profile,time,rules,",
    ".json": rb'\A\{"version": 1, "rounds": \[',
}


def run(args: Namespace) -> int:
    """Print a summary of each profile, or export its rounds. Rule flags select the rounds."""
    rules = options.given_rules(args)
    rules_filter = str(rules) if rules else None
    out = options.output_file(args.out, _SIGNATURES) if args.out else None
    path = store_path() if store_path().exists() else None
    with contextlib.closing(Store(path, read_only=True)) as store:
        profiles = sorted(store.profiles(), key=lambda profile: profile.id)
        if args.profile:
            if not (found := store.find(args.profile)):
                hint = checks.did_you_mean(args.profile, [profile.name for profile in profiles])
                raise InputError(f"there is no profile named {args.profile!r}{hint}")
            profiles = [found]
        summaries = [stats.summary(store, profile, rules_filter) for profile in profiles]
        if out:
            histories = (stats.history(store, profile, rules_filter) for profile in profiles)
            counter = itertools.count()
            rounds = zip(itertools.chain.from_iterable(histories), counter, strict=False)
            _export(out, (row for row, _ in rounds))
            count = next(counter)
            console.note(f"Wrote {count:,} {'round' if count == 1 else 'rounds'} to {out}")
        beginners = {profile.name for profile in profiles if stats.is_beginner(store, profile)}
    # Profiles with no results are left out, unless there are no others.
    summaries = [s for s in summaries if s["progress"] or s["drills"]] or summaries
    if args.json:
        print(simplejson.dumps(summaries, indent=2))  # unlike json, it writes a Decimal exactly
    elif not summaries:
        print(f"No saved play yet. Start with: {options.command_line('play')}")
    elif not out:
        beginner = all(summary["profile"] in beginners for summary in summaries)
        _print_summaries(console.new_console(), summaries, beginner)
    return 0


def _export(path: Path, rounds: Iterable[dict[str, Any]]) -> None:
    if path.suffix.lower() == ".json":
        encoder = simplejson.JSONEncoder(ensure_ascii=False)
        with replacing(path) as file:
            file.write(b'{"version": 1, "rounds": [')
            for number, row in enumerate(rounds):
                file.write(f"{', ' if number else ''}{encoder.encode(row)}".encode())
            file.write(b"]}")
    else:
        rows = (row | {"decisions": _decisions_text(row["decisions"])} for row in rounds)
        write_csv(path, stats.ROUND_COLUMNS, (list(row.values()) for row in rows))


def _decisions_text(decisions: list[dict[str, Any]]) -> str:
    parts = []
    for decision in decisions:
        correction = f" (not {decision['right_move']})" if decision["mistake"] else ""
        parts.append(f"{decision['cell']}: {decision['move']}{correction}")
    return "; ".join(parts)


def _print_summaries(screen: Console, summaries: list[dict[str, Any]], beginner: bool) -> None:
    def print_results(headings: list[str], rows: list[list[str]]) -> None:
        shown = slice(-2 if beginner else None)  # a beginner is not shown skill and luck
        screen.print(console.table([*headings, *_RESULT_HEADINGS][shown], [r[shown] for r in rows]))

    rows = [[s["profile"], f"{s['chips']:,.2f}", *_result_cells(s)] for s in summaries]
    print_results(["Profile", "Chips"], rows)
    if len(summaries) > 1:
        screen.print(
            "For one player's progress, weakest hands and drills, add --profile NAME.", style="dim"
        )
        return
    summary = stats.without_jargon(summaries[0]) if beginner else summaries[0]
    if summary["sittings"]:
        rows = [[_until(each), *_result_cells(each)] for each in summary["sittings"]]
        print_results(["Sitting, until"], rows)
    if len(summary["sittings"]) > stats.MAX_PERIODS:  # too many to show the trend
        rows = [[_until(each), *_result_cells(each)] for each in summary["progress"]]
        print_results(["Progress, until"], rows)
    if summary["weakest"]:
        rows = [
            [hand["hand"], hand["right_move"], f"{hand['mistakes']:,}", f"{hand['cost']:,.2f}"]
            for hand in summary["weakest"]
        ]
        screen.print(console.table(["Weakest hands", "Right move", "Mistakes", "Cost"], rows))
        screen.print("The cost is the chips that those made in play lose on average.", style="dim")
    if summary["drills"]:
        rows = [[_until(each), *_drill_cells(each)] for each in summary["drill_sittings"]]
        screen.print(console.table(["Sitting, until", "Drill", "Asked", "Right"], rows))
        rows = [
            [*_drill_cells(drill), f"{drill['latest_right']} of {drill['latest_asked']}"]
            for drill in summary["drills"]
        ]
        screen.print(console.table(["Drill", "Asked", "Right", "Lately"], rows))
    if not beginner:
        screen.print("Skill is what your bets and moves were worth; luck is the rest.", style="dim")


def _result_cells(results: dict[str, Any]) -> list[str]:
    accuracy = "-" if results["accuracy"] is None else stats.share_text(results["accuracy"], 1)
    amounts = [
        f"{results[key]:+,.2f}" if results[key] else "0.00" for key in ("won", "skill", "luck")
    ]
    return [f"{results['rounds']:,}", accuracy, *amounts]


def _until(sitting: dict[str, Any]) -> str:
    return str(sitting["until"][:16].replace("T", " "))  # an ISO timestamp, cut to the minute


def _drill_cells(drill: dict[str, Any]) -> list[str]:
    title = PRACTICE_TITLES.get(drill["drill"], drill["drill"])
    return [title, f"{drill['asked']:,}", stats.share_text(drill["right"] / drill["asked"])]
