"""Finding an agent by its name or its file."""

import functools
import os
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from agents.baselines.basic import basic_agent
from agents.baselines.exact import ExactAgent
from agents.baselines.hilo import HiLoAgent
from agents.baselines.uniform import RandomAgent
from agents.policies.adopted import AdoptedAgent
from agents.policies.agent import Agent, at_table
from agents.policies.foreign import env_terms
from agents.policies.importing import imported, names_an_object
from agents.policies.players import RulesMismatchWarning, Terms
from agents.policies.trained import TrainedAgent, trained_agent
from agents.storage.places import latest_file, shipped_file
from agents.storage.weights import SUFFIX, Weights, read_weights
from agents.strategies.agent import StrategyAgent
from agents.strategies.files import StrategyFile, is_strategy_file, read_strategy
from agents.strategies.notes import notes_on
from bjenv import checks
from bjenv.game.rules import Rules, RulesLike

BASELINES: dict[str, Callable[[str, Rules, tuple[int, ...]], Agent]] = {
    "basic": basic_agent,
    "hilo": HiLoAgent,
    "exact": ExactAgent,
    "random": RandomAgent,
}
TRAINED = ("advisor", "advisor-hilo", "ppo")
NAMES = (*TRAINED, *BASELINES)
LATEST = "latest"  # not among the NAMES, each of which can always be loaded


def load(
    agent: Any = "advisor",
    rules: RulesLike | None = None,
    bets: Iterable[int] | None = None,
    *,
    seed: int | None = None,
) -> Agent:
    """An agent by name, from a weights or strategy file, or for a policy of the user's own.

    That may be the object itself, "FILE.py:NAME" or "MODULE:NAME". "latest" is the file that
    training wrote last. Given an agent, it moves that to another table. `rules` defaults to the
    file's own, or to "standard", and `bets` to a strategy's own, or to 1 to 8.
    Only `random` uses the `seed`.
    """
    name, agent = resolved(agent)
    if not isinstance(agent, str | os.PathLike | Agent):
        return AdoptedAgent(agent, Terms.agreed([env_terms(agent)], rules, bets, None), name)
    wanted = None if rules is None else Rules.of(rules)
    amounts = None if bets is None else checks.checked_bets(bets)
    if isinstance(agent, Agent):
        loaded = at_table(agent, wanted or agent.rules, amounts or agent.bets)
        if loaded is agent:
            return agent
    else:
        loaded = _find(agent, wanted, amounts, seed)
    if learned := other_rules_of(loaded):
        warnings.warn(
            f"{loaded.name} was trained on other rules ({learned}) than these ({loaded.rules})",
            RulesMismatchWarning,
            stacklevel=2,
        )
    return loaded


def other_rules_of(agent: Agent) -> Rules | None:
    """The rules that an agent was trained on, if it is now playing by others."""
    learned = Rules.of(agent.metadata["rules"]) if isinstance(agent, TrainedAgent) else None
    return None if learned == agent.rules else learned


def moved(agent: Agent, rules: Rules) -> Agent | None:
    """The agent at another table, unless it was not trained for that."""
    there = at_table(agent, rules, agent.bets)
    return None if other_rules_of(there) else there


def names_for(rules: Rules) -> list[str]:
    """The agents that know these rules."""
    return [name for name in NAMES if name not in TRAINED or moved(load(name), rules)]


def resolved(agent: Any) -> tuple[str | None, Any]:
    """For "FILE.py:NAME" or "MODULE:NAME", the name and the object. Anything else is itself."""
    return imported(agent) if isinstance(agent, str) and names_an_object(agent) else (None, agent)


def file_of(agent: str | os.PathLike[str]) -> Path | None:
    """The file of the user's own that is meant, if any."""
    if not isinstance(agent, str):
        return Path(agent).expanduser()
    if agent not in NAMES and (any(sign in agent for sign in "./\\") or os.path.isfile(agent)):
        return Path(agent).expanduser()
    return latest_file() if _name_of(agent) == LATEST else None


def terms_of(agent: str | os.PathLike[str]) -> dict[str, Any]:
    """The rules, bets and count that a file has of its own."""
    if not (path := file_of(agent)):
        return {}
    return (read_strategy(path) if is_strategy_file(path) else read_weights(path)).terms()


def agent_for(
    file: StrategyFile, rules: Rules, bets: tuple[int, ...] | None = None
) -> StrategyAgent:
    bets = bets or file.strategy.amounts or checks.DEFAULT_BETS
    return StrategyAgent(file.name, rules, bets, file.strategy)


def _name_of(text: str) -> str:
    return checks.named("agent", text, [*NAMES, LATEST])


def _find(
    agent: str | os.PathLike[str],
    rules: Rules | None,
    bets: tuple[int, ...] | None,
    seed: int | None,
) -> Agent:
    if (path := file_of(agent)) and is_strategy_file(path):
        file = read_strategy(path)
        player = agent_for(file, rules or file.rules or Rules(), bets)
        for note in notes_on(file, player.rules):
            warnings.warn(note, stacklevel=3)
        return player
    bets = bets or checks.DEFAULT_BETS
    if path:
        weights = read_weights(path)
        return trained_agent(path.name.removesuffix(SUFFIX), rules or weights.rules, bets, weights)
    name, rules = _name_of(os.fspath(agent)), rules or Rules()
    if name == "random":
        return RandomAgent(name, rules, bets, seed)
    if name in BASELINES:
        return BASELINES[name](name, rules, bets)
    return trained_agent(name, rules, bets, _shipped(name))


@functools.cache
def _shipped(name: str) -> Weights:
    return read_weights(shipped_file(name))
