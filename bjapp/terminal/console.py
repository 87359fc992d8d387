"""Writing to terminals of every kind. Results go to standard output, progress to standard error."""

import codecs
import contextlib
import io
import os
import sys
import time
import unicodedata
from collections.abc import Callable, Iterator
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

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
