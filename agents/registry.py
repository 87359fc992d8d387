"""Turning whatever a caller names as an agent into an `Agent`.

That may be a built-in agent's name, a weights or strategy file, a policy of the user's own, or a
reference to one as `FILE.py:NAME` or `MODULE:NAME`.
"""

import contextlib
import functools
import importlib
import operator
import os
import re
import runpy
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from agents.baselines import ExactAgent, HiLoAgent, RandomAgent
from agents.policies.agent import Agent
from agents.policies.config import GameConfig, RulesMismatchWarning
from agents.policies.external import ExternalAgent
from agents.policies.sb3_models import default_settings, warn_if_table_is_unknown
from agents.policies.trained import TrainedAgent, UnknownRuleError, trained_agent
from agents.storage.files import WEIGHTS_SUFFIX, latest_file, shipped_file
from agents.storage.weights import Weights, read_weights
from agents.strategy.agent import StrategyAgent, basic_agent
from agents.strategy.files import StrategyFile, is_strategy_file, read_strategy
from agents.strategy.notes import strategy_notes
from bjenv import checks, parsing
from bjenv.checks import InputError
from bjenv.game.money import DEFAULT_BETS, checked_bets
from bjenv.game.rules import Rules, RulesLike

# The agents that need no training. Each is built from its name, the rules and the bets.
BASELINES: dict[str, Callable[[str, Rules, tuple[int, ...]], Agent]] = {
    "basic": basic_agent,
    "hilo": HiLoAgent,
    "exact": ExactAgent,
    "random": RandomAgent,
}
TRAINED = ("advisor", "advisor-hilo", "ppo")  # each has a file in agents/weights
NAMES = (*TRAINED, *BASELINES)
LATEST = "latest"  # it is not in NAMES, because it exists only after a training run

_DOTTED_NAME = r"[^\W\d]\w*(?:\.[^\W\d]\w*)*"
_OBJECT_REFERENCE = re.compile(rf"(.+\.py|{_DOTTED_NAME}):({_DOTTED_NAME})")


def load(
    agent: Any = "advisor",
    rules: RulesLike | None = None,
    bets: Iterable[int] | None = None,
    *,
    seed: int | None = None,
) -> Agent:
    """Load an agent for a table.

    Args:
        agent: One of these:
            - a name in `agents.NAMES`, or "latest" for the file that training wrote last;
            - the path of a weights file or a strategy file;
            - a function, a torch module or an object with `predict`;
            - "FILE.py:NAME" or "MODULE:NAME" for such an object, which runs that code;
            - an `Agent`, to get the same agent for other rules or bets.
        rules: The table's rules. The default is the agent's own, or else "standard".
        bets: The amounts that it may bet. The default is a strategy's or a model's own, or else
            1 to 8.
        seed: The seed of the `random` agent. No other agent uses one.

    Returns:
        The agent. For a weights file, it is a `TrainedAgent`.

    Raises:
        ValueError: If the name is unknown, the file cannot be read, the policy does not fit the
            bets, or the table sets a rule that did not exist when the weights were trained.

    Warns:
        RulesMismatchWarning: If the agent was trained on other rules than these.

    Example:
        >>> agents.load("hilo", "vegas").advise([10, 6], 10).action
        'surrender'
    """
    name, agent = _import_if_reference(agent)
    if not isinstance(agent, str | os.PathLike | Agent):
        config = GameConfig.resolve([default_settings(agent)], rules=rules, bets=bets)
        external = ExternalAgent(agent, config, name)
        if rules is None:
            warn_if_table_is_unknown(agent, config.rules)
        return external
    table = None if rules is None else Rules.of(rules)
    amounts = None if bets is None else checked_bets(bets)
    if isinstance(agent, Agent):
        loaded = agent.at_table(table or agent.rules, amounts or agent.bets)
        if loaded is agent:
            return agent
    else:
        loaded = _load_name_or_file(agent, table, amounts, seed)
    if trained_on := mismatched_rules(loaded):
        warnings.warn(
            f"{loaded.name} was trained on other rules ({trained_on}) than these ({loaded.rules})",
            RulesMismatchWarning,
            stacklevel=2,
        )
    return loaded


