"""`bjenv evaluate`."""

import functools
import json
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import agents
from agents import Agent, CountResult, Evaluation
from agents.evaluation.results import COUNT_RANGE
from agents.planning.advisor_gap import AdvisorGap, advisor_gap
from agents.policies.config import GameConfig
from agents.registry import is_object_reference, resolve_policies
from agents.strategy.agent import StrategyAgent
from agents.strategy.files import is_strategy_file
from agents.workers import open_workers
from bjapp.cli import INTERRUPTED, options
from bjapp.reports import figures
from bjapp.reports.figures import MoneyOptions
from bjapp.terminal import console
from bjenv import CountingSystem, Rules, checks
from bjenv.game.money import bets_text
from bjenv.game.rules import describe_rules

_USUAL_AGENTS = ("advisor", "hilo", "basic")
_USUAL_BANKROLL, _USUAL_HOURS = 1000, 100
_COUNT_CELL = 19  # characters, with its padding


def run(arguments: Namespace) -> int:
    tables, count = options.swept_rules(arguments), options.given_count(arguments)
    report = arguments.report and options.output_file(arguments.report, ".html", ".htm")
    if report:
        checks.require_extra("plots", "--report", "matplotlib", "jinja2")
    names, seed = arguments.agents or _USUAL_AGENTS, arguments.seed or 0
    lineups = [_line_up(names, rules, count, arguments) for rules in tables]
    # What is measured, or else what the formula is given.
    bankroll = arguments.bankroll or round(lineups[0][1].bankroll or _USUAL_BANKROLL)
    money_options = MoneyOptions(bankroll, arguments.rounds_per_hour, arguments.hours)
    files = {n for n, name in enumerate(names) if len(lineups) == 1 and _is_strategy(name)}
    # A strategy's report has a fan of trips, even if their length is not given.
    fanned = report and files and lineups[0][1].bankroll is None
    hours = money_options.hours or (_USUAL_HOURS if fanned else None)
    done: list[tuple[list[Agent], list[Evaluation]]] = []
    stopped: agents.EvaluationInterrupted | agents.ClusterLostError | None = None
    with open_workers(arguments.workers, arguments.cluster) as pool, console.progress_bar() as bar:
        for place, (seated, config) in enumerate(lineups, 1):
            label = f"Table {place} of {len(lineups)}: " if len(lineups) > 1 else ""
            try:
                results = agents.evaluate(
                    seated,
                    rounds=arguments.rounds,
                    seed=seed,
                    cluster=pool,
                    regret_shoes=arguments.regret_shoes,
                    count=config.count,
                    raw=arguments.raw,
                    others=config.others,
                    trip_rounds=hours and max(round(hours * money_options.rounds_per_hour), 1),
                    bankroll=config.bankroll,
                    max_rounds=None if config.bankroll is None else config.max_rounds,
                    progress=lambda stage, n, total, label=label: bar(label + stage, n, total),
                )
            except (agents.EvaluationInterrupted, agents.ClusterLostError) as early:
                results, stopped = early.results, early
            if results:
                done.append((seated[: len(results)], results))
            if stopped:
                break
    advisor_gaps = {} if stopped else _shortfalls(*done[0], files, arguments.workers)
    results = [result for _, each in done for result in each]
    if results and arguments.json:
        print(json.dumps(_as_json(results, money_options, advisor_gaps), indent=2))
    elif results:
        _show(results, money_options, advisor_gaps, sweep=len(done) > 1)
    if done and report:
        from bjapp.reports import page

        page.write_report(report, done, money_options, advisor_gaps)
        console.note(f"Report: {report}")
    so_far = "; these are the figures so far" if done else ""
    if isinstance(stopped, agents.ClusterLostError):
        raise agents.ClusterLostError(f"{stopped}{so_far}")
    if stopped:
        console.note(f"Interrupted{so_far}.")
    return INTERRUPTED if stopped else 0


