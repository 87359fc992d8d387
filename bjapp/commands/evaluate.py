"""`bjenv evaluate`."""

import json
from argparse import Namespace

import agents
from agents import Evaluation
from agents._chunks import open_workers
from agents._players import Player, seat_players
from bjapp import console, figures
from bjapp.cli import INTERRUPTED
from bjapp.commands import options
from bjenv import _checks

_USUAL_AGENTS = ("advisor", "hilo", "basic")
_COUNTS_SHOWN = range(-4, 7)


def run(arguments: Namespace) -> int:
    tables, count = options.swept_rules(arguments), options.given_count(arguments)
    report = arguments.report and options.output_file(arguments.report, ".html", ".htm")
    if report:
        _checks.require("plots", "--report", "matplotlib", "jinja2")
    names, seed = arguments.agents or _USUAL_AGENTS, arguments.seed or 0
    lineups = [seat_players(names, rules, arguments.bets, seed=seed)[0] for rules in tables]
    done: list[tuple[list[Player], list[Evaluation]]] = []
    status = 0
    with open_workers(arguments.workers, arguments.cluster) as pool, console.progress_bar() as bar:
        for place, players in enumerate(lineups, 1):
            label = f"Table {place} of {len(lineups)}: " * (len(lineups) > 1)
            try:
                results = agents.evaluate(
                    players,
                    rounds=arguments.rounds,
                    seed=seed,
                    cluster=pool,
                    regret_shoes=arguments.regret_shoes,
                    count=count,
                    progress=lambda stage, n, total, label=label: bar(label + stage, n, total),
                )
            except agents.EvaluationInterrupted as stopped:
                results, status = stopped.results, INTERRUPTED
            if results:
                done.append((players[: len(results)], results))
            if status:
                break
    if status:
        console.note("Interrupted: these are the figures so far." if done else "Interrupted.")
    if done:
        _show([result for _, results in done for result in results], arguments, len(done) > 1)
    if done and report:
        from bjapp.reports import page

        page.write_report(report, done, arguments.bankroll)
        console.note(f"Report: {report}")
    return status


def _show(results: list[Evaluation], arguments: Namespace, sweep: bool) -> None:
    if arguments.json:
        print(json.dumps([result.to_dict(arguments.bankroll) for result in results], indent=2))
        return
    screen, first = console.new_console(), results[0]
    bets = ", ".join(map(str, first.bets))
    about = f"{first.rounds:,} rounds each" if sweep else f"Rules: {first.rules}"
    screen.print(f"{about}. Bets: {bets}. Seed {first.seed}. ± is one standard error.")
    if sweep:
        screen.print(console.table(*figures.sweep_table(results)))
        return
    side_by_side = max((screen.width - 20) // 20, 1)
    for group in (results[n : n + side_by_side] for n in range(0, len(results), side_by_side)):
        names = [result.agent for result in group]
        lines = figures.comparison(group, arguments.bankroll)
        screen.print(console.table(["", *names], [[name, *cells] for name, cells in lines.items()]))
        screen.print(console.table(["True count (share)", *names], _by_count(group)))
    screen.print("By true count: the edge in percent, and × the average bet.", style="dim")


def _by_count(results: list[Evaluation]) -> list[list[str]]:
    bins = [{each.true_count: each for each in result.by_true_count} for result in results]
    return [
        [f"{count:+d} ({bins[0][count].rounds / results[0].rounds:5.1%})"]
        + [
            f"{100 * at.edge:+.2f} ± {100 * at.stderr:.2f} ×{at.average_bet:.1f}"
            for at in (each[count] for each in bins)
        ]
        for count in _COUNTS_SHOWN
        if all(count in each for each in bins)
    ]
