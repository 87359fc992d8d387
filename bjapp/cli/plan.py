"""`bjenv plan`: make a strategy file for given rules, bet limits and a bankroll."""

import shlex
from argparse import Namespace

from rich.console import Console

import agents
from agents import Evaluation
from agents.planning.advisor_gap import advisor_gap
from agents.planning.plan import BetLimits, Plan, make_plan, round_up_bankroll
from agents.storage.files import write_atomically
from agents.strategy.agent import StrategyAgent
from agents.strategy.files import strategy_text
from agents.strategy.model import count_text
from bjapp.cli import options
from bjapp.reports import charts, figures
from bjapp.reports.figures import MoneyOptions
from bjapp.terminal import console
from bjenv import Rules, checks, parsing
from bjenv.checks import InputError
from bjenv.game.counting import HI_LO
from bjenv.game.money import MAX_BET
from bjenv.game.rules import describe_rules
from bjenv.game.table import MAX_SEATS

_DEFAULT_MIN_BET = 10
_DEFAULT_SPREAD = 8
_MAX_INDEX_PLAYS = 200
_EVALUATION_ROUNDS = 10_000_000
_SIGNATURES = {".toml": rb"\A# Made by: bjenv plan"}


def run(args: Namespace) -> int:
    rules = options.given_rules(args) or Rules()
    count = options.given_count(args) or HI_LO
    limits = _bet_limits(args)
    plays = checks.integer("--plays", args.plays, 0, _MAX_INDEX_PLAYS)
    out = options.output_file(args.out, _SIGNATURES, [args.rules]) if args.out else None
    others = checks.integer("--others", args.others, 0, MAX_SEATS - 1)
    seed = args.seed or 0

    with console.progress_bar() as progress:
        progress("Planning", 0, 1)
        plan = make_plan(
            rules, count, plays, limits, seed=seed, others=others, workers=args.workers
        )
        name = parsing.printable(out.stem) if out else "the plan"
        agent = StrategyAgent(name, rules, plan.strategy.amounts, plan.strategy)
        result = agents.evaluate(
            agent,
            rounds=_EVALUATION_ROUNDS,
            seed=seed,
            workers=args.workers,
            others=others,
            regret_shoes=0,
            progress=progress,
        )
        gap = advisor_gap(agent, result, args.workers)
    if result.mean <= 0:  # the edge that the planner found was within its sampling error
        raise InputError(
            "this table cannot be beaten within these limits: the best ramp breaks even"
        )

    bankroll = args.bankroll or round_up_bankroll(
        max(result.bankroll_for_risk(limits.risk), *plan.strategy.amounts)
    )
    money = MoneyOptions(bankroll, args.rounds_per_hour)
    comments = {play: f"adds {money.hourly(gain)} an hour" for play, gain in plan.gains.items()}
    header = parsing.printable(f"Made by: bjenv {shlex.join(args.argv)}")
    text = strategy_text(plan.strategy, rules, comments, header)
    if out:
        write_atomically(out, text.encode())
    else:
        print(text)

    # Without --out, standard output holds only the strategy, so that it can be redirected.
    screen = console.new_console(stderr=not out)
    _print_summary(screen, plan, result, money)
    screen.print(figures.advisor_gap_text(result, gap, money))
    if args.bankroll is None:
        screen.print(
            f"This ramp has the best SCORE, and a risk of {100 * limits.risk:.3g}% needs "
            f"a bankroll of {bankroll:,}. Give --bankroll for a ramp that suits your bankroll."
        )
    if out:
        chart = options.command_line("chart", str(out), "--out", str(out.with_suffix(".pdf")))
        play = options.command_line("play", "--level", str(out))
        screen.print(f"\nWrote {out}. To print its card, and to practise it with the coach:")
        screen.print(f"  {chart}\n  {play}", soft_wrap=True)
    return 0


def _bet_limits(args: Namespace) -> BetLimits:
    min_bet = args.min_bet or min(_DEFAULT_MIN_BET, args.max_bet or _DEFAULT_MIN_BET)
    max_bet = args.max_bet or _DEFAULT_SPREAD * min_bet
    checks.integer("the largest bet", max_bet, 1, MAX_BET)
    if min_bet > max_bet:
        raise InputError("--min-bet is above --max-bet")
    return BetLimits(min_bet, max_bet, args.bankroll, args.risk, args.sit_out)


def _print_summary(screen: Console, plan: Plan, result: Evaluation, money: MoneyOptions) -> None:
    strategy, (rules,) = plan.strategy, figures.played_tables(result)
    screen.print(f"Rules: {describe_rules(rules)}.{figures.other_players_text(result)}")
    screen.print(f"Play by the {charts.counting_text(strategy.counting, rules)}.")
    gains = {str(play): gain for play, gain in plan.gains.items()}
    if strategy.insure is not None:
        gains[f"insure from {count_text(strategy.insure)}"] = plan.insurance_gain
    if gains:
        ranked = sorted(gains.items(), key=lambda item: -item[1])
        rows = [[play, money.hourly(gain)] for play, gain in ranked]
        screen.print(console.table(["Play", "Gain per hour"], rows))
    screen.print(console.table(["Count", "Bet"], charts.ramp_rows(strategy)))
    rows = [*figures.money_rows([result], money), ["SCORE", figures.score_text(result)]]
    screen.print(console.table([f"Over {result.rounds:,} fresh rounds", "± std. error"], rows))
