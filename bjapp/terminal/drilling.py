"""A drill in a terminal."""

import contextlib
import time
from collections.abc import Callable, Mapping

from rich.console import Console
from rich.text import Text

from bjapp.coach.drills import Drill
from bjapp.coach.questions import Question
from bjapp.history.database import StoreError
from bjapp.inputs.rules_text import in_full
from bjapp.terminal import cards, prompts
from bjapp.terminal.console import new_console
from bjapp.terminal.screen import ACCENT, BAD, DIM, GOOD
from bjenv import typed
from bjenv.checks import InputError


def practise(drill: Drill, questions: int, debts: Callable[[], Mapping[str, float]]) -> None:
    console = new_console()
    console.print(Text.assemble((drill.title, "bold"), ("   q quits", DIM)))
    console.print(f"Rules: {in_full(drill.rules)}.", style=DIM)
    with contextlib.suppress(prompts.Quit):
        for number in range(1, questions + 1):
            question = drill.ask(debts())
            if question.seconds:
                prompts.ask(
                    console, f"\nYou have {question.seconds:.0f} seconds. Enter to start > "
                )
            console.print(f"\n{number} of {questions}. {question.prompt}")
            _show_cards(console, question)
            _take_answer(console, drill, question)
    share = f" ({drill.correct / drill.asked:.0%})" if drill.asked else ""
    console.print(f"\n{drill.correct} of {drill.asked} right{share}.", style="bold")


def _show_cards(console: Console, question: Question) -> None:
    lines = cards.drawn(question.cards, console.width - 1) if question.cards else []
    if question.up:
        blocks = [[Text("You"), *lines], [Text("Dealer"), *cards.drawn([question.up, None], 20)]]
        lines = cards.side_by_side(blocks, [22, 16])
    for line in lines:
        console.print(line)


def _take_answer(console: Console, drill: Drill, question: Question) -> None:
    start = time.monotonic()
    while True:
        reply = typed.tidy(prompts.ask(console, prompts.keys(question.choices) + " > "))
        if reply in prompts.HELP_WORDS:
            console.print(drill.help(), style=DIM)
            continue
        try:
            if question.choices:
                reply = prompts.read_move(reply, question.choices)
            marking = drill.mark(question, reply, time.monotonic() - start)
        except StoreError:
            raise
        except InputError as error:
            console.print(typed.sentence(error), style=ACCENT)
        else:
            console.print(marking.text, style=GOOD if marking.correct else BAD)
            return
