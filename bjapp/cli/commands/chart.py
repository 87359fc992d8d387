"""`bjenv chart`."""

import json
from argparse import Namespace

from rich.columns import Columns
from rich.text import Text

import agents
from agents import Chart
from agents.evaluation.charts import SECTIONS
from agents.storage.files import write_atomically
from bjapp.cli import options
from bjapp.reports import charts, figures
from bjapp.reports.exports import csv_bytes
from bjapp.terminal import console
from bjenv import checks


def run(arguments: Namespace) -> int:
    count = options.given_count(arguments)
    agent = agents.load(arguments.agent, options.given_rules(arguments), seed=arguments.seed)
    out = arguments.out and options.output_file(arguments.out, ".png", ".csv")
    chart = agents.chart(agent, true_count=arguments.true_count, count=count)
    marked = charts.sections(chart)
    if out:
        if out.suffix.lower() == ".png":
            checks.require("plots", "a PNG chart", "matplotlib")
            from bjapp.reports.plots import chart_png

            write_atomically(
                out, chart_png(f"{charts.title(chart)}\n{figures.off_the_top(chart.rules)}", marked)
            )
        else:
            write_atomically(out, _csv(chart))
        console.note(f"Wrote {out}")
    if arguments.json:
        print(json.dumps(chart.to_dict()))
    elif not out:
        screen = console.new_console()
        screen.print(charts.title(chart), style="bold")
        screen.print(figures.off_the_top(chart.rules) + "\n")
        screen.print(Columns([_section(*each) for each in marked.items()], padding=(1, 1)))
        screen.print("\n" + charts.LEGEND, style="dim")
        if plays := agents.index_plays(agent, count=count):
            screen.print("\nIndex plays: the first move from this true count up", style="bold")
            screen.print(Columns(map(charts.index_text, plays), padding=(0, 2), column_first=True))
    return 0


def _section(name: str, lines: dict[str, list[charts.Cell]]) -> Text:
    text = Text(f"{name:5}" + "".join(f"{up:^3}" for up in charts.UP_NAMES), "bold", no_wrap=True)
    for label, cells in lines.items():
        text.append(f"\n{label:>4} ")
        for cell in cells:
            style = f"{'bold' if cell.differs else 'not bold'} #111111 on {cell.colour}"
            text.append(f"{charts.Cell(cell.text[:2], cell.differs).marked:^3}", style)
    return text


def _csv(chart: Chart) -> bytes:
    lines = [[s, key, *cells] for s in SECTIONS for key, cells in getattr(chart, s).items()]
    return csv_bytes(["section", "hand", *charts.UP_NAMES], lines)