def _line_up(
    names: Sequence[str], rules: Rules | None, count: CountingSystem | None, arguments: Namespace
) -> tuple[list[Agent], GameConfig]:
    """Bankrolls are played out with --max-rounds, or for an agent that was trained with one."""
    seat = functools.partial(
        resolve_policies,
        names,
        rules=rules,
        bets=arguments.bets,
        count=count,
        seed=arguments.seed or 0,
        others=arguments.others,
    )
    if arguments.max_rounds:
        return seat(bankroll=arguments.bankroll or _USUAL_BANKROLL, max_rounds=arguments.max_rounds)
    players, config = seat()
    if config.bankroll is not None and arguments.bankroll:
        return seat(bankroll=arguments.bankroll)
    return players, config


def _is_strategy(name: str) -> bool:
    return not is_object_reference(name) and is_strategy_file(Path(name))


def _shortfalls(
    seated: list[Agent], results: list[Evaluation], files: set[int], workers: int | None
) -> dict[int, AdvisorGap]:
    return {
        place: advisor_gap(agent, result, workers)
        for place, (agent, result) in enumerate(zip(seated, results, strict=True))
        if place in files and isinstance(agent, StrategyAgent)
    }


def _as_json(
    results: list[Evaluation], money_options: MoneyOptions, advisor_gaps: dict[int, AdvisorGap]
) -> list[dict[str, Any]]:
    objects = [
        result.to_dict(money_options.bankroll, money_options.rounds_per_hour) for result in results
    ]
    for place, short in advisor_gaps.items():
        objects[place]["against_advisor"] = figures.advisor_gap_dict(
            results[place], short, money_options
        )
    for each in objects:
        if money_options.hours:
            each["hours"] = money_options.hours
        else:  # only the report's fan had a trip
            each.pop("trip_ruin", None)
    return objects


def _show(
    results: list[Evaluation],
    money_options: MoneyOptions,
    advisor_gaps: dict[int, AdvisorGap],
    sweep: bool,
) -> None:
    screen, first = console.new_console(), results[0]
    bets = "; ".join(dict.fromkeys(bets_text(result.bets) for result in results))
    about = f"{first.rounds:,} rounds each" if sweep else f"Rules: {describe_rules(first.rules)}"
    screen.print(f"{about}. Bets: {bets}. Seed {first.seed}.{figures.other_players_text(first)}")
    screen.print(figures.method(first))
    if sweep:
        screen.print(console.table(*figures.sweep_table(results, money_options)))
        return
    screen.print(figures.off_the_top(first.rules))
    lines = figures.comparison(results, money_options, first.agent)
    label, *cells = (max(map(len, column)) + 2 for column in zip(*lines, strict=True))
    side_by_side = max((screen.width - label) // max(*cells, _COUNT_CELL), 1)
    for group in (results[n : n + side_by_side] for n in range(0, len(results), side_by_side)):
        names = [result.agent for result in group]
        lines = figures.comparison(group, money_options, first.agent)
        screen.print(console.table(["", *names], lines))
        screen.print(console.table(["True count (share)", *names], _by_count(group)))
    screen.print("By true count: the edge in percent, and × the average bet.", style="dim")
    for place, short in advisor_gaps.items():
        screen.print("\n" + figures.advisor_gap_text(results[place], short, money_options))
        screen.print(console.table(*figures.costliest_table(short, money_options)))


def _by_count(results: list[Evaluation]) -> list[list[str]]:
    bins = [{each.true_count: each for each in result.by_true_count} for result in results]
    lines = []
    for count in sorted(set().union(*bins)):
        share = bins[0][count].rounds / results[0].rounds if count in bins[0] else 0
        label = {-COUNT_RANGE: "up to ", COUNT_RANGE: "from "}.get(count, "") + f"{count:+d}"
        lines.append(
            [f"{label:>9} ({share:5.1%})", *(_count_cell(each.get(count)) for each in bins)]
        )
    return lines


def _count_cell(at: CountResult | None) -> str:
    if at is None:
        return "-"
    if not at.average_bet:
        return "sat out"
    error = max(100 * at.stderr, 0.01)  # rounded up, where it would show as 0
    return f"{100 * at.edge:+.2f} ± {error:.2f} ×{at.average_bet:.1f}"
