"""The game's loop in a terminal."""

import contextlib
import dataclasses
import sys
import threading
import time
from collections.abc import Callable
from typing import TypeVar

from rich.text import Text

from bjapp.coach.settings import HINTS, KEYS, LEVELS
from bjapp.history.database import StoreError
from bjapp.inputs import typed
from bjapp.play.game import Game, chips_text
from bjapp.play.seat import Seat
from bjapp.terminal import coaching, prompts, screen
from bjapp.terminal.console import new_console
from bjapp.terminal.prompts import Quit
from bjapp.terminal.screen import ACCENT, BAD, DIM, GOOD
from bjenv import IllegalMoveError, checks
from bjenv.checks import InputError

_Answer = TypeVar("_Answer")
_BOT_SECONDS, _WATCH_SECONDS = 0.35, 1.1
_WIDEST = 100


class Sitting:
    def __init__(self, game: Game, notes: list[str], rounds: int | None = None) -> None:
        self.game, self.rounds = game, rounds
        self.console = new_console()
        self.people = [(place, seat) for place, seat in game.seated() if not seat.bot]
        self.notes = [Text(note, "cyan") for note in notes]  # shown once
        self.live = self.console.is_interactive and bool(sys.stdin) and sys.stdin.isatty()
        self._left = threading.Event()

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
                for line in coaching.review_lines(seat, chips_text(game.chips(place))):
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
            if not any(player.bet for player in game.view.players):
                continue
            game.deal()
            while mover := game.seat_to_move:
                if mover.bot:
                    if self.live:
                        self._draw(None, [])
                        time.sleep(_BOT_SECONDS)
                    game.play_for_seat()
                else:
                    self._take_move(mover)

    def _starts_again(self, place: int, seat: Seat) -> bool:
        game = self.game
        over = (
            f"Game over: {seat.name}'s chips cannot cover the smallest bet, {game.table.min_bet:,}."
        )
        prompt = f"Start again with {chips_text(game.house.bankroll)} chips? y/n > "
        again = self._ask(seat, lambda: ([Text(over, BAD)], Text(prompt)), typed.yes_or_no)
        if again:
            game.start_again(place)
        return again

    def _take_bet(self, place: int, seat: Seat) -> None:
        game = self.game
        if seat.quiz_due:
            prompt = Text(self._who(seat) + "What is the running count? > ")
            answer = self._ask(seat, lambda: ([], prompt), typed.ratio)
            self.notes.append(Text(game.answer_quiz(seat, answer), "cyan"))
        least, most, suggested = game.table.min_bet, game.most_bet(place), game.suggested_bet(place)

        def default() -> int:
            return suggested if _advised(seat) else min(seat.last_bet or least, most)

        def show() -> tuple[list[Text], Text]:
            lines = []
            if game.shuffled and game.rules.penetration:
                lines.append(Text("The shoe has been shuffled.", "cyan"))
            if _advised(seat):
                name = game.coach.agent.name
                lines.append(Text.assemble(f"{name} suggests: ", (f"bet {suggested:,}", GOOD)))
            again = "Play again? " if game.rounds and len(self.people) == 1 else ""
            prompt = f"{self._who(seat)}{again}Bet {least:,} to {most:,}  "
            return lines, Text.assemble(prompt, _tail(f"{default():,}"))

        def read(reply: str) -> None:
            if reply in ("n", "no") and game.rounds and len(self.people) == 1:
                raise Quit
            words = {"": default(), "y": default(), "yes": default(), "min": least}
            amount = (words | {"max": most, "all": most, "all in": most}).get(reply)
            if amount is None and (reply in KEYS or reply in KEYS.values()):
                raise InputError("no hand is in play: type a bet, or just Enter")
            amount = typed.whole(reply.removeprefix("bet")) if amount is None else amount
            if not (least <= amount <= most or (amount == 0 and len(self.people) > 1)):
                raise InputError(f"the bet must be from {least:,} to {most:,}")
            try:
                game.bet(place, amount)
            except IllegalMoveError:
                self.notes.append(Text("Another game has just lost those chips.", ACCENT))

        self._ask(seat, show, read)

    def _take_move(self, seat: Seat) -> None:
        game, legal = self.game, self.game.view.legal_moves
        hint = game.hint()

        def show() -> tuple[list[Text], Text]:
            question = f"Insurance for {chips_text(hint.bet / 2)}? " if "insure" in legal else ""
            prompt = Text.assemble(question, prompts.keys(legal), "  ")
            if not _advised(seat):
                return [], prompt + _tail(None)
            lines = coaching.hint_lines(hint, game.coach.agent.name, seat.coaching.hide_count)
            return lines, prompt + _tail(KEYS[hint.suggestion])

        def read(reply: str) -> str:
            if not reply and _advised(seat):
                return hint.suggestion
            return prompts.read_move(reply, legal)

        game.play(self._ask(seat, show, read))

    def _ask(
        self,
        seat: Seat,
        show: Callable[[], tuple[list[Text], Text]],
        read: Callable[[str], _Answer],
    ) -> _Answer:
        """Ask until the answer can be read. Help and the coach's settings work at every prompt."""
        helping = False
        while True:
            lines, prompt = show()
            if helping:
                self._clear()
                self.console.print(coaching.HELP + "\n")
                self.console.print(Text("\n").join(lines))
            else:
                self._draw(seat, lines)
            reply, helping = prompts.ask(self.console, prompt), False
            try:
                if reply in prompts.HELP_WORDS:
                    helping = True
                elif not self._changes_coaching(seat, reply):
                    return read(reply)
            except StoreError:
                raise
            except InputError as error:
                self.notes.append(Text(typed.sentence(error), ACCENT))

    def _changes_coaching(self, seat: Seat, reply: str) -> bool:
        word, _, choice = reply.partition(" ")
        now = seat.coaching
        if reply == "count":
            seat.coaching = dataclasses.replace(now, hide_count=not now.hide_count)
        elif word == "level":
            seat.coaching = dataclasses.replace(now, level=checks.one_of(word, choice, LEVELS))
        elif word == "hints":
            seat.coaching = dataclasses.replace(now, hints=checks.one_of(word, choice, HINTS))
        return word in ("level", "hints") or reply == "count"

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
                hint = game.coach.hint(game.view, seat.bot)
                self._pause(coaching.hint_lines(hint, seat.name, hide_count=False))
                game.play_for_seat()
            self._pause([])
            if not self.live and self.rounds is None:
                prompts.ask(self.console, "Enter for the next round, q to quit > ")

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
        mistakes = [
            line
            for _, seat in self.people
            for line in coaching.mistake_lines(seat, named=len(self.people) > 1)
        ]
        below = [*lines, *self.notes]
        room = self.console.height - 1 - len(below) if self.live else 100
        table = screen.table_lines(game, viewer, width, room - min(len(mistakes), 2))
        spare = room - len(table)
        mistakes = mistakes[-max(spare, 1) :]
        self._clear()
        gap = [Text()] if spare > len(mistakes) else []
        for line in table + gap + mistakes + lines:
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


def _advised(seat: Seat) -> bool:
    return seat.coaching.hints == "before"


def _tail(default: str | None) -> Text:
    return Text.assemble(("? help  q quit  ", DIM), f"Enter = {default} " if default else "", "> ")
