"""Terminal input and output that work with any encoding, and with pipes.

Results go to standard output, and notes and progress go to standard error.
"""

import codecs
import contextlib
import io
import os
import sys
import time
import unicodedata
from collections.abc import Callable, Iterator, Sequence

from rich import box
from rich.console import Console, ConsoleOptions, RenderableType
from rich.segment import Segment
from rich.table import Table
from rich.text import Text

from bjapp.coach.settings import KEYS
from bjenv import checks, parsing
from bjenv.checks import InputError

HELP_WORDS = ("?", "help")
_QUIT_WORDS = ("q", "quit", "exit")
_MOVE_SYNONYMS = {
    "hit": ("hit me", "card", "twist", "draw"),
    "stand": ("stay", "stick", "hold", "st"),
    "double": ("dd", "double down", "dbl"),
    "split": ("sp", "split them"),
    "surrender": ("sur", "give up"),
    "insure": ("yes", "insurance", "even money"),
    "decline": ("no", "no insurance", "no thanks"),
}
_MOVES_BY_WORD = {
    word: move for move, words in _MOVE_SYNONYMS.items() for word in (*words, KEYS[move])
}
_ASCII_FALLBACKS = dict(zip("♠♥♦♣╭╮╰╯─━│░▒█▶·−×…●²⁶", "shdc++++--|./#>--x.o26", strict=True))
_ASCII_FALLBACKS["±"] = "+/-"
_LOG_SECONDS = 15  # the interval between progress lines when a bar cannot be drawn


class Quit(Exception):
    """The player has quit with q or Ctrl-C, or the input has ended."""


class _PlainTextConsole(Console):
    """A console that never passes on a control code in its text, such as one in a file's name."""

    def render(
        self, renderable: RenderableType, options: ConsoleOptions | None = None
    ) -> Iterator[Segment]:
        for segment in super().render(renderable, options):
            text = segment.text if segment.control else parsing.printable(segment.text)
            yield segment._replace(text=text)


def prepare_streams() -> None:
    """Make output fall back to ASCII where it cannot be encoded, and input never fail to decode."""
    codecs.register_error("bjenv", _replace_with_ascii)
    # Python writes UTF-8 even in the C locale, but a terminal in that locale may not support it.
    ascii_only = os.environ.get("LC_ALL") in ("C", "POSIX") and "PYTHONIOENCODING" not in os.environ
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="ascii" if ascii_only else None, errors="bjenv")
    if isinstance(sys.stdin, io.TextIOWrapper):
        with contextlib.suppress(io.UnsupportedOperation):
            sys.stdin.reconfigure(errors="replace")


def new_console(stderr: bool = False) -> Console:
    """Return a Rich console with markup off, so that names and paths are printed literally."""
    console = _PlainTextConsole(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not console.is_terminal and "COLUMNS" not in os.environ:
        console.width = 120
    return console


def table(headings: list[str], rows: list[list[str]]) -> Table:
    """Return a table with its first column aligned left and the others aligned right."""
    grid = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for i, heading in enumerate(headings):
        grid.add_column(heading, justify="right" if i else "left", overflow="fold")
    for row in rows:
        grid.add_row(*row)
    return grid


def note(text: str) -> None:
    """Print a line to standard error."""
    print(parsing.printable(text), file=sys.stderr, flush=True)


@contextlib.contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int], None]]:
    """Yield a `report(stage, done, total)` function that shows progress and the time left.

    It draws a bar on a terminal, and otherwise prints an occasional line.
    """
    from rich import progress

    console = new_console(stderr=True)
    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        "left",
        console=console,
        transient=True,
        disable=not console.is_interactive,
    )
    task = bar.add_task("Starting", total=None)
    logged_at = time.monotonic()

    def report(stage: str, done: int, total: int) -> None:
        nonlocal logged_at
        if stage != bar.tasks[0].description:
            bar.reset(task, description=stage, total=total, completed=done)
        bar.update(task, completed=done, total=total)
        left = bar.tasks[0].time_remaining
        if bar.disable and left is not None and time.monotonic() - logged_at > _LOG_SECONDS:
            logged_at = time.monotonic()
            note(f"{stage} {done / total:.0%}, {left // 60:.0f}:{left % 60:02.0f} left")

    with contextlib.nullcontext() if bar.disable else bar:
        yield report


def ask(console: Console, prompt: Text | str) -> str:
    """Show a prompt and return the stripped reply, or raise Quit."""
    try:
        console.print(prompt, end="", soft_wrap=True)
        line = sys.stdin.readline() if sys.stdin else ""
    except KeyboardInterrupt:
        line = ""
    if not line or not sys.stdin.isatty():
        console.print()
    if not line or parsing.normalize(line) in _QUIT_WORDS:
        raise Quit
    return line.strip()


def parse_move(reply: str, legal: Sequence[str]) -> str:
    """Return the legal move that a key, name or synonym stands for, or raise InputError."""
    word = reply.rstrip(".!").removesuffix("please").strip(", ")
    move = _MOVES_BY_WORD.get(word, word)
    if move in legal:
        return move
    if move in KEYS:
        raise InputError(f"you cannot {move} now")
    if not reply:
        raise InputError("type a move")
    hint = checks.did_you_mean(reply, legal) or "; ? shows the keys"
    raise InputError(f"{parsing.quoted(reply)} is not a move{hint}")


def key_hints(legal: Sequence[str]) -> Text:
    """List the legal moves with their keys, as in "h hit  s stand"."""
    parts = (Text.assemble((KEYS[move], "bold cyan"), f" {move}") for move in KEYS if move in legal)
    return Text("  ").join(parts)


def _replace_with_ascii(error: UnicodeError) -> tuple[str, int]:
    """Replace the characters that a stream cannot encode. This is a codec error handler."""
    assert isinstance(error, UnicodeEncodeError)
    replacement = ""
    for char in error.object[error.start : error.end]:
        unaccented = unicodedata.normalize("NFKD", char).encode("ascii", "ignore").decode()
        replacement += _ASCII_FALLBACKS.get(char) or unaccented or "?"
    return replacement, error.end
