"""`bjenv chart`: show an agent's strategy."""

import json
from argparse import Namespace
from pathlib import Path

import agents
from agents.storage.files import write_atomically
from bjapp.cli import options
from bjapp.reports import charts, figures
from bjapp.reports.charts import StrategyCard
from bjapp.terminal import console, drawing
from bjenv import checks
from bjenv.game.counting import HI_LO, tags_by_card
from bjenv.game.rules import describe_rules

_SIGNATURES = {
    ".pdf": rb"/Creator \(bjenv\)",
    ".png": rb"Creator\x00bjenv",
    ".csv": rb"\A(\xef\xbb\xbf)?section,hand,",
}


def run(args: Namespace) -> int:
    out = options.output_file(args.out, _SIGNATURES, [args.agent]) if args.out else None
    count = options.given_count(args)
    agent = agents.load(args.agent, options.given_rules(args, [args.agent]), seed=args.seed)
    chart = agents.chart(agent, true_count=args.true_count or 0, count=count)
    if out:
        _write_card(out, charts.strategy_card(agent, args.true_count, count))
    if args.json:
        print(json.dumps(chart.to_dict()))
    elif not out:
        _print_card(charts.strategy_card(agent, args.true_count, count), bool(count))
    return 0


def _write_card(path: Path, card: StrategyCard) -> None:
    file_format = path.suffix.lower().removeprefix(".")
    if file_format == "csv":
        charts.write_chart_csv(path, card)
    else:
        checks.require_extra("plots", f"a {file_format.upper()} card", "matplotlib")
        from bjapp.reports.printing import render_card

        write_atomically(path, render_card(card, file_format))
    console.note(f"Wrote {path}")


def _print_card(card: StrategyCard, is_count_given: bool) -> None:
    screen = console.new_console()
    screen.print(f"{card.title}. Rules: {describe_rules(card.rules)}.", style="bold")
    screen.print(figures.off_the_top_text(card.rules) + "\n")
    for line in drawing.chart_lines(charts.merge_equal_rows(card.sections), screen.width):
        screen.print(line)
    screen.print(f"\n{card.legend}\n", style="dim")
    system = card.strategy.counting.system
    if is_count_given or card.strategy.uses_count or system != HI_LO:
        screen.print(
            f"Tags of the {system} count: {tags_by_card(system)}.\n"
            f"Betting correlation {system.betting_correlation:.2f}, "
            f"insurance correlation {system.insurance_correlation:.2f}.\n"
        )
    for block in drawing.strategy_lists(card):
        screen.print(block)
