"""`bjenv evaluate`: compare agents under one set of rules, or over a sweep of rules."""

import json
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import agents
from agents import Agent, CountResult, Evaluation
from agents.evaluation.results import COUNT_RANGE
from agents.evaluation.run import evaluate_agents
from agents.evaluation.systems import BettingSystem
from agents.planning.advisor_gap import AdvisorGap, advisor_gap
from agents.policies.language import AskError
from agents.registry import NAMES, AgentSource, is_object_reference, load_agents, open_agents
from agents.strategy.agent import StrategyAgent
from agents.strategy.files import is_strategy_file
from agents.strategy.model import count_text
from agents.workers import Progress, open_workers
from bjapp.cli import INTERRUPTED, options
from bjapp.reports import figures
from bjapp.reports.figures import MoneyOptions
from bjapp.terminal import console
from bjenv import CountingSystem, Rules, checks
from bjenv.checks import InputError
from bjenv.config import GameConfig
from bjenv.game.money import format_bets, smallest_nonzero_bet
from bjenv.tasks import TASKS

_DEFAULT_AGENTS = ("advisor", "hilo", "basic")
_DEFAULT_BANKROLL = 1000
_DEFAULT_TRIP_HOURS = 100
_COUNT_CELL_WIDTH = 19  # in characters, with padding
_SIGNATURES = dict.fromkeys((".html", ".htm"), options.REPORT_SIGNATURE)

_Setup = tuple[list[Agent], GameConfig]  # the agents and the game, for one rule set
_Run = tuple[list[Agent], list[Evaluation]]  # the agents and their results, for one rule set
_EarlyStop = agents.EvaluationInterrupted | agents.ClusterLostError | AskError


def run(args: Namespace) -> int:
    """Evaluate the agents and print the results. If it stops early, print the partial results."""
    names = args.agents or _DEFAULT_AGENTS
    count = options.given_count(args)
    report = options.output_file(args.report, _SIGNATURES) if args.report else None
    if report:
        checks.require_extra("plots", "--report", "matplotlib", "jinja2")
    sources = open_agents(names, args.seed or 0, args.observe, args.show_rules, args.task)
    rule_sets = options.swept_rules(args, sources)
    setups = [_load_for_table(sources, rules, count, args) for rules in rule_sets]
    _, config = setups[0]
    # Ruin is measured if the episodes have a bankroll. Otherwise this one goes into the formula.
    bankroll = args.bankroll or round(config.bankroll or _DEFAULT_BANKROLL)
    system = BettingSystem(args.stop_loss, args.win_goal, args.progression, args.max_bet)
    if system and not args.hours:
        raise InputError("a betting system is tested on a trip: give its --hours")
    money = MoneyOptions(bankroll, args.rounds_per_hour, args.hours, args.risk, system)

    # Strategy files are compared with the advisor, if there is one table.
    has_one_table = len(setups) == len(config.tables) == 1
    file_indexes = [i for i, name in enumerate(names) if has_one_table and _is_strategy(name)]
    hours = args.hours
    if not hours and report and file_indexes and config.bankroll is None:
        hours = _DEFAULT_TRIP_HOURS  # the report on a strategy file always plots trips
    trip_rounds = max(round(hours * args.rounds_per_hour), 1) if hours else None
    for agent in setups[0][0]:  # a system that does not fit is refused before the rounds are played
        system.ladder(smallest_nonzero_bet(agent.bets), trip_rounds or 0)

    runs, early_stop = _evaluate_all(setups, trip_rounds, args)
    gaps = {}
    if not early_stop:
        for index, (agent, result) in enumerate(zip(*runs[0], strict=True)):
            if index in file_indexes and isinstance(agent, StrategyAgent):
                gaps[index] = advisor_gap(agent, result, args.workers)
    results = [result for _, run_results in runs for result in run_results]
    if results and args.json:
        print(json.dumps(_json_objects(results, money, gaps), indent=2))
    elif results:
        _print_results(results, money, gaps, is_sweep=len(runs) > 1)
    if results and report:
        from bjapp.reports import page

        page.write_report(report, runs, money, gaps)
        console.note(f"Report: {report}")

    if not early_stop:
        return 0
    so_far = "; these are the figures so far" if results else ""
    if isinstance(early_stop, OSError):
        raise OSError(f"{early_stop}{so_far}")
    console.note(f"Interrupted{so_far}.")
    return INTERRUPTED


def _load_for_table(
    sources: list[AgentSource], rules: Rules | None, count: CountingSystem | None, args: Namespace
) -> _Setup:
    """Episodes have a bankroll only with `--max-rounds`, or if the task or an agent has one."""
    if args.task:
        has_bankroll = "bankroll" in TASKS[args.task]
    else:
        has_bankroll = any("bankroll" in source.options for source in sources)
    bankroll = args.bankroll if has_bankroll else None
    if args.max_rounds and not has_bankroll and not args.task:
        bankroll = args.bankroll or _DEFAULT_BANKROLL
    return load_agents(
        sources,
        task=args.task,
        rules=rules,
        bets=args.bets,
        count=count,
        bankroll=bankroll,
        max_rounds=args.max_rounds,
    )


