"""What a player may type at any prompt, besides the answer."""

from dataclasses import dataclass, field

from rich.console import RenderableType

from bjapp.coach.settings import HINTS
from bjapp.play import words
from bjapp.play.game import Game
from bjapp.play.memory import level_changes
from bjapp.play.seat import Seat
from bjapp.terminal import coaching, prompts
from bjenv import checks, typed
from bjenv.checks import InputError


@dataclass(frozen=True)
class Outcome:
    page: list[RenderableType] = field(default_factory=list)  # shown in place of the table
    notes: list[str] = field(default_factory=list)
    explain: bool = False


def carry_out(game: Game, seat: Seat, line: str, width: int) -> Outcome | None:
    """None if the line is no command."""
    reply, now = typed.tidy(line), seat.coaching
    word, _, choice = reply.partition(" ")
    if reply in prompts.HELP_WORDS:
        return Outcome(coaching.help_page(game, seat))
    if reply == "chart":
        return Outcome(coaching.chart_page(game, seat, width))
    if reply == "plays":
        return Outcome(coaching.plays_page(game, seat))
    if reply.rstrip("?") == "why":
        return Outcome(explain=True)
    if reply == "count" and not game.coach.counting_helps:
        return Outcome(notes=[words.NO_COUNT])
    if reply == "count":
        changed = now.changed(hide_count=not (now.hide_count or now.beginner), beginner=False)
    elif word == "beginner":
        changed = now.changed(beginner=typed.yes_or_no(choice) if choice else not now.beginner)
    elif word == "hints":
        changed = now.changed(hints=checks.one_of(word, choice, HINTS))
    elif word == "level":
        if not choice:
            raise InputError("say which level: basic, count, perfect or a strategy file")
        changed = now.changed(**level_changes(line.split(maxsplit=1)[1].strip("\"'")))
    else:
        return None
    game.change_coaching(seat, changed)
    return Outcome(notes=game.notes_on_strategy(seat) if word == "level" else [])
