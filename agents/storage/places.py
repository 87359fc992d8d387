"""Where weights files are."""

import hashlib
import itertools
from collections.abc import Iterator
from pathlib import Path

from agents.storage.files import data_folder
from agents.storage.weights import SUFFIX, read_weights
from bjenv.game.rules import Rules

_SHIPPED = Path(__file__).parents[1] / "weights"


def trained_file(name: str, rules: Rules) -> Path | None:
    """The shipped weights for just these rules, or else those that the user trained longest."""
    shipped = _SHIPPED / f"{name}-{rules.preset}{SUFFIX}"
    if shipped.exists():
        return shipped
    own = own_files(name, rules)
    return max(own, key=lambda path: read_weights(path).rounds or 0, default=None)


def own_files(name: str, rules: Rules, suffix: str = SUFFIX) -> list[Path]:
    """What training has written for this agent and table in the data folder, latest first."""
    stem = _stem(name, rules)
    return sorted(stem.parent.glob(f"{stem.name}*{suffix}"), key=lambda path: -path.stat().st_mtime)


def default_files(name: str, rules: Rules) -> Iterator[Path]:
    """The names that training tries in turn."""
    stem = _stem(name, rules)
    yield Path(f"{stem}{SUFFIX}")
    for number in itertools.count(2):
        yield Path(f"{stem}-{number}{SUFFIX}")


def beside(path: Path, suffix: str) -> Path:
    """The checkpoint, report or other file that goes with a weights file."""
    return path.with_name(path.name.removesuffix(SUFFIX) + suffix)


def _stem(name: str, rules: Rules) -> Path:
    label = rules.preset or hashlib.sha256(str(rules).encode()).hexdigest()[:8]
    return data_folder() / "agents" / f"{name}-{label}"
