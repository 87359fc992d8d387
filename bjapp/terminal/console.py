"""Terminal input and output. Notes and progress go to standard error."""

import contextlib
import io
import os
import sys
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
    """Make the standard streams replace any character that their encoding lacks, and not fail."""
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")


def new_console(stderr: bool = False) -> Console:
    """Return a Rich console with markup off, so that names and paths are printed literally."""
    console = _PlainTextConsole(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not console.is_terminal and "COLUMNS" not in os.environ:
        console.width = 120
    return console


def table(headings: list[str], rows: Sequence[Sequence[str]]) -> Table:
    grid = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for i, heading in enumerate(headings):
        grid.add_column(heading, justify="right" if i else "left", overflow="fold")
    for row in rows:
        grid.add_row(*row)
    return grid


def note(text: str) -> None:
    print(parsing.printable(text), file=sys.stderr, flush=True)


@contextlib.contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int], None]]:
    """Yield a `report(stage, done, total)` function that draws a bar, if there is a terminal."""
    from rich import progress

    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        "left",
        console=new_console(stderr=True),
        transient=True,
    )
    task = bar.add_task("Starting", total=None)

    def report(stage: str, done: int, total: int) -> None:
        if stage != bar.tasks[0].description:
            bar.reset(task, description=stage, total=total, completed=done)
        bar.update(task, completed=done, total=total)

    with bar.live:  # `with bar` would leave a blank line in a pipe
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