def load_agents(
    policies: Sequence[Any],
    *,
    seed: int | None = None,
    observe: str | None = None,
    show_rules: bool | None = None,
    **requested: Any,
) -> tuple[list[Agent], GameConfig]:
    """Load several agents for one game.

    Args:
        policies: Anything that `load` takes.
        seed: The seed of the `random` agent.
        observe: The observation to give external policies, in place of the inferred one.
        show_rules: Whether that observation ends with the rules.
        **requested: The arguments of `GameConfig.resolve`.

    Returns:
        The agents, and their game. A strategy with a bet ramp keeps its own bets unless the caller
        gives `bets`, so an agent's bets may differ from the game's.
    """
    if not policies:
        raise InputError("there is no agent")
    names, policies = zip(*map(_import_if_reference, policies), strict=True)
    settings = [_game_settings(policy) for policy in policies]
    config = GameConfig.resolve(settings, **requested)
    if config.task:
        config.task.check_unchanged(observe=observe, show_rules=show_rules)
    bets_given = requested.get("bets") is not None or config.task is not None
    if (observe or show_rules is not None) and not any(map(_is_external, policies)):
        message = "observe and show_rules have no effect here, as they are for your own policies"
        warnings.warn(message, stacklevel=3)
    agents: list[Agent] = []
    for name, policy, own in zip(names, policies, settings, strict=True):
        if isinstance(policy, ExternalAgent):
            agents.append(policy.with_config(config, observe, show_rules))
        elif _is_external(policy):
            agents.append(ExternalAgent(policy, config, name, observe, show_rules))
            if requested.get("rules") is None and not config.task:
                warn_if_table_is_unknown(policy, config.rules)
        else:
            keeps_bets = not bets_given and "bets" in own and _is_written_strategy(policy)
            bets = own["bets"] if keeps_bets else config.bets
            agents.append(load(policy, config.rules, bets, seed=seed))
    for agent in agents:
        own_count = agent.game_settings().get("count", config.count)
        is_kept = requested.get("count") is not None and own_count.tags != config.count.tags
        if is_kept and agent.name not in NAMES:
            warnings.warn(
                f"{agent.name} plays and bets by its own count, {own_count}; the count "
                f"{config.count} sets only the true counts that are shown",
                stacklevel=3,
            )
    # For an external policy the order does matter, because it numbers the actions.
    is_ascending = list(config.bets) == sorted(set(config.bets))
    if bets_given and not is_ascending and not any(map(_is_external, policies)):
        warnings.warn(
            "bets are the amounts allowed, not a ramp: their order and repeats are not used, "
            "and each agent picks among them by its own edge",
            stacklevel=3,
        )
    return agents, config


def own_rules(policies: Sequence[Any]) -> Rules:
    """Return the rules of the first policy or file that has its own, or else the standard ones."""
    settings = [_game_settings(_import_if_reference(policy)[1]) for policy in policies]
    return Rules.of(next((each["rules"] for each in settings if "rules" in each), Rules()))


def mismatched_rules(agent: Agent) -> Rules | None:
    """Return the rules that an agent was trained on, if it is now playing by different ones."""
    trained_on = Rules.of(agent.metadata["rules"]) if isinstance(agent, TrainedAgent) else None
    return None if trained_on == agent.rules else trained_on


def agent_at_rules(agent: Agent, rules: Rules) -> Agent | None:
    """Return the agent for other rules, or None if it was not trained for them."""
    try:
        moved = agent.at_table(rules, agent.bets)
    except UnknownRuleError:
        return None
    return None if mismatched_rules(moved) else moved


def names_for_rules(rules: Rules) -> list[str]:
    """Return the names of the built-in agents that are suited to these rules."""
    return [name for name in NAMES if name not in TRAINED or agent_at_rules(load(name), rules)]


def file_settings(agent: str | os.PathLike[str]) -> dict[str, Any]:
    """Return the fields of `GameConfig` that an agent's file sets. A built-in agent sets none."""
    if not (path := _user_file(agent)):
        return {}
    return (read_strategy(path) if is_strategy_file(path) else read_weights(path)).game_settings()


def strategy_agent(
    file: StrategyFile, rules: Rules, bets: tuple[int, ...] | None = None
) -> StrategyAgent:
    """Build the agent that follows a strategy file. `bets` defaults to the file's own amounts."""
    bets = bets or file.strategy.amounts or DEFAULT_BETS
    return StrategyAgent(file.name, rules, bets, file.strategy)


