"""The terminal game: its loop of prompts, and the commands that work at every prompt."""

import contextlib
import itertools
import sys
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from rich.console import RenderableType
from rich.text import Text

from bjapp.coach.settings import HINTS, KEYS
from bjapp.game import wording
from bjapp.game.game import Game, Seat
from bjapp.game.preferences import level_changes
from bjapp.game.wording import chips_text
from bjapp.storage.database import StoreError
from bjapp.terminal import console, screen
from bjapp.terminal.console import Quit, new_console
from bjapp.terminal.screen import ACCENT, BAD, DIM, INFO
from bjenv import checks, parsing
from bjenv.checks import InputError

_T = TypeVar("_T")
_BOT_SECONDS = 0.35  # the pause before an agent's move
_WATCH_SECONDS = 1.1  # the pause between screens when only agents play
_MAX_WIDTH = 100
_PIPED_HEIGHT = 100  # Output that is not interactive need not fit on a screen.


@dataclass(frozen=True)
class _Prompt:
    text: Text
    default: str | None = None  # what Enter does, as it is shown to the player
    lines: Sequence[Text] = ()  # shown between the table and the prompt


@dataclass(frozen=True)
class _CommandResult:
    page: Sequence[RenderableType] = ()  # shown in place of the table
    notes: Sequence[str] = ()
    explain: bool = False  # whether the player has typed "why"


