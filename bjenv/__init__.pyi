# The public names. `__init__.py` reads this file, and imports each name when it is first used.

from . import solver, wrappers
from .envs.core import OBSERVATION_NAMES
from .envs.single import BlackjackEnv
from .envs.textbook import TextbookEnv
from .envs.vector import BlackjackVectorEnv
from .exact_values import action_values
from .game.actions import PHASES, Action
from .game.cards import Card, parse_cards
from .game.counting import COUNTING_SYSTEMS, CountingSystem
from .game.rules import PRESETS, Rules
from .game.table import IllegalMoveError, Table
from .game.view import HandView, PlayerView, ShoeView, TableView

__version__: str
__all__ = [
    "COUNTING_SYSTEMS",
    "OBSERVATION_NAMES",
    "PHASES",
    "PRESETS",
    "Action",
    "BlackjackEnv",
    "BlackjackVectorEnv",
    "Card",
    "CountingSystem",
    "HandView",
    "IllegalMoveError",
    "PlayerView",
    "Rules",
    "ShoeView",
    "Table",
    "TableView",
    "TextbookEnv",
    "action_values",
    "parse_cards",
    "solver",
    "wrappers",
]
