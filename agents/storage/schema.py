"""What the headers of weights files and checkpoints have in common, and errors in their contents.

The models are msgspec's. Every game reads weights as it starts, and pydantic takes seven times as
long to import.
"""

import contextlib
import dataclasses
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import msgspec

from bjenv import checks, parsing
from bjenv.checks import InputError
from bjenv.config import GameConfig
from bjenv.game.counting import CountingSystem
from bjenv.game.rules import RULE_SPECS


@dataclass(frozen=True)
class CurvePoint:
    """One point of a learning curve: the policy's return during one stage of training.

    Attributes:
        rounds: The number of rounds played by the end of the stage.
        mean: The mean return of a round, for a flat bet of one unit.
        stderr: The standard error of that mean.
    """

    rounds: int
    mean: float
    stderr: float


_MAX = math.nextafter(math.inf, 0)
StoredCurve = list[
    tuple[
        Annotated[int, msgspec.Meta(ge=1)],
        Annotated[float, msgspec.Meta(ge=-_MAX, le=_MAX)],
        Annotated[float, msgspec.Meta(ge=0, le=_MAX)],
    ]
]


def stored_curve(curve: tuple[CurvePoint, ...]) -> list[list[float]]:
    return [[point.rounds, point.mean, point.stderr] for point in curve]


class NewerFileError(InputError):
    """A file needs a later release, although its format has a version that this one reads."""


class StoredGame(msgspec.Struct, kw_only=True):
    """The options of the game that an agent was trained on, as `stored_game` writes them."""

    rules: dict[str, Any]
    observe: str
    count: CountingSystem
    bets: tuple[int, ...]

    def config(self, **options: Any) -> GameConfig:
        """Return that game, with any further options that the file holds elsewhere."""
        # A release that adds a rule keeps the format's version, so its name is the only sign.
        for name in self.rules.keys() - RULE_SPECS.keys():
            raise NewerFileError(f"has the rule {checks.short_repr(name)}")
        return GameConfig.of(
            rules=self.rules, observe=self.observe, count=self.count, bets=self.bets, **options
        )


def stored_game(game: GameConfig) -> dict[str, Any]:
    return {
        "rules": dataclasses.asdict(game.rules),
        "observe": game.observe,
        "count": dataclasses.asdict(game.count),
        "bets": game.bets,
    }


@contextlib.contextmanager
def reporting_damage(path: Path) -> Iterator[None]:
    """Turn an error in a file's contents into one line that names the file and the field."""
    try:
        yield
    except NewerFileError as error:
        raise InputError(f"{path} {error}, which this bjenv does not know; upgrade bjenv") from None
    except KeyError as error:
        raise InputError(f"{path} is damaged: it lacks {error}") from None
    # An old file is upgraded before it is validated, so a value may have any type.
    except (msgspec.ValidationError, AttributeError, IndexError, TypeError, ValueError) as error:
        cause = parsing.printable(" ".join(str(error).split()))
        raise InputError(f"{path} is damaged: {cause}") from None