def _is_strategy(name: str) -> bool:
    return name not in NAMES and not is_object_reference(name) and is_strategy_file(Path(name))


def _evaluate_all(
    setups: Sequence[_Setup], trip_rounds: int | None, args: Namespace
) -> tuple[list[_Run], _EarlyStop | None]:
    """Return the results for each rule set, and the exception that cut them short, if any."""
    runs: list[_Run] = []
    with open_workers(args.workers, args.cluster) as pool, console.progress_bar() as bar:
        for number, (policies, config) in enumerate(setups, 1):
            label = f"Table {number} of {len(setups)}: " if len(setups) > 1 else ""
            try:
                results = evaluate_agents(
                    policies,
                    config,
                    rounds=args.rounds,
                    seed=args.seed or 0,
                    cluster=pool,
                    regret_shoes=args.regret_shoes,
                    raw=args.raw,
                    others=args.others,
                    trip_rounds=trip_rounds,
                    progress=_labelled(bar, label),
                )
            except (agents.EvaluationInterrupted, agents.ClusterLostError, AskError) as error:
                if error.results:
                    runs.append((policies[: len(error.results)], error.results))
                return runs, error
            runs.append((policies, results))
    return runs, None


def _labelled(bar: Progress, label: str) -> Progress:
    return lambda stage, done, total: bar(label + stage, done, total)


def _json_objects(
    results: list[Evaluation], money: MoneyOptions, gaps: dict[int, AdvisorGap]
) -> list[dict[str, Any]]:
    objects = []
    for index, result in enumerate(results):
        fields = result.to_dict(
            money.bankroll, money.rounds_per_hour, money.risk, **vars(money.system)
        )
        if index in gaps:
            fields["against_advisor"] = figures.advisor_gap_dict(result, gaps[index], money)
        if money.hours:
            fields["hours"] = money.hours
        else:  # any trips were simulated only for the report's plot
            fields = {name: each for name, each in fields.items() if not name.startswith("trip_")}
        objects.append(fields)
    return objects


def _print_results(
    results: list[Evaluation], money: MoneyOptions, gaps: dict[int, AdvisorGap], is_sweep: bool
) -> None:
    screen = console.new_console()
    first = results[0]
    bets = "; ".join(dict.fromkeys(format_bets(result.bets) for result in results))
    title = f"{first.rounds:,} rounds each." if is_sweep else figures.rules_text(first)
    screen.print(f"{title}\nBets: {bets}. Seed {first.seed}.{figures.other_players_text(first)}")
    screen.print(figures.method_text(results))
    if is_sweep:
        screen.print(
            console.table(*figures.sweep_table(results, money)), figures.system_text(money.system)
        )
        return
    screen.print(figures.off_the_top_text(*figures.played_tables(first)))

    # Agents that do not fit side by side go into further tables.
    rows = figures.comparison_rows(results, money, first.agent)
    label_width, *widths = (max(map(len, column)) + 2 for column in zip(*rows, strict=True))
    per_table = max((screen.width - label_width) // max(*widths, _COUNT_CELL_WIDTH), 1)
    for start in range(0, len(results), per_table):
        group = results[start : start + per_table]
        names = [result.agent for result in group]
        rows = figures.comparison_rows(group, money, first.agent)
        screen.print(console.table(["", *names], rows))
        screen.print(console.table(["True count (share)", *names], _true_count_rows(group)))
    screen.print("By true count: the edge in percent, and × the average bet.", style="dim")
    if money.hours:
        per_table = max(per_table // 2, 1) if money.system else per_table
        for start in range(0, len(results), per_table):
            group = results[start : start + per_table]
            screen.print(console.table(*figures.trip_table(group, money)))
        screen.print(figures.system_text(money.system))

    for index, gap in gaps.items():
        screen.print("\n" + figures.advisor_gap_text(results[index], gap, money))
        screen.print(console.table(*figures.costliest_moves_table(gap, money)))


def _true_count_rows(results: list[Evaluation]) -> list[list[str]]:
    """Return a row for each true count. Its share of the rounds is the first agent's."""
    columns = [{b.true_count: b for b in result.by_true_count} for result in results]
    rows = []
    for count in sorted(set().union(*columns)):
        share = columns[0][count].rounds / results[0].rounds if count in columns[0] else 0
        label = {-COUNT_RANGE: "up to ", COUNT_RANGE: "from "}.get(count, "") + count_text(count)
        cells = [_true_count_cell(column.get(count)) for column in columns]
        rows.append([f"{label:>9} ({share:5.1%})", *cells])
    return rows


def _true_count_cell(result: CountResult | None) -> str:
    if result is None:
        return "-"
    if not result.average_bet:
        return "sat out"
    error = max(100 * result.stderr, 0.01)  # a smaller error would show as 0
    return f"{100 * result.edge:+.2f} ± {error:.2f} ×{result.average_bet:.1f}"
