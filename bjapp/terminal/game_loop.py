"""The game's loop in a terminal.

What a player may type at any prompt, besides the answer.
"""

import contextlib
import dataclasses
import itertools
import sys
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from rich.console import Console, RenderableType
from rich.text import Text

from bjapp.coach.grading import BetHint
from bjapp.coach.settings import HINTS, KEYS, Coaching
from bjapp.game import wording
from bjapp.game.game import Game, Seat
from bjapp.game.preferences import level_changes
from bjapp.game.wording import chips_text
from bjapp.storage.database import StoreError
from bjapp.terminal import console, screen
from bjapp.terminal.console import Quit, new_console
from bjapp.terminal.screen import ACCENT, BAD, DIM
from bjenv import IllegalMoveError, checks, parsing
from bjenv.checks import InputError

_Answer = TypeVar("_Answer")
_BOT_SECONDS, _WATCH_SECONDS = 0.35, 1.1
_WIDEST = 100


@dataclasses.dataclass(frozen=True)
class _Prompt:
    prompt: Text
    default: str | None = None  # what Enter means
    lines: Sequence[Text] = ()


class TerminalGame:
    def __init__(self, game: Game, notes: list[str], rounds: int | None = None) -> None:
        self.game, self.rounds = game, rounds
        self.console = new_console()
        self.people = [(place, seat) for place, seat in game.seated() if not seat.bot]
        self.notes = [Text(note, "cyan") for note in notes]  # shown once
        self.live = self.console.is_interactive and bool(sys.stdin) and sys.stdin.isatty()
        self._left = threading.Event()
        self._own_bets: set[Seat] = set()  # who have typed a bet, which Enter then repeats

    def run(self) -> None:
        game = self.game
        with contextlib.suppress(Quit, KeyboardInterrupt):
            if self.people:
                self._play_rounds()
            else:
                self._watch()
            self._draw(None, [])
        if game.seat_to_move:
            game.finish_round()
            self._draw(None, [Text("The open hands stand, and the round is settled.")])
        self.console.print()
        for place, seat in game.seated():
            if not (seat.bot and self.people):
                for line in screen.review_lines(seat, chips_text(game.chips(place))):
                    self.console.print(line)

    def _play_rounds(self) -> None:
        game, out = self.game, set()
        while game.rounds != self.rounds:
            for place, seat in self.people:
                if (
                    place not in out
                    and game.is_broke(place)
                    and not self._starts_again(place, seat)
                ):
                    out.add(place)
                if len(out) == len(self.people):
                    raise Quit
                if place not in out:
                    self._take_bet(place, seat)
            if not any(seat.watching or game.view.players[p].bet for p, seat in self.people):
                continue
            game.deal()
            while mover := game.seat_to_move:
                if mover.bot:
                    if self.live:
                        self._draw(None, [])
                        time.sleep(_BOT_SECONDS)
                    game.autoplay()
                else:
                    self._take_move(mover)

    def _starts_again(self, place: int, seat: Seat) -> bool:
        game = self.game
        over = (
            f"Game over: {seat.name}'s chips cannot cover the smallest bet, {game.table.min_bet:,}."
        )
        prompt = f"Start again with {chips_text(game.table_settings.bankroll)} chips? y/n"
        again = self._ask(
            seat, lambda _: _Prompt(Text(prompt), None, [Text(over, BAD)]), parsing.yes_or_no
        )
        if again:
            game.start_again(place)
        return again

    def _quiz(self, seat: Seat) -> None:
        question = _Prompt(Text(f"{self._who(seat)}What is the running count?"), "skip")
        answer = self._ask(seat, lambda _: question, lambda r: parsing.ratio(r) if r else None)
        self.notes.append(Text(self.game.answer_quiz(seat, answer), "cyan"))

    def _take_bet(self, place: int, seat: Seat) -> None:
        game, alone = self.game, len(self.people) == 1
        if seat.quiz_due:
            self._quiz(seat)

        def hint() -> BetHint | None:
            hidden = any(each.coaching.hide_count for _, each in self.people)  # on this one screen
            return None if hidden and game.coach.counting_helps else game.bet_hint(place)

        def default() -> int:
            suggested = None if seat in self._own_bets else hint()
            return suggested.amount if suggested else game.default_bet(place)

        def show(explain: bool) -> _Prompt:
            lines = []
            if game.shuffled and game.coach.counting_helps:
                lines.append(Text("The cards have been shuffled.", "cyan"))
            if suggested := hint():
                lines += screen.bet_lines(suggested, seat.coaching.beginner)
                if suggested.amount != default():
                    lines[-2].append("   (auto follows the suggestions)", DIM)
            elif explain:
                lines.append(
                    Text("No bet is suggested with hints off or the count hidden.", "cyan")
                )
            again = "Play again? " if game.rounds and alone else ""
            prompt = (
                f"{self._who(seat)}{again}Bet {game.table.min_bet:,} to {game.max_bet_for(place):,}"
            )
            return _Prompt(Text(prompt), f"{default():,}", lines)

        def read(reply: str) -> None:
            if reply in ("n", "no") and game.rounds and alone:
                raise Quit
            if reply == "auto":
                self._own_bets.discard(seat)
            if reply in ("", "y", "yes", "auto"):
                amount = default()
            elif reply in KEYS or reply in KEYS.values():
                raise InputError("no hand is in play: type a bet, or just Enter")
            elif amount := game.read_bet(place, reply):
                self._own_bets.add(seat)
            try:
                game.bet(place, amount)
            except IllegalMoveError:
                self.notes.append(Text("Another game has just lost those chips.", ACCENT))

        self._ask(seat, show, read)

    def _take_move(self, seat: Seat) -> None:
        game, legal = self.game, self.game.view.legal_moves

        def show(explain: bool) -> _Prompt:
            hint, lines = game.hint(), []
            if "insure" in legal:
                lines.append(Text(wording.insurance_question(hint.bet), ACCENT))
            if explain or _advised(seat):
                lines += screen.why_lines(hint) if explain else screen.hint_lines(hint)
            default = KEYS[hint.default] if _advised(seat) else None
            return _Prompt(console.key_hints(legal), default, lines)

        def read(reply: str) -> str:
            if not reply and _advised(seat):
                return game.hint().default
            return console.read_move(reply, legal)

        game.play(self._ask(seat, show, read))

    def _ask(
        self,
        seat: Seat,
        show: Callable[[bool], _Prompt],
        read: Callable[[str], _Answer],
    ) -> _Answer:
        """Ask until the answer can be read. `show` is told whether the player has asked why."""
        outcome = _CommandResult()
        while True:
            question, paged = show(outcome.explain), bool(outcome.page)
            self.notes += [Text(note, "cyan") for note in outcome.notes]
            if paged:
                self._clear()
                for part in outcome.page:
                    self.console.print(part)
            else:
                self._draw(seat, list(question.lines))
            prompt = question.prompt + _tail("back" if paged else question.default)
            line, outcome = console.ask(self.console, prompt), _CommandResult()
            if paged and not line:
                continue
            try:
                if not (done := _run_command(self.game, seat, line, self.console.width)):
                    return read(parsing.normalize(line))
                outcome = done
            except StoreError:
                raise
            except InputError as error:
                self.notes.append(Text(parsing.as_sentence(error), ACCENT))

    def _watch(self) -> None:
        game = self.game
        if self.live:
            threading.Thread(target=self._wait_for_quit, daemon=True).start()
        while game.rounds != self.rounds:
            if all(game.is_broke(place) for place, _ in game.seated()):
                self.notes.append(Text("Game over: the chips cannot cover a bet.", BAD))
                return
            game.deal()
            while seat := game.seat_to_move:
                hint = game.coach.hint(game.view, Coaching(), seat.bot)
                self._pause(screen.hint_lines(hint))
                game.autoplay()
            self._pause([])
            if not self.live and self.rounds is None:
                console.ask(self.console, "Enter for the next round, q to quit > ")

    def _pause(self, lines: list[Text]) -> None:
        self._draw(None, lines)
        if self.live:
            self.console.print("Watching. q and Enter to quit > ", style=DIM, end="")
            if self._left.wait(_WATCH_SECONDS):
                raise Quit

    def _wait_for_quit(self) -> None:
        # Unbuffered: a thread that holds the buffer's lock would block the interpreter's exit.
        with open(sys.stdin.fileno(), "rb", 0, closefd=False) as keyboard:
            while (line := keyboard.read(256)) and b"q" not in line.lower():
                continue
        self._left.set()

    def _draw(self, viewer: Seat | None, lines: list[Text]) -> None:
        game, width = self.game, min(self.console.width, _WIDEST)
        named = len(self.people) > 1
        mistakes = [
            _wrapped(self.console, each, width)
            for _, seat in self.people
            for each in screen.mistake_lines(seat, named)
        ]
        lines = _wrapped(self.console, lines, width)
        below = len(lines) + len(_wrapped(self.console, self.notes, self.console.width))
        room = self.console.height - 1 - below if self.live else 100
        table = screen.table_lines(game, viewer, width, room - sum(map(len, mistakes[-1:])))
        while len(mistakes) > 1 and sum(map(len, mistakes)) > room - len(table):
            del mistakes[0]
        told = list(itertools.chain(*mistakes))
        self._clear()
        gap = [Text()] if room - len(table) > len(told) else []
        for line in table + gap + told + lines:
            line.rstrip()
            self.console.print(line, no_wrap=True, overflow="ellipsis")
        for note in self.notes:
            self.console.print(note, soft_wrap=True)
        self.notes = []

    def _clear(self) -> None:
        if self.live:
            self.console.clear()
        else:
            self.console.print()

    def _who(self, seat: Seat) -> str:
        return f"{seat.name}: " if len(self.people) > 1 else ""