class TerminalGame:
    """A `Game` played at one keyboard, or watched if only agents are seated."""

    def __init__(self, game: Game, notes: list[str], max_rounds: int | None = None) -> None:
        self.game, self.max_rounds = game, max_rounds
        game.shares_screen = True
        self.console = new_console()
        self.people = [(index, seat) for index, seat in game.seated() if not seat.bot]
        self.notes = [Text(note, INFO) for note in notes]  # The next screen shows and clears these.
        self.interactive = self.console.is_interactive and bool(sys.stdin) and sys.stdin.isatty()
        self._quit_requested = threading.Event()
        # For players who have typed a bet, Enter repeats it instead of following the suggestion.
        self._manual_bettors: set[Seat] = set()

    def run(self) -> None:
        """Play until the game ends or the player quits, settle any open round, and review."""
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
        for index, seat in self.people or game.seated():
            for line in screen.review_lines(seat, chips_text(game.chips(index))):
                self.console.print(line)

    def _play_rounds(self) -> None:
        game = self.game
        playing = list(self.people)
        while game.rounds != self.max_rounds:
            for index, seat in list(playing):
                if game.is_broke(index) and not self._offer_restart(index, seat):
                    playing.remove((index, seat))
                else:
                    self._ask_bet(index, seat)
            if not playing:
                raise Quit
            if any(seat.watching or game.view.players[index].bet for index, seat in self.people):
                self._play_round()

    def _play_round(self) -> None:
        self.game.deal()
        while seat := self.game.seat_to_move:
            if seat.bot:
                if self.interactive:
                    self._draw(None, [])
                    time.sleep(_BOT_SECONDS)
                self.game.autoplay()
            else:
                self._ask_move(seat)

    def _offer_restart(self, index: int, seat: Seat) -> bool:
        """Offer a new bankroll to a player who is broke, and return whether they took it."""
        game = self.game
        min_bet = game.table.min_bet
        message = f"Game over: {seat.name}'s chips cannot cover the smallest bet, {min_bet:,}."
        question = f"Start again with {chips_text(game.table_settings.bankroll)} chips? y/n"
        prompt = _Prompt(Text(question), lines=[Text(message, BAD)])
        accepted = self._ask(seat, lambda _: prompt, parsing.yes_or_no)
        if accepted:
            game.start_again(index)
            self._manual_bettors.discard(seat)
        return accepted

    def _ask_bet(self, index: int, seat: Seat) -> None:
        game = self.game
        asks_to_continue = game.rounds > 0 and len(self.people) == 1
        if seat.quiz_due:
            quiz = _Prompt(Text(f"{self._name_prefix(seat)}What is the running count?"), "skip")
            answer = self._ask(seat, lambda _: quiz, lambda r: parsing.ratio(r) if r else None)
            self.notes.append(Text(game.answer_quiz(seat, answer), INFO))

        def make_prompt(explain: bool) -> _Prompt:
            lines = []
            if game.shuffled and game.coach.counting_helps:
                lines.append(Text("The cards have been shuffled.", INFO))
            if hint := game.bet_hint(index):
                suggestion, reason = screen.bet_lines(hint, seat.coaching.beginner)
                if hint.amount != self._default_bet(index, seat):
                    suggestion.append("   (auto follows the suggestions)", DIM)
                lines += [suggestion, reason]
            elif explain:
                lines.append(Text("No bet is suggested with hints off or the count hidden.", INFO))
            prefix = "Play again? " if asks_to_continue else self._name_prefix(seat)
            text = f"{prefix}Bet {game.table.min_bet:,} to {game.max_bet_for(index):,}"
            return _Prompt(Text(text), f"{self._default_bet(index, seat):,}", lines)

        def place_bet(reply: str) -> None:
            if reply in ("n", "no") and asks_to_continue:
                raise Quit
            if reply == "auto":
                self._manual_bettors.discard(seat)
            if reply in ("", "y", "yes", "auto"):
                amount = self._default_bet(index, seat)
            elif reply in KEYS or reply in KEYS.values():
                raise InputError("no hand is in play: type a bet, or just Enter")
            else:
                amount = game.parse_bet(index, reply)
                if amount:
                    self._manual_bettors.add(seat)
            game.bet(index, amount)

        self._ask(seat, make_prompt, place_bet)

    def _default_bet(self, index: int, seat: Seat) -> int:
        hint = None if seat in self._manual_bettors else self.game.bet_hint(index)
        return hint.amount if hint else self.game.default_bet(index)

    def _ask_move(self, seat: Seat) -> None:
        game = self.game
        legal = game.view.legal_moves

        def make_prompt(explain: bool) -> _Prompt:
            hint = game.hint()
            suggests = seat.coaching.hints == "before"
            lines = []
            if "insure" in legal:
                lines.append(Text(wording.insurance_question(hint.bet), ACCENT))
            if explain:
                lines += screen.why_lines(hint, with_move=suggests or not game.hides_count(seat))
            elif suggests:
                lines += screen.hint_lines(hint)
            default = KEYS[hint.default] if suggests else None
            return _Prompt(console.key_hints(legal), default, lines)

        def parse(reply: str) -> str:
            if not reply and seat.coaching.hints == "before":
                return game.hint().default
            return console.parse_move(reply, legal)

        game.play(self._ask(seat, make_prompt, parse))

    def _ask(
        self, seat: Seat, make_prompt: Callable[[bool], _Prompt], handle: Callable[[str], _T]
    ) -> _T:
        """Prompt until the player gives a valid reply, and run any commands typed meanwhile.

        `make_prompt` is told whether the player has typed "why". It is called before each attempt,
        as a command may have changed the coaching. `handle` raises InputError to ask again.
        """
        result = _CommandResult()
        while True:
            prompt = make_prompt(result.explain)
            shows_page = bool(result.page)
            self.notes += [Text(note, INFO) for note in result.notes]
            if shows_page:
                self._clear()
                for part in result.page:
                    self.console.print(part)
            else:
                self._draw(seat, prompt.lines)
            default = "back" if shows_page else prompt.default
            enter = f"Enter = {default} " if default else ""
            suffix = Text.assemble(("  ? help  q quit  ", DIM), enter, "> ")
            line = console.ask(self.console, prompt.text + suffix)
            result = _CommandResult()
            if shows_page and not line:
                continue
            try:
                command_result = _run_command(self.game, seat, line, self.console.width)
                if command_result is None:
                    return handle(parsing.normalize(line))
                result = command_result
            except StoreError:  # This kind of InputError is not fixed by asking again.
                raise
            except InputError as error:
                self.notes.append(Text(parsing.as_sentence(error), ACCENT))

    def _watch(self) -> None:
        game = self.game
        if self.interactive:
            threading.Thread(target=self._wait_for_quit, daemon=True).start()
        while game.rounds != self.max_rounds:
            if all(game.is_broke(index) for index, _ in game.seated()):
                self.notes.append(Text("Game over: the chips cannot cover a bet.", BAD))
                return
            game.deal()
            while seat := game.seat_to_move:
                hint = game.hint()
                self._draw_and_pause(
                    screen.hint_lines(hint) if seat.coaching.hints == "before" else []
                )
                game.play(hint.suggestion)
            self._draw_and_pause([])
            if not self.interactive and self.max_rounds is None:
                console.ask(self.console, "Enter for the next round, q to quit > ")

    def _draw_and_pause(self, lines: list[Text]) -> None:
        self._draw(None, lines)
        if self.interactive:
            self.console.print("Watching. q and Enter to quit > ", style=DIM, end="")
            if self._quit_requested.wait(_WATCH_SECONDS):
                raise Quit

    def _wait_for_quit(self) -> None:
        # The read is unbuffered, because a thread that holds the buffer's lock blocks the exit.
        with open(sys.stdin.fileno(), "rb", 0, closefd=False) as keyboard:
            while line := keyboard.read(256):
                if b"q" in line.lower():
                    break
        self._quit_requested.set()

    def _draw(self, viewer: Seat | None, lines: Sequence[Text]) -> None:
        """Draw the table, the latest round's outcomes and mistakes, `lines` and the notes."""
        width = min(self.console.width, _MAX_WIDTH)
        players = self.people or self.game.seated()
        show_name = len(players) > 1
        outcomes = [screen.outcome_lines(self.game, index, show_name) for index, _ in self.people]
        by_seat = [screen.mistake_lines(self.game, seat, show_name) for _, seat in players]
        blocks = [self._wrap(block, width) for block in itertools.chain(outcomes, *by_seat)]
        lines = self._wrap(lines, width)
        footer_height = len(lines) + len(self._wrap(self.notes, self.console.width)) + 1
        height = self.console.height - footer_height if self.interactive else _PIPED_HEIGHT
        # Lines that were on an earlier screen give way to the table. A hidden count held them back.
        shows_all = not show_name or self.game.hides_count(players[0][1])
        kept = blocks if shows_all and self.game.view.phase == "bet" else blocks[-1:]
        table = screen.table_lines(self.game, viewer, width, height - sum(map(len, kept)))
        spare_height = height - len(table)
        while len(blocks) > len(kept) and sum(map(len, blocks)) > spare_height:
            del blocks[0]
        feedback = list(itertools.chain(*blocks))
        gap = [Text()] if spare_height > len(feedback) else []
        self._clear()
        for line in [*table, *gap, *feedback, *lines]:
            line.rstrip()
            self.console.print(line, no_wrap=True, overflow="ellipsis")
        for note in self.notes:
            self.console.print(note, soft_wrap=True)
        self.notes = []

    def _clear(self) -> None:
        if self.interactive:
            self.console.clear()
        else:
            self.console.print()

    def _wrap(self, lines: Sequence[Text], width: int) -> list[Text]:
        return [part for line in lines for part in line.wrap(self.console, width)]

    def _name_prefix(self, seat: Seat) -> str:
        return f"{seat.name}: " if len(self.people) > 1 else ""