def is_object_reference(text: str) -> bool:
    """Return whether the text has the form `FILE.py:NAME` or `MODULE:NAME`.

    Raises:
        InputError: If it names a Python file and no object in it.
    """
    if text.endswith(".py"):
        raise InputError(f"say which object in {text} is the agent, as in {text}:policy")
    is_file = os.path.isfile(text) or text.endswith(WEIGHTS_SUFFIX)
    return not is_file and bool(_OBJECT_REFERENCE.fullmatch(text))


def _load_name_or_file(
    agent: str | os.PathLike[str],
    rules: Rules | None,
    bets: tuple[int, ...] | None,
    seed: int | None,
) -> Agent:
    path = _user_file(agent)
    if path and is_strategy_file(path):
        file = read_strategy(path)
        loaded = strategy_agent(file, rules or file.rules or Rules(), bets)
        for note in strategy_notes(file, loaded.rules):
            warnings.warn(note, stacklevel=3)
        return loaded
    if path:
        weights, name = read_weights(path), path.name.removesuffix(WEIGHTS_SUFFIX)
        name = parsing.printable(name)
        return trained_agent(name, rules or weights.rules, bets or weights.bets, weights)
    name, rules, bets = _canonical_name(os.fspath(agent)), rules or Rules(), bets or DEFAULT_BETS
    if name == "random":
        return RandomAgent(name, rules, bets, seed)
    if name in BASELINES:
        return BASELINES[name](name, rules, bets)
    return trained_agent(name, rules, bets, _shipped_weights(name))


def _user_file(agent: str | os.PathLike[str]) -> Path | None:
    """Return the file that is meant, or None for the name of a built-in agent."""
    if not isinstance(agent, str):
        return Path(os.path.expanduser(agent))
    if agent not in NAMES and (any(sign in agent for sign in "./\\") or os.path.isfile(agent)):
        return Path(os.path.expanduser(agent))
    return latest_file() if _canonical_name(agent) == LATEST else None


def _canonical_name(text: str) -> str:
    return checks.match_name("agent", text, [*NAMES, LATEST])


@functools.cache
def _shipped_weights(name: str) -> Weights:
    return read_weights(shipped_file(name))


def _is_external(policy: Any) -> bool:
    """A subclass of `Agent` that overrides `predict` is external too, so that this is called."""
    if isinstance(policy, Agent):
        return type(policy).predict is not Agent.predict
    return not isinstance(policy, str | os.PathLike)


def _is_written_strategy(policy: Any) -> bool:
    """Return whether it makes the bets written in a strategy, and does not choose among `bets`."""
    if isinstance(policy, Agent):
        return isinstance(policy, StrategyAgent) and bool(policy.strategy.bets)
    return bool((path := _user_file(policy)) and is_strategy_file(path))


def _game_settings(policy: Any) -> dict[str, Any]:
    if isinstance(policy, Agent):
        return policy.game_settings()
    return default_settings(policy) if _is_external(policy) else file_settings(policy)


def _import_if_reference(agent: Any) -> tuple[str | None, Any]:
    """Return the name and the object for a reference, and None and the agent for anything else."""
    if not (isinstance(agent, str) and is_object_reference(agent)):
        return None, agent
    source, _, name = agent.rpartition(":")
    module = _import_source(source)
    try:
        return name, operator.attrgetter(name)(module)
    except AttributeError as error:
        hint = checks.did_you_mean(error.name, dir(error.obj))
        raise InputError(f"{source} has no {name!r}{hint}") from None


def _import_source(source: str) -> object:
    try:
        if not source.endswith(".py"):
            with _on_import_path(Path.cwd()):
                return importlib.import_module(source)
        path = Path(os.path.expanduser(source)).resolve()
        if not path.is_file():
            raise InputError(f"no such file: {source}")
        return _run_file(path, path.read_bytes())
    except ImportError as error:
        raise InputError(f"cannot import {source}: {error}") from error
    except SyntaxError as error:
        raise InputError(f"{error.filename}, line {error.lineno}: {error.msg}") from error


@functools.lru_cache(maxsize=32)
def _run_file(path: Path, content: bytes) -> SimpleNamespace:
    """Run a file once for each `content` that it has, because it may load a large model."""
    with _on_import_path(path.parent):
        return SimpleNamespace(**runpy.run_path(str(path), run_name=f"{path.stem}_as_agent"))


@contextlib.contextmanager
def _on_import_path(folder: Path) -> Iterator[None]:
    """Let the user's code import the modules beside it, as a script can."""
    sys.path.insert(0, str(folder))
    try:
        yield
    finally:
        sys.path.remove(str(folder))
