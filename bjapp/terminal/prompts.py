"""Asking, and reading the answer."""

import sys
from collections.abc import Sequence

from rich.console import Console
from rich.text import Text

from bjapp.coach.settings import KEYS
from bjenv import checks, typed
from bjenv.checks import InputError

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
    if not line or typed.tidy(line) in QUIT_WORDS:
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
    raise InputError(f"{typed.quoted(reply)} is not a move{hint}")


def keys(legal: Sequence[str]) -> Text:
    parts = (Text.assemble((KEYS[move], "bold cyan"), f" {move}") for move in KEYS if move in legal)
    return Text("  ").join(parts)