def _wrapped(console: Console, lines: list[Text], width: int) -> list[Text]:
    return [part for line in lines for part in line.wrap(console, width)]


def _advised(seat: Seat) -> bool:
    return seat.coaching.hints == "before"


def _tail(default: str | None) -> Text:
    return Text.assemble(
        ("  ? help  q quit  ", DIM), f"Enter = {default} " if default else "", "> "
    )


@dataclass(frozen=True)
class _CommandResult:
    page: list[RenderableType] = field(default_factory=list)  # shown in place of the table
    notes: list[str] = field(default_factory=list)
    explain: bool = False


def _run_command(game: Game, seat: Seat, line: str, width: int) -> _CommandResult | None:
    """None if the line is no command."""
    reply, now = parsing.normalize(line), seat.coaching
    word, _, choice = reply.partition(" ")
    if reply in console.HELP_WORDS:
        return _CommandResult(screen.help_page(game, seat))
    if reply == "chart":
        return _CommandResult(screen.chart_page(game, seat, width))
    if reply == "plays":
        return _CommandResult(screen.plays_page(game, seat))
    if reply.rstrip("?") == "why":
        return _CommandResult(explain=True)
    if reply == "count" and not game.coach.counting_helps:
        return _CommandResult(notes=[wording.NO_COUNT])
    if reply == "count":
        changed = now.changed(hide_count=not (now.hide_count or now.beginner), beginner=False)
    elif word == "beginner":
        changed = now.changed(beginner=parsing.yes_or_no(choice) if choice else not now.beginner)
    elif word == "hints":
        changed = now.changed(hints=checks.one_of(word, choice, HINTS))
    elif word == "level":
        if not choice:
            raise InputError("say which level: basic, count, perfect or a strategy file")
        changed = now.changed(**level_changes(line.split(maxsplit=1)[1].strip("\"'")))
    else:
        return None
    game.change_coaching(seat, changed)
    return _CommandResult(notes=game.notes_on_strategy(seat) if word == "level" else [])