def _run_command(game: Game, seat: Seat, line: str, width: int) -> _CommandResult | None:
    """Run a command such as "chart" or "hints off". Return None if the line is not a command."""
    reply = parsing.normalize(line)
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
    command, _, argument = reply.partition(" ")
    coaching = seat.coaching
    if reply == "count":
        coaching = coaching.changed(hide_count=coaching.shows_count, beginner=False)
    elif command == "beginner":
        beginner = parsing.yes_or_no(argument) if argument else not coaching.beginner
        coaching = coaching.changed(beginner=beginner)
    elif command == "hints":
        coaching = coaching.changed(hints=checks.one_of(command, argument, HINTS))
    elif command == "level":
        if not argument:
            raise InputError("say which level: basic, count, perfect or a strategy file")
        level = line.split(maxsplit=1)[1].strip("\"'")  # A file name must keep its case.
        coaching = coaching.changed(**level_changes(level))
    else:
        return None
    game.change_coaching(seat, coaching)
    if command == "beginner" and coaching.beginner and game.display_view.dealer.cards:
        return _CommandResult(screen.help_page(game, seat))  # before a deal, the table explains
    notes = game.notes_on_strategy(seat) if command == "level" else []
    if notes and coaching.strategy_file and coaching.strategy_file.rules not in (None, game.rules):
        notes.append("To play at its table, start the game with --level and that file.")
    return _CommandResult(notes=notes)
