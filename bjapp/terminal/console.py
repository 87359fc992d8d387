"""Writing to terminals of every kind. Results go to standard output, progress to standard error.

Asking, and reading the answer.
"""

import codecs
import contextlib
import io
import os
import sys
import time
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from bjapp.coach.settings import KEYS
from bjenv import checks, parsing
from bjenv.checks import InputError

_PLAIN = dict(zip("♠♥♦♣╭╮╰╯─━│░▒█▶·−×…●²⁶", "shdc++++--|./#>--x.o26", strict=True)) | {"±": "+/-"}
_LOG_SECONDS = 15  # between progress lines, where there is no terminal to draw a bar on


def prepare_streams() -> None:
    """Whatever an encoding lacks is spelt in ASCII, and no input is undecodable."""
    codecs.register_error("bjenv", _spell_plainly)
    # Python writes UTF-8 in the C locale, which is how a terminal says that it has none.
    plain = os.environ.get("LC_ALL") in ("C", "POSIX") and "PYTHONIOENCODING" not in os.environ
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="ascii" if plain else None, errors="bjenv")
    if isinstance(sys.stdin, io.TextIOWrapper):
        with contextlib.suppress(io.UnsupportedOperation):
            sys.stdin.reconfigure(errors="replace")


def _spell_plainly(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    spelt = (
        _PLAIN.get(char) or unicodedata.normalize("NFKD", char).encode("ascii", "ignore").decode()
        for char in error.object[error.start : error.end]
    )
    return "".join(text or "?" for text in spelt), error.end


def new_console(stderr: bool = False) -> Console:
    """Markup is off, so names and file names are always just text."""
    console = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not console.is_terminal and "COLUMNS" not in os.environ:
        console.width = 120
    return console


def table(headings: list[str], lines: list[list[str]]) -> Table:
    grid = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for place, heading in enumerate(headings):
        grid.add_column(heading, justify="right" if place else "left", overflow="fold")
    for line in lines:
        grid.add_row(*line)
    return grid


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def compile_notice() -> contextlib.AbstractContextManager[Any]:
    """Says so if Numba compiles. A command that has not loaded Numba is spared its import."""
    if "numba" not in sys.modules:
        return contextlib.nullcontext()
    from numba.core import event

    class Notice(event.Listener):
        told = False

        def on_start(self, _: Any) -> None:
            if not self.told:
                self.told = True
                note("First start: compiling the engine. This takes up to a minute, once.")

        def on_end(self, _: Any) -> None:
            """Only the start is news."""

    notice: contextlib.AbstractContextManager[Any]
    notice = event.install_listener("numba:compile", Notice())
    return notice


@contextlib.contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int], None]]:
    """A bar with the time left, or now and then a line if standard error is a file."""
    from rich import progress

    columns = [progress.TextColumn("{task.description}", markup=False), progress.BarColumn()]
    more: list[Any] = [progress.TaskProgressColumn(), progress.TimeRemainingColumn(), "left"]
    console = new_console(stderr=True)
    bar = progress.Progress(
        *columns, *more, console=console, transient=True, disable=not console.is_interactive
    )
    task, logged = bar.add_task("Starting", total=None), time.monotonic()

    def report(stage: str, done: int, total: int) -> None:
        nonlocal logged
        if stage != bar.tasks[0].description:
            bar.reset(task, description=stage, total=total, completed=done)
        bar.update(task, completed=done, total=total)
        left = bar.tasks[0].time_remaining
        if bar.disable and left is not None and time.monotonic() - logged > _LOG_SECONDS:
            logged = time.monotonic()
            note(f"{stage} {done / total:.0%}, {left // 60:.0f}:{left % 60:02.0f} left")

    with contextlib.nullcontext() if bar.disable else bar:
        yield report


_SAYINGS = {
    "hit": ("hit me", "card", "twist", "draw"),
    "stand": ("stay", "stick", "hold", "st"),
    "double": ("dd", "double down", "dbl"),
    "split": ("sp", "split them"),
    "surrender": ("sur", "give up"),
    "insure": ("yes", "insurance", "even money"),
    "decline": ("no", "no insurance", "no thanks"),
}
_WORDS = {word: move for move, words in _SAYINGS.items() for word in (*words, KEYS[move])}
QUIT_WORDS, HELP_WORDS = ("q", "quit", "exit"), ("?", "help")


class Quit(Exception):
    """The player has left: by q, Ctrl-C or the end of the input."""


def ask(console: Console, prompt: Text | str) -> str:
    """The line as it was typed."""
    try:
        console.print(prompt, end="", soft_wrap=True)
        line = sys.stdin.readline() if sys.stdin else ""
    except KeyboardInterrupt:
        line = ""
    if not line or not sys.stdin.isatty():
        console.print()
    if not line or parsing.normalize(line) in QUIT_WORDS:
        raise Quit
    return line.strip()


def read_move(reply: str, legal: Sequence[str]) -> str:
    said = reply.rstrip(".!").removesuffix("please").strip(", ")
    move = _WORDS.get(said, said)
    if move in legal:
        return move
    if move in KEYS:
        raise InputError(f"you cannot {move} now")
    if not reply:
        raise InputError("type a move")
    hint = checks.did_you_mean(reply, legal) or "; ? shows the keys"
    raise InputError(f"{parsing.quoted(reply)} is not a move{hint}")


def key_hints(legal: Sequence[str]) -> Text:
    parts = (Text.assemble((KEYS[move], "bold cyan"), f" {move}") for move in KEYS if move in legal)
    return Text("  ").join(parts)
