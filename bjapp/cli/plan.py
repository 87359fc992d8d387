"""`bjenv plan`."""

import shlex
from argparse import Namespace
from pathlib import Path

from rich.console import Console

import agents
from agents import Evaluation
from agents.planning.advisor_gap import advisor_gap
from agents.planning.plan import BetLimits, Plan, make_plan, rounded_up
from agents.storage.files import write_atomically
from agents.strategy.agent import StrategyAgent
from agents.strategy.files import strategy_text
from agents.strategy.model import count_text
from bjapp.cli import options
from bjapp.cli.options import command_line
from bjapp.reports import charts, figures
from bjapp.reports.figures import MoneyOptions
from bjapp.terminal import console
from bjenv import Rules, checks
from bjenv.checks import InputError
from bjenv.game.counting import HI_LO
from bjenv.game.money import MAX_BET
from bjenv.game.rules import describe_rules
from bjenv.game.table import MAX_SEATS

_USUAL_BET, _USUAL_SPREAD = 10, 8
_MOST_PLAYS = 200
_ROUNDS = 10_000_000  # on which the plan is measured


def run(arguments: Namespace) -> int:
    rules, count = (
        options.given_rules(arguments) or Rules(),
        options.given_count(arguments) or HI_LO,
    )
    limits, plays = _limits(arguments), checks.integer("--plays", arguments.plays, 0, _MOST_PLAYS)
    out = arguments.out and options.output_file(arguments.out, ".toml")
    others = checks.integer("--others", arguments.others, 0, MAX_SEATS - 1)
    seed, workers = arguments.seed or 0, arguments.workers
    with console.progress_bar() as progress:
        progress("Planning", 0, 1)
        plan = make_plan(rules, count, plays, limits, seed=seed, others=others, workers=workers)
        agent = StrategyAgent(
            out.stem if out else "the plan", rules, plan.strategy.amounts, plan.strategy
        )
        result = agents.evaluate(
            agent,
            rounds=_ROUNDS,
            seed=seed,
            workers=workers,
            others=others,
            regret_shoes=0,
            progress=progress,
        )
        short = advisor_gap(agent, result, workers)
    if result.mean <= 0:  # its edge was within the survey's error
        raise InputError(
            "this table cannot be beaten within these limits: the best ramp breaks even"
        )
    needed = limits.bankroll_for(result.mean, result.stdev**2)
    money_options = MoneyOptions(
        arguments.bankroll or rounded_up(needed), arguments.rounds_per_hour
    )
    remarks = {
        play: f"adds {money_options.hourly(worth, False)} an hour"
        for play, worth in plan.worths.items()
    }
    about = f"Made by: bjenv {shlex.join(arguments.argv)}"
    text = strategy_text(plan.strategy, rules, remarks, about)
    if out:
        write_atomically(out, text.encode())
    else:
        print(text)
    screen = console.new_console(stderr=not out)
    _show(screen, plan, result, money_options)
    screen.print(figures.advisor_gap_text(result, short, money_options))
    if arguments.bankroll is None:
        screen.print(
            f"This ramp has the best SCORE, and a risk of {100 * limits.risk:.3g}% needs "
            f"a bankroll of {money_options.bankroll:,}. Give --bankroll for one that suits yours."
        )
    if out:
        _say_what_next(screen, out)
    return 0


def _limits(arguments: Namespace) -> BetLimits:
    least = arguments.min_bet or min(_USUAL_BET, arguments.max_bet or _USUAL_BET)
    most = arguments.max_bet or _USUAL_SPREAD * least
    if least > checks.integer("the largest bet", most, 1, MAX_BET):
        raise InputError("--min-bet is above --max-bet")
    return BetLimits(least, most, arguments.bankroll, arguments.risk, arguments.sit_out)


def _show(screen: Console, plan: Plan, result: Evaluation, money_options: MoneyOptions) -> None:
    strategy, rules = plan.strategy, result.rules
    screen.print(f"Rules: {describe_rules(rules)}.{figures.other_players_text(result)}")
    screen.print(f"Play by the {charts.counting_text(strategy.counting, rules)}.")
    worths = {str(play): worth for play, worth in plan.worths.items()}
    if strategy.insure is not None:
        worths[f"insure from {count_text(strategy.insure)}"] = plan.insurance_worth
    if worths:
        ranked = sorted(worths.items(), key=lambda each: -each[1])
        lines = [[play, money_options.hourly(worth, False)] for play, worth in ranked]
        screen.print(console.table(["Play", "Adds an hour"], lines))
    screen.print(console.table(["Count", "Bet"], list(map(list, charts.ramp_lines(strategy)))))
    lines = [*figures.money_lines([result], money_options), ["SCORE", figures.score(result)]]
    screen.print(console.table([f"Over {result.rounds:,} fresh rounds", "± one error"], lines))


def _say_what_next(screen: Console, out: Path) -> None:
    screen.print(f"\nWrote {out}. To print its card, and to be held to it:")
    screen.print(
        f"  {command_line('chart', str(out), '--out', str(out.with_suffix('.pdf')))}",
        soft_wrap=True,
    )
    screen.print(f"  {command_line('play', '--level', str(out))}", soft_wrap=True)
