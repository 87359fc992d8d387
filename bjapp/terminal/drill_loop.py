"""The terminal interface of the drills."""

import contextlib
import time
from collections.abc import Callable, Mapping

from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from bjapp.coach.drills import Drill
from bjapp.coach.questions import Question
from bjapp.storage.database import StoreError
from bjapp.storage.stats import share_text
from bjapp.terminal import drawing
from bjapp.terminal.console import HELP_WORDS, Quit, ask, key_hints, new_console, parse_move
from bjapp.terminal.screen import ACCENT, BAD, DIM, GOOD
from bjenv import parsing
from bjenv.checks import InputError
from bjenv.game.rules import describe_rules

_CARDS_PER_ROW = 18  # so that a deck fits a screen of 80 by 24


def run_drill(drill: Drill, questions: int, priorities: Callable[[], Mapping[str, float]]) -> None:
    """Ask up to `questions` questions. The practice `priorities` are read anew for each."""
    console = new_console()
    console.print(Text.assemble((drill.title, "bold"), ("   q quits", DIM)))
    console.print(f"Rules: {describe_rules(drill.rules)}.", style=DIM)
    with contextlib.suppress(Quit, KeyboardInterrupt):
        for number in range(1, questions + 1):
            question = drill.next_question(priorities())
            if question.seconds:
                ask(console, f"\nYou have {question.seconds:.0f} seconds. Enter to start > ")
            console.print(f"\n{number} of {questions}. {question.prompt}")
            start = time.monotonic()
            if question.flash_times:
                _flash_cards(console, question, start)
            else:
                _show_cards(console, question)
            _ask_answer(console, drill, question, start)
    share = f" ({share_text(drill.correct / drill.asked)})" if drill.asked else ""
    console.print(f"\n{drill.correct} of {drill.asked} right{share}.", style="bold")
    if missed := drill.missed_lines():
        console.print("Missed, with the right move:", *missed, sep="\n  ")
    if coverage := drill.coverage():
        console.print(coverage)


def _flash_cards(console: Console, question: Question, start: float) -> None:
    """Show one card at a time. Each is numbered, so that two equal ones can be told apart."""
    with Live(console=console, auto_refresh=False, transient=True) as live:
        for number, seconds in enumerate(question.flash_times):
            time.sleep(max(start + seconds - time.monotonic(), 0))
            lines = drawing.draw_cards(question.cards[number : number + 1], console.width)
            if number < len(question.cards):
                label = Text(f"{number + 1} of {len(question.cards)}", DIM)
                live.update(Group(*lines, label), refresh=True)


def _show_cards(console: Console, question: Question) -> None:
    lines = []
    for first in range(0, len(question.cards), _CARDS_PER_ROW):
        row = question.cards[first : first + _CARDS_PER_ROW]
        lines += drawing.draw_cards(row, console.width - 1)
    if question.up:
        blocks = [
            [Text("You"), *lines],
            [Text("Dealer"), *drawing.draw_cards([question.up, None], 20)],
        ]
        lines = drawing.side_by_side(blocks, [22, 16])
    for line in lines:
        console.print(line)


def _ask_answer(console: Console, drill: Drill, question: Question, start: float) -> None:
    while True:
        reply = parsing.normalize(ask(console, key_hints(question.choices) + " > "))
        if reply in HELP_WORDS:
            console.print(drill.help(), style=DIM)
            continue
        try:
            if question.choices:
                reply = parse_move(reply, question.choices)
            result = drill.grade(question, reply, time.monotonic() - start)
        except StoreError:  # This kind of InputError is not fixed by asking again.
            raise
        except InputError as error:
            console.print(parsing.as_sentence(error), style=ACCENT)
        else:
            console.print(result.text, style=GOOD if result.correct else BAD)
            return
