"""Finding an agent by its name or its file."""

import hashlib
import itertools
import os
import warnings
from collections.abc import Iterable
from pathlib import Path

from agents._agent import Agent
from agents._baselines import BASELINES, RandomAgent
from agents._files import data_folder
from agents._trained import TrainedAgent, trained_agent
from agents._weights import SUFFIX, read_weights
from bjenv import _checks
from bjenv._rules import FIELDS, PRESETS, Rules, RulesLike

TRAINED = ("advisor", "advisor-hilo", "ppo")
NAMES = (*TRAINED, *BASELINES)
_SHIPPED = Path(__file__).parent / "weights"


class RulesMismatchWarning(UserWarning):
    """A trained agent was loaded for rules that it was not trained on."""


def load(
    agent: str | os.PathLike[str] | Agent = "advisor",
    rules: RulesLike | None = None,
    bets: Iterable[int] | None = None,
    *,
    seed: int | None = None,
) -> Agent:
    """An agent by name or from a weights file. Given an agent, it moves that to another table.

    `rules` defaults to the file's own, or to "standard", and `bets` to 1 to 8. Only `random`
    uses the `seed`.
    """
    wanted = None if rules is None else Rules.of(rules)
    amounts = None if bets is None else _checks.checked_bets(bets)
    if isinstance(agent, Agent):
        table = wanted or agent.rules, amounts or agent.bets
        if table == (agent.rules, agent.bets):
            return agent
        loaded = agent._rebuilt(*table)
    else:
        loaded = _find(agent, wanted, amounts or _checks.DEFAULT_BETS, seed)
    if isinstance(loaded, TrainedAgent) and loaded._weights.rules != loaded.rules:
        warnings.warn(
            f"{loaded.name} was trained on other rules ({loaded._weights.rules}) "
            f"than these ({loaded.rules})",
            RulesMismatchWarning,
            stacklevel=2,
        )
    return loaded


def trained_file(name: str, rules: Rules) -> Path | None:
    """The shipped weights for just these rules, or else those that the user trained longest."""
    shipped = _SHIPPED / f"{name}-{rules.preset}{SUFFIX}"
    if shipped.exists():
        return shipped
    own = (data_folder() / "agents").glob(f"{name}-{_label(rules)}*{SUFFIX}")
    return max(own, key=lambda p: (read_weights(p).rounds or 0, p.stat().st_mtime), default=None)


def unused_file(name: str, rules: Rules) -> Path:
    """Where training writes by default. It never replaces an earlier agent."""
    stem = data_folder() / "agents" / f"{name}-{_label(rules)}"
    endings = itertools.chain([""], (f"-{number}" for number in itertools.count(2)))
    return next(path for end in endings if not (path := Path(f"{stem}{end}{SUFFIX}")).exists())


def _find(
    agent: str | os.PathLike[str], rules: Rules | None, bets: tuple[int, ...], seed: int | None
) -> Agent:
    if not isinstance(agent, str | os.PathLike):
        raise ValueError(f"an agent must be a name or a file, not {_checks.shown(agent)}")
    text = os.fspath(agent)
    if is_file(agent):
        path = Path(text).expanduser()
        weights = read_weights(path)
        return trained_agent(path.name.removesuffix(SUFFIX), rules or weights.rules, bets, weights)
    name, rules = _checks.named("agent", text, NAMES), rules or Rules()
    if name == "random":
        return RandomAgent(name, rules, bets, seed)
    if name in BASELINES:
        return BASELINES[name](name, rules, bets)
    candidates = [rules, *sorted(PRESETS.values(), key=lambda preset: _distance(preset, rules))]
    for path in filter(None, (trained_file(name, each) for each in candidates)):
        return trained_agent(name, rules, bets, read_weights(path))
    raise ValueError(f"this install of bjenv has no weights for {name}")


def is_file(agent: str | os.PathLike[str]) -> bool:
    """Whether this is meant as a file, and not as a name."""
    if not isinstance(agent, str):
        return True
    return agent not in NAMES and (any(sign in agent for sign in "./\\") or os.path.isfile(agent))


def _distance(one: Rules, other: Rules) -> int:
    return sum(getattr(one, name) != getattr(other, name) for name in FIELDS)


def _label(rules: Rules) -> str:
    return rules.preset or hashlib.sha256(str(rules).encode()).hexdigest()[:8]
