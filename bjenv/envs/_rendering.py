"""The environments' render modes. They draw from a view, so they cannot show the hole card."""

import warnings
from typing import Any

from bjenv.envs._text import text
from bjenv.game.view import TableView


def render(view: TableView, mode: str | None) -> Any:
    if mode == "rgb_array":
        from bjenv.envs._picture import picture  # Pillow is slow to load

        return picture(view)
    if mode == "ansi":
        return text(view)
    if mode == "human":
        try:
            print(text(view), flush=True)
        except UnicodeEncodeError:
            print(text(view).translate(str.maketrans("♠♥♦♣", "shdc")), flush=True)
    else:
        warnings.warn("render() needs a render_mode, given to gym.make", stacklevel=4)
    return None
