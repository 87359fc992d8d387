"""`bjenv evaluate`."""

import functools
import json
from argparse import Namespace
from collections.abc import Sequence

import agents
from agents import Agent, CountResult, Evaluation
from agents.evaluation.results import COUNT_RANGE
from agents.evaluation.seating import seat_players
from agents.policies.players import Player, Terms
from agents.workers.pool import open_workers
from bjapp.cli import options
from bjapp.cli._status import INTERRUPTED
from bjapp.inputs.bets import bets_text
from bjapp.inputs.rules_text import in_full
from bjapp.reports import figures
from bjapp.terminal import console
from bjenv import CountingSystem, Rules, checks

_USUAL_AGENTS = ("advisor", "hilo", "basic")
_USUAL_BANKROLL = 1000
_COUNT_CELL = 19  # characters, with its padding


def run(arguments: Namespace) -> int:
    tables, count = options.swept_rules(arguments), options.given_count(arguments)
    report = arguments.report and options.output_file(arguments.report, ".html", ".htm")
    if report:
        checks.require("plots", "--report", "matplotlib", "jinja2")
    names, seed = arguments.agents or _USUAL_AGENTS, arguments.seed or 0
    lineups = [_line_up(names, rules, count, arguments) for rules in tables]
    # What is measured, or else what the formula is given.
    arguments.bankroll = arguments.bankroll or round(lineups[0][1].bankroll or _USUAL_BANKROLL)
    done: list[tuple[list[Agent], list[Evaluation]]] = []
    stopped: agents.EvaluationInterrupted | agents.ClusterLostError | None = None
    with open_workers(arguments.workers, arguments.cluster) as pool, console.progress_bar() as bar:
        for place, (players, terms) in enumerate(lineups, 1):
            label = f"Table {place} of {len(lineups)}: " if len(lineups) > 1 else ""
            seated = [player.entrant for player in players]
            try:
                results = agents.evaluate(
                    seated,
                    rounds=arguments.rounds,
                    seed=seed,
                    cluster=pool,
                    regret_shoes=arguments.regret_shoes,
                    count=terms.count,
                    raw=arguments.raw,
                    bankroll=terms.bankroll,
                    max_rounds=None if terms.bankroll is None else terms.max_rounds,
                    progress=lambda stage, n, total, label=label: bar(label + stage, n, total),
                )
            except (agents.EvaluationInterrupted, agents.ClusterLostError) as early:
                results, stopped = early.results, early
            if results:
                done.append((seated[: len(results)], results))
            if stopped:
                break
    if done:
        _show([result for _, results in done for result in results], arguments, len(done) > 1)
    if done and report:
        from bjapp.reports import page

        page.write_report(report, done, arguments.bankroll)
        console.note(f"Report: {report}")
    so_far = "; these are the figures so far" if done else ""
    if isinstance(stopped, agents.ClusterLostError):
        raise agents.ClusterLostError(f"{stopped}{so_far}")
    if stopped:
        console.note(f"Interrupted{so_far}.")
    return INTERRUPTED if stopped else 0


def _line_up(
    names: Sequence[str], rules: Rules | None, count: CountingSystem | None, arguments: Namespace
) -> tuple[list[Player], Terms]:
    """Bankrolls are played out with --max-rounds, or for an agent that was trained with one."""
    seat = functools.partial(
        seat_players, names, rules, arguments.bets, count, seed=arguments.seed or 0
    )
    if arguments.max_rounds:
        return seat(bankroll=arguments.bankroll or _USUAL_BANKROLL, max_rounds=arguments.max_rounds)
    players, terms = seat()
    if terms.bankroll is not None and arguments.bankroll:
        return seat(bankroll=arguments.bankroll)
    return players, terms


def _show(results: list[Evaluation], arguments: Namespace, sweep: bool) -> None:
    if arguments.json:
        print(json.dumps([result.to_dict(arguments.bankroll) for result in results], indent=2))
        return
    screen, first = console.new_console(), results[0]
    bets = bets_text(first.bets)
    about = f"{first.rounds:,} rounds each" if sweep else f"Rules: {in_full(first.rules)}"
    screen.print(f"{about}. Bets: {bets}. Seed {first.seed}.")
    screen.print(figures.method(first))
    if sweep:
        screen.print(console.table(*figures.sweep_table(results)))
        return
    screen.print(figures.off_the_top(first.rules))
    lines = figures.comparison(results, arguments.bankroll, first.agent)
    label, *cells = (max(map(len, column)) + 2 for column in zip(*lines, strict=True))
    side_by_side = max((screen.width - label) // max(*cells, _COUNT_CELL), 1)
    for group in (results[n : n + side_by_side] for n in range(0, len(results), side_by_side)):
        names = [result.agent for result in group]
        lines = figures.comparison(group, arguments.bankroll, first.agent)
        screen.print(console.table(["", *names], lines))
        screen.print(console.table(["True count (share)", *names], _by_count(group)))
    screen.print("By true count: the edge in percent, and × the average bet.", style="dim")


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
    error = max(100 * at.stderr, 0.01)  # rounded up, where it would show as 0
    return f"{100 * at.edge:+.2f} ± {error:.2f} ×{at.average_bet:.1f}"
